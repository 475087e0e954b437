"""Spools frames to temporary files, so that memory use does not grow with an import."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Callable
from functools import partial

import polars as pl
import pyarrow.ipc

from migrations.spreadsheets.limits import MEGABYTE

FrameReader = Callable[[], pl.DataFrame]
"""Returns a stored frame. It is thread-safe."""

_FIRST_FILE_BYTES = 32 * MEGABYTE


class Spool:
    """Temporary storage for frames. Its files are unlinked, so `kill -9` leaves no CDRs behind.

    A file is closed once all of its readers are dropped, which frees disk space for PostgreSQL.
    """

    def __init__(self) -> None:
        self._file = _SpoolFile()
        self._closers = [self._file.close]

    def write_frame(self, rows: pl.DataFrame) -> FrameReader:
        if self._file.size > _FIRST_FILE_BYTES * len(self._closers):
            self._file = _SpoolFile()
            self._closers.append(self._file.close)
        return self._file.append(rows)

    def close(self) -> None:
        for close in self._closers:
            close()


def copy_frame(rows: pl.DataFrame) -> pl.DataFrame:
    """Return a deep copy. A frame read from a spool keeps its whole memory mapping alive."""
    return pl.DataFrame(rows.to_arrow(compat_level=pl.CompatLevel.oldest()))


class _SpoolFile:
    """One temporary file of Arrow IPC frames, each aligned for `mmap`."""

    def __init__(self) -> None:
        self._raw = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.close = weakref.finalize(self, self._raw.close)
        self.size = 0

    def append(self, rows: pl.DataFrame) -> FrameReader:
        start = self._raw.seek(-self.size % mmap.ALLOCATIONGRANULARITY, os.SEEK_CUR)
        rows.select(column.name for column in rows if column.count()).write_ipc(self._raw)
        self.size = self._raw.tell()
        return partial(self._read_frame, start, self.size - start, rows.schema)

    def _read_frame(self, start: int, size: int, schema: pl.Schema) -> pl.DataFrame:
        """Read through Arrow, which neither copies the rows nor validates their UTF-8 again."""
        mapping = mmap.mmap(self._raw.fileno(), size, offset=start, access=mmap.ACCESS_READ)
        rows = pl.DataFrame(pyarrow.ipc.open_file(pyarrow.py_buffer(mapping)).read_all())
        return rows.match_to_schema(schema, missing_columns="insert")
