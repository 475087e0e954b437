"""The cost of reading call records is bounded by the size of the file."""

import gzip

import pytest

from domain.errors import InvalidInputError, LimitExceededError
from migrations.cdr import delimited_parser, mysql_dump, reader
from migrations.cdr.options import CdrReadOptions
from migrations.cdr.sources import CdrSource
from tests.support.call_records import ALL_COLUMNS, format_master_csv, make_cdr
from tests.support.workbooks import build_workbook_bytes

FIRST_ROWS = format_master_csv(*map(make_cdr, range(30)))
INSERT_SQL = "INSERT INTO cdr (calldate,src,dst,billsec,uniqueid) VALUES "
DUMP_ROW = "('2025-03-03 09:00:00','101','600',5,'1740960000.1')"
BLANK_LINES = ["\n", "\r\n", " \t\n", "," * 20 + "\n", '"",""\n']
BLANK_LINE_COUNT = 300_000


def get_chunk_sizes(tmp_path, content):
    path = tmp_path / "calls"
    path.write_text(content)
    return [len(chunk.cells) for chunk in CdrSource(path, "calls").read_chunks(CdrReadOptions())]


@pytest.mark.parametrize("blank_line", BLANK_LINES)
def test_blank_lines_change_only_line_numbers(read_cdr_file, tmp_path, blank_line):
    content = FIRST_ROWS + blank_line * BLANK_LINE_COUNT + format_master_csv(make_cdr(30))

    result = read_cdr_file(content + "bad,row\n")

    assert result.legs.drop("line").equals(
        read_cdr_file(FIRST_ROWS + format_master_csv(make_cdr(30))).legs.drop("line")
    )
    assert result.select_rows("line")[-1] == BLANK_LINE_COUNT + 31
    assert result.rejects == [(BLANK_LINE_COUNT + 32, "columns")]
    assert sum(get_chunk_sizes(tmp_path, content)) == 31


@pytest.mark.parametrize(
    ("content", "expected_line"),
    [
        (ALL_COLUMNS.replace(" ", ",") + "\n" + format_master_csv(make_cdr()), 2),
        (f"{INSERT_SQL}{DUMP_ROW};\n", 1),
    ],
    ids=["header", "dump"],
)
def test_format_is_recognised_after_blank_lines(read_cdr_file, content, expected_line):
    result = read_cdr_file("\n" * BLANK_LINE_COUNT + content)

    assert (result.select_rows("line"), result.rejects) == ([BLANK_LINE_COUNT + expected_line], [])


@pytest.mark.parametrize("blank_line", ["\n", "\r\n", ",,,\n"])
def test_file_of_only_blank_lines_is_refused(read_cdr_file, blank_line):
    with pytest.raises(InvalidInputError, match="only blank lines"):
        read_cdr_file(blank_line * BLANK_LINE_COUNT)


def test_short_rows_are_split_into_bounded_chunks(tmp_path):
    sizes = get_chunk_sizes(tmp_path, "start,from,to\n" + "1740960000,1,2\n" * 200_000)

    assert sum(sizes) == 200_000
    assert max(sizes) <= delimited_parser.MAX_CHUNK_LINE_COUNT


@pytest.mark.parametrize("empty_statement", ["\n", ";\n"])
def test_dump_keeps_line_numbers_across_empty_statements(read_cdr_file, empty_statement):
    statement = f"{INSERT_SQL}{DUMP_ROW};\n"

    result = read_cdr_file(statement + empty_statement * BLANK_LINE_COUNT + statement)

    assert result.select_rows("line") == [1, BLANK_LINE_COUNT + 2]


def test_dump_is_split_between_rows_and_refused_within_one_line(read_cdr_file, monkeypatch):
    monkeypatch.setattr(mysql_dump, "MAX_TOKEN_COUNT", 20)

    assert read_cdr_file(INSERT_SQL + ",\n".join([DUMP_ROW] * 50) + ";\n").select_rows("line") == [
        *range(1, 51)
    ]
    with pytest.raises(LimitExceededError, match="more than 20 rows"):
        read_cdr_file(INSERT_SQL + ",".join([DUMP_ROW] * 50) + ";\n")


def test_row_with_millions_of_columns_is_rejected(read_cdr_file):
    result = read_cdr_file(
        FIRST_ROWS + "a" + "," * 2_000_000 + "\n" + format_master_csv(make_cdr(30))
    )

    assert (len(result.legs), result.rejects) == (31, [(31, "columns")])


def test_file_of_mostly_malformed_rows_is_refused(read_cdr_file, monkeypatch):
    monkeypatch.setattr(reader, "MAX_MALFORMED_ROW_COUNT", 10)

    assert len(read_cdr_file(FIRST_ROWS + "a\n" * 20).rejects) == 20
    with pytest.raises(InvalidInputError, match="More than 10 rows"):
        read_cdr_file(FIRST_ROWS + "a\n" * 40)


def test_gzip_over_compression_ratio_limit_is_refused(read_cdr_file):
    with pytest.raises(LimitExceededError, match="200 times"):
        read_cdr_file(gzip.compress(FIRST_ROWS.encode() + b"\n" * 30_000_000))


def test_workbook_whose_rows_share_a_long_string_is_refused(read_cdr_file):
    rows = [["2025-03-03 09:00:00", "101", "x" * 32_000]] * 1000

    with pytest.raises(LimitExceededError, match="200 times"):
        read_cdr_file(build_workbook_bytes(calls=[["start", "from", "to"], *rows]))
