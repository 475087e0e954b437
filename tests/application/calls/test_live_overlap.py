"""The live PBX's Master.csv can be imported for the rows that predate live ingestion."""

import pytest

from domain.errors import ConflictError
from migrations.cdr.sources import find_cdr_sources
from projections.calls.import_models import CdrImportOptions
from tests.support.call_records import (
    CLASSIC_COLUMNS,
    CdrHarness,
    format_master_csv,
    make_cdr,
    make_live_cdr,
    parse_utc,
    store_live_cdrs,
)
from tests.support.store_harness import HOST_ACTOR

PRE_MIGRATION_CDR = make_cdr(1, "2025-02-28 09:00:00", "UTC")


def test_live_ingested_rows_are_duplicates(container, harness, tmp_path):
    cdr_harness, other_dialplan_cdr = (
        CdrHarness(container, tmp_path),
        make_cdr(3, "2025-03-01 00:01:00", "UTC"),
    )
    rows = (
        PRE_MIGRATION_CDR,
        make_live_cdr(harness.gate, 2, parse_utc("2025-02-28 23:59")),
        other_dialplan_cdr,
    )
    store_live_cdrs(container, *rows)

    report = cdr_harness.import_files(format_master_csv(*rows))
    without_ids = cdr_harness.import_files(
        format_master_csv(*rows[1:], columns=CLASSIC_COLUMNS), time_zone="UTC"
    )

    assert (report.imported, report.duplicates, report.warnings) == (1, 2, ())
    assert (without_ids.imported, without_ids.duplicates) == (0, 2)
    assert cdr_harness.select_rows("pbx") == ["old", "live", "live"]
    sources = find_cdr_sources([cdr_harness.write_file(format_master_csv(*rows))])
    months, _ = cdr_harness.imports.reconcile_with_files(
        HOST_ACTOR, sources, CdrImportOptions(pbx="old")
    )
    assert [month.matches for month in months] == [True]


def test_rows_pending_live_ingestion_abort_import(container, harness, tmp_path):
    cdr_harness = CdrHarness(container, tmp_path)

    with pytest.raises(ConflictError, match="SWITCHBOOK_CDR_DIR"):
        cdr_harness.import_files(
            format_master_csv(
                PRE_MIGRATION_CDR, make_live_cdr(harness.gate, 2, parse_utc("2025-04-03"))
            )
        )

    assert cdr_harness.dump_tables() == [[], [], []]
