"""Maps a phone spreadsheet's columns to fields, and parses cells that Excel may have altered."""

import re
import unicodedata
from difflib import get_close_matches
from functools import cache

from domain.errors import InvalidInputError
from domain.messages import Message, format_truncated_list, make_message, make_plural_message
from domain.model.field_declarations import get_field_declarations
from domain.model.kinds import Phone
from domain.model.values import normalize_text
from domain.validation import InvalidValueError
from migrations.spreadsheets.layout import normalize_heading
from migrations.spreadsheets.reader import SheetTable
from migrations.spreadsheets.workbooks import CELL_ERROR

PASSWORD_COLUMN = "sip_password"

_LEADING_COLUMNS = ("number", "name", "group", "location")
# Accepted in addition to a field's name and label.
_HEADING_ALIASES = {
    "number": "extension, ext, 번호, 내선, 내선 번호, 전화 번호, 단말 번호, 장치 번호, 기기 번호",
    "name": "device name, agent name, 이름, 명칭, 성명, 단말명, 장치명, 기기명, 장비명, 상담원명",
    "group": "group name, site, 그룹, 그룹명, 그룹 이름, 현장, 현장명, 사이트",
    "location": "위치, 설치 위치, 장소, 설치 장소",
    "memo": "note, notes, 메모, 비고",
    "enabled": "active, 사용, 사용 여부, 사용함, 활성, 활성화",
    "outbound": "외부 통화, 외부 발신, 외선 발신, 외부 전화",
    "sip_username": "username, SIP ID, SIP 사용자명, SIP 사용자 이름, SIP 아이디, SIP 계정",
    PASSWORD_COLUMN: "password, secret, 비밀번호, 암호, SIP 비밀번호, SIP 암호, SIP 패스워드",
}
# If another heading such as 내선번호 maps to `number`, this column holds row numbers.
_ROW_NUMBER_HEADING = normalize_heading("번호")

_TRUE_WORDS = "yes y true t on 1 1.0 o ○ enabled active 예 네 참 사용 사용함 켜짐 켬 허용 활성"
_FALSE_WORDS = """no n false f off 0 0.0 x × disabled inactive 아니요 아니오 거짓 미사용 사용안함
    꺼짐 끔 차단 비활성"""
_BOOLEAN_BY_WORD = dict.fromkeys(_TRUE_WORDS.split(), True) | dict.fromkeys(
    _FALSE_WORDS.split(), False
)

_SCIENTIFIC_NOTATION_PATTERN = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_INTEGER_PATTERN = re.compile(r"'?(\d+)(?:[.,]00?)?", re.ASCII)
_FORMULA_ERRORS = {CELL_ERROR, "#N/A", "#NAME?", "#REF!", "#DIV/0!", "#NUM!", "#NULL!"}


@cache
def get_phone_columns(model: type[Phone]) -> tuple[str, ...]:
    """Return the field names of `model` in the order of the exported columns."""
    names = [name for name in get_field_declarations(model) if name != "memo"]
    return tuple(
        dict.fromkeys([*(name for name in _LEADING_COLUMNS if name in names), *names, "memo"])
    )


@cache
def get_heading_fields(model: type[Phone]) -> dict[str, str]:
    """Return the field name for each accepted heading, keyed by normalized heading."""
    labels = {name: field.label.render() for name, field in get_field_declarations(model).items()}
    return {
        normalize_heading(heading): name
        for name, label in (labels | {PASSWORD_COLUMN: PASSWORD_COLUMN}).items()
        for heading in (name, label, *_HEADING_ALIASES.get(name, "").split(","))
        if heading
    }


