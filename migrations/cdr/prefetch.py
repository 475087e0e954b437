"""Overlaps the production and consumption of an iterator with a background thread."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

ItemT = TypeVar("ItemT")


def prefetch_items(items: Iterator[ItemT]) -> Iterator[ItemT]:
    """Yield `items`, computing each next item in another thread. No item may be None."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(lambda: next(items, None))
        while (item := future.result()) is not None:
            future = pool.submit(lambda: next(items, None))
            yield item
