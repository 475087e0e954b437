"""The stored calls do not depend on how imports are split, repeated, raced or interrupted."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from domain.errors import ConflictError, InvalidInputError
from migrations.cdr.sources import find_cdr_sources
from projections.calls.import_models import CdrImportOptions
from projections.calls.loading import batching, bulk_loader, loader, spool
from tests.support.call_records import (
    ALL_COLUMNS,
    CLASSIC_COLUMNS,
    format_master_csv,
    make_cdr,
    make_unanswered_cdr,
    parse_utc,
)
from tests.support.store_harness import HOST_ACTOR

CDR_A, CDR_B, CDR_C = (make_cdr(index) for index in (1, 2, 3))
NO_SEQUENCE_COLUMNS = f"{CLASSIC_COLUMNS} uniqueid userfield"


@pytest.fixture(params=[0, 10**6], ids=["full scan", "index lookup"])
def lookup_strategy(request, monkeypatch):
    """Run under both lookup strategies; with many stored calls, only nearby ones are read."""
    monkeypatch.setattr(bulk_loader, "count_nearby_calls", lambda *_: request.param)


def get_counts(report):
    assert report.rows == report.imported + report.duplicates + report.rejected
    return report.imported, report.duplicates, report.rejected, report.calls


def make_month_end_records(call_count=60):
    """Build calls of up to three legs around midnight at the end of a UTC month."""
    rng, records = random.Random(1), []
    for _ in range(call_count):
        started_at, link_fields = (
            datetime(2025, 3, 1, 8, 50) + timedelta(seconds=rng.randrange(1200)),
            {},
        )
        for _ in range(rng.randint(1, 3)):
            leg = rng.choice([make_cdr, make_unanswered_cdr])(
                len(records) + 1, at=str(started_at), **link_fields
            )
            records.append(leg)
            started_at, link_fields = (
                started_at + timedelta(seconds=100),
                {"linkedid": leg["linkedid"]},
            )
    return records


def test_rows_are_deduplicated_by_ids_and_sequence(cdr_harness):
    repeated_cdr = make_cdr(sequence=7)
    post_restart_cdr = make_cdr(2, sequence=7)

    assert get_counts(
        cdr_harness.import_files(format_master_csv(repeated_cdr, repeated_cdr, post_restart_cdr))
    ) == (
        2,
        1,
        0,
        2,
    )


@pytest.mark.parametrize("columns", [ALL_COLUMNS, NO_SEQUENCE_COLUMNS, CLASSIC_COLUMNS])
@pytest.mark.usefixtures("lookup_strategy")
def test_overlapping_files_add_only_new_rows(cdr_harness, columns):
    cdr_harness.import_files(
        format_master_csv(CDR_A, CDR_B, columns=columns), time_zone="Asia/Seoul"
    )

    second = cdr_harness.import_files(
        format_master_csv(CDR_B, CDR_C, columns=columns), time_zone="Asia/Seoul"
    )

    assert (get_counts(second), len(cdr_harness.select_rows("id", "legs"))) == ((1, 1, 0, 1), 3)


def test_identical_rows_without_sequence_count_by_occurrence(cdr_harness):
    two_row_csv, three_row_csv = (
        format_master_csv(*[CDR_A] * index, columns=NO_SEQUENCE_COLUMNS) for index in (2, 3)
    )

    assert get_counts(cdr_harness.import_files(two_row_csv, two_row_csv)) == (2, 2, 0, 1)
    assert get_counts(cdr_harness.import_files(three_row_csv)) == (1, 2, 0, 0)


def test_freeswitch_legs_are_grouped_and_deduplicated(cdr_harness):
    def format_row(uuid, other="", cause="NORMAL_CLEARING"):
        times = "2025-03-03 09:00:00,2025-03-03 09:00:05,2025-03-03 09:00:25,25,20"
        return f"Kim,101,102,default,{times},{cause},{uuid * 8},{other * 8},,PCMU,PCMU\n"

    content = (
        format_row("a", "b")
        + format_row("b", "a")
        + format_row("c") * 2
        + format_row("c", cause="USER_BUSY")
    )

    assert get_counts(cdr_harness.import_files(content, time_zone="UTC")) == (4, 1, 0, 2)
    assert get_counts(cdr_harness.import_files(content, time_zone="UTC")) == (0, 5, 0, 0)
    assert cdr_harness.select_rows("call_key, legs, talk_seconds")[0] == ("a" * 8, 2, 20)


@pytest.mark.usefixtures("lookup_strategy")
def test_special_characters_round_trip(cdr_harness):
    special_fields = {"dst": 'a\\b "c", (d)\\', "clid": "x\\y"}
    cdr_harness.import_files(
        format_master_csv(make_cdr(1, **special_fields), columns=NO_SEQUENCE_COLUMNS)
    )

    second_report = cdr_harness.import_files(
        format_master_csv(
            make_cdr(1, **special_fields), make_cdr(1, billsec=3), columns=NO_SEQUENCE_COLUMNS
        )
    )

    assert get_counts(second_report) == (1, 1, 0, 0)
    assert cdr_harness.select_rows("dialled, caller_name") == [
        (special_fields["dst"], special_fields["clid"])
    ]


@pytest.mark.parametrize("key", ['a"b\\', "{a, b}", "null", "$0"])
@pytest.mark.usefixtures("lookup_strategy")
def test_later_leg_joins_call_with_special_characters_in_id(cdr_harness, key):
    header = "calldate,src,dst,duration,linkedid\n"
    legs = (make_cdr(at=f"2025-03-03 09:0{index}:00", linkedid=key) for index in (1, 2))

    for leg in legs:
        cdr_harness.import_files(
            header + format_master_csv(leg, columns=header.replace(",", " ")), time_zone="UTC"
        )

    assert cdr_harness.select_rows("call_key, legs") == [(key, 2)]


def test_rows_in_other_layout_or_saved_by_excel_are_duplicates(cdr_harness):
    cdr_harness.import_files(format_master_csv(CDR_A, CDR_B))
    excel_rows = [
        leg | {"start": "2025/3/3 9:00", "src": "212345678", "uniqueid": "1740960000"}
        for leg in (CDR_A, CDR_B)
    ]

    for copies in ([CDR_A, CDR_B], excel_rows):
        assert get_counts(
            cdr_harness.import_files(format_master_csv(*copies, columns=NO_SEQUENCE_COLUMNS))
        ) == (
            0,
            2,
            0,
            0,
        )
    assert get_counts(
        cdr_harness.import_files(
            format_master_csv(*excel_rows, columns=NO_SEQUENCE_COLUMNS), pbx_name="other"
        )
    ) == (2, 0, 0, 2)


@pytest.mark.parametrize(
    ("corrupt_id", "columns", "original_first", "batch_size"),
    [
        (lambda id: f"{float(id):.0f}", ALL_COLUMNS, True, 30),
        (lambda id: id[:10], NO_SEQUENCE_COLUMNS, False, 30),
        (lambda id: id[:10], NO_SEQUENCE_COLUMNS, False, 1000),
        (lambda id: "1.74E+09", NO_SEQUENCE_COLUMNS, True, 30),
        (lambda id: id, CLASSIC_COLUMNS, False, 1000),
    ],
)
@pytest.mark.usefixtures("lookup_strategy")
def test_copy_with_corrupted_ids_is_duplicate_in_either_order(
    cdr_harness, monkeypatch, corrupt_id, columns, original_first, batch_size
):
    monkeypatch.setattr(batching, "MAX_MERGE_ROWS", batch_size)
    records = make_month_end_records(25)
    copies = [leg | {id: corrupt_id(leg[id]) for id in ("uniqueid", "linkedid")} for leg in records]
    first, second = [format_master_csv(*records), format_master_csv(*copies, columns=columns)][
        :: original_first or -1
    ]
    cdr_harness.import_files(first, time_zone="Asia/Seoul")

    assert get_counts(cdr_harness.import_files(second, time_zone="Asia/Seoul")) == (
        0,
        len(records),
        0,
        0,
    )


@pytest.mark.parametrize(("original_first", "batch_size"), [(True, 30), (False, 1000)])
@pytest.mark.usefixtures("lookup_strategy")
def test_copy_with_fewer_columns_is_duplicate(cdr_harness, monkeypatch, original_first, batch_size):
    monkeypatch.setattr(batching, "MAX_MERGE_ROWS", batch_size)
    records, kept_columns = (
        make_month_end_records(25),
        "calldate src dst duration billsec disposition",
    )
    copies = (leg | {"calldate": leg["start"][:-3], "src": "212345678"} for leg in records)
    reduced_csv = (
        kept_columns.replace(" ", ",") + "\n" + format_master_csv(*copies, columns=kept_columns)
    )
    first, second = [format_master_csv(*records), reduced_csv][:: original_first or -1]
    cdr_harness.import_files(first, time_zone="Asia/Seoul")

    assert get_counts(cdr_harness.import_files(second, time_zone="Asia/Seoul")) == (
        0,
        len(records),
        0,
        0,
    )


@pytest.mark.usefixtures("lookup_strategy")
def test_identical_rows_with_fewer_columns_count_by_occurrence(cdr_harness):
    two_row_csv = (
        "calldate,src,dst,duration,billsec\n" + "2025-03-03 09:00,212345678,600,25,20\n" * 2
    )
    imported = [
        cdr_harness.import_files(*files, time_zone="Asia/Seoul").imported
        for files in (
            [format_master_csv(CDR_A), two_row_csv],
            [two_row_csv],
            [format_master_csv(CDR_A, CDR_B)],
            [format_master_csv(CDR_A, CDR_B, CDR_C)],
        )
    ]

    assert imported == [2, 0, 0, 1]


@pytest.mark.usefixtures("lookup_strategy")
def test_legs_across_files_and_months_form_one_call(cdr_harness):
    first = make_unanswered_cdr(1, at="2025-03-01 08:59:50")
    cdr_harness.import_files(
        format_master_csv(make_cdr(2, "2025-03-01 09:00:15", linkedid=first["uniqueid"]))
    )

    assert get_counts(cdr_harness.import_files(format_master_csv(first))) == (1, 0, 0, 0)
    assert cdr_harness.select_rows("started_at, legs, outcome, wait_seconds") == [
        (parse_utc("2025-02-28 23:59:50"), 2, "answered", 30)
    ]


@pytest.mark.usefixtures("lookup_strategy")
def test_result_is_independent_of_file_split(cdr_harness, monkeypatch):
    records = make_month_end_records()
    assert cdr_harness.import_files(format_master_csv(*records)).calls == 60
    expected_tables = cdr_harness.dump_tables()
    cdr_harness.truncate_tables()
    monkeypatch.setattr(batching, "MAX_MERGE_ROWS", 60)
    random.Random(2).shuffle(records)

    for part in (records[:50], records[40:90], records[70:]):
        cdr_harness.import_files(format_master_csv(*part))
    assert (
        cdr_harness.import_files(format_master_csv(*records, columns=NO_SEQUENCE_COLUMNS)).imported
        == 0
    )

    assert cdr_harness.dump_tables() == expected_tables
    assert all(month.matches for month in cdr_harness.imports.reconcile_with_imports(HOST_ACTOR))


def test_shuffled_months_survive_spool_file_cleanup(cdr_harness, monkeypatch):
    monkeypatch.setattr(spool, "_FIRST_FILE_BYTES", 1)
    month_starts = [datetime(2025, month, 1, 9) for month in range(1, 9)]
    starts = [
        str(month_start + timedelta(hours=hours))
        for month_start in month_starts
        for hours in (-23, 0, 23)
    ]
    records = [make_cdr(index, started_at) for index, started_at in enumerate(starts)]
    random.Random(3).shuffle(records)

    assert get_counts(
        cdr_harness.import_files(format_master_csv(*records[::2]), format_master_csv(*records))
    ) == (24, 12, 0, 24)


def test_new_partition_has_each_index_once(cdr_harness, container):
    cdr_harness.import_files(format_master_csv(CDR_A))
    indexes_sql = "SELECT FROM pg_indexes WHERE tablename = %s"

    assert container.database.fetch_all(
        indexes_sql, ["calls_2025_03"]
    ) == container.database.fetch_all(indexes_sql, ["calls"])


def test_partition_retains_no_column_defaults_from_import(cdr_harness, container):
    first, second = (
        cdr_harness.import_files(format_master_csv(CDR_A), pbx_name="a"),
        cdr_harness.import_files(format_master_csv(CDR_B), pbx_name="b"),
    )

    legs = container.database.fetch_all("SELECT pbx, import_id FROM legs ORDER BY id")
    assert [tuple(leg.values()) for leg in legs] == [("a", first.id), ("b", second.id)]
    defaults_sql = "SELECT FROM pg_attrdef WHERE adrelid::regclass::text ~ '^(packed_legs|calls)_'"
    assert not container.database.fetch_all(defaults_sql)


def test_concurrent_imports_store_each_call_once(cdr_harness):
    content = format_master_csv(*make_month_end_records())

    with ThreadPoolExecutor() as pool:
        reports = list(
            pool.map(
                lambda pbx_name: cdr_harness.import_files(content, pbx_name=pbx_name),
                ["a", "a", "b"],
            )
        )

    assert sorted(report.calls for report in reports) == [0, 60, 60]
    assert len(cdr_harness.select_rows("id")) == 120


def test_failed_import_stores_nothing(cdr_harness, monkeypatch):
    def add_totals_failing_in_march(connection, totals, add=loader.add_to_totals, **options):
        if totals[0]["at"].dt.month().max() == 3:
            raise OSError("disk full")
        add(connection, totals, **options)

    monkeypatch.setattr(loader, "add_to_totals", add_totals_failing_in_march)

    with pytest.raises(OSError, match="disk full"):
        cdr_harness.import_files(format_master_csv(*make_month_end_records()))

    assert (cdr_harness.dump_tables(), cdr_harness.imports.list_imports(HOST_ACTOR)) == (
        [[], [], []],
        [],
    )


def test_invalid_file_aborts_import_before_storing(cdr_harness):
    with pytest.raises(InvalidInputError, match=r"1\.csv: .*--time-zone"):
        cdr_harness.import_files(
            format_master_csv(CDR_A), format_master_csv(CDR_B, columns=CLASSIC_COLUMNS)
        )
    with pytest.raises(InvalidInputError, match="--mapping"):
        cdr_harness.import_files("name,colour\nGate,red\n")

    assert cdr_harness.dump_tables() == [[], [], []]


def test_dry_run_reports_same_counts_and_stores_nothing(cdr_harness, harness):
    cdr_harness.import_files(format_master_csv(CDR_A))
    before, head = cdr_harness.dump_tables(), harness.head
    content = format_master_csv(CDR_A, make_cdr(2, linkedid=CDR_A["uniqueid"]), CDR_C) + "junk\n"

    dry_run_report = cdr_harness.import_files(content, dry_run=True)

    assert (cdr_harness.dump_tables(), harness.head, dry_run_report.id) == (before, head, None)
    assert (
        get_counts(dry_run_report) == get_counts(cdr_harness.import_files(content)) == (2, 1, 1, 1)
    )


def test_rollback_restores_calls_extended_by_import(cdr_harness, container, harness):
    records = make_month_end_records()
    cdr_harness.import_files(format_master_csv(*records[::2]))
    before = cdr_harness.dump_tables()
    second = cdr_harness.import_files(format_master_csv(*records))

    removal = cdr_harness.imports.roll_back_import(HOST_ACTOR, second.id)

    assert cdr_harness.dump_tables() == before
    assert (removal.rows, removal.calls) == (second.imported, second.calls)
    assert all(month.matches for month in cdr_harness.imports.reconcile_with_imports(HOST_ACTOR))
    changes = [
        container.history.get_change(HOST_ACTOR, number)
        for number in (harness.head - 1, harness.head)
    ]
    assert [
        (change.source.kind, change.note.topic, change.note.details["id"]) for change in changes
    ] == [
        ("import", "cdr.import", second.id),
        ("import", "cdr.rollback", second.id),
    ]
    with pytest.raises(ConflictError):
        cdr_harness.imports.roll_back_import(HOST_ACTOR, second.id)


def test_rollback_keeps_rows_of_later_import_unless_it_was_exact_repeat(cdr_harness):
    first, _, later = (
        cdr_harness.import_files(format_master_csv(*legs))
        for legs in ([CDR_A, CDR_B], [CDR_A, CDR_B], [CDR_B, CDR_C])
    )

    assert cdr_harness.imports.roll_back_import(HOST_ACTOR, first.id).kept == 1
    assert cdr_harness.select_rows("sequence", "legs") == [2, 3]
    cdr_harness.imports.roll_back_import(HOST_ACTOR, later.id)
    assert cdr_harness.dump_tables() == [[], [], []]


def test_reconciliation_uses_local_months_and_detects_missing_row(cdr_harness, container):
    content = format_master_csv(
        make_cdr(1, "2025-02-28 16:30:00", "UTC"), make_unanswered_cdr(2, zone="UTC")
    )
    cdr_harness.import_files(content)

    def reconcile_files_and_imports():
        sources = find_cdr_sources([cdr_harness.write_file(content)])
        file_months, _ = cdr_harness.imports.reconcile_with_files(
            HOST_ACTOR, sources, CdrImportOptions(pbx="old")
        )
        assert file_months == cdr_harness.imports.reconcile_with_imports(HOST_ACTOR)
        return file_months

    [march] = reconcile_files_and_imports()
    assert (march.month, march.matches) == ("2025-03", True)
    assert dict(march.source) == {
        "rows": 2,
        "billed_seconds": 20,
        "calls": 2,
        "answered": 1,
        "missed": 1,
    }
    container.database.fetch_all("DELETE FROM legs WHERE sequence = 1")
    [march] = reconcile_files_and_imports()
    assert (march.matches, march.store.rows, march.store.billed_seconds) == (False, 1, 0)


def test_cucm_directory_imports_together_and_reports_per_file(cdr_harness, tmp_path):
    (directory := tmp_path / "cucm").mkdir()
    header = "cdrRecordType,dateTimeOrigination,callingPartyNumber,originalCalledPartyNumber,pkid\n"
    for index, start in enumerate(["1740960000", "never", "1740960060"]):
        (directory / f"cdr_{index}").write_text(
            f"{header}{'INTEGER,' * 4}X\n1,{start},101,102,p{index}\n"
        )
    (directory / "cmr_0").write_text("cdrRecordType,directoryNum,dateTimeStamp\n2,101,1740960000\n")

    report = cdr_harness.imports.run_import(
        HOST_ACTOR, find_cdr_sources([directory]), CdrImportOptions(pbx="old")
    )

    assert get_counts(report) == (2, 0, 1, 2)
    assert [(reject.file, reject.line) for reject in report.rejects] == [(f"{directory}/cdr_1", 3)]
    assert ["cmr_0" in str(warning) for warning in report.warnings] == [True]
