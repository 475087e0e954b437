"""Converts devices or agents to spreadsheet rows."""

from collections.abc import Iterator, Sequence
from functools import cache
from uuid import UUID

from application.files.reference_index import ReferenceIndex
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import get_field_declarations
from domain.model.kinds import Agent, Group, Phone, Queue
from migrations.spreadsheets.writer import CellValue


def list_phones(
    configuration: Configuration, model: type[Phone], group_or_queue: Entity | None
) -> list[Phone]:
    """Return the phones of `group_or_queue`, or all of them, sorted by number."""
    phones: Iterator[Phone] = configuration.all(model)
    if isinstance(group_or_queue, Group):
        phones = configuration.iter_referrers(group_or_queue.id, model)
    elif isinstance(group_or_queue, Queue):
        phones = (configuration.get(Agent, member) for member in group_or_queue.members)
    return sorted(phones, key=lambda phone: (int(phone.number), phone.number))


def build_phone_rows(
    configuration: Configuration, model: type[Phone], phones: list[Phone], columns: Sequence[str]
) -> Iterator[list[CellValue]]:
    """Yield the `columns` of each phone, with references in the form that an import resolves."""
    fields = [get_field_declarations(model)[name] for name in columns]
    references = ReferenceIndex().add_stored_entities(
        configuration, {kind for field in fields for kind in field.referenced_kinds}
    )
    format_reference = cache(references.format_reference)
    for phone in phones:
        values = ((field, getattr(phone, field.name)) for field in fields)
        yield [
            format_reference(field.referenced_kinds, value)
            if isinstance(value, UUID)
            else " ".join(value)
            if field.is_list
            else value
            for field, value in values
        ]
