"""Compares the sources' monthly totals with the store's."""

from collections.abc import Iterator

import polars as pl

from projections.calls.import_models import MonthlyComparison, MonthlyTotals
from projections.calls.loading.monthly_totals import (
    MONTHLY_TOTAL_COLUMNS,
    query_monthly_totals,
    sum_monthly_totals,
)
from projections.calls.loading.time_range import TimeRange
from store.database import Connection


def reconcile_imports(connection: Connection, pbx: str | None) -> Iterator[MonthlyComparison]:
    """Compare the stored rows with the totals that each import counted in its files."""
    sources = connection.execute(
        """SELECT pbx, time_zone, min(first_start) AS since, max(last_start) AS until
        FROM cdr_imports WHERE pbx = coalesce(%s, pbx) AND first_start IS NOT NULL
        GROUP BY 1, 2 ORDER BY 1""",
        [pbx],
    )
    for pbx_name, zone, since, until in (row.values() for row in sources.fetchall()):
        rows = connection.execute(
            f"""SELECT month, {", ".join(MONTHLY_TOTAL_COLUMNS)}
            FROM cdr_tallies JOIN cdr_imports ON id = import_id WHERE pbx = %s""",
            [pbx_name],
        )
        source_totals = sum_monthly_totals([pl.DataFrame(rows.fetchall())])
        stored_totals = query_monthly_totals(connection, pbx_name, TimeRange(since, until), zone)
        yield from compare_monthly_totals(
            pbx_name, source_totals, stored_totals.join(source_totals, on="month", how="semi")
        )


def compare_monthly_totals(
    pbx: str, source_totals: pl.DataFrame, stored_totals: pl.DataFrame
) -> Iterator[MonthlyComparison]:
    """Yield a comparison for each month in which either side has a non-zero total."""
    sides = [
        {f"{row.pop('month'):%Y-%m}": MonthlyTotals(**row) for row in side.iter_rows(named=True)}
        for side in (source_totals, stored_totals)
    ]
    zero_totals = MonthlyTotals()
    for month in sorted(sides[0].keys() | sides[1].keys()):
        source, stored = (side.get(month, zero_totals) for side in sides)
        if source != zero_totals or stored != zero_totals:
            yield MonthlyComparison(
                pbx=pbx, month=month, source=source, store=stored, matches=source == stored
            )
