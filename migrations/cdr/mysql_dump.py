"""Reads the CDR tables of a MySQL dump written by mysqldump, phpMyAdmin or Navicat.

One regular expression tokenizes each block into statement heads and value rows. Each row is
assigned to the preceding INSERT, and parsed as CSV with SQL quoting. No SQL is executed.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import polars as pl

from domain.errors import LimitExceededError
from domain.messages import make_message
from migrations.cdr.block_reader import MAX_LINE_BYTES
from migrations.cdr.column_detection import detect_columns_by_content, detect_columns_by_header
from migrations.cdr.delimited_parser import ColumnDetector, DelimitedParser, count_bytes
from migrations.cdr.options import CdrReadOptions
from migrations.cdr.rows import RowChunk, renumber_lines

_TABLE_NAME_PATTERN = r"(?:[`\"\w]+\.)?[`\"]?(\w+)[`\"]?"
_INSERT_PATTERN = (
    rf"(?i:INSERT|REPLACE)[A-Za-z ]* (?i:INTO) {_TABLE_NAME_PATTERN}"
    r"\s*(?:\(([^()]*)\))?\s*(?i:VALUES)"
)
_CREATE_TABLE_PATTERN = (
    rf"(?i:CREATE TABLE (?:IF NOT EXISTS )?){_TABLE_NAME_PATTERN}\s*\(((?:[^;']|'[^'\n]*')*);"
)
_VALUE_PATTERN = r"\s*(?:'(?:[^'\\\n]|\\.|'')*'|[A-Za-z0-9_.+-]+)\s*"
_ROW_PATTERN = rf"\({_VALUE_PATTERN}(?:,{_VALUE_PATTERN})*\)"
# The remains of a damaged row. Matching resumes at the next complete row.
_BROKEN_ROW_PATTERN = r"\([^(\n]*[^(\n;]"
_TOKEN_PATTERN = "|".join(
    (
        _ROW_PATTERN,
        _BROKEN_ROW_PATTERN,
        _INSERT_PATTERN,
        _CREATE_TABLE_PATTERN,
        r"(?m:^--.*)",
        r"[;\s]*\n",
    )
)
MAX_TOKEN_COUNT = 2**18
"""The limit for one block. mysqldump ends a statement at 1 MB, which holds fewer rows."""
_COLUMN_PATTERN = re.compile(r"(?:^|,)\s*[`\"]?(\w+)")
_CONSTRAINT_KEYWORDS = {"PRIMARY", "KEY", "UNIQUE", "INDEX", "CONSTRAINT", "FULLTEXT"}
_IGNORED_TABLES = {"cel", "queuelog", "queue_log", "replicate_cdr", "transient_cdr"}


def is_dump(prefix: bytes) -> bool:
    pattern = rb"(?im)^(CREATE TABLE |INSERT (IGNORE )?INTO |REPLACE INTO |-- (MySQL|MariaDB) dump)"
    return bool(re.search(pattern, prefix))


def read_dump(
    blocks: Iterable[bytes], options: CdrReadOptions, first_line: int
) -> Iterator[RowChunk]:
    """Yield the rows of every CDR table in `blocks`, numbering lines from `first_line`."""
    tables: dict[str, list[str]] = {}
    statement = ";"
    line = first_line
    token = pl.col("token")
    is_row = token.str.starts_with("(")
    for block in chain.from_iterable(map(_split_dense_block, _align_blocks_to_statements(blocks))):
        newline_counts = token.str.count_matches("\n", literal=True).cast(pl.Int64)
        statement_heads = pl.when(~is_row & ~token.str.contains(r"^(--|\s*$)")).then(token)
        tokens = (
            pl.Series("token", [block.decode()])
            .str.extract_all(_TOKEN_PATTERN)
            .explode()
            .to_frame()
        ).with_columns(
            line=line + newline_counts.cum_sum() - newline_counts,
            statement=statement_heads.forward_fill().fill_null(pl.lit(statement)),
        )
        line += count_bytes(block, b"\n")
        statement = tokens["statement"].last() or statement  # type: ignore[assignment]
        for definition in tokens.filter(token.str.contains("^(?i)CREATE"))["token"]:
            if match := re.match(_CREATE_TABLE_PATTERN, definition):
                tables[match[1]] = _parse_column_names(match[2])
        for (insert,), rows in tokens.filter(is_row).group_by("statement", maintain_order=True):
            if detect_columns := _build_column_detector(str(insert), tables, options):
                yield from _parse_value_rows(rows, detect_columns)


def _align_blocks_to_statements(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield `blocks`, moving an incomplete CREATE TABLE or INSERT head to the next block."""
    remainder = b""
    for block in blocks:
        data = remainder + block
        end = max(data.rfind(b";\n"), data.rfind(b",\n("))
        if end >= 0 or len(data) > MAX_LINE_BYTES:
            end = end + 2 if end >= 0 else len(data)
            yield data[:end]
            data = data[end:]
        remainder = data
    yield remainder + b"\n"


