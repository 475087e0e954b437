"""Deduplicates legs, groups them into calls and writes them to PostgreSQL."""

from migrations.cdr.polars_allocator import configure_polars_allocator

configure_polars_allocator()
