"""Formats numbers, choice codes and text for the console's templates."""

import math
from itertools import accumulate
from unicodedata import east_asian_width

from domain.findings import SEVERITY_LABELS
from domain.messages import Message, gettext_noop, make_literal_message, make_message
from domain.model.periods import WEEKDAY_LABELS, WEEKDAYS
from projections.calls.queries.statistics import CallAggregate

_CHOICE_LABELS = {
    "": gettext_noop("Any"),
    "session": gettext_noop("signed in"),
    "token": gettext_noop("token"),
    "host": gettext_noop("on the server"),
    "ringall": gettext_noop("Ring everyone"),
    "rrmemory": gettext_noop("Take turns"),
    "leastrecent": gettext_noop("Longest idle first"),
    "fewestcalls": gettext_noop("Fewest calls first"),
    "random": gettext_noop("At random"),
    "linear": gettext_noop("In the listed order"),
    "auto": gettext_noop("Automatic"),
    "udp": gettext_noop("UDP"),
    "tcp": gettext_noop("TCP"),
    "tls": gettext_noop("TLS"),
    "rfc4733": gettext_noop("RFC 4733"),
    "info": gettext_noop("SIP INFO"),
    "inband": gettext_noop("In the audio"),
    "allow": gettext_noop("Allow"),
    "deny": gettext_noop("Deny"),
    "reaches": gettext_noop("Reaches the target"),
    "answered_by_person": gettext_noop("Reaches a person"),
    "recorded": gettext_noop("Recorded"),
    "not_recorded": gettext_noop("Not recorded"),
    "admin": gettext_noop("admin"),
    "operator": gettext_noop("operator"),
    "supervisor": gettext_noop("supervisor"),
    "auditor": gettext_noop("auditor"),
    **dict(zip(WEEKDAYS, WEEKDAY_LABELS, strict=True)),
    "web": gettext_noop("Web console"),
    "api": gettext_noop("API"),
    "cli": gettext_noop("Command line"),
    "import": gettext_noop("File import"),
    "system": gettext_noop("System"),
    "assistant": gettext_noop("AI assistant"),
    **SEVERITY_LABELS,
    "offline": gettext_noop("Offline"),
    "free": gettext_noop("Free"),
    "ringing": gettext_noop("Ringing"),
    "talking": gettext_noop("Talking"),
    "running": gettext_noop("Running"),
    "interrupted": gettext_noop("Interrupted"),
    "done": gettext_noop("Done"),
    "rolled_back": gettext_noop("Rolled back"),
    "dmy": gettext_noop("day, month, year"),
    "mdy": gettext_noop("month, day, year"),
    "ymd": gettext_noop("year, month, day"),
    "answered": gettext_noop("Answered"),
    "missed": gettext_noop("Missed"),
    "unanswered": gettext_noop("Not answered"),
    "no_answer": gettext_noop("Not answered"),
    "busy": gettext_noop("Busy"),
    "failed": gettext_noop("Failed"),
    "voicemail": gettext_noop("Voicemail"),
    "inbound": gettext_noop("Incoming"),
    "outbound": gettext_noop("Outgoing"),
    "internal": gettext_noop("Inside"),
    "waiting": gettext_noop("Waiting"),
    "stale": gettext_noop("Out of date"),
    "expired": gettext_noop("Expired"),
    "applied": gettext_noop("Applied"),
    "dismissed": gettext_noop("Dismissed"),
    "refused": gettext_noop("Refused"),
    "submitted": gettext_noop("Submitted"),
    "scheduled": gettext_noop("Scheduled"),
    "pending": gettext_noop("Awaiting approval"),
    "commented": gettext_noop("Comment"),
    "approved": gettext_noop("Approved"),
    "released": gettext_noop("Approved late"),
    "overridden": gettext_noop("Emergency override"),
    "overdue": gettext_noop("Overdue"),
    "rejected": gettext_noop("Rejected"),
    "withdrawn": gettext_noop("Withdrawn"),
}


def format_duration(seconds: float | None) -> str:
    """Format `seconds` as 0:07, 12:30 or 1:02:03."""
    if seconds is None:
        return "–"
    minutes, remaining_seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        f"{hours}:{minutes:02}:{remaining_seconds:02}"
        if hours
        else f"{minutes}:{remaining_seconds:02}"
    )


def format_percent(percentage: float | None) -> str:
    return "–" if percentage is None else f"{percentage:.3g}%"


def compute_missed_percent(aggregate: CallAggregate) -> float | None:
    return round(100 * aggregate.missed / aggregate.offered, 1) if aggregate.offered else None


def compute_axis_maximum(max_value: float) -> int:
    """Return a round, even number of at least `max_value`, so the axis midpoint is an integer."""
    magnitude = 10 ** int(math.log10(max(max_value, 1)))
    candidates = (tenths * magnitude / 10 for tenths in (10, 20, 30, 40, 60, 80, 100))
    return next(
        int(candidate) for candidate in candidates if candidate >= max_value and candidate % 2 == 0
    )


def get_choice_label(code: str) -> Message:
    """Return the translatable label of `code`, or `code` itself if it has none."""
    return (
        make_message(_CHOICE_LABELS[code]) if code in _CHOICE_LABELS else make_literal_message(code)
    )


def truncate_to_width(text: str, width: int) -> str:
    """Truncate `text` to `width` columns for SVG, which cannot wrap. Hangul takes two columns."""
    cumulative_widths = accumulate(
        2 if east_asian_width(character) in "WF" else 1 for character in text
    )
    fitting_count = sum(total <= width for total in cumulative_widths)
    return text if fitting_count == len(text) else text[: fitting_count - 1] + "…"
