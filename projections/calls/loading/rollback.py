"""Removes an import's legs, and rebuilds the calls that they were part of."""

from contextlib import closing

from projections.calls.import_models import RollbackResult
from projections.calls.loading.batching import Batch, iter_merge_batches
from projections.calls.loading.bulk_loader import WRITER_LOCK
from projections.calls.loading.call_grouping import aggregate_calls, assign_call_numbers
from projections.calls.loading.frame_io import IN_TIME_RANGE_SQL, pop_calls, read_stored_legs
from projections.calls.loading.monthly_totals import (
    query_monthly_totals,
    save_monthly_totals,
    subtract_monthly_totals,
)
from projections.calls.loading.partitions import open_partition_writer
from projections.calls.loading.spool import Spool
from projections.calls.loading.time_range import TimeRange
from projections.calls.loading.totals import add_to_totals, compute_quarter_hour_totals
from store.database import Connection

_REASSIGN_SHARED_LEGS_SQL = f"""
    UPDATE legs SET import_id = shared.next_import_id
    FROM (
        SELECT leg, min(import_id) AS next_import_id FROM cdr_shared_legs, unnest(legs) AS leg
        WHERE import_id > %(id)s GROUP BY leg
    ) AS shared
    WHERE id = shared.leg AND import_id = %(id)s AND {IN_TIME_RANGE_SQL}
"""
_MAX_LEG_ID = 2**63 - 1


def remove_imported_legs(
    connection: Connection, import_id: int, pbx: str, time_range: TimeRange | None, zone: str
) -> RollbackResult:
    """Delete the legs of `import_id`, reassigning those that a later import also contained.

    The caller must hold the PBX's lock and have begun a transaction.
    """
    connection.execute("SELECT pg_advisory_xact_lock(%s, %s)", [WRITER_LOCK, import_id])
    connection.execute("DELETE FROM cdr_shared_legs WHERE import_id = %s", [import_id])
    if time_range is None:
        return RollbackResult(id=import_id, rows=0, calls=0, kept=0)
    parameters = {"id": import_id, "pbx": pbx, **time_range._asdict()}
    totals_before = query_monthly_totals(connection, pbx, time_range.with_margin, zone)
    kept_count = connection.execute(_REASSIGN_SHARED_LEGS_SQL, parameters).rowcount
    connection.execute(
        f"DELETE FROM legs WHERE import_id = %(id)s AND {IN_TIME_RANGE_SQL}", parameters
    )
    for month in time_range.with_margin.iter_months():
        _rebuild_calls(connection, pbx, month, month.intersect(time_range.with_margin))
    totals_after = query_monthly_totals(connection, pbx, time_range.with_margin, zone)
    difference = subtract_monthly_totals(totals_after, totals_before)
    save_monthly_totals(connection, import_id, difference)
    row_count, call_count = (-int(difference[name].sum()) for name in ("rows", "calls"))
    return RollbackResult(id=import_id, rows=row_count, calls=call_count, kept=kept_count)


def _rebuild_calls(
    connection: Connection, pbx: str, month: TimeRange, time_range: TimeRange
) -> None:
    totals = [
        compute_quarter_hour_totals(calls, pbx, -1)
        for calls in pop_calls(connection, pbx, time_range)
    ]
    with open_partition_writer(connection, month, pbx) as partitions, closing(Spool()) as spool:
        stored_legs = read_stored_legs(connection, pbx, time_range.with_margin, _MAX_LEG_ID)
        for legs in iter_merge_batches([Batch.write_to_spool(spool, legs) for legs in stored_legs]):
            calls = aggregate_calls(assign_call_numbers(legs)).filter(time_range.filter_expression)
            partitions.append_rows("calls", calls)
            totals.append(compute_quarter_hour_totals(calls, pbx, 1))
        if totals:
            add_to_totals(connection, totals)
