import io
import random
import struct
import zipfile

import pytest
from xlsxwriter import Workbook

from domain.errors import InvalidInputError, LimitExceededError, SwitchbookError
from migrations.spreadsheets.encoding import decode_text
from migrations.spreadsheets.layout import detect_csv_layout, normalize_heading
from migrations.spreadsheets.reader import read_tables
from migrations.spreadsheets.workbooks import CELL_ERROR, read_worksheets
from tests.support.workbooks import build_workbook_bytes

KNOWN_HEADINGS = {"number", "name"}


def read_rows(data, max_rows=100, **options):
    (table,) = read_tables(data, KNOWN_HEADINGS, max_rows, **options)
    return [tuple(row) for row in table.rows]


@pytest.mark.parametrize("ascii_row_count", [0, 500])
@pytest.mark.parametrize(
    ("encoding", "cell_text"),
    [
        *((name, "정문") for name in ("utf-8", "utf-8-sig", "utf-16", "cp949")),
        *(("cp949", cell_text) for cell_text in ("김", "CCTV실", "똠방각하", "①번", "B1층")),
        *(("utf-8", cell_text) for cell_text in ("CCTV실", "°C", "£5", "😀")),
        *(
            ("cp1252", cell_text)
            for cell_text in ("Café Entrée", "John’s gate", "Straße", "East – West")
        ),
        *(
            ("cp1252", cell_text)
            for cell_text in ("Größe", "Grüße", "Müßig", "Éric", "José", "20°C")
        ),
    ],
)
def test_encoding_is_detected_from_one_non_ascii_cell(encoding, cell_text, ascii_row_count):
    text = "number,name\n" + "1001,Gate\n" * ascii_row_count + f"9,{cell_text}\n"

    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1251", "Ворота"), ("cp932", "山田太郎"), ("cp1252", "ÄÖ"), ("cp949", "똠")],
)
def test_ambiguous_text_requires_the_encoding_option(encoding, text):
    data = f"number,name\n1,{text}\n".encode(encoding)

    with pytest.raises(InvalidInputError, match="--encoding") as exc_info:
        read_rows(data)

    assert exc_info.value.field_errors[0].field == "encoding"
    assert read_rows(data, encoding=encoding) == [(2, ["1", text])]


def test_encoding_option_overrides_detection():
    assert decode_text("Größe".encode("cp1252"), "Windows-1252") == "Größe"
    assert decode_text("Ворота".encode("cp1251"), "cp1251") == "Ворота"
    assert decode_text("똠".encode("cp949"), "euc-kr") == "똠"


@pytest.mark.parametrize("encoding", ["utf-8", "klingon", "zlib", "rot13", "\0"])
def test_wrong_encoding_is_refused(encoding):
    with pytest.raises(InvalidInputError) as exc_info:
        decode_text("정문".encode("cp949"), encoding)

    assert exc_info.value.field_errors[0].field == "encoding"


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_csv_row_numbers_match_spreadsheet(separator, newline):
    lines = ["Gates, lifts; name", "", "Number^Name", '1^"a', 'b"', "^", '2^"c,;|d"']
    data = newline.join(lines).replace("^", separator).encode()

    assert read_rows(data) == [(4, ["1", f"a{newline}b"]), (6, ["2", "c,;|d"])]


def test_sep_line_sets_separator():
    assert read_rows(b"sep=~\nnumber~name\n1~a,b") == [(3, ["1", "a,b"])]


def test_layout_reports_lines_before_data():
    assert (
        detect_csv_layout('sep=;\n"A\ntitle"\n\nnumber;name\n1;a', KNOWN_HEADINGS).lines_before_data
        == 5
    )
    headerless_layout = detect_csv_layout('"1";"a,b";"c"\n"2";"d";"e"\n"3";"f', KNOWN_HEADINGS)
    assert (
        headerless_layout.separator,
        headerless_layout.header,
        headerless_layout.lines_before_data,
    ) == (";", None, 0)


def test_heading_normalization_ignores_case_spaces_and_punctuation():
    assert {
        normalize_heading(heading)
        for heading in ("sip_username", " SIP Username *", "Sip-User-Name")
    } == {"sipusername"}


def test_unclosed_quote_is_refused():
    with pytest.raises(InvalidInputError, match="Line 3 has a quote"):
        read_rows(b'number,name\n1,a\n2,"b\n3,c\n')


