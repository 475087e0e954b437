"""The first and last lines of an export, which identify it and reveal truncation.

They are comments, so that other YAML readers see only the sections.
"""

import re
from hashlib import sha256

from domain.errors import InvalidInputError
from domain.messages import make_message

_START_PATTERN = re.compile(r"(?<![^\r\n])[ \t]*# Start of export ([0-9a-f]{16})\b")
_END_MARKER = "# End of export."
_END_PATTERN = re.compile(rf"[\r\n][ \t]*{re.escape(_END_MARKER)}[ \t]*(?![^\r\n])")


def add_export_markers(body: str) -> str:
    """Return `body` between the markers. The export's id is a hash of `body`."""
    export_id = sha256(body.encode()).hexdigest()[:16]
    start_marker = f"# Start of export {export_id}. Keep this line and the last one when you edit."
    return f"{start_marker}\n{body}\n{_END_MARKER}\n"


def parse_export_id(text: str) -> str:
    """Return the id of the export that `text` was edited from, or "" if it has no markers.

    Raises:
        InvalidInputError: `text` has only one of the two markers.
    """
    start_match = _START_PATTERN.search(text)
    if bool(start_match) != bool(_END_PATTERN.search(text)):
        raise InvalidInputError(
            make_message(
                "This export is truncated: its line “{marker}” is missing. Use the whole file. "
                "To apply a part on purpose, remove both the first and the last line.",
                marker=_END_MARKER if start_match else "# Start of export",
            )
        )
    return start_match[1] if start_match else ""
