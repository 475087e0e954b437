"""The state of every aggregate at one change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias, TypeVar, cast
from uuid import UUID

from rpds import HashTrieMap, HashTrieSet

from domain.errors import InvalidInputError, NotFoundError
from domain.messages import Message, MessageValue, format_truncated_list, gettext_noop, make_message
from domain.model.accounts import ACCESS_KINDS
from domain.model.entity import Entity, NamedEntity
from domain.model.field_declarations import list_leaf_values, select_fields
from domain.model.kinds import PBX_KINDS, SETTINGS_ID, Settings
from domain.model.markers import Ref
from domain.model.values import normalize_text

KINDS = PBX_KINDS | ACCESS_KINDS

EntityT = TypeVar("EntityT", bound=Entity)
DerivedT = TypeVar("DerivedT")
UniqueKey = tuple[str, str]
_Index: TypeAlias = "HashTrieMap[object, HashTrieSet[UUID]]"

_NO_IDS: HashTrieSet[UUID] = HashTrieSet()


@dataclass(frozen=True)
class Configuration:
    """An immutable state. Versions share structure, so a change costs only what it edits.

    Iteration order is arbitrary: sort whatever is shown or rendered.
    """

    tables: dict[str, HashTrieMap[UUID, Entity]] = field(
        default_factory=lambda: {kind: HashTrieMap() for kind in KINDS}
    )
    """The objects of each kind. A change leaves the tables it does not touch identical."""
    objects: HashTrieMap[UUID, Entity] = field(default_factory=HashTrieMap, compare=False)
    deleted: HashTrieMap[UUID, Entity] = field(default_factory=HashTrieMap)
    """Each deleted object as it last was, at the revision of its deletion."""
    _index: _Index = field(default_factory=HashTrieMap, compare=False)
    """Maps an id to its referrers, and a unique key to its owners."""

    @cached_property
    def settings(self) -> Settings:
        return self.find(Settings, SETTINGS_ID) or Settings(id=SETTINGS_ID, revision=0)

    @cached_property
    def _derived_values(self) -> dict[object, object]:
        return {}

    def get_derived(self, derive: Callable[[Configuration], DerivedT]) -> DerivedT:
        """Return `derive(self)`, computed once. The result must not refer to this configuration."""
        if derive not in self._derived_values:
            self._derived_values[derive] = derive(self)
        return cast(DerivedT, self._derived_values[derive])

    def all(self, model: type[EntityT]) -> Iterator[EntityT]:
        return cast(Iterator[EntityT], iter(self.tables[model.kind].values()))

    def find(self, model: type[EntityT], id: UUID | None) -> EntityT | None:
        entity = self.objects.get(id) if id else None
        return entity if isinstance(entity, model) else None

    def get(self, model: type[EntityT], id: UUID) -> EntityT:
        """Return the object of type `model` with `id`, or raise `NotFoundError`."""
        if entity := self.find(model, id):
            return entity
        raise NotFoundError(
            describe_missing_object(
                make_message(getattr(model, "noun", gettext_noop("object"))), id
            )
        )

    def find_including_deleted(self, id: UUID) -> Entity | None:
        return self.objects.get(id) or self.deleted.get(id)

    def iter_referrers(self, id: UUID, model: type[EntityT]) -> Iterator[EntityT]:
        """Yield the objects of type `model` that refer to `id`, such as a group's devices."""
        referrers = (self.objects[referrer_id] for referrer_id in self._index.get(id) or _NO_IDS)
        return (referrer for referrer in referrers if isinstance(referrer, model))

    def count_referrers(self, id: UUID) -> int:
        return len(self._index.get(id) or _NO_IDS)

    def find_other_owner(self, unique_key: UniqueKey, excluded_id: UUID | None) -> Entity | None:
        """Return an owner of `unique_key` other than `excluded_id`, or None.

        The settings come last: a stored internal number can equal a completed emergency number.
        """
        owner = None
        for id in self._index.get(unique_key) or ():
            if id != excluded_id and (owner is None or id != SETTINGS_ID):
                owner = self.objects[id]
        return owner

    def find_by_unique_key(self, namespace: str, value: str) -> Entity | None:
        """Return the object that owns `value` in `namespace`, such as ("number", "2001")."""
        return self.find_other_owner((namespace, value.casefold()), None)

    def resolve_identifier(self, kinds: Iterable[str], identifier: str) -> Entity:
        """Return the object of one of `kinds` whose id, number or name is `identifier`.

        Raises:
            NotFoundError: no object matches.
            InvalidInputError: several objects have that name.
        """
        kinds = tuple(kinds)
        try:
            exact_match = self.objects.get(UUID(identifier))
        except ValueError:
            exact_match = self.find_by_unique_key("number", identifier.strip())
        if exact_match and exact_match.kind in kinds:
            return exact_match
        normalized_name = normalize_text(identifier)
        matches = [
            entity
            for kind in kinds
            for entity in self.tables[kind].values()
            if isinstance(entity, NamedEntity) and normalize_text(entity.name) == normalized_name
        ]
        nouns = tuple(make_message(KINDS[kind].noun) for kind in kinds)
        if not matches:
            raise NotFoundError(
                make_message("No {noun} is called {name}.", noun=nouns, name=identifier)
            )
        if len(matches) > 1:
            choices = sorted(getattr(entity, "number", str(entity.id)) for entity in matches)
            raise InvalidInputError(
                make_message(
                    "More than one {noun} is called {name}. Use one of: {choices}.",
                    noun=nouns,
                    name=identifier,
                    choices=format_truncated_list(choices, 5),
                )
            )
        return matches[0]

    def with_entities(
        self, stored: Iterable[Entity] = (), deleted: Iterable[Entity] = ()
    ) -> Configuration:
        """Return a copy with `stored` upserted and `deleted` removed. No id may occur twice."""
        tables = dict(self.tables)
        objects = self.objects
        tombstones = self.deleted
        index = _IndexBuilder(self._index)
        for entity in deleted:
            index.reindex_entity(entity.id, objects.get(entity.id), None)
            tables[entity.kind] = tables[entity.kind].discard(entity.id)
            objects = objects.discard(entity.id)
            tombstones = tombstones.insert(entity.id, entity)
        by_kind: dict[str, dict[UUID, Entity]] = defaultdict(dict)
        for entity in stored:
            index.reindex_entity(entity.id, objects.get(entity.id), entity)
            by_kind[entity.kind][entity.id] = entity
            tombstones = tombstones.discard(entity.id) if tombstones else tombstones
        # One bulk update of a map is faster than an insertion per entry.
        for kind, entities in by_kind.items():
            tables[kind] = tables[kind].update(entities)
            objects = objects.update(entities)
        return Configuration(tables, objects, tombstones, index.build_index())


