"""The stored form of an effect, and the key by which two assessments are compared."""

from datetime import datetime
from hashlib import sha256

from domain.frozen_model import FrozenModel
from domain.messages import Message


class ExampleCall(FrozenModel):
    """A call for the route tester. `caller` is a phone's number or a trunk's ID."""

    caller: str
    dialled: str
    at: datetime
    caller_number: str = ""


class Effect(FrozenModel):
    """A class of calls whose route differs."""

    text: Message
    example: ExampleCall | None
    danger: Message | None = None
    """The reason that this effect makes the change risk 3, or None."""
    key: str
    """A hash of the route difference that ignores names and counts of unedited entities."""


def compute_effect_key(*parts: object) -> str:
    """Return a hash of `parts`: built-in types and UUIDs only, whose `repr` is stable."""
    return hash_effect_key(repr(parts))


def hash_effect_key(serialized: str) -> str:
    return sha256(serialized.encode()).hexdigest()[:24]
