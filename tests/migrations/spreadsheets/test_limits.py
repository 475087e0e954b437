"""A table that would be costly to load is refused before it is loaded."""

import io
import zipfile

import fastexcel
import pytest
import xlwt

from domain.errors import LimitExceededError
from migrations.spreadsheets import reader, xlsx_archive
from migrations.spreadsheets.reader import read_tables
from tests.support.workbooks import build_workbook_bytes

HEADER = ["number", "memo"]


def read_rows(data):
    (table,) = read_tables(data, set(HEADER), 50_000)
    return [tuple(row) for row in table.rows]


def build_xlsx(rows):
    return build_workbook_bytes(phones=rows)


def build_xls(rows):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("phones")
    for row_index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            if cell is not None:
                sheet.write(row_index, column_index, cell)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def build_xlsx_with_rows(rows_xml):
    """Return a workbook whose sheet has `rows_xml` below its header."""
    with (
        zipfile.ZipFile(io.BytesIO(build_xlsx([HEADER]))) as original,
        zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as edited,
    ):
        for name in original.namelist():
            content = original.read(name).replace(b"</sheetData>", rows_xml + b"</sheetData>")
            edited.writestr(name, content)
    return file.getvalue()


@pytest.fixture
def forbid_workbook_loading(monkeypatch):
    monkeypatch.setattr(fastexcel, "read_excel", lambda _: pytest.fail("the workbook was loaded"))


@pytest.mark.parametrize("build_workbook", [build_xlsx, build_xls])
def test_rows_may_share_memo_of_maximum_length(build_workbook):
    memo = "x" * 2000

    rows = read_rows(build_workbook([HEADER, *[["101", memo]] * 5000]))

    assert rows == [(number, ["101", memo]) for number in range(2, 5002)]


@pytest.mark.parametrize("build_workbook", [build_xlsx, build_xls])
def test_shared_string_counts_once_per_cell(build_workbook, forbid_workbook_loading):
    with pytest.raises(LimitExceededError, match="more than 16 MB of text"):
        read_rows(build_workbook([HEADER, *[["101", "x" * 32_000]] * 600]))


@pytest.mark.parametrize("build_workbook", [build_xlsx, build_xls])
def test_sparse_sheet_is_refused(build_workbook, forbid_workbook_loading):
    with pytest.raises(LimitExceededError, match="IV10002"):
        read_rows(build_workbook([HEADER, *[[]] * 10_000, [*[None] * 255, "x"]]))


def test_wide_sheet_is_refused(forbid_workbook_loading):
    with pytest.raises(LimitExceededError, match="AMK2"):
        read_rows(build_xlsx([HEADER, ["x"] * 1025]))


def test_cells_without_references_are_read():
    data = build_xlsx_with_rows(b"<row><c><v>101</v></c><c><v>7</v></c></row>")

    assert read_rows(data) == [(2, ["101", "7"])]


def test_extent_includes_cells_without_references(forbid_workbook_loading):
    data = build_xlsx_with_rows(b'<row r="1000000">' + b"<c/>" * 25 + b"<c><v>1</v></c></row>")

    with pytest.raises(LimitExceededError, match="Z1000000"):
        read_rows(data)


def test_xlsx_over_compression_ratio_limit_is_refused(forbid_workbook_loading):
    with pytest.raises(LimitExceededError, match="200 times"):
        read_rows(build_xlsx_with_rows(b"<row/>" * 3_000_000))


def test_xlsx_with_too_many_parts_is_refused(monkeypatch, forbid_workbook_loading):
    monkeypatch.setattr(xlsx_archive, "MAX_MEMBER_COUNT", 10)

    with pytest.raises(LimitExceededError, match="more than 10 parts"):
        read_rows(build_workbook_bytes(**{name: [HEADER] for name in "abcde"}))


def test_csv_cell_count_is_limited(monkeypatch):
    monkeypatch.setattr(reader, "MAX_CELL_COUNT", 100)

    assert len(read_rows(b"number,memo\n" + b"1,a\n,\n" * 50)) == 50
    with pytest.raises(LimitExceededError, match="more than 100 cells"):
        read_rows(b"number,memo\n" + b"1,a\n" * 51)


def test_csv_row_length_is_limited_across_quoted_line_breaks():
    with pytest.raises(LimitExceededError):
        read_rows(b"number,memo\n" + (b'"\n' + b"x" * 1000 + b'",') * 2000)