def _split_dense_block(block: bytes) -> Iterator[bytes]:
    """Yield parts of at most about `MAX_TOKEN_COUNT` tokens, each of which costs memory."""
    if count_bytes(block, b"\n") + count_bytes(block, b"(") <= MAX_TOKEN_COUNT:
        yield block
        return
    midpoint = len(block) // 2
    boundaries = [
        index + 2
        for delimiter in (b";\n", b",\n(")
        for index in (block.find(delimiter, midpoint, -1), block.rfind(delimiter, 0, midpoint))
        if index >= 0
    ]
    if boundaries:
        end = min(boundaries, key=lambda index: abs(index - midpoint))
        yield from _split_dense_block(block[:end])
        yield from _split_dense_block(block[end:])
    elif pl.Series([block.decode()]).str.count_matches(_TOKEN_PATTERN).item() <= MAX_TOKEN_COUNT:
        yield block
    else:
        message = make_message(
            "A statement in the dump has more than {limit} rows or comments. Dump it again with "
            "mysqldump's default net_buffer_length.",
            limit=MAX_TOKEN_COUNT,
        )
        raise LimitExceededError(message)


def _parse_column_names(definitions: str) -> list[str]:
    stripped = re.sub(r"\([^()]*\)", "", re.sub(r"'[^']*'", "", definitions))
    return [name for name in _COLUMN_PATTERN.findall(stripped) if name not in _CONSTRAINT_KEYWORDS]


def _build_column_detector(
    statement: str, tables: dict[str, list[str]], options: CdrReadOptions
) -> ColumnDetector | None:
    """Return a detector for the rows of `statement`, or None unless it inserts CDRs."""
    insert = re.match(_INSERT_PATTERN, statement)
    if not insert or insert[1].lower() in _IGNORED_TABLES:
        return None
    names = _parse_column_names(insert[2]) if insert[2] else tables.get(insert[1])
    if not names:
        return (
            partial(detect_columns_by_content, options=options)
            if "cdr" in insert[1].lower()
            else None
        )
    columns = detect_columns_by_header(names, options)
    if not columns.has_call_fields or (columns.format.name == "generic" and "cdr" not in insert[1]):
        return None
    return lambda rows: columns if len(rows[0]) == columns.width else None


def _parse_value_rows(rows: pl.DataFrame, detect_columns: ColumnDetector) -> Iterator[RowChunk]:
    """Parse value tuples, which without their parentheses are CSV lines in single quotes."""
    values = pl.col("token").str.strip_prefix("(").str.strip_suffix(")")
    text = rows.select(values.str.replace_all("\n", " ", literal=True).str.join("\n")).item()
    for chunk in DelimitedParser(detect_columns, quote="'", escape="\\").parse_block(
        text.encode() + b"\n", 0
    ):
        yield renumber_lines(chunk, rows["line"])