class _IndexBuilder:
    """Updates the index of references and unique keys, batching the additions."""

    def __init__(self, index: _Index) -> None:
        self._index = index
        self._additions: dict[object, list[UUID]] = defaultdict(list)

    def reindex_entity(self, id: UUID, old: Entity | None, new: Entity | None) -> None:
        old_keys, new_keys = _list_index_keys(old), _list_index_keys(new)
        if old_keys == new_keys:
            return
        for key in set(old_keys):
            remaining_ids = self._index[key].remove(id)
            self._index = (
                self._index.insert(key, remaining_ids) if remaining_ids else self._index.remove(key)
            )
        for key in new_keys:
            self._additions[key].append(id)

    def build_index(self) -> _Index:
        index = self._index
        return index.update(
            {key: (index.get(key) or _NO_IDS).update(ids) for key, ids in self._additions.items()}
        )


def describe_missing_object(noun: MessageValue, id: UUID) -> Message:
    return make_message("There is no {noun} with the id {id}.", noun=noun, id=str(id))


def _list_index_keys(entity: Entity | None) -> list[object]:
    if entity is None:
        return []
    references = list_leaf_values(entity, select_fields(type(entity), Ref))
    return [target_id for _, target_id in references] + [
        unique_key for _, unique_key in entity.iter_unique_keys()
    ]
