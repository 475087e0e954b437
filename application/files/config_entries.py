"""Matches the entries of a configuration file with stored entities."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

from application.files.command_batch import CommandBatch
from application.files.yaml_text import LocatedMapping
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.kinds import SETTINGS_ID, Settings

# An entry without a stored id matches the entity that is equal in one of these, tried in order.
_MATCH_FIELD_SETS = (("number", "name"), ("number",), ("name",))


@dataclass
class ConfigFileEntry:
    """One entity in the file. `stored` is its match in the store, or None if it is new."""

    model: type[Entity]
    mapping: LocatedMapping
    id: UUID = field(default_factory=uuid4)
    stored: Entity | None = None


def match_section_entries(
    model: type[Entity],
    section: Any,
    configuration: Configuration,
    used_ids: set[UUID],
    batch: CommandBatch,
) -> list[ConfigFileEntry]:
    """Return the entries of `section` with stored matches; add their ids to `used_ids`."""
    if model is Settings:
        return [ConfigFileEntry(model, section, SETTINGS_ID, configuration.settings)]
    entries = [ConfigFileEntry(model, mapping) for mapping in section]
    unmatched = dict(configuration.tables[model.kind].items())
    for entry, id in _parse_entry_ids(entries, used_ids, batch):
        existing = configuration.find_including_deleted(id)
        if existing is None or existing.kind == model.kind:
            entry.id, entry.stored = id, unmatched.pop(id, None)
    for fields in _MATCH_FIELD_SETS:
        _match_by_fields(fields, [entry for entry in entries if not entry.stored], unmatched)
    return entries


def _parse_entry_ids(
    entries: list[ConfigFileEntry], used_ids: set[UUID], batch: CommandBatch
) -> Iterator[tuple[ConfigFileEntry, UUID]]:
    for entry in entries:
        if entry.mapping.get("id") is None:
            continue
        try:
            id = UUID(str(entry.mapping["id"]))
        except ValueError:
            batch.add_field_error(
                entry.mapping.line,
                "id",
                make_message("Use a UUID, or leave it out to get a new one."),
            )
            continue
        if id in used_ids:
            message = make_message("An earlier entry has this id. Remove it from the copy.")
            batch.add_field_error(entry.mapping.line, "id", message)
        else:
            used_ids.add(id)
            yield entry, id


def _match_by_fields(
    fields: tuple[str, ...], entries: list[ConfigFileEntry], unmatched: dict[UUID, Entity]
) -> None:
    candidates: dict[tuple[object, ...], deque[Entity]] = defaultdict(deque)
    for id in sorted(unmatched) if entries else ():
        key = tuple(vars(unmatched[id]).get(name) for name in fields)
        candidates[key].append(unmatched[id])
    for entry in entries:
        if matches := candidates.get(tuple(str(entry.mapping.get(name)) for name in fields)):
            entry.stored = unmatched.pop(matches.popleft().id)
            entry.id = entry.stored.id
