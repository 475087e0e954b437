"""Markers that a field or a value type declares in `Annotated`."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto


@dataclass(frozen=True, init=False)
class Ref:
    """Marks a field that holds the id, or ids, of objects of these kinds."""

    kinds: tuple[str, ...]

    def __init__(self, *kinds: str) -> None:
        object.__setattr__(self, "kinds", kinds)


@dataclass(frozen=True)
class Unique:
    """Marks a field whose values no two objects may share, across all fields of `namespace`."""

    namespace: str


@dataclass(frozen=True)
class NullChoice:
    """Marks a required reference whose null is a decision. A form offers it as `label`."""

    label: str


class Risk(IntEnum):
    """The risk level of a change, which determines who may apply it and how."""

    LOW = 1
    MEDIUM = 2
    HIGH = 3


class Privacy(Enum):
    """What a value may disclose. A field has one class, and its own overrides its type's."""

    PLAIN = auto()
    """Nothing sensitive. This is the default."""
    EXTERNAL_NUMBER = auto()
    """A third party's number. It is masked for a language model wherever it occurs."""
    OWN_NUMBER = auto()
    """One of the site's public numbers. It is masked in its field, but may equal an extension."""
    DIAL_PREFIX = auto()
    """Leading digits of external numbers. A language model's choice of them gets a warning."""
    DIAL_PATTERN = auto()
    """A pattern over external numbers. A placeholder in it is restored as bare digits."""
    FREE_TEXT = auto()
    """Text that is searched for every secret before it is stored."""
    MEMO = auto()
    """Free text that a language model gets only on request, marked as untrusted."""
    USERNAME = auto()
    """A login name. It may contain a SIP password, but must not equal one that is in use."""
    HOST = auto()
    """A network address. It is searched only for the author's own password."""


FREE_TEXT_CLASSES = (Privacy.FREE_TEXT, Privacy.MEMO)
MASKED_NUMBER_CLASSES = (Privacy.EXTERNAL_NUMBER, Privacy.OWN_NUMBER)


class Display(Enum):
    """How lists and forms treat a field. A field may declare several."""

    SEARCHABLE = auto()
    """A list's search matches it."""
    TECHNICAL = auto()
    """A SIP detail: collapsed in forms and omitted from lists."""
    INLINE = auto()
    """A list that is short enough to show in full in a table cell."""
