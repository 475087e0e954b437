"""Preprocesses an xlsx archive: bounds the cost of loading it, and applies zero padding."""

import io
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from domain.errors import LimitExceededError
from domain.messages import make_message
from migrations.spreadsheets.limits import MEGABYTE, WorkbookBudget, check_expansion

MAX_MEMBER_COUNT = 2000

_FILLED_CELL_PATTERN = re.compile(rb' r="([A-Z]{1,3})(\d{1,10})"[^<>]*(?<!/)>')
_CELL_REFERENCE_PATTERN = re.compile(r"([A-Za-z]{1,7})(\d{1,10})")
_SHARED_STRING_INDEX_PATTERN = re.compile(
    rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v[^<>]*>\s*(\d{1,10})"""
)
_SHARED_STRING_END_PATTERN = re.compile(rb"<(?:/(?:\w+:)?si\s*|(?:\w+:)?si\s*/)>")
_TAG_PATTERN = re.compile(rb"<[^<>]*>")
_INTEGER_CELL_PATTERN = re.compile(rb'(<c r="\w+" s="(\d{1,9})")(?: t="n")?><v>(\d+)</v>')
_STYLES_PATH = "xl/styles.xml"
_MAX_TAG_BYTES = 1000


def preprocess_xlsx(data: bytes, max_inflated_bytes: int, budget: WorkbookBudget) -> bytes:
    """Add the archive to `budget`, and return it with zero-padded integers converted to text.

    For example, 101 in the number format 0000 becomes "0101".

    Raises:
        LimitExceededError: the archive exceeds `max_inflated_bytes` or `budget`.
    """
    with ZipFile(io.BytesIO(data)) as archive:
        inflated_bytes = sum(member.file_size for member in archive.infolist())
        if inflated_bytes > max_inflated_bytes:
            message = make_message(
                "The workbook unpacks to more than {most} MB. Split it, or save it as CSV.",
                most=max_inflated_bytes // MEGABYTE,
            )
            raise LimitExceededError(message)
        check_expansion(inflated_bytes, len(data))
        if len(archive.infolist()) > MAX_MEMBER_COUNT:
            message = make_message(
                "The workbook has more than {limit} parts. Remove unused sheets and images, or "
                "save it as CSV.",
                limit=MAX_MEMBER_COUNT,
            )
            raise LimitExceededError(message)
        string_sizes = _measure_shared_strings(archive)
        for name in archive.namelist():
            _measure_sheet(archive, name, string_sizes, budget)
        widths = _find_zero_padding_styles(archive)
        return _apply_zero_padding(archive, widths) if widths else data


def _iter_xml_chunks(archive: ZipFile, name: str) -> Iterator[bytes]:
    """Yield the member `name` in chunks that end after a tag, or within a long text."""
    with archive.open(name) as member:
        remainder = b""
        while chunk := member.read(MEGABYTE):
            data = remainder + chunk
            end = max(data.rfind(b">") + 1, len(data) - _MAX_TAG_BYTES)
            yield data[:end]
            remainder = data[end:]


def _measure_shared_strings(archive: ZipFile) -> Sequence[int]:
    """Return the size in bytes of each shared string, by index."""
    sizes = array("L", [0])
    for name in archive.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            for chunk in _iter_xml_chunks(archive, name):
                texts = _TAG_PATTERN.sub(b"", _SHARED_STRING_END_PATTERN.sub(b"\0", chunk)).split(
                    b"\0"
                )
                sizes[-1] += len(texts[0])
                sizes.extend(map(len, texts[1:]))
    return sizes


def _measure_sheet(
    archive: ZipFile, name: str, string_sizes: Sequence[int], budget: WorkbookBudget
) -> None:
    """Add the member `name` to `budget`. A member that is not a sheet adds nothing."""
    row_count = column_count = unreferenced_cell_count = 0
    is_sheet = False
    for chunk in _iter_xml_chunks(archive, name):
        if not (is_sheet := is_sheet or b"sheetData" in chunk):
            continue
        cell_count = chunk.count(b"</c>") + chunk.count(b":c>")
        budget.add_filled_cells(cell_count)
        references = Counter(map(int, _SHARED_STRING_INDEX_PATTERN.findall(chunk))).items()
        budget.add_text(
            sum(
                string_sizes[index] * count
                for index, count in references
                if index < len(string_sizes)
            )
        )
        cells = _FILLED_CELL_PATTERN.findall(chunk)
        unreferenced_cell_count += cell_count - len(cells)
        if cells:
            columns, rows = map(set, zip(*cells, strict=True))
            column_count = max(
                column_count, *(_parse_column(letters.decode()) for letters in columns)
            )
            row_count = max(row_count, *map(int, rows))
    if unreferenced_cell_count > 0:
        row_count, column_count = _parse_extent(archive, name)
    budget.add_grid(row_count, column_count)


def _parse_extent(archive: ZipFile, name: str) -> tuple[int, int]:
    """Return the last filled row and column of a sheet whose cells omit the optional `r`."""
    row = column = last_row = last_column = 0

    def handle_start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, last_row, last_column
        tag = tag.rpartition(":")[2]
        if tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0
        elif tag == "c" and (
            reference := _CELL_REFERENCE_PATTERN.fullmatch(attributes.get("r", ""))
        ):
            row, column = int(reference[2]), _parse_column(reference[1].upper())
        elif tag == "c":
            column += 1
        elif tag in ("v", "is"):
            last_row, last_column = max(last_row, row), max(last_column, column)

    parser = expat.ParserCreate()
    parser.StartElementHandler = handle_start_element
    with archive.open(name) as member:
        parser.ParseFile(member)
    return last_row, last_column


def _parse_column(letters: str) -> int:
    return sum(
        (ord(letter) - ord("A") + 1) * 26**index for index, letter in enumerate(reversed(letters))
    )


def _find_zero_padding_styles(archive: ZipFile) -> dict[int, int]:
    """Return the padded width for each style index whose number format is only zeros."""
    if _STYLES_PATH not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read(_STYLES_PATH))
    widths = {
        number_format.get("numFmtId"): len(code)
        for number_format in styles.iterfind("{*}numFmts/*")
        if re.fullmatch("0{2,20}", code := number_format.get("formatCode", ""))
    }
    format_ids = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/*"))
    return {index: widths[id] for index, id in enumerate(format_ids) if id in widths}


def _apply_zero_padding(archive: ZipFile, widths: dict[int, int]) -> bytes:
    def pad_cell(cell: re.Match[bytes]) -> bytes:
        width = widths.get(int(cell[2]))
        return b'%s t="str"><v>%s</v>' % (cell[1], cell[3].zfill(width)) if width else cell[0]

    rewritten = io.BytesIO()
    with ZipFile(rewritten, "w") as output_archive:
        for name in archive.namelist():
            output_archive.writestr(name, _INTEGER_CELL_PATTERN.sub(pad_cell, archive.read(name)))
    return rewritten.getvalue()
