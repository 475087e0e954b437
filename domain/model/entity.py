"""The base classes of all kinds."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar, Self
from uuid import UUID

from pydantic import Field

from domain.frozen_model import FrozenModel
from domain.messages import Message, gettext_noop, make_message
from domain.model.field_declarations import (
    FieldValues,
    get_field_declarations,
    list_leaf_values,
    select_fields,
)
from domain.model.markers import Ref, Risk, Unique
from domain.model.values import MultilineText, Name
from domain.validation import STORED_CONTEXT

if TYPE_CHECKING:
    from domain.model.configuration import Configuration

NIL_ID = UUID(int=0)
"""What some clients send for an id that they have not set. No object has it."""


class Entity(FrozenModel):
    """An aggregate. Its revision is the number of events in its stream."""

    kind: ClassVar[str]
    noun: ClassVar[str]
    plural_noun: ClassVar[str]
    min_risk: ClassVar[Risk] = Risk.LOW

    id: UUID
    revision: int

    @classmethod
    def from_stored(cls, fields: FieldValues, **identity: UUID | int) -> Self:
        """Load stored `fields`. `identity` holds the id and revision, unless `fields` does."""
        return cls.model_validate(fields | identity, context=STORED_CONTEXT)

    @property
    def title(self) -> str | Message:
        return make_message(self.noun)

    @property
    def display_name(self) -> Message:
        """The name used in a sentence, such as "queue Support"."""
        return make_message(self.noun)

    def dump_fields(self) -> FieldValues:
        return self.model_dump(mode="json", by_alias=True, exclude={"id", "revision"})

    def iter_references(self) -> Iterator[tuple[str, UUID, tuple[str, ...]]]:
        """Yield (top-level field name, target id, allowed kinds) for each reference."""
        for field, target_id in list_leaf_values(self, select_fields(type(self), Ref)):
            yield field.root_name, target_id, field.referenced_kinds

    def iter_unique_keys(self) -> Iterator[tuple[str, tuple[str, str]]]:
        """Yield (top-level field name, (namespace, value)) for each value that must be unique."""
        for field, value in list_leaf_values(self, select_fields(type(self), Unique)):
            yield field.root_name, (field.unique_namespace or "", value.casefold())

    @classmethod
    def derive_defaults(
        cls, input_fields: FieldValues, before: Self | None, configuration: "Configuration"
    ) -> FieldValues:
        """Return defaults that depend on `input_fields`. They are stored like explicit values."""
        return {}

    def resolve_time_zones(self, configuration: "Configuration") -> Self:
        """Return this object with its timestamps normalized to the applicable time zone."""
        return self

    def assess_risk(self, before: Self | None, changed: frozenset[str]) -> Risk:
        """Return the risk of creating this object, or of editing `changed` fields of `before`."""
        if before is None:
            return max(self.min_risk, Risk.MEDIUM)
        fields = get_field_declarations(type(self))
        risks = (fields[name].risk if name in fields else Risk.HIGH for name in changed)
        return max(self.min_risk, *risks)


class NamedEntity(Entity):
    """An aggregate with a name and a memo."""

    name: Annotated[Name, Risk.LOW] = Field(title=gettext_noop("Name"))
    memo: Annotated[MultilineText, Risk.LOW] = Field("", title=gettext_noop("Memo"))

    @property
    def title(self) -> str:
        return self.name

    @property
    def display_name(self) -> Message:
        return make_message("{noun} {name}", noun=make_message(self.noun), name=self.name)


class CredentialedEntity(NamedEntity):
    """An object with a password. Events hold only this reference, which no client can set."""

    credential: UUID | None = None
