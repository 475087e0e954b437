"""Reads a user's column mapping from YAML or JSON."""

import yaml
from pydantic import ValidationError

from domain.errors import FieldError, InvalidInputError, LimitExceededError
from domain.messages import make_message
from domain.validation import convert_validation_errors
from migrations.cdr.options import ColumnMapping
from migrations.spreadsheets.encoding import decode_text, detect_encoding

MAX_MAPPING_BYTES = 64 * 1024


def read_mapping(data: bytes, encoding: str | None = None) -> ColumnMapping:
    """Parse `data`, whose fields are at the top level or under `columns`.

    `dispositions` and `directions` are top-level keys. `encoding` is that of the CDR file, and is
    ignored if `data` is UTF-8 or UTF-16.

    Raises:
        LimitExceededError: `data` is larger than `MAX_MAPPING_BYTES`.
        InvalidInputError: `data` is not a valid mapping.
    """
    if len(data) > MAX_MAPPING_BYTES:
        raise LimitExceededError(make_message("A mapping may be up to 64 KB."), field="mapping")
    is_unicode = detect_encoding(data) in ("utf_8_sig", "utf_16")
    try:
        # `BaseLoader` keeps every scalar a string; other loaders read "No" as False.
        document = yaml.load(decode_text(data, None if is_unicode else encoding), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise InvalidInputError(
            make_message('Write the mapping as lines such as "caller: From".'), field="mapping"
        )
    synonyms = {name: document.pop(name, {}) for name in ("dispositions", "directions")}
    columns = document.pop("columns") if list(document) == ["columns"] else document
    if isinstance(columns, dict):
        columns = {field: _parse_column_reference(column) for field, column in columns.items()}
    try:
        return ColumnMapping(columns=columns, **synonyms)
    except ValidationError as error:
        field_errors = convert_validation_errors(error.errors())
        raise InvalidInputError.from_field_errors(
            [
                FieldError(
                    message=field_error.message,
                    field=f"mapping.{field_error.field}".removesuffix(".[key]"),
                )
                for field_error in field_errors
            ]
        ) from None


def _parse_column_reference(value: object) -> object:
    return int(value) if isinstance(value, str) and value.isdecimal() else value
