"""Creates, fills and attaches the monthly partitions of `packed_legs` and `calls`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import polars as pl
from psycopg import sql

from projections.calls.loading.frame_io import (
    ENTITY_ID_COLUMNS,
    copy_frame_to_table,
)
from projections.calls.loading.time_range import TimeRange
from store.database import Connection

_PARTITIONED_TABLES = ("packed_legs", "calls")
_PARTITION_LOCK = 0xCA115
_BOUNDS_SQL = "FOR VALUES FROM ({}) TO ({})"
_BOUNDS_CHECK_SQL = "CHECK (started_at >= {} AND started_at < {})"
_INDEX_DEFINITIONS_SQL = """
    SELECT substring(pg_get_indexdef(indexrelid) FROM 'USING .*') AS method FROM pg_index
    WHERE indrelid = %s::regclass ORDER BY indexrelid"""


class PartitionWriter:
    """Appends to one month of `packed_legs` and `calls`, creating the partitions if needed."""

    def __init__(
        self, connection: Connection, month: TimeRange, pbx: str, import_id: int | None
    ) -> None:
        self._connection = connection
        self.month = month
        self._constant_columns: dict[str, dict[str, str | int | None]] = {
            "packed_legs": {"pbx": pbx, "import_id": import_id},
            "calls": {"pbx": pbx},
        }
        self.is_new: bool | None = None

    def append_rows(self, table: str, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        if self.is_new is None:
            self.is_new = self._create_if_missing()
        if not self.is_new:
            constants = self._constant_columns[table].items()
            rows = rows.with_columns(pl.lit(value).alias(name) for name, value in constants)
        copy_frame_to_table(
            self._connection, self._get_partition_name(table), rows, freeze=self.is_new
        )

    def attach_partitions(self) -> None:
        """Index the new tables, then attach them. Attaching is serialized, so it comes last."""
        for table in _PARTITIONED_TABLES:
            self._set_column_defaults(table, dict.fromkeys(self._constant_columns[table]))
            self._create_indexes(table, live_only=False)
        for table in _PARTITIONED_TABLES:
            partition = self._get_partition_name(table)
            self._execute_with_bounds(
                f"ALTER TABLE {table} ATTACH PARTITION {partition} {_BOUNDS_SQL}"
            )

    def _get_partition_name(self, table: str) -> str:
        return f"{table}_{self.month.since:%Y_%m}"

    def _create_if_missing(self) -> bool:
        if self._has_partition():
            return False
        month_index = self.month.since.year * 12 + self.month.since.month
        self._connection.execute(
            "SELECT pg_advisory_xact_lock(%s, %s)", [_PARTITION_LOCK, month_index]
        )
        if self._has_partition():
            return False
        for table in _PARTITIONED_TABLES:
            partition = self._get_partition_name(table)
            self._execute_with_bounds(
                f"CREATE TABLE {partition} (LIKE {table}, {_BOUNDS_CHECK_SQL})"
            )
            self._set_column_defaults(table, self._constant_columns[table])
            self._create_indexes(table, live_only=True)
        return True

    def _set_column_defaults(self, table: str, values: Mapping[str, object]) -> None:
        """Set column defaults, so that COPY into a new table can omit the constant columns."""
        alter_clauses = ", ".join(f"ALTER {name} SET DEFAULT {{{name}}}" for name in values)
        statement = sql.SQL(f"ALTER TABLE {self._get_partition_name(table)} {alter_clauses}")
        self._connection.execute(statement.format(**values))

    def _has_partition(self) -> bool:
        """Avoid `to_regclass`: its cache can miss a table created during the lock wait."""
        query = "SELECT FROM pg_tables WHERE tablename = %s AND schemaname = current_schema()"
        return bool(self._connection.execute(query, [self._get_partition_name("calls")]).rowcount)

    def _create_indexes(self, table: str, live_only: bool) -> None:
        """An index that holds no imported call is cheapest before the load, any other after it."""
        for row in self._connection.execute(_INDEX_DEFINITIONS_SQL, [table]).fetchall():
            if any(column in row["method"] for column in ENTITY_ID_COLUMNS) == live_only:
                self._connection.execute(
                    f"CREATE INDEX ON {self._get_partition_name(table)} {row['method']}"
                )

    def _execute_with_bounds(self, statement: str) -> None:
        self._connection.execute(sql.SQL(statement).format(*map(str, self.month)))


@contextmanager
def open_partition_writer(
    connection: Connection, month: TimeRange, pbx: str, import_id: int | None = None
) -> Iterator[PartitionWriter]:
    """Yield a writer for `month` within a transaction.

    A new month is filled detached and then attached, which blocks neither readers nor other months.
    Building its indexes in one pass costs a fraction of maintaining them row by row.
    """
    partitions = PartitionWriter(connection, month, pbx, import_id)
    with connection.transaction():
        yield partitions
        if partitions.is_new:
            partitions.attach_partitions()
