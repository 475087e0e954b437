"""Runs a function periodically in a thread for the duration of a `with` block."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from domain.errors import UnavailableError

logger = logging.getLogger(__name__)


@contextmanager
def run_periodically(
    name: str, step: Callable[[], object], interval_seconds: float
) -> Iterator[None]:
    """Call `step` in a thread named `name`, waiting `interval_seconds` between calls.

    A failed call is retried. Consecutive identical failures are logged once.
    """
    stop_event = threading.Event()

    def run_until_stopped() -> None:
        last_failure = None
        while not stop_event.is_set():
            try:
                step()
                last_failure = None
            except Exception as error:
                if repr(error) != last_failure:
                    is_unexpected = not isinstance(error, UnavailableError)
                    logger.error("%s failed: %s", name, error, exc_info=is_unexpected)
                last_failure = repr(error)
            stop_event.wait(max(interval_seconds, 0.5) if last_failure else interval_seconds)

    thread = threading.Thread(target=run_until_stopped, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join(timeout=15)
