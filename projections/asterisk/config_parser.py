"""Parses an administrator's Asterisk configuration file, following its includes."""

import re
from glob import glob
from pathlib import Path

_COMMENT_PATTERN = re.compile(r"(?s:;--(?!-).*?--;)|;.*")
_LINE_PATTERN = re.compile(
    r"""^[ \t]*(?:
        \#(?P<optional>try)?include[ \t]+["<]?(?P<pattern>[^">\n]+)
      | \[(?P<section>[^\]\n]+)\]
      | (?P<option>\w+)[ \t]*=>?(?P<value>.*))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


class AsteriskConfigFile:
    """A parsed file, with names and values in lower case. A missing file parses as empty."""

    def __init__(self, directory: Path, name: str) -> None:
        self.sections: dict[str, dict[str, str]] = {}
        self.includes: dict[str, list[bool]] = {}
        """By file name, one flag for each include directive: True if it is `#tryinclude`."""
        self._directory = directory
        self._visited_paths: set[Path] = set()
        self._options: dict[str, str] = {}
        self._read_files(name)

    def get_change_time(self) -> float:
        """Return when the file, or one that it includes, last changed, in epoch seconds."""
        return max((path.stat().st_ctime for path in self._visited_paths), default=0)

    def _read_files(self, pattern: str) -> None:
        # Path.glob rejects the absolute patterns that Asterisk allows.
        for name in sorted(glob(pattern, root_dir=self._directory)):  # noqa: PTH207
            path = (self._directory / name).resolve()
            if path.is_file() and path not in self._visited_paths:
                self._visited_paths.add(path)
                for line in _LINE_PATTERN.finditer(
                    _COMMENT_PATTERN.sub("", path.read_text("utf-8-sig", "replace"))
                ):
                    self._parse_line(line)

    def _parse_line(self, line: re.Match[str]) -> None:
        if line["pattern"]:
            pattern = line["pattern"].strip()
            self.includes.setdefault(Path(pattern).name, []).append(bool(line["optional"]))
            self._read_files(pattern)
        elif line["section"]:
            self._options = self.sections.setdefault(line["section"].lower(), {})
        else:
            self._options[line["option"].lower()] = line["value"].strip().lower()
