"""Reads a file back from its disk or file server, to verify what was written."""

import errno
import os
from typing import IO


def reopen_from_disk(file: IO[bytes]) -> IO[bytes]:
    """Flush `file`, evict it from the page cache, and return a reader at its first byte.

    The descriptor of `file` must be readable, as that of `write_private_file` is.
    """
    file.flush()
    os.fsync(file.fileno())
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    reader = os.fdopen(os.dup(file.fileno()), "rb")
    reader.seek(0)
    return reader


def make_readback_error() -> OSError:
    return OSError(errno.EIO, "The data that was read back differs from the data that was written")
