"""Locates external programs in the Python environment, on PATH or in package directories."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from domain.errors import UnavailableError
from domain.messages import make_message

_PACKAGE_DIRECTORY_PATTERNS = ("lib/postgresql/*/bin", "pgsql-*/bin")
"""Where Debian and Red Hat install each major version, under /usr."""
_PACKAGE_VERSION_PATTERN = re.compile(r"/usr/(?:lib/postgresql/|pgsql-)(\d+)")


class PostgresProgram(NamedTuple):
    """One installed copy of a PostgreSQL program, and its major version."""

    path: Path
    version: int


def find_program(name: str) -> Path | None:
    return next(_iter_programs(name, _list_search_directories()), None)


def find_postgres_program(name: str, version: int | None = None) -> PostgresProgram:
    """Return `name` of major `version`, else of the nearest later version, else of the latest.

    Without `version`, return the one that the first `initdb` belongs to.

    Raises:
        UnavailableError: no version of `name` is installed.
    """
    package_directories = _list_package_directories()
    directories = [*_list_search_directories(), *package_directories]
    initdb = next(_iter_programs("initdb", directories), None)
    # These come before PATH, where Debian has wrappers that choose a version themselves.
    preferred_directories = [
        *(path for path in package_directories if _get_package_version(path) == version),
        *([initdb.resolve().parent] if initdb else []),
    ]
    programs = []
    for path in _iter_programs(name, [*preferred_directories, *directories]):
        if found_version := _get_package_version(path) or _read_program_version(path):
            programs.append(PostgresProgram(path, found_version))
            if version in (None, found_version):
                return programs[-1]
    if not programs:
        raise UnavailableError(
            make_message("PostgreSQL's {program} is not installed. Install it.", program=name)
        )
    later_programs = [program for program in programs if version and program.version > version]
    if later_programs:
        return min(later_programs, key=lambda program: program.version)
    return max(programs, key=lambda program: program.version)


def find_latest_postgres_version() -> int:
    """Return the latest major version of the server that is installed."""
    return find_postgres_program("initdb", sys.maxsize).version


def _list_search_directories() -> list[Path]:
    return [Path(sys.prefix, "bin"), *map(Path, os.get_exec_path()), Path("/usr/sbin")]


def _list_package_directories() -> list[Path]:
    """Return the `bin` directory of each packaged version, latest first."""
    paths = (path for pattern in _PACKAGE_DIRECTORY_PATTERNS for path in Path("/usr").glob(pattern))
    return sorted(paths, key=_get_package_version, reverse=True)


def _get_package_version(path: Path) -> int:
    """Return the major version that `path` contains, or 0 if it is not in a package directory."""
    match = _PACKAGE_VERSION_PATTERN.match(str(path))
    return int(match[1]) if match else 0


def _read_program_version(path: Path) -> int:
    """Return the major version that the program at `path` prints, or 0 if it prints none."""
    output = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    match = re.search(r"\(PostgreSQL\) (\d+)", output)
    return int(match[1]) if match else 0


def _iter_programs(name: str, directories: Iterable[Path]) -> Iterator[Path]:
    for directory in dict.fromkeys(directories):
        if path := shutil.which(name, path=directory):
            yield Path(path)
