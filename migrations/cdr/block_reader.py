"""Reads a stream of any size as blocks of whole lines, in valid UTF-8 with LF line endings."""

import codecs
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO

import pyarrow

from domain.errors import LimitExceededError
from domain.messages import make_message
from migrations.spreadsheets.encoding import (
    UTF_16_BOMS,
    build_ambiguity_error,
    detect_encoding,
    find_non_ascii_cells,
    resolve_encoding,
)
from migrations.spreadsheets.limits import MEGABYTE

BLOCK_BYTES = 12 * MEGABYTE
MAX_LINE_BYTES = 64 * MEGABYTE
_SAMPLE_CELL_COUNT = 50
_MAX_DAMAGED_CELL_COUNT = 2


class BlockReader:
    """Iterates over the normalized blocks of `stream`, and counts the undecodable bytes."""

    def __init__(self, stream: IO[bytes], prefix: bytes, encoding: str | None) -> None:
        """`prefix` is a copy of the first bytes of `stream`. An `encoding` of None is detected."""
        has_bom = prefix.startswith(UTF_16_BOMS)
        self.encoding = resolve_encoding(prefix, encoding) if encoding or has_bom else None
        self.invalid_byte_count = 0
        self._lines_end_in_cr = b"\n" not in prefix
        self._stream = stream
        if self.encoding and "\n".encode(self.encoding) not in (b"\n", codecs.BOM_UTF8 + b"\n"):
            self._stream = codecs.EncodedFile(stream, "utf_8", self.encoding, "replace")
            self.encoding = "utf_8_sig"

    def __iter__(self) -> Iterator[bytes]:
        remainder = b""
        while data := self._stream.read(BLOCK_BYTES):
            end = data.rfind(b"\r" if self._lines_end_in_cr else b"\n") + 1
            if not end and len(remainder) + len(data) > MAX_LINE_BYTES:
                raise LimitExceededError(
                    make_message(
                        "A line is longer than {most} MB.", most=MAX_LINE_BYTES // MEGABYTE
                    )
                )
            if len(data) < BLOCK_BYTES:
                end = len(data)
            if end:
                yield self._normalize_block(remainder + memoryview(data)[:end])
                remainder = b""
            remainder += data[end:]
        if remainder:
            yield self._normalize_block(remainder)

    def _normalize_block(self, block: bytes) -> bytes:
        if b"\r" in block:
            cr_replacement = b"\n" if self._lines_end_in_cr else b" "
            block = block.replace(b"\r\n", b"\n").replace(b"\r", cr_replacement)
        # A crash can pad a log with NUL bytes, which PostgreSQL's text type cannot store.
        block = block.replace(b"\0", b"")
        if block.isascii():
            return block
        self.encoding = self.encoding or _detect_majority_encoding(block)
        if self.encoding == "utf_8_sig" and _is_plain_utf_8(block):
            return block
        text = block.decode(self.encoding, "replace")
        self.invalid_byte_count += text.count("\ufffd")
        return text.replace("\ufeff", "").encode()


def _is_plain_utf_8(block: bytes) -> bool:
    """Return True if `block` is valid UTF-8 with no byte order mark or U+FFFD.

    Arrow validates in a twentieth of the time of a decode and encode. Both characters start with
    the byte 0xEF, which few others do.
    """
    with suppress(pyarrow.ArrowInvalid):
        pyarrow.array([block]).cast(pyarrow.string())
        return b"\xef" not in block
    return False


def _detect_majority_encoding(block: bytes) -> str:
    """Return the encoding that most non-ASCII cells of `block` have.

    Cells are detected separately, because Asterisk truncates names in the middle of a character and
    one such cell must not determine the result.
    """
    cells = Counter(islice(find_non_ascii_cells(block), _SAMPLE_CELL_COUNT))
    votes: Counter[str | None] = Counter()
    for cell, count in cells.items():
        votes[detect_encoding(cell)] += count
    encoding = max(filter(None, votes), key=votes.__getitem__, default=None)
    if encoding and 2 * votes[encoding] >= cells.total():
        return encoding
    if cells.total() > _MAX_DAMAGED_CELL_COUNT:
        raise build_ambiguity_error()
    return "utf_8_sig"  # A few invalid bytes in ASCII text; the import report counts them.
