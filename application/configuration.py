"""Authorized reads of the configuration: single entities, sorted lists and searches."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from uuid import UUID

from application.authorization import authorize, is_authorized
from domain.access.permissions import Actor, Permission
from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.model.configuration import KINDS, Configuration, EntityT
from domain.model.entity import Entity
from domain.model.field_declarations import list_leaf_values, select_fields
from domain.model.markers import Display
from domain.model.values import normalize_text
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from store.state import StoreState

EntityIdentifier = UUID | str
"""An entity's id, or text that is its id, number or name."""

_MAX_INCREMENTAL_UPDATES = 1000


@dataclass(frozen=True)
class _IndexEntry:
    """An entity with its precomputed sort key and normalized search text."""

    entity: Entity
    sort_key: str
    search_text: str

    @classmethod
    def from_entity(cls, entity: Entity) -> "_IndexEntry":
        values = vars(entity)
        padded_number = str(values.get("priority", values.get("number", ""))).rjust(21, "0")
        sort_key = f"{padded_number} {normalize_text(values.get('name', ''))} {entity.id}"
        searchable = list_leaf_values(entity, select_fields(type(entity), Display.SEARCHABLE))
        return cls(entity, sort_key, normalize_text(" ".join([value for _, value in searchable])))


class ConfigurationQueries:
    """Reads entities for an actor. Lists are sorted by priority or number, then name."""

    def __init__(
        self,
        get_state: Callable[[], StoreState],
        get_changed_ids: Callable[[StoreState, StoreState], set[UUID] | None] = lambda *_: None,
        get_cached_state: Callable[[], StoreState] | None = None,
    ) -> None:
        """`get_changed_ids` returns the ids edited between two states, or None if unknown.

        `get_cached_state` returns the state without a database query. It defaults to `get_state`.
        """
        self._get_state = get_state
        self._get_cached_state = get_cached_state or get_state
        self._get_changed_ids = get_changed_ids
        self._index_cache: dict[str, tuple[StoreState, list[_IndexEntry]]] = {}

    def get_configuration(self, actor: Actor) -> Configuration:
        authorize(actor, Permission.READ_CONFIGURATION)
        return self._get_state().configuration

    def get_display_state(self, actor: Actor) -> StoreState:
        """Return the cached state, from which a page takes names, the time zone and open trials.

        It is not filtered: the caller must check `is_authorized` for each part that it displays.
        """
        authorize(actor, Permission.READ_DIRECTORY)
        return self._get_cached_state()

    def get_entity(self, actor: Actor, kind: str, id: UUID) -> Entity:
        authorize(actor, Permission.READ_CONFIGURATION, kind)
        return self._get_state().configuration.get(KINDS[kind], id)

    def get_entities(self, actor: Actor, kind: str, ids: Iterable[UUID]) -> list[Entity]:
        """Return the entities `ids` from one state, or raise `NotFoundError`."""
        authorize(actor, Permission.READ_CONFIGURATION, kind)
        configuration = self._get_state().configuration
        return [configuration.get(KINDS[kind], id) for id in ids]

    def find_deleted_entity(self, actor: Actor, kind: str, id: UUID) -> Entity | None:
        """Return the last version of the entity `id` if it is deleted, and None otherwise."""
        authorize(actor, Permission.READ_CONFIGURATION, kind)
        entity = self._get_state().configuration.deleted.get(id)
        return entity if isinstance(entity, KINDS[kind]) else None

    def lookup_entity(self, actor: Actor, kind: str, identifier: str) -> Entity:
        """Return the entity whose number, id or name is `identifier`."""
        authorize(actor, Permission.READ_CONFIGURATION, kind)
        return self._get_state().configuration.resolve_identifier([kind], identifier)

    def list_entities(
        self,
        actor: Actor,
        kind: str,
        search: str = "",
        referenced_id: UUID | None = None,
        after: str | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
    ) -> Page[Entity]:
        """Return a page of entities that match all of `search` and refer to `referenced_id`."""
        authorize(actor, Permission.READ_CONFIGURATION, kind)
        return self._build_page(self._get_state(), kind, search, referenced_id, after, limit)

    def search_entities(
        self,
        actor: Actor,
        kinds: Iterable[str],
        search: str,
        referenced_id: UUID | None,
        limit: int,
    ) -> dict[str, Page[Entity]]:
        """Return the first page of `list_entities` for each of `kinds` that `actor` may read."""
        state = self._get_state()
        return {
            kind: self._build_page(state, kind, search, referenced_id, None, limit)
            for kind in kinds
            if is_authorized(actor, Permission.READ_CONFIGURATION, kind)
        }

    def _build_page(
        self,
        state: StoreState,
        kind: str,
        search: str,
        referenced_id: UUID | None,
        after: str | None,
        limit: int,
    ) -> Page[Entity]:
        if referenced_id:
            entries = _build_index(state.configuration.iter_referrers(referenced_id, KINDS[kind]))
        else:
            entries = self._get_sorted_index(state, kind)
        for term in normalize_text(search).split():
            entries = [entry for entry in entries if term in entry.search_text]
        start = bisect_right(entries, _decode_cursor(after), key=_get_sort_key) if after else 0
        page_entries = entries[start : start + limit]
        next_cursor = (
            page_entries[-1].sort_key.encode().hex() if start + limit < len(entries) else None
        )
        return Page([entry.entity for entry in page_entries], len(entries), next_cursor)

    def _get_sorted_index(self, state: StoreState, kind: str) -> list[_IndexEntry]:
        """Return the cached index of `kind`, updated incrementally if few entities changed."""
        table = state.configuration.tables[kind]
        indexed_state, entries = self._index_cache.get(kind, (StoreState(), []))
        old_table = indexed_state.configuration.tables[kind]
        changed_ids = set() if old_table is table else self._get_changed_ids(indexed_state, state)
        if changed_ids is None or len(changed_ids) > _MAX_INCREMENTAL_UPDATES:
            entries = _build_index(table.values())
        elif changed_ids:
            entries = entries.copy()
            for id in changed_ids:
                if id in old_table:
                    old_key = _IndexEntry.from_entity(old_table[id]).sort_key
                    del entries[bisect_left(entries, old_key, key=_get_sort_key)]
                if id in table:
                    insort(entries, _IndexEntry.from_entity(table[id]), key=_get_sort_key)
        self._index_cache[kind] = state, entries
        return entries


def _build_index(entities: Iterable[Entity]) -> list[_IndexEntry]:
    return sorted(map(_IndexEntry.from_entity, entities), key=_get_sort_key)


def _get_sort_key(entry: _IndexEntry) -> str:
    return entry.sort_key


def _decode_cursor(cursor: str) -> str:
    try:
        return bytes.fromhex(cursor).decode()
    except ValueError:
        raise InvalidInputError(
            make_message("after is not a valid cursor. Use the `next` value of the previous page."),
            field="after",
        ) from None


def resolve_entity(
    configuration: Configuration, model: type[EntityT], identifier: EntityIdentifier
) -> EntityT:
    """Return the entity of type `model` that `identifier` selects."""
    if not isinstance(identifier, UUID):
        identifier = configuration.resolve_identifier([model.kind], identifier).id
    return configuration.get(model, identifier)
