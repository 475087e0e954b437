"""Detects a file's character encoding and decodes it."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice

import chardet

from domain.errors import InvalidInputError
from domain.messages import make_message

UTF_16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_CANDIDATE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp949", "cp1252")
_MIN_CONFIDENCE = 0.001
"""chardet mostly scores one short word above this, and Cyrillic or Japanese text below it."""
_SAMPLE_CELL_COUNT = 200
_NON_ASCII_TAIL_PATTERN = re.compile(rb"""[\x80-\xff][^,;|\t"'\r\n]*""")
_WORD_PREFIX_PATTERN = re.compile(rb"[\w ]*\Z")
_WORD_PREFIX_BYTES = 16
_SUPERSET_CODECS = {"utf_8": "utf_8_sig", "euc_kr": "cp949"}


def detect_encoding(data: bytes) -> str | None:
    """Return a codec that also drops a byte order mark, or None if `data` is ambiguous."""
    result = chardet.detect(
        _extract_sample(data),
        include_encodings=_CANDIDATE_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )
    name = result["encoding"]
    return _normalize_codec_name(name) if name and result["confidence"] >= _MIN_CONFIDENCE else None


def resolve_encoding(data: bytes, requested_encoding: str | None = None) -> str:
    """Return the codec for `requested_encoding`, or else the one detected in `data`.

    Raises:
        InvalidInputError: `requested_encoding` is unknown, or the encoding is ambiguous.
    """
    if (
        encoding := _normalize_codec_name(requested_encoding)
        if requested_encoding
        else detect_encoding(data)
    ):
        return encoding
    raise build_ambiguity_error()


def build_ambiguity_error() -> InvalidInputError:
    message = make_message(
        "The file's encoding is ambiguous. Name it with --encoding, such as cp949 or cp1252, "
        "or save the file as UTF-8."
    )
    return InvalidInputError(message, field="encoding")


def decode_text(data: bytes, requested_encoding: str | None = None) -> str:
    """Decode `data` without its byte order mark, or raise `InvalidInputError`."""
    encoding = resolve_encoding(data, requested_encoding)
    try:
        text = data.decode(encoding)
        text.encode()  # Some codecs produce lone surrogates, which cannot be stored.
    except UnicodeError:
        message = make_message(
            "The file is not valid {encoding}. Name its encoding with --encoding, or save it as "
            "UTF-8.",
            encoding=requested_encoding or encoding,
        )
        raise InvalidInputError(message, field="encoding") from None
    return text


def find_non_ascii_cells(data: bytes) -> Iterator[bytes]:
    """Yield each cell that has a non-ASCII byte, from up to 16 bytes before that byte."""
    for tail in _NON_ASCII_TAIL_PATTERN.finditer(data):
        start = tail.start()
        prefix = _WORD_PREFIX_PATTERN.search(data, max(start - _WORD_PREFIX_BYTES, 0), start)
        yield data[prefix.start() if prefix else start : tail.end()]


def _extract_sample(data: bytes) -> bytes:
    """Return the non-ASCII cells of `data`, which the ASCII majority would otherwise outweigh."""
    if data.startswith(UTF_16_BOMS):
        return data[:2]
    cells = dict.fromkeys(islice(find_non_ascii_cells(data), _SAMPLE_CELL_COUNT))
    return b"".join(cell + b"\n" for cell in cells)


def _normalize_codec_name(name: str) -> str:
    try:
        "".encode(name)  # Unlike `codecs.lookup`, this rejects binary codecs such as zlib.
        codec = codecs.lookup(name).name.replace("-", "_")
    except (LookupError, ValueError):
        message = make_message(
            "Unknown encoding {name}. Use a name such as utf-8, cp949 or cp1252.", name=repr(name)
        )
        raise InvalidInputError(message, field="encoding") from None
    return _SUPERSET_CODECS.get(codec, codec)
