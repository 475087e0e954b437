"""Transfers frames of legs and calls to and from PostgreSQL."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from pgpq import ArrowToPostgresBinaryEncoder
from psycopg import sql
from psycopg.rows import scalar_row

from migrations.cdr.prefetch import prefetch_items
from projections.calls.loading.time_range import TimeRange
from store.database import Connection

ENTITY_ID_COLUMNS = ("device_id", "group_id", "queue_id", "agent_id")
UTC_TIMESTAMP = pl.Datetime("us", "UTC")
_TRANSFER_BATCH_ROWS = 8192
"""Small enough that PostgreSQL holds one FETCH in memory."""

_PACKED_TEXT_COLUMNS = (
    *("uniqueid", "caller", "caller_name", "dialled", "answered_by", "disposition", "direction"),
    *("application", "channel", "peer_channel", "context", "account", "userfield"),
)
_COMMON_SCHEMA = {
    "started_at": UTC_TIMESTAMP,
    "billed_seconds": pl.Int32,
    "direction": pl.String,
    "change": pl.Int64,
    **dict.fromkeys(ENTITY_ID_COLUMNS, pl.String),
}
_LEG_TEXT_COLUMNS = (
    "call_key uniqueid caller caller_name dialled answered_by disposition application"
)
_LEG_SCHEMA = {
    **_COMMON_SCHEMA,
    **dict.fromkeys(("id", "sequence"), pl.Int64),
    **dict.fromkeys(("duration", "ring_seconds"), pl.Int32),
    **dict.fromkeys((*_LEG_TEXT_COLUMNS.split(), "channel", "peer_channel"), pl.String),
}
_CALL_SCHEMA = {
    **_COMMON_SCHEMA,
    "wait_seconds": pl.Int32,
    "talk_seconds": pl.Int32,
    "outcome": pl.String,
}
IN_TIME_RANGE_SQL = "pbx = %(pbx)s AND started_at >= %(since)s AND started_at < %(until)s"
LOOKUP_COLUMNS = ("call_key", "started_at", "duration")
# A copy may have lost its ids, but never its minute or its duration. Without `coalesce`, the
# planner would estimate the selectivity of each array element.
_RELATED_LEGS_SQL = """coalesce(
    call_key = ANY(%(keys)s::text[])
    OR date_part('epoch', started_at)::bigint / 60 << 32 | duration = ANY(%(timings)s::bigint[]),
    false)"""
_TIMING_KEY = pl.col("started_at").dt.epoch("s") // 60 * 2**32 + pl.col("duration")


def copy_frame_to_table(
    connection: Connection, table: str, rows: pl.DataFrame, freeze: bool = False
) -> None:
    """Write `rows` with binary COPY, which casts nothing: dtypes must match the table exactly."""
    rows = rows.select(column.name for column in rows if column.count())
    # Binary COPY sends a uuid as its 16 bytes.
    ids = pl.col(name for name in ENTITY_ID_COLUMNS if name in rows)
    rows = rows.with_columns(ids.str.replace_all("-", "").str.decode("hex"))
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT binary, FREEZE {})").format(
        sql.Identifier(table), sql.SQL(", ").join(map(sql.Identifier, rows.columns)), freeze
    )
    compat_level = pl.CompatLevel.oldest() if pl.Binary in rows.dtypes else pl.CompatLevel.newest()
    arrow_table = rows.to_arrow(compat_level=compat_level)
    encoder = ArrowToPostgresBinaryEncoder(arrow_table.schema)
    with connection.cursor().copy(statement) as copy:
        copy.write(encoder.write_header())
        for batch in arrow_table.to_batches(_TRANSFER_BATCH_ROWS):
            copy.write(encoder.write_batch(batch))
        copy.write(encoder.finish())


def format_sql_array(values: pl.Series) -> str:
    """Return `values` as a PostgreSQL array literal, without a Python object per element."""
    if values.dtype == pl.String:
        values = '"' + values.str.replace_all(r'["\\]', r"\$0") + '"'
    return f"{{{values.cast(pl.String).str.join(',').item()}}}"


def read_frames(
    connection: Connection,
    from_clause: str,
    parameters: Mapping[str, Any],
    schema: Mapping[str, Any],
) -> Iterator[pl.DataFrame]:
    """Yield `schema`'s columns for `from_clause`, a query's FROM and WHERE, in a transaction.

    A row cast to text is a CSV line in parentheses, and costs Python far less than its values
    would. An empty column at each end absorbs the parentheses.
    """
    epoch_sql = "date_part('epoch', started_at)::bigint"
    columns = ", ".join(epoch_sql if name == "started_at" else name for name in schema)
    csv_schema = {"(": pl.String, **schema, "started_at": pl.Int64, ")": pl.String}
    with connection.cursor("frames", row_factory=scalar_row) as cursor:
        cursor.execute(f"SELECT ROW(NULL, {columns}, NULL)::text {from_clause}", parameters)
        for lines in prefetch_items(iter(lambda: cursor.fetchmany(_TRANSFER_BATCH_ROWS), [])):
            text = "\n".join(lines).replace("\\\\", "\\").encode()
            frame = pl.read_csv(text, has_header=False, schema=csv_schema)
            started_at = (pl.col("started_at") * 1_000_000).cast(UTC_TIMESTAMP)
            yield frame.select(list(schema)).with_columns(started_at)


def pack_legs(legs: pl.DataFrame) -> pl.DataFrame:
    """Join the text columns into one, `texts`, separated by line breaks.

    Readers leave no line break in a cell. Any that remains becomes a space, or it would shift the
    other columns.
    """
    template = "\n".join("{}" if legs[name].count() else "" for name in _PACKED_TEXT_COLUMNS)
    texts = (pl.col(name).fill_null("") for name in _PACKED_TEXT_COLUMNS if legs[name].count())
    rows = legs.with_columns(texts=pl.format(template, *texts))
    if (rows["texts"].str.count_matches("\n", literal=True) >= len(_PACKED_TEXT_COLUMNS)).any():
        return pack_legs(
            legs.with_columns(pl.col(_PACKED_TEXT_COLUMNS).str.replace_all("\n", " ", literal=True))
        )
    return rows.drop(_PACKED_TEXT_COLUMNS)


def count_nearby_calls(connection: Connection, pbx: str, time_range: TimeRange) -> int:
    """Count, from the daily totals, the calls that started within a day of `time_range`."""
    query = """SELECT coalesce(sum(calls), 0) AS calls FROM call_totals
        WHERE facet = 'pbx' AND minutes = 1440 AND member = %(pbx)s
            AND at >= %(since)s AND at < %(until)s"""
    cursor = connection.execute(query, {"pbx": pbx, **time_range.with_margin._asdict()})
    return int(cursor.fetchall()[0]["calls"])


def read_stored_legs(
    connection: Connection,
    pbx: str,
    time_range: TimeRange,
    before_id: int,
    related_to: pl.DataFrame | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield the legs with ids below `before_id`, only those related to `related_to` if given."""
    from_clause = f"FROM legs WHERE {IN_TIME_RANGE_SQL} AND id < %(before)s"
    parameters = {"pbx": pbx, "before": before_id, **time_range._asdict()}
    if related_to is not None:
        from_clause += f" AND {_RELATED_LEGS_SQL}"
        parameters["keys"] = format_sql_array(related_to["call_key"].unique())
        parameters["timings"] = format_sql_array(
            related_to.select(_TIMING_KEY.unique()).to_series()
        )
    for legs in read_frames(connection, from_clause, parameters, _LEG_SCHEMA):
        yield legs.with_columns(file=pl.lit(0, pl.Int32))


def pop_calls(
    connection: Connection,
    pbx: str,
    time_range: TimeRange,
    ids: pl.Series | None = None,
    dry_run: bool = False,
) -> Iterator[pl.DataFrame]:
    """Yield the calls' measures, then delete the calls unless `dry_run`."""
    from_clause = f"FROM calls WHERE {IN_TIME_RANGE_SQL}" + (
        "" if ids is None else " AND id = ANY(%(ids)s::bigint[])"
    )
    parameters = {
        "pbx": pbx,
        "ids": None if ids is None else format_sql_array(ids),
        **time_range._asdict(),
    }
    yield from read_frames(connection, from_clause, parameters, _CALL_SCHEMA)
    if not dry_run:
        connection.execute(f"DELETE {from_clause}", parameters, prepare=False)
