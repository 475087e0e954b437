"""Loads the dialplan's logic from `dialplan/`, and versions its contexts.

After a reload, Asterisk resumes a call at the same context, extension and priority. Every context
name therefore ends in a hash of the logic, unless an endpoint or a queue refers to it. So does
every table's, since only that logic can read its rows. A call runs in the version in which it
started.
"""

import re
from collections.abc import Iterable
from hashlib import sha256
from importlib.resources import files

from projections.asterisk.generated_files import ConfigBlocks

LOGIC_FILES = (
    "entry.conf",
    "call.conf",
    "stops.conf",
    "subroutines.conf",
    "phones.conf",
    "external.conf",
    "call_limit.conf",
    "trunk_identity.conf",
    "routing.conf",
    "numbers.conf",
    "inbound.conf",
    "outbound.conf",
    "caller_id.conf",
)
_VERSION_PLACEHOLDER = "-VERSION"
_SECTION_PATTERN = re.compile(r"\[([^\]]+)\](?:\(\+\))?")


def compile_logic(sources: Iterable[str]) -> tuple[str, ConfigBlocks]:
    """Return the version of `sources`, and one block for each of their contexts.

    Comments and blank lines are removed, so they do not affect the version. Sections with the same
    name are merged.
    """
    contexts: dict[str, list[str]] = {}
    for source in sources:
        for line in source.splitlines():
            if section := _SECTION_PATTERN.fullmatch(line):
                lines = contexts.setdefault(section[1], [f"[{section[1]}]"])
            elif line.strip() and not line.lstrip().startswith(";"):
                lines.append(line)
    blocks = {name: "\n".join(lines) for name, lines in contexts.items()}
    version = sha256("\n".join(blocks.values()).encode()).hexdigest()[:8]
    suffix = f"-{version}"
    return version, {
        name.replace(_VERSION_PLACEHOLDER, suffix): block.replace(_VERSION_PLACEHOLDER, suffix)
        for name, block in blocks.items()
    }


def read_logic_sources() -> list[str]:
    return [files(__package__).joinpath("dialplan", name).read_text() for name in LOGIC_FILES]


LOGIC_VERSION, LOGIC_BLOCKS = compile_logic(read_logic_sources())


def get_context_name(name: str) -> str:
    """Return the full name of a versioned context or table, such as `route` or `groups`."""
    return f"switchbook-{name}-{LOGIC_VERSION}"
