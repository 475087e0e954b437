"""File arguments of commands, and how they are read and written."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Annotated

from typer import Argument, Option

from application.files.service import MAX_UPLOAD_BYTES, Upload

InputFileArgument = Annotated[
    Path, Argument(metavar="FILE", help="The file, or - for standard input.")
]
OutputPathArgument = Annotated[
    Path | None, Argument(metavar="[FILE]", help="Else standard output.")
]
EncodingOption = Annotated[str | None, Option(help="Such as cp949. Else it is detected.")]
ReasonOption = Annotated[str, Option(help="Kept with the change.")]


def read_upload(path: Path, encoding: str | None, reason: str) -> Upload:
    """Read `path`, or standard input for "-". `Upload` rejects a file over the size limit."""
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
        return Upload(file.read(MAX_UPLOAD_BYTES + 1), encoding, reason)


@contextmanager
def open_output_file(path: Path | None) -> Iterator[IO[bytes]]:
    """Open `path` for writing, or standard output for None and "-".

    A regular file gets mode 0600, and atomically replaces `path` if the block succeeds.
    """
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():
        with path.open("wb") as special_file:
            yield special_file
    else:
        path = (path.parent.resolve(strict=True) / path.name).resolve()
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as directory:
            temporary_path = Path(directory, path.name)
            temporary_path.touch(mode=0o600)
            with temporary_path.open("wb") as file:
                yield file
            temporary_path.replace(path)
