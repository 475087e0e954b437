"""Re-saved CDR files yield the same legs, and a malformed row affects no other row."""

import csv
import gzip
import io
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.errors import InvalidInputError, LimitExceededError
from migrations.cdr import block_reader, delimited_parser
from migrations.cdr.mapping_file import read_mapping
from tests.support.call_records import ALL_COLUMNS, format_master_csv, make_cdr
from tests.support.workbooks import build_workbook_bytes

CALLER_NAMES = ["정문", "똠방각하", "후문"]
CLEAN_CSV = format_master_csv(
    *(make_cdr(index, clid=f'"{name}" <0212345678>') for index, name in enumerate(CALLER_NAMES, 1))
)
ROWS = list(csv.reader(io.StringIO(CLEAN_CSV)))
HEADER = ALL_COLUMNS.upper().split()


def format_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def apply_excel_formatting(row):
    """Return `row` as Excel saves it: without leading zeros or seconds."""
    times = [cell.replace("-0", "/")[:-3] for cell in row[9:12]]
    return [cell.lstrip("0") for cell in row[:9]] + times + row[12:]


FILE_VARIANTS = {
    "gzip": gzip.compress(CLEAN_CSV.encode()),
    "cp949": CLEAN_CSV.encode("cp949"),
    "utf-16 with tabs": format_csv(ROWS, delimiter="\t").encode("utf-16"),
    "byte order mark": CLEAN_CSV.encode("utf-8-sig"),
    "files joined with their marks": "".join(
        "\ufeff" + line for line in CLEAN_CSV.splitlines(True)
    ),
    "old Mac line ends": CLEAN_CSV.replace("\n", "\r"),
    "no last line end": CLEAN_CSV.rstrip(),
    "semicolons": "sep=;\n" + format_csv(ROWS, delimiter=";"),
    "title": "Calls in March\n\n" + CLEAN_CSV,
    "title and header": format_csv([["Calls", ""], [], HEADER, *ROWS, ["Total", *[""] * 20]]),
    "short totals row": CLEAN_CSV + "Total,3\n",
    "header again": format_csv([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "empty rows": format_csv([ROWS[0], [], [""] * 21, *ROWS[1:], []]),
    "empty columns": format_csv([*row, "", ""] for row in ROWS),
    "a remark beside one row": format_csv([*row, "checked" * (row is ROWS[1])] for row in ROWS),
    "spaces": CLEAN_CSV.replace('","', '", "'),
    "spaces and no quotes": format_csv([" " + cell for cell in row] for row in ROWS),
    "decimal commas": CLEAN_CSV.replace("1740960000.", "1.740.960.000,"),
    "numbers as floats": CLEAN_CSV.replace('"600"', "600.0")
    .replace(",25,20,", ",25.0,20.0,")
    .replace("\n", ".0\n"),
    "zeros after a crash": CLEAN_CSV.replace("\n", "\n\0\0\0", 1),
    "Excel": format_csv(map(apply_excel_formatting, ROWS)),
    "xlsx from column B": build_workbook_bytes(calls=ROWS),
    "xlsx": build_workbook_bytes(notes=[["Nothing here"]], calls=[["Calls"], *ROWS]),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variant_yields_same_legs(read_cdr_file, variant):
    result = read_cdr_file(FILE_VARIANTS[variant])

    assert result.legs.drop("line").rows() == read_cdr_file(CLEAN_CSV).legs.drop("line").rows()
    assert (result.select_rows("caller_name"), result.rejects, result.warnings) == (
        CALLER_NAMES,
        [],
        [],
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp949"])
def test_invalid_byte_is_replaced_with_warning(read_cdr_file, encoding):
    result = read_cdr_file(CLEAN_CSV.encode(encoding).replace("각하".encode(encoding), b"\xff"))

    assert result.select_rows("caller_name") == ["정문", "똠방\ufffd", "후문"]
    assert len(result.warnings) == 1


@pytest.mark.parametrize("name", ["Größe", "José", "Müßig"])
def test_cp1252_name_is_not_decoded_as_korean(read_cdr_file, name):
    result = read_cdr_file(
        format_master_csv(make_cdr(clid=f'"{name}" <0212345678>')).encode("cp1252")
    )

    assert result.select_rows("caller_name") == [name]


def test_ambiguous_names_require_the_encoding_option(read_cdr_file):
    names = ["Ворота", "Иван", "Главный вход", "Лифт"]
    records = (make_cdr(index, clid=f'"{name}" <0212345678>') for index, name in enumerate(names))
    content = format_master_csv(*records).encode("cp1251")

    with pytest.raises(InvalidInputError, match="--encoding"):
        read_cdr_file(content)

    assert read_cdr_file(content, encoding="cp1251").select_rows("caller_name") == names


def test_encoding_option_applies_to_a_mapping_unless_it_is_unicode():
    for encoding in ("utf-8", "cp1251"):
        mapping = read_mapping("caller: Иван".encode(encoding), "cp1251")

        assert mapping.columns == {"caller": "Иван"}


def test_lone_utf_16_surrogate_is_reported(read_cdr_file):
    result = read_cdr_file(CLEAN_CSV.replace("각하", "\ud800").encode("utf-16", "surrogatepass"))

    assert (result.select_rows("caller_name")[1], len(result.warnings)) == ("똠방\ufffd", 1)


def test_invalid_byte_in_ascii_file_is_reported(read_cdr_file):
    result = read_cdr_file(
        format_master_csv(make_cdr(1), make_cdr(2, clid="X"), make_cdr(3))
        .encode()
        .replace(b"X", b"\xff")
    )

    assert (len(result.legs), len(result.warnings)) == (3, 1)


BAD_ROWS_BY_REASON = {
    "start": format_master_csv(make_cdr(start="0000-00-00 00:00:00")),
    "duration": format_master_csv(make_cdr() | {"billsec": -4}),
    "disposition": format_master_csv(make_cdr(disposition="MAYBE")),
    "long": format_master_csv(make_cdr(dst="9" * 3000)),
    "columns": "what,is,this\n",
    "quote": format_master_csv(make_cdr())[:20] + "\n",
}


@pytest.mark.parametrize("valid_row_count", [1, 300])
@pytest.mark.parametrize("reason", BAD_ROWS_BY_REASON)
def test_bad_row_is_rejected_with_line_number(read_cdr_file, reason, valid_row_count, monkeypatch):
    monkeypatch.setattr(delimited_parser, "MAX_PYTHON_BLOCK_BYTES", 20_000)
    valid_rows = format_master_csv(*map(make_cdr, range(valid_row_count)))

    result = read_cdr_file(valid_rows + BAD_ROWS_BY_REASON[reason] + valid_rows)

    assert (len(result.legs), result.rejects) == (
        2 * valid_row_count,
        [(valid_row_count + 1, reason)],
    )


def test_incomplete_last_row_is_rejected(read_cdr_file):
    assert read_cdr_file(CLEAN_CSV + CLEAN_CSV[: CLEAN_CSV.index("DOCUMENTATION") + 3]).rejects == [
        (4, "quote")
    ]


def test_line_break_in_cell_does_not_start_row(read_cdr_file):
    result = read_cdr_file(
        format_master_csv(make_cdr(1), make_cdr(2, userfield="two\nlines"), make_cdr(3))
    )

    assert result.select_rows("line userfield") == [(1, None), (2, "two lines"), (4, None)]


def test_number_rounded_by_spreadsheet_is_reported_and_not_stored(read_cdr_file):
    result = read_cdr_file(
        format_master_csv(make_cdr(1, dst='="0101"'), make_cdr(2, dst="1.01E+09"))
    )

    assert result.select_rows("dialled") == ["0101", None]
    assert "line 2" in result.warnings[0]


@pytest.mark.parametrize("name", ["Lift <2>", "<b>Gate</b>", "a < b"])
def test_caller_name_may_contain_angle_brackets(read_cdr_file, name):
    result = read_cdr_file(
        format_master_csv(make_cdr(src="212345678", clid=f'"{name}" <0212345678>'))
    )

    assert result.select_rows("caller_name caller") == [(name, "0212345678")]


def test_truncated_gzip_is_refused(read_cdr_file):
    with pytest.raises(InvalidInputError, match="gzip"):
        read_cdr_file(gzip.compress(CLEAN_CSV.encode())[:-20])


def test_multi_megabyte_line_is_read_completely(read_cdr_file):
    valid_rows, long_value = format_master_csv(*map(make_cdr, range(200))), "x" * 5_000_000

    result = read_cdr_file(
        valid_rows + format_master_csv(make_cdr(200, userfield=long_value)) + valid_rows
    )

    assert (len(result.select_rows("userfield")[200] or ""), result.rejects) == (
        len(long_value),
        [],
    )


def test_line_over_length_limit_is_refused(read_cdr_file, monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(block_reader, "MAX_LINE_BYTES", 5000)

    with pytest.raises(LimitExceededError):
        read_cdr_file(CLEAN_CSV + "x" * 10_000)


@settings(max_examples=60)
@given(
    offset=st.integers(0, 300),
    inserted=st.binary(max_size=4) | st.sampled_from([b'"', b",", b"\n"]),
)
def test_corrupt_row_does_not_affect_adjacent_rows(read_cdr_file, offset, inserted):
    before, damaged, after = (format_master_csv(make_cdr(index)).encode() for index in (1, 2, 3))
    damaged = damaged[:-1][:offset] + inserted + damaged[:-1][offset + 3 :] + b"\n"

    # In a file of under 100 rows, one corrupt time can contradict the zone, which refuses the file.
    result = read_cdr_file(
        before * 100 + damaged + after * 2, time_zone="Asia/Seoul", date_order="ymd"
    )

    sequences = result.select_rows("sequence")
    assert sequences[:100] + sequences[-2:] == [1] * 100 + [3, 3]


@settings(max_examples=60)
@given(
    offset=st.integers(0, 300),
    inserted=st.sampled_from(['"', ",", "\n", ',"', '""']),
    chunk_bytes=st.integers(100, 2000),
)
def test_arrow_chunk_size_does_not_affect_result(read_cdr_file, offset, inserted, chunk_bytes):
    valid_rows, line = (
        format_master_csv(*map(make_cdr, range(delimited_parser.SAMPLE_ROWS))),
        format_master_csv(make_cdr(99)),
    )
    text = valid_rows + line[:offset] + inserted + line[offset + 3 :] + valid_rows
    unchunked_result = read_cdr_file(text, date_order="ymd")

    with patch.object(delimited_parser, "_ARROW_CHUNK_BYTES", chunk_bytes):
        chunked_result = read_cdr_file(text, date_order="ymd")

    assert (chunked_result.legs.rows(), chunked_result.rejects) == (
        unchunked_result.legs.rows(),
        unchunked_result.rejects,
    )
