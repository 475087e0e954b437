"""Reads call detail records (CDRs) exported by other PBXs.

Each product is declared in `formats`, and all share one pipeline, which `reader` drives:

1. `sources` opens a file, and `block_reader` decodes it in blocks.
2. `delimited_parser` and `mysql_dump` split rows, and `column_detection` maps them to fields.
3. `row_validation` converts the cells to call legs and rejected rows.
4. `time_zone_inference` finds the file's time zone, and `time_zones` converts to UTC.
"""

from migrations.cdr.polars_allocator import configure_polars_allocator

configure_polars_allocator()
