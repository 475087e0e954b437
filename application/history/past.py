"""The configuration as of any change or time, the difference between two, and blame."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated
from uuid import UUID

from pydantic import PlainValidator, TypeAdapter

from application.authorization import authorize
from application.configuration import ConfigurationQueries
from application.history.queries import HistoryQueries, check_change_exists
from domain.access.permissions import Actor, Permission
from domain.changes.edits import Edit, compute_edit
from domain.errors import NotFoundError
from domain.messages import make_message
from domain.model.configuration import KINDS, Configuration
from domain.model.entity import Entity
from domain.model.kinds import PBX_KINDS
from domain.model.periods import QueryDatetime, localize_datetime, restore_offset_plus
from domain.validation import InvalidValueError
from projections.history.changes import ListedChange
from projections.history.search import find_last_change_at
from projections.history.versions import EntityVersion, list_changed_ids, load_versions_at
from store.database import Database
from store.state import StoreState


def _parse_as_of(value: object) -> int | datetime:
    """Parse a change number or a time. Pydantic alone would read a number as a Unix timestamp."""
    text = str(restore_offset_plus(value)).strip()
    try:
        if text.isdecimal():
            return int(text)
        return _INSTANT_ADAPTER.validate_python(datetime.fromisoformat(text))
    except ValueError:
        message = make_message(
            "Use a change's number, or a date and time such as 2027-03-01T18:00."
        )
        raise InvalidValueError(message) from None


_INSTANT_ADAPTER: TypeAdapter[datetime] = TypeAdapter(QueryDatetime)
AsOf = Annotated[
    int | datetime, PlainValidator(_parse_as_of, json_schema_input_type=int | datetime)
]
"""Just after a change, or at a time. A time without an offset is in the site's zone."""


@dataclass(frozen=True)
class Blame:
    """An object, and in `set_by` the change that set each of its fields."""

    entity: Entity
    deleted: bool
    set_by: dict[str, ListedChange]


@dataclass(frozen=True)
class ConfigurationDiff:
    """The edits that lead from the configuration at one change to that at another."""

    since: int
    until: int
    edits: list[Edit]


class PastConfigurationQueries:
    """Reads past configurations. An `as_of` outside the history raises `NotFoundError`."""

    def __init__(self, database: Database, history: HistoryQueries) -> None:
        self._database = database
        self._history = history
        self._rewind_cache: tuple[str, int, Configuration] | None = None

    def resolve_change_number(self, actor: Actor, as_of: AsOf | None) -> int:
        """Return the number of the last change that `as_of` includes. None means now."""
        return self._resolve_as_of(self._history.authorize_and_catch_up(actor), as_of)

    def resolve_timestamp(self, actor: Actor, as_of: AsOf) -> datetime:
        """Return `as_of` if it is a time, or else the time of that change."""
        if isinstance(as_of, datetime):
            return as_of
        return self._history.load_changes([self.resolve_change_number(actor, as_of)], 0)[0].at

    def get_configuration_queries(self, actor: Actor, as_of: AsOf) -> ConfigurationQueries:
        """Return list and lookup queries over the configuration as of `as_of`."""
        configuration = self.get_configuration(actor, as_of)
        return ConfigurationQueries(lambda: StoreState(configuration=configuration))

    def get_configuration(self, actor: Actor, as_of: AsOf | None) -> Configuration:
        state = self._history.authorize_and_catch_up(actor)
        return self.rewind_configuration(state, self._resolve_as_of(state, as_of))

    def get_entity(self, actor: Actor, kind: str, id: UUID, as_of: AsOf) -> Entity:
        """Return the object as of `as_of`, or raise `NotFoundError` if it did not exist then."""
        authorize(actor, Permission.READ_CONFIGURATION, kind)
        number = self.resolve_change_number(actor, as_of)
        version = self._load_version(id, number)
        if version.deleted or version.kind != kind:
            raise _make_not_found_error(id, number)
        return version.to_entity(id)

    def get_blame(self, actor: Actor, id: UUID, as_of: AsOf | None = None) -> Blame:
        """Return the change that set each field. For a deleted object, that is the deletion."""
        version = self._load_version(id, self.resolve_change_number(actor, as_of))
        numbers = list({*version.set_by.values()})
        changes = {
            change.number: change for change in self._history.load_changes(numbers, 1, actor)
        }
        set_by = {name: changes[number] for name, number in version.set_by.items()}
        return Blame(version.to_entity(id), version.deleted, set_by)

    def compute_diff(
        self, actor: Actor, since: AsOf, until: AsOf | None = None
    ) -> ConfigurationDiff:
        """Return the net edits from `since` to `until` (default: now), excluding accounts."""
        state = self._history.authorize_and_catch_up(actor)
        numbers = self._resolve_as_of(state, since), self._resolve_as_of(state, until)
        changed_ids = list_changed_ids(self._database, state, min(numbers), max(numbers))
        old_versions, new_versions = (
            self._load_versions(changed_ids, number) for number in numbers
        )

        def get_existing_entity(versions: dict[UUID, EntityVersion], id: UUID) -> Entity | None:
            version = versions.get(id)
            return version.to_entity(id) if version and not version.deleted else None

        pairs = (
            (get_existing_entity(old_versions, id), get_existing_entity(new_versions, id))
            for id in changed_ids
            if old_versions.get(id) != new_versions.get(id)
        )
        edits = (edit for pair in pairs if (edit := compute_edit(*pair)) and edit.kind in PBX_KINDS)
        kind_order = list(KINDS)
        return ConfigurationDiff(
            *numbers,
            sorted(edits, key=lambda edit: (kind_order.index(edit.kind), edit.name, edit.id)),
        )

    def rewind_configuration(self, state: StoreState, number: int) -> Configuration:
        """Return the configuration just after change `number`. The last result is cached.

        Only objects edited since are loaded. Those created later are in `deleted`.
        """
        cached = self._rewind_cache
        if cached and cached[:2] == (state.digest, number):
            return cached[2]
        current_configuration = state.configuration
        changed_ids = list_changed_ids(self._database, state, number, state.number)
        versions = self._load_versions(changed_ids, number)
        restored: list[Entity] = []
        deleted: list[Entity] = []
        for id in changed_ids:
            entity = current_configuration.find_including_deleted(id)
            version = versions.get(id)
            assert entity is not None
            if version is None:
                deleted.append(entity)
            elif version.revision != entity.revision:
                (deleted if version.deleted else restored).append(version.to_entity(id))
        past = current_configuration.with_entities(restored, deleted)
        self._rewind_cache = state.digest, number, past
        return past

    def _resolve_as_of(self, state: StoreState, as_of: AsOf | None) -> int:
        if not isinstance(as_of, datetime):
            number = state.number if as_of is None else as_of
            check_change_exists(state, number)
            return number
        timestamp = localize_datetime(as_of, state.configuration.settings.time_zone)
        if number := find_last_change_at(self._database, timestamp):
            return min(number, state.number)
        raise NotFoundError(
            make_message("The history begins after {time}.", time=timestamp.isoformat())
        )

    def _load_version(self, id: UUID, number: int) -> EntityVersion:
        if version := self._load_versions([id], number).get(id):
            return version
        raise _make_not_found_error(id, number)

    def _load_versions(self, ids: list[UUID], number: int) -> dict[UUID, EntityVersion]:
        with self._database.connection() as connection:
            return load_versions_at(connection, ids, number)


def _make_not_found_error(id: UUID, number: int) -> NotFoundError:
    return NotFoundError(
        make_message(
            "There was no such object ({id}) as of change {number}.", id=str(id), number=number
        )
    )
