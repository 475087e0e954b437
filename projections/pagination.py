"""Cursor pagination, shared by every list query."""

from dataclasses import dataclass
from typing import Generic, TypeVar

Item = TypeVar("Item")

DEFAULT_PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000
MAX_CURSOR = 2**62
"""The upper bound of a numeric `after` cursor, and its value for the first page."""


@dataclass(frozen=True)
class Page(Generic[Item]):
    """One page of `total` items. `next` is the `after` cursor of the next page, or None."""

    items: list[Item]
    total: int
    next: str | None
