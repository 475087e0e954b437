"""Builds the commands that upsert devices or agents from a spreadsheet, matched by number."""

import re
from collections import defaultdict
from collections.abc import Callable
from uuid import uuid4

from application.files.command_batch import CommandBatch
from application.files.phone_table import (
    PASSWORD_COLUMN,
    check_cell_not_corrupted,
    map_column_indexes,
    normalize_number_cell,
    parse_boolean_cell,
    strip_leading_zeros,
)
from application.files.reference_index import ReferenceIndex
from domain.changes.edits import Command
from domain.errors import InvalidInputError
from domain.messages import format_truncated_list, make_message
from domain.model.configuration import Configuration
from domain.model.field_declarations import FieldValues, get_field_declarations
from domain.model.kinds import Phone
from domain.model.values import MultilineText, SipPassword
from domain.validation import InvalidValueError, parse_value
from migrations.spreadsheets.layout import SheetRow
from migrations.spreadsheets.reader import SheetTable

_INTEGER_FIELDS = ("max_outside_calls",)
_FIELDS_PRESERVED_IF_EMPTY = ("sip_username", PASSWORD_COLUMN, "allowed_networks", *_INTEGER_FIELDS)
_MAX_CELL_LENGTH = 2000
"""The maximum length of `MultilineText`, the longest field type."""


class PhoneImporter:
    """Converts one table to commands. `redact_secrets` filters the cells that errors quote."""

    def __init__(
        self,
        model: type[Phone],
        table: SheetTable,
        configuration: Configuration,
        get_password: Callable[[Phone], str],
        redact_secrets: Callable[[str], str],
    ) -> None:
        self._model = model
        self._table = table
        self._get_password = get_password
        self._columns, warnings = map_column_indexes(model, table)
        self._batch = CommandBatch(
            lambda row: make_message("row {row}", row=row), warnings=warnings
        )
        self._phones_by_number = {phone.number: phone for phone in configuration.all(model)}
        fields = get_field_declarations(model).values()
        self._referenced_kinds = {
            field.name: field.referenced_kinds for field in fields if field.referenced_kinds
        }
        self._boolean_fields = {
            name for name, field in model.model_fields.items() if field.annotation is bool
        }
        # In a misaligned row any cell may be the password, so errors must not quote cells.
        self._references = ReferenceIndex(
            None if PASSWORD_COLUMN in self._columns else redact_secrets
        )
        for kinds in self._referenced_kinds.values():
            self._references.add_stored_entities(configuration, kinds)

    @property
    def has_passwords(self) -> bool:
        return any(self._read_cells(row).get(PASSWORD_COLUMN) for row in self._table.rows)

    def build_commands(self) -> CommandBatch:
        """Return a command for each new or changed row, and the errors of invalid rows."""
        rows_by_number: dict[str, list[tuple[int, dict[str, str]]]] = defaultdict(list)
        for row in self._table.rows:
            if any(map(str.strip, row.cells[len(self._table.header.cells) :])):
                message = make_message(
                    "This has more cells than the header. Put text with commas in quotes."
                )
                self._batch.add_field_error(row.number, None, message)
            else:
                cells = self._read_cells(row)
                cells["number"] = normalize_number_cell(cells.get("number", ""))
                rows_by_number[cells["number"]].append((row.number, cells))

        unlisted_numbers = self._phones_by_number.keys() - rows_by_number.keys()
        zero_prefixed_phones = {
            strip_leading_zeros(number): self._phones_by_number[number]
            for number in unlisted_numbers
            if number.startswith("0")
        }
        for number, rows in rows_by_number.items():
            if len(rows) > 1 and number.isdigit():
                self._reject_duplicate_rows([row_number for row_number, _ in rows])
                rows = rows[:1]
            for row_number, cells in rows:
                if zero_prefixed_phone := zero_prefixed_phones.get(number):
                    self._check_lost_leading_zero(zero_prefixed_phone, row_number, cells)
                self._add_upsert_command(row_number, cells, self._phones_by_number.get(number))
        return self._batch

    def _read_cells(self, row: SheetRow) -> dict[str, str]:
        return {
            name: row.cells[index].strip().replace("\r\n", "\n")
            for name, index in self._columns.items()
            if index < len(row.cells)
        }

    def _reject_duplicate_rows(self, row_numbers: list[int]) -> None:
        row_list = format_truncated_list([str(row_number) for row_number in row_numbers], 5)
        for row_number in row_numbers:
            message = make_message("Rows {rows} have the same number. Keep one.", rows=row_list)
            self._batch.add_field_error(row_number, "number", message)

    def _check_lost_leading_zero(
        self, zero_prefixed_phone: Phone, row_number: int, cells: dict[str, str]
    ) -> None:
        """Record an error if the row probably means `zero_prefixed_phone`, which the file lacks."""
        exact_match = self._phones_by_number.get(cells["number"])
        if exact_match is None or cells.get("name") == zero_prefixed_phone.name != exact_match.name:
            message = make_message(
                "This may be {number} without its leading zero. Format the column as text and "
                "type it again or, if they are two phones, list both.",
                number=zero_prefixed_phone.number,
            )
            self._batch.add_field_error(row_number, "number", message)

    def _add_upsert_command(
        self, row_number: int, cells: dict[str, str], phone: Phone | None
    ) -> None:
        stored: FieldValues = dict(vars(phone)) if phone else {}
        if phone and cells.get(PASSWORD_COLUMN):
            stored[PASSWORD_COLUMN] = self._get_password(phone)
        fields: FieldValues = {}
        for name, cell in cells.items():
            if not cell and (name in _FIELDS_PRESERVED_IF_EMPTY or name in self._boolean_fields):
                continue
            try:
                value = self._parse_cell(name, cell, stored.get(name))
            except InvalidValueError as error:
                self._batch.add_field_error(row_number, name, error.message)
            except InvalidInputError as error:
                self._batch.add_field_error(row_number, name, error.field_errors[0].message)
            else:
                if value != stored.get(name):
                    fields[name] = str(value) if name in self._referenced_kinds else value
        if phone and not fields:
            return
        id = phone.id if phone else uuid4()
        if PASSWORD_COLUMN in fields:
            self._batch.passwords[id] = fields.pop(PASSWORD_COLUMN)
        command = Command(
            op="update" if phone else "create",
            kind=self._model.kind,
            id=id,
            revision=phone.revision if phone else None,
            fields=fields,
        )
        self._batch.add_command(row_number, command)

    def _parse_cell(self, name: str, cell: str, stored: object) -> object:
        if name in self._boolean_fields:
            return parse_boolean_cell(cell)
        if name in self._referenced_kinds:
            if not cell:
                raise InvalidValueError(make_message("This cannot be empty."))
            return self._references.resolve_reference(self._referenced_kinds[name], cell)
        field = get_field_declarations(self._model).get(name)
        if field and field.is_list and len(cell) <= _MAX_CELL_LENGTH:
            return tuple(cell.replace(",", " ").split())
        if cell == stored:
            return cell
        if name in _INTEGER_FIELDS and re.fullmatch(
            r"[0-9]{1,9}", number := normalize_number_cell(cell)
        ):
            return int(number)
        check_cell_not_corrupted(cell, stored)
        if len(cell) > _MAX_CELL_LENGTH:
            # Drafting would first search all of the text for secrets, which is slow.
            parse_value(MultilineText, cell, name)
        return (
            parse_value(SipPassword, cell, name)
            if name == PASSWORD_COLUMN
            else cell.replace("\xa0", " ")
        )
