"""The injectable source of the current time."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], datetime]


def get_utc_now() -> datetime:
    return datetime.now(UTC)
