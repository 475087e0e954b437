"""Configures jemalloc, the allocator in Polars' native library, before that is loaded.

Polars has no API for this: jemalloc reads `_RJEM_MALLOC_CONF` once, when Polars is first imported.
So the two packages whose modules import Polars, `migrations.cdr` and `projections.calls.loading`,
call `configure_polars_allocator` in their `__init__`. A contract test checks that jemalloc applies
the options, and that no other package imports Polars.
"""

import os

# An import's threads pass frames to each other, so one arena lets each reuse what another freed.
# By default, freed memory returns to the kernel within a second, to be zeroed and faulted in again.
JEMALLOC_OPTIONS = "narenas:1,oversize_threshold:0,dirty_decay_ms:10000,muzzy_decay_ms:0"


def configure_polars_allocator() -> None:
    """Set `JEMALLOC_OPTIONS`, unless the environment already has options."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", JEMALLOC_OPTIONS)
