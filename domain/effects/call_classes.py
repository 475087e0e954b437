"""Equivalence classes of calls: a set of callers, a set of numbers and a set of times."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple
from uuid import UUID

from domain.effects.route_diff import RouteDiff
from domain.model.kinds import Agent, Device, Trunk
from domain.numbering.number_sets import NumberSet
from domain.scheduling.time_sets import TimeSet


class SampleCall(NamedTuple):
    """One call, which represents its class."""

    caller: UUID
    dialled: str
    at: datetime
    caller_number: str = ""


@dataclass(frozen=True, eq=False)
class CallerClass:
    """Callers that are routed alike before the change, and alike after it."""

    members: Sequence[Device | Agent | Trunk]
    """Each caller's state before the change, or after it if the change creates the caller."""
    key: str
    """Part of the effect key. It does not depend on the number of unedited callers."""
    group: UUID | None = None
    edited: bool = False
    numbers: NumberSet | None = None
    """The numbers of the outside callers on a trunk, or None for all of them."""


@dataclass(frozen=True, eq=False)
class NumberClass:
    """Dialled numbers that are routed alike before the change, and alike after it."""

    category: Literal["anything", "emergency", "listed", "any inside", "outside", "inbound"]
    key: str
    """Part of the effect key. It does not depend on the number of unedited phones."""
    includes: Callable[[UUID, str], bool]
    """The membership test. It also takes the caller's ID, since a device cannot call itself."""
    numbers: Sequence[str] = ()
    outside: NumberSet | None = None
    """The patterns that describe an "outside" or "inbound" class."""


def make_listed_number_class(
    numbers: Iterable[str],
    key: str | None = None,
    category: Literal["listed", "emergency"] = "listed",
) -> NumberClass:
    """Return the class of exactly `numbers`. `key` defaults to the sorted numbers."""
    members = sorted(numbers)
    member_set = frozenset(members)
    return NumberClass(
        category, key or " ".join(members), lambda _, number: number in member_set, members
    )


@dataclass(frozen=True, eq=False)
class CallClassDiff:
    """The `route_diff` shared by all calls from `callers` to `dialled` during `time_set`."""

    callers: CallerClass
    dialled: NumberClass
    time_set: TimeSet
    route_diff: RouteDiff
    example: SampleCall

    def contains_call(self, call: SampleCall) -> bool:
        return (
            any(member.id == call.caller for member in self.callers.members)
            and (not self.callers.numbers or self.callers.numbers.includes_text(call.caller_number))
            and self.dialled.includes(call.caller, call.dialled)
            and call.at in self.time_set
        )


def make_edited_caller_class(
    members: Sequence[Device | Agent], group: UUID | None = None
) -> CallerClass:
    return CallerClass(members, " ".join(sorted(member.id.hex for member in members)), group, True)
