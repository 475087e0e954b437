"""The finding type that `switchbook check` reports, and its severities."""

from dataclasses import dataclass
from typing import Literal, get_args

from domain.messages import Message, gettext_noop
from domain.model.entity import Entity

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
SEVERITY_LABELS = {
    "error": gettext_noop("Error"),
    "warning": gettext_noop("Warning"),
    "note": gettext_noop("Note"),
}


@dataclass(frozen=True)
class Finding:
    """A probable misconfiguration of `subject`, with its description and fix.

    The severity is "error" if an emergency call can go unanswered.
    """

    severity: Severity
    code: str
    subject: Entity
    text: Message
    fix: Message
