"""Writes merged legs, calls and totals, one month at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from projections.calls.loading.call_grouping import MergeResult, merge_legs
from projections.calls.loading.frame_io import (
    ENTITY_ID_COLUMNS,
    format_sql_array,
    pack_legs,
    pop_calls,
    read_stored_legs,
)
from projections.calls.loading.monthly_totals import sum_calls_by_month, sum_legs_by_month
from projections.calls.loading.partitions import PartitionWriter, open_partition_writer
from projections.calls.loading.time_range import TimeRange
from projections.calls.loading.totals import add_to_totals, compute_quarter_hour_totals
from store.database import Connection

PBX_LOCK = 0xCD4
"""With `hashtext(pbx)`, the advisory lock held by whoever changes that PBX's calls."""

_ATTRIBUTION_SCHEMA: dict[str, pl.DataType] = {
    **dict.fromkeys((*ENTITY_ID_COLUMNS, "recording"), pl.String()),
    "change": pl.Int64(),
}


@dataclass
class LoadResult:
    """The running counts of a load: new legs, duplicate legs, and the net number of new calls."""

    imported: int = 0
    duplicates: int = 0
    calls: int = 0
    monthly_totals: list[pl.DataFrame] = field(default_factory=list, repr=False, compare=False)


@dataclass(frozen=True)
class MonthLoader:
    """Writes merge results. With `totals_zone`, it also sums them by that zone's months."""

    connection: Connection
    pbx: str
    import_id: int | None = None
    totals_zone: str | None = None
    dry_run: bool = False

    def load_month(
        self, partitions: PartitionWriter, merges: Iterable[MergeResult], result: LoadResult
    ) -> None:
        """Write the legs, calls and totals of all `merges`, and add their counts to `result`."""
        totals = []
        for merge in merges:
            totals += self._apply_merge(merge, partitions, result)
        if totals and not self.dry_run:
            add_to_totals(self.connection, totals, new_month=bool(partitions.is_new))

    def _apply_merge(
        self, merge: MergeResult, partitions: PartitionWriter, result: LoadResult
    ) -> list[pl.DataFrame]:
        month = partitions.month
        totals = [compute_quarter_hour_totals(merge.calls, self.pbx, 1)]
        if len(merge.regrouped_leg_ids):
            replaced_calls = pop_calls(
                self.connection, self.pbx, month, merge.regrouped_leg_ids, dry_run=self.dry_run
            )
            totals += [compute_quarter_hour_totals(calls, self.pbx, -1) for calls in replaced_calls]
        result.imported += len(merge.legs)
        result.duplicates += merge.duplicate_count
        result.calls += sum(int(total.filter(facet="pbx")["calls"].sum()) for total in totals)
        if self.totals_zone:
            result.monthly_totals.append(sum_legs_by_month(merge.legs, self.totals_zone))
            result.monthly_totals += [
                sum_calls_by_month(total, self.totals_zone) for total in totals
            ]
        if self.dry_run:
            return totals
        partitions.append_rows("packed_legs", pack_legs(merge.legs))
        partitions.append_rows("calls", merge.calls)
        if self.import_id and len(merge.shared_leg_ids):
            self.connection.execute(
                "INSERT INTO cdr_shared_legs VALUES (%s, %s::bigint[])",
                [self.import_id, format_sql_array(merge.shared_leg_ids)],
            )
        return totals


def reserve_leg_ids(connection: Connection, count: int) -> int:
    """Reserve `count` consecutive leg ids, and return the first."""
    query = "UPDATE leg_ids SET next = next + %(count)s RETURNING next - %(count)s AS first"
    return int(connection.execute(query, {"count": count}).fetchall()[0]["first"])


def assign_leg_ids(legs: pl.DataFrame, first_id: int, file_number: int) -> pl.DataFrame:
    """Replace the column `row` with `id` and `file`. A leg without a call key is its own call."""
    legs = legs.with_columns(
        id=pl.col("row").cast(pl.Int64) + first_id, file=pl.lit(file_number, pl.Int32)
    ).drop("row")
    if legs["call_key"].has_nulls():
        return legs.with_columns(pl.col("call_key").fill_null("#" + pl.col("id").cast(pl.String)))
    return legs


def build_attributed_legs(rows: list[dict[str, Any]], parsed_schema: pl.Schema) -> pl.DataFrame:
    """Build a frame of live legs, which have the attribution columns besides `parsed_schema`."""
    return pl.DataFrame(rows, dict(parsed_schema) | _ATTRIBUTION_SCHEMA)


def store_legs(connection: Connection, pbx: str, legs: pl.DataFrame) -> LoadResult:
    """Merge and store a small batch of `legs`, within the caller's transaction if there is one."""
    result = LoadResult()
    if legs.is_empty():
        return result
    time_range = TimeRange.from_timestamps(legs["started_at"]).with_margin
    legs = legs.drop("line").cast(
        {name: dtype for name, dtype in _ATTRIBUTION_SCHEMA.items() if name in legs}
    )
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s, hashtext(%s))", [PBX_LOCK, pbx])
        first_id = reserve_leg_ids(connection, len(legs))
        legs = assign_leg_ids(legs.with_row_index("row"), first_id, file_number=1)
        stored_legs = read_stored_legs(connection, pbx, time_range, first_id, related_to=legs)
        all_legs = pl.concat([legs, *stored_legs], how="diagonal")
        for month in time_range.iter_months():
            with open_partition_writer(connection, month, pbx) as partitions:
                MonthLoader(connection, pbx).load_month(
                    partitions, [merge_legs(all_legs, month)], result
                )
    return result