def test_workbook_is_read_as_text_with_row_numbers():
    rows = [[], [None, "Gates"], [None, "Number", "Name"], [None, 1001, True], [], [None, "0101"]]

    assert read_rows(build_workbook_bytes(Notes=[["Read me"]], Gates=rows, Empty=[])) == [
        (4, ["1001", "true"]),
        (6, ["0101", ""]),
    ]


def test_workbook_is_read_as_displayed():
    with Workbook(file := io.BytesIO()) as workbook:
        sheet, hidden_sheet = workbook.add_worksheet(), workbook.add_worksheet()
        sheet.write_row(0, 0, ["number", "name", "memo"])
        sheet.write_number(1, 0, 101, workbook.add_format({"num_format": "0000"}))
        sheet.write_number(1, 1, 7, workbook.add_format({"bold": True}))
        sheet.write_formula(1, 2, "=1/0", None, "#DIV/0!")
        hidden_sheet.write_row(0, 0, ["number", "name"])
        hidden_sheet.hide()

    assert read_rows(file.getvalue()) == [(2, ["0101", "7", CELL_ERROR])]


def test_row_count_over_limit_is_refused():
    assert len(read_rows(b"number\n" + b"1\n" * 100)) == 100
    with pytest.raises(LimitExceededError, match="more than 100 rows"):
        read_rows(b"number\n" + b"1\n" * 101)


@pytest.mark.parametrize("filler", [b"," * 2**14, b"\n" * 2**20], ids=["wide", "long"])
def test_table_over_sheet_dimensions_is_refused(filler):
    with pytest.raises(LimitExceededError):
        read_rows(b"number\n" + filler)


def test_workbook_over_uncompressed_size_limit_is_refused():
    with zipfile.ZipFile(
        file := io.BytesIO(build_workbook_bytes(A=[[1]])), "a", zipfile.ZIP_DEFLATED
    ) as archive:
        archive.writestr("xl/more.xml", b" " * 3_000_000)

    with pytest.raises(LimitExceededError, match="more than 2 MB"):
        list(read_worksheets(file.getvalue(), 2 * 1024 * 1024))


def test_workbook_with_cell_at_maximum_address_is_refused():
    with Workbook(file := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "number")
        sheet.write("XFD1048576", "x")

    with pytest.raises(LimitExceededError, match="XFD1048576"):
        read_rows(file.getvalue())


def test_corrupt_workbook_is_refused_or_read_correctly():
    workbook_bytes, generator = build_workbook_bytes(A=[["number"], [1]]), random.Random(1)
    refused_count = 0
    for _ in range(150):
        offset = generator.randrange(4, len(workbook_bytes))
        try:
            tables = read_tables(
                workbook_bytes[:offset] + b"\xff" + workbook_bytes[offset + 1 :], KNOWN_HEADINGS, 10
            )
            assert [table.rows for table in tables] == [[(2, ["1"])]]
        except SwitchbookError:
            refused_count += 1

    assert refused_count > 100
    for invalid_data in (workbook_bytes[:200], b"\xd0\xcf\x11\xe0" + bytes(600), b"\x89PNG\0\0"):
        with pytest.raises(InvalidInputError):
            read_rows(invalid_data)


def test_truncated_xls_is_refused():
    signature, end_of_chain = bytes.fromhex("d0cf11e0a1b11ae1"), -2
    sizes = struct.pack("<5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    sectors = struct.pack("<10i", 0, 1, 1, 0, 4096, end_of_chain, 0, end_of_chain, 0, 0)
    header = (signature + bytes(16) + sizes + sectors).ljust(512, b"\xff")

    with pytest.raises(InvalidInputError, match="damaged"):
        read_rows(header + bytes(21))


@pytest.mark.parametrize(
    ("encoding", "lone_surrogate"), [("utf-7", b"+2AA-"), ("unicode_escape", rb"\ud800")]
)
def test_lone_surrogate_is_refused(encoding, lone_surrogate):
    with pytest.raises(InvalidInputError, match="not valid"):
        read_tables(b"number\n" + lone_surrogate, {"number"}, 10, encoding)


def test_utf_16_without_byte_order_mark_requires_encoding_option():
    data = "number,name\n1,Gate\n".encode("utf-16-le")

    with pytest.raises(InvalidInputError, match=r"NUL bytes.*--encoding"):
        read_rows(data)

    assert read_rows(data, encoding="utf-16-le") == [(2, ["1", "Gate"])]
