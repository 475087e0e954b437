import csv
import io
import zipfile
from datetime import date, datetime
from itertools import count
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from migrations.spreadsheets.reader import read_tables
from migrations.spreadsheets.writer import write_table

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\uff1d1", "{=1}", '="01"']
SPECIAL_TEXTS = [*FORMULAS, "'=1", "'", "0101", "정문", "<r>&</r>", "_x0041_", "a\nb", '"', "a;=1"]
texts = st.sampled_from(SPECIAL_TEXTS) | st.text(
    st.characters(exclude_categories=["Cs", "Cc", "Cn"])
)


def write_table_bytes(file_format, *rows):
    return b"".join(write_table(file_format, ["number", "name"], rows))


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
@settings(max_examples=20)
@given(cells=st.lists(texts, max_size=20))
@example(cells=SPECIAL_TEXTS)
def test_text_round_trips(file_format, cells):
    rows = [["0101", cell] for cell in cells]

    (table,) = read_tables(write_table_bytes(file_format, *rows), {"number", "name"}, 100)

    assert [row.cells for row in table.rows] == rows


def test_csv_cells_are_not_formulas():
    text = write_table_bytes("csv", *([text] for text in FORMULAS)).decode("utf-8-sig")

    first_characters = {row[0][0] for row in list(csv.reader(io.StringIO(text)))[1:]}
    assert first_characters == {"'", "{"}


def test_xlsx_cells_are_not_formulas_or_links():
    file = write_table_bytes("xlsx", *([text, "http://127.0.0.1/"] for text in FORMULAS))

    sheet = zipfile.ZipFile(io.BytesIO(file)).read("xl/worksheets/sheet1.xml").decode()
    assert sheet.count('t="inlineStr"') == 2 + 2 * len(FORMULAS)
    assert "<f" not in sheet and "<hyperlink" not in sheet


def test_csv_starts_with_utf_8_byte_order_mark():
    assert (
        write_table_bytes("csv", [-1, "정문"]) == '\ufeff"number","name"\r\n-1,"정문"\r\n'.encode()
    )


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_datetime_is_written_as_local_time(file_format):
    timestamp = datetime(2027, 3, 1, 18, 0, 5, tzinfo=ZoneInfo("Asia/Seoul"))

    (table,) = read_tables(
        write_table_bytes(file_format, [timestamp, True], [date(2027, 3, 2)]), {"number"}, 9
    )

    assert table.rows[0].cells == ["2027-03-01 18:00:05", "yes"]
    assert table.rows[1].cells[0].startswith("2027-03-02")


def test_csv_is_streamed():
    chunks = write_table("csv", ["number"], ([n] for n in count()))

    assert (next(chunks) + next(chunks)).decode("utf-8-sig").startswith('"number"\r\n0\r\n1\r\n')
