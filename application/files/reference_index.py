"""Resolves and formats references in files: by name if unambiguous, else by number or id."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import IntEnum
from uuid import UUID

from domain.messages import make_message
from domain.model.configuration import KINDS, Configuration
from domain.model.field_declarations import FieldValues
from domain.model.values import normalize_text
from domain.validation import InvalidValueError


class _MatchType(IntEnum):
    """The ways in which a reference matches an entity, in order of precedence."""

    ID = 0
    NUMBER = 1
    NAME = 2
    NORMALIZED_NAME = 3
    FORMER_NAME = 4


class ReferenceIndex:
    """Indexes entities by identifier, so that a file's references resolve in linear time."""

    def __init__(self, redact_secrets: Callable[[str], str] | None = None) -> None:
        """`redact_secrets` filters a reference that an error quotes. None disables quoting."""
        self._redact_secrets = redact_secrets
        self._index: dict[tuple[str, _MatchType, str], set[UUID]] = defaultdict(set)
        self._identifiers: dict[UUID, tuple[str, ...]] = {}

    def add_stored_entities(
        self, configuration: Configuration, kinds: Iterable[str]
    ) -> "ReferenceIndex":
        for kind in kinds:
            for entity in configuration.tables[kind].values():
                self.add_entity(kind, entity.id, vars(entity))
        return self

    def add_entity(self, kind: str, id: UUID, fields: FieldValues, former_name: str = "") -> None:
        name, number = (str(fields.get(field) or "").strip() for field in ("name", "number"))
        self._identifiers[id] = name, number
        keys = (
            str(fields.get("id") or id).lower(),
            number,
            name,
            normalize_text(name),
            former_name,
        )
        for match_type, key in zip(_MatchType, keys, strict=True):
            if key:
                self._index[kind, match_type, key].add(id)

    def resolve_reference(self, kinds: tuple[str, ...], reference: str) -> UUID:
        """Return the id that `reference` uniquely matches, or raise `InvalidValueError`."""
        matches = self._find_matches(kinds, reference)
        if len(matches) == 1:
            return next(iter(matches))
        nouns = tuple(make_message(KINDS[kind].noun) for kind in kinds)
        if matches:
            raise InvalidValueError(
                make_message("More than one {noun} has this name. Use its id.", noun=nouns)
            )
        if self._redact_secrets is None:
            raise InvalidValueError(
                make_message("No {noun} has this name. Correct it, or add one.", noun=nouns)
            )
        message = make_message(
            "No {noun} is called {name}. Correct it, or add one.",
            noun=nouns,
            name=self._redact_secrets(reference[:300])[:100],
        )
        raise InvalidValueError(message)

    def format_reference(self, kinds: tuple[str, ...], id: UUID) -> str:
        """Return the first of the entity's name, number and id that resolves back to `id`."""
        return next(
            (
                identifier
                for identifier in self._identifiers[id]
                if self._is_unique_match(kinds, identifier, id)
            ),
            str(id),
        )

    def _is_unique_match(self, kinds: tuple[str, ...], reference: str, id: UUID) -> bool:
        matches = self._find_matches(kinds, reference)
        return len(matches) == 1 and id in matches

    def _find_matches(self, kinds: tuple[str, ...], reference: str) -> set[UUID]:
        """Return the ids of the best match type. If several match, this may be a subset."""
        keys = (reference.lower(), reference, reference, normalize_text(reference), reference)
        for match_type, key in zip(_MatchType, keys, strict=True):
            id_sets = [ids for kind in kinds if (ids := self._index.get((kind, match_type, key)))]
            if id_sets:
                return id_sets[0] if len(id_sets) == 1 else {next(iter(ids)) for ids in id_sets}
        return set()