def select_phone_table(
    model: type[Phone], tables: list[SheetTable], sheet: str | None
) -> SheetTable:
    """Return the only table that has a number column, in `sheet` if one is named."""
    fields_by_heading = get_heading_fields(model)
    candidates = [
        table
        for table in tables
        if any(
            fields_by_heading.get(normalize_heading(cell)) == "number"
            for cell in table.header.cells
        )
        and (not sheet or table.sheet in (sheet, None))
    ]
    if not candidates:
        message = make_message(
            "Found no header with a number column. Start the table with a row such as: {columns}.",
            columns=get_phone_columns(model),
        )
        raise InvalidInputError(message, field="sheet" if sheet else "number")
    if len(candidates) > 1:
        sheets = format_truncated_list([table.sheet or "" for table in candidates], 10)
        message = make_message("Several sheets have a table. Name one of: {sheets}.", sheets=sheets)
        raise InvalidInputError(message, field="sheet")
    return candidates[0]


def map_column_indexes(
    model: type[Phone], table: SheetTable
) -> tuple[dict[str, int], list[Message]]:
    """Return each field's column index, and a warning if non-empty columns are ignored.

    Raises:
        InvalidInputError: two headings map to one field, or a heading looks misspelled.
    """
    fields_by_heading = get_heading_fields(model)
    headings = table.header.cells
    heading_keys = list(map(normalize_heading, headings))
    indexes: dict[str, int] = {}
    for index in sorted(
        range(len(heading_keys)), key=lambda index: heading_keys[index] == _ROW_NUMBER_HEADING
    ):
        name = fields_by_heading.get(heading_keys[index])
        if name and name not in indexes:
            indexes[name] = index
        elif name and heading_keys[index] != _ROW_NUMBER_HEADING:
            duplicates = headings[indexes[name]], headings[index]
            message = make_message(
                "Two columns mean the same: {both}. Remove one.", both=duplicates
            )
            raise InvalidInputError(message, field=name)

    non_empty_indexes = {
        index for row in table.rows for index, cell in enumerate(row.cells) if cell.strip()
    }
    ignored_indexes = [
        index
        for index in range(len(heading_keys))
        if index in non_empty_indexes and index not in indexes.values()
    ]
    unused_headings = [key for key, name in fields_by_heading.items() if name not in indexes]
    for index in ignored_indexes:
        for similar_heading in get_close_matches(
            heading_keys[index], unused_headings, 1, cutoff=0.82
        ):
            message = make_message(
                "There is no column {heading}. Call it {name}, or remove it.",
                heading=headings[index][:100],
                name=fields_by_heading[similar_heading],
            )
            raise InvalidInputError(message, field=fields_by_heading[similar_heading])
    warning = make_plural_message(
        "This column was not read: {columns}.",
        "These columns were not read: {columns}.",
        len(ignored_indexes),
        columns=format_truncated_list(
            [headings[index].strip()[:40] or f"#{index + 1}" for index in ignored_indexes], 10
        ),
    )
    return indexes, [warning] if ignored_indexes else []


def parse_boolean_cell(cell: str) -> bool:
    try:
        return _BOOLEAN_BY_WORD[normalize_text(cell).replace(" ", "")]
    except KeyError:
        raise InvalidValueError(make_message("Use yes or no.")) from None


def normalize_number_cell(cell: str) -> str:
    """Return 1001 for 1001.0. Ambiguous text such as 1.000 is left for validation to reject."""
    match = _INTEGER_PATTERN.fullmatch(unicodedata.normalize("NFKC", cell))
    return match[1] if match else cell


def check_cell_not_corrupted(cell: str, stored: object) -> None:
    """Raise `InvalidValueError` if a spreadsheet corrupted `cell`, which differs from `stored`."""
    if cell in _FORMULA_ERRORS:
        raise InvalidValueError(
            make_message("A formula failed in this cell. Type the value instead.")
        )
    if _SCIENTIFIC_NOTATION_PATTERN.fullmatch(cell):
        raise InvalidValueError(
            make_message(
                "A spreadsheet has rounded this. Format the column as text, and type it again."
            )
        )
    if isinstance(stored, str) and stored.isdigit() and strip_leading_zeros(stored) == cell:
        raise InvalidValueError(
            make_message(
                "This has lost its leading zero. Format the column as text, and type it again."
            )
        )


def strip_leading_zeros(number: str) -> str:
    return number.lstrip("0") or "0"
