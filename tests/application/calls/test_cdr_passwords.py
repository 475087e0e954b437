"""Passwords in call records are not stored, and migration 0011 clears those that were."""

import json
from importlib.resources import files

import pytest

from migrations.cdr.sources import find_cdr_sources
from projections.calls.import_models import CdrImportOptions
from tests.support.call_records import format_master_csv, make_cdr
from tests.support.store_harness import HOST_ACTOR

PIN = "73914682"
MIGRATION = files("migrations").joinpath("sql/0011_clear_call_passwords.sql")
YEASTAR_INSERT = (
    "INSERT INTO cdr_202503 (accountcode,datetime,src,dst,billable,disposition,uniqueid) VALUES\n"
)
FREESWITCH_ROW = (
    '"Gate","101","600","default","2025-03-03 09:00:00","2025-03-03 09:00:05",'
    '"2025-03-03 09:00:25","25","20","NORMAL_CLEARING","0a1b2c3d-4e5f","","{}","PCMU","PCMU"\n'
)


def build_yeastar_dump(account):
    row = f"('{account}','2025-03-03 09:00:00','101','600',20,'ANSWERED','1740960000.1')"
    return f"{YEASTAR_INSERT}{row},\n('{account}','too few columns');\n"


def dump_call_tables(cdr_harness):
    tables = ("packed_legs", "calls", "cdr_imports")
    return str(
        [cdr_harness.container.database.fetch_all(f"SELECT * FROM {table}") for table in tables]
    )


def run_migration(cdr_harness):
    with cdr_harness.container.database.connect() as connection:
        connection.execute(MIGRATION.read_bytes())


@pytest.mark.parametrize(
    "content",
    [
        build_yeastar_dump(f"secret-{PIN}"),
        format_master_csv(make_cdr()) + f'"{PIN}","too few columns"\n',
        format_master_csv(make_cdr()) + f'"{PIN}","unclosed\n',
        "dateTimeOrigination,callingPartyNumber,originalCalledPartyNumber,duration,"
        f"authorizationCodeValue\n1740960000,101,600,20,{PIN}\n",
    ],
    ids=["yeastar", "column count", "unclosed quote", "cucm"],
)
def test_password_is_neither_stored_nor_reported(cdr_harness, content):
    report = cdr_harness.import_files(content, time_zone="Asia/Seoul")

    assert report.imported == 1
    assert PIN not in dump_call_tables(cdr_harness) + report.model_dump_json()


@pytest.mark.parametrize(
    ("content", "old_account", "expected_account"),
    [
        (build_yeastar_dump("secret"), "secret", None),
        (format_master_csv(make_cdr(accountcode="100", userfield="a\\1")), "100", "100"),
        (format_master_csv(make_cdr(accountcode="sales")), "sales", "sales"),
        (FREESWITCH_ROW.format("4100"), "4100", "4100"),
    ],
    ids=["yeastar", "asterisk number", "asterisk name", "freeswitch"],
)
def test_migration_yields_same_legs_as_new_import(
    cdr_harness, content, old_account, expected_account
):
    cdr_harness.import_files(content, time_zone="Asia/Seoul")
    expected_contents = cdr_harness.dump_tables()
    (texts,) = cdr_harness.select_rows("texts", "packed_legs")
    lines = texts.split("\n")
    lines[11] = old_account
    cdr_harness.container.database.fetch_all(
        "UPDATE packed_legs SET texts = %s", ["\n".join(lines)]
    )
    assert cdr_harness.select_rows("account", "legs") == [old_account]

    run_migration(cdr_harness)

    assert cdr_harness.select_rows("account", "legs") == [expected_account]
    assert cdr_harness.dump_tables() == expected_contents
    repeat_report = cdr_harness.import_files(content, time_zone="Asia/Seoul")
    assert (repeat_report.imported, repeat_report.duplicates) == (0, 1)
    options = CdrImportOptions(pbx="old", time_zone="Asia/Seoul")
    months, _ = cdr_harness.imports.reconcile_with_files(
        HOST_ACTOR, find_cdr_sources([cdr_harness.write_file(content)]), options
    )
    assert [
        month.matches
        for month in (*months, *cdr_harness.imports.reconcile_with_imports(HOST_ACTOR))
    ] == [True, True]


def test_migration_removes_row_text_from_stored_reports(cdr_harness):
    bad_rows = '"a","unclosed\na,b\n' + format_master_csv(make_cdr(2, disposition="MAYBE"))
    report = cdr_harness.import_files(format_master_csv(make_cdr()) + bad_rows)
    released_json = report.model_dump_json().replace("is truncated", "is cut short")
    old_report = json.loads(released_json)
    for reject in old_report["rejects"]:
        if (template := reject["reason"]["template"]).endswith("."):
            reject["reason"] |= {"template": template[:-1] + ": {value}", "values": {"value": PIN}}
    cdr_harness.container.database.fetch_all(
        "UPDATE cdr_imports SET report = %s", [json.dumps(old_report)]
    )
    assert dump_call_tables(cdr_harness).count(PIN) == 2

    run_migration(cdr_harness)

    (migrated,) = cdr_harness.imports.list_imports(HOST_ACTOR)
    assert PIN not in dump_call_tables(cdr_harness)
    assert [(reject.line, str(reject.reason)) for reject in migrated.report.rejects] == [
        (reject.line, str(reject.reason))
        for reject in type(report).model_validate_json(released_json).rejects
    ]
