"""Staged rows are spooled to disk and read back one month at a time."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from migrations.cdr.options import CdrReadOptions
from migrations.cdr.sources import find_cdr_sources
from projections.calls.loading.spool import Spool
from projections.calls.loading.staging import ImportStaging
from projections.calls.loading.time_range import TimeRange
from tests.support.call_records import format_master_csv, make_cdr


def count_mapped_temporary_files():
    return Path("/proc/self/maps").read_text().count("(deleted)")


def test_rows_at_month_boundary_do_not_keep_whole_month_mapped(tmp_path):
    path, april = tmp_path / "Master.csv", datetime(2025, 4, 1, tzinfo=UTC)
    path.write_text(
        format_master_csv(
            *(make_cdr(day, f"2025-03-{day:02} 09:00:00", "UTC") for day in range(1, 32))
        )
    )

    with closing(Spool()) as spool:
        staging = ImportStaging(spool, "UTC", april)
        staging.read_sources(find_cdr_sources([path]), CdrReadOptions(), lambda _: None)
        initial_count = count_mapped_temporary_files()
        (boundary_legs,) = (
            read_legs()
            for read_legs in staging.iter_leg_readers(TimeRange(april, april).with_margin, 1)
        )

        assert boundary_legs["started_at"].dt.day().to_list() == [31]
        assert count_mapped_temporary_files() <= initial_count
