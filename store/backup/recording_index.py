"""The member of a generation that maps each recording's path to its object.

It is sorted by `RecordingKey`, so it is joined with the table `recordings` in constant memory.
"""

from collections.abc import Iterable, Iterator
from gzip import GzipFile
from zipfile import ZipFile

from pydantic import Field

from domain.frozen_model import FrozenModel

INDEX_FILE = "recordings.jsonl.gz"

RecordingKey = tuple[bool, str]
"""Whether a recording was imported, and its path in the table `recordings`."""


class IndexEntry(FrozenModel):
    """One file. While its `size` and `modified_ns` are unchanged, it is not read again."""

    is_imported: bool
    path: str
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int
    modified_ns: int

    @property
    def key(self) -> RecordingKey:
        return self.is_imported, self.path


def write_index(archive: ZipFile, entries: Iterable[IndexEntry]) -> None:
    with (
        archive.open(INDEX_FILE, "w", force_zip64=True) as member,
        GzipFile(fileobj=member, mode="wb", compresslevel=1) as file,
    ):
        for entry in entries:
            file.write(f"{entry.model_dump_json()}\n".encode())


def iter_index(archive: ZipFile) -> Iterator[IndexEntry]:
    with archive.open(INDEX_FILE) as member, GzipFile(fileobj=member) as file:
        yield from map(IndexEntry.model_validate_json, file)


class IndexCursor:
    """Looks up keys in ascending order, in one pass over an index."""

    def __init__(self, entries: Iterable[IndexEntry]) -> None:
        self._entries = iter(entries)
        self._current = next(self._entries, None)

    def find_entry(self, key: RecordingKey) -> IndexEntry | None:
        while self._current and self._current.key < key:
            self._current = next(self._entries, None)
        return self._current if self._current and self._current.key == key else None
