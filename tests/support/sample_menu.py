"""A kind that exists only in tests, with every shape of nested field."""

from typing import Annotated, Literal
from uuid import UUID

import pytest
from pydantic import Field

from application.files.config_schema import SECTIONS, get_referenced_kinds
from domain.frozen_model import FrozenModel
from domain.model.configuration import KINDS
from domain.model.entity import NamedEntity
from domain.model.kinds import PBX_KINDS
from domain.model.markers import Ref
from domain.model.values import ExternalNumber, MultilineText, SingleLineText


class Forward(FrozenModel):
    number: ExternalNumber = Field(title="Number")
    trunks: tuple[Annotated[UUID, Ref("trunk")], ...] = Field((), title="Trunks")
    ring_seconds: int = Field(20, ge=1, le=60, title="Ring time (s)")


class MenuOption(FrozenModel):
    digit: Literal["1", "2", "3"] = Field(title="Digit")
    destination: Annotated[UUID, Ref("queue", "agent")] = Field(title="Destination")
    forward: Forward | None = Field(None, title="Forward")
    caption: SingleLineText = Field("", title="Caption")
    memo: MultilineText = Field("", title="Memo")


class SampleMenu(NamedEntity):
    kind = "sample_menu"
    noun = "sample menu"
    plural_noun = "sample menus"

    options: tuple[MenuOption, ...] = Field((), title="Options")
    after_hours: Forward | None = Field(None, title="After hours")


@pytest.fixture(autouse=True)
def register_sample_menu(monkeypatch):
    monkeypatch.setitem(KINDS, SampleMenu.kind, SampleMenu)
    monkeypatch.setitem(PBX_KINDS, SampleMenu.kind, SampleMenu)
    monkeypatch.setitem(SECTIONS, "sample_menus", SampleMenu)
    get_referenced_kinds.cache_clear()
    yield
    get_referenced_kinds.cache_clear()
