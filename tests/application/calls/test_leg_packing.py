"""Packed leg text round-trips into its own column, whatever characters it contains."""

import polars as pl
import pytest

from migrations.cdr.reader import parse_master_csv
from projections.calls.loading.frame_io import pack_legs
from tests.support.call_records import ALL_COLUMNS, format_master_csv, make_cdr
from tests.support.workbooks import build_workbook_bytes

SPECIAL_CHARACTER_CDR = make_cdr(
    accountcode="a\tb",
    userfield="\\n",
    clid='"Gate,\nNorth" <0212345678>',
    dst="6\r\n0\r0",
    lastapp="게이트",
)
COLUMNS = ALL_COLUMNS.split()


@pytest.mark.parametrize(
    "content",
    [
        format_master_csv(SPECIAL_CHARACTER_CDR),
        build_workbook_bytes(
            calls=[COLUMNS, [str(SPECIAL_CHARACTER_CDR[column]) for column in COLUMNS]]
        ),
    ],
    ids=["csv", "xlsx"],
)
def test_text_keeps_its_column_and_line_break_becomes_space(cdr_harness, container, content):
    expected = {
        "uniqueid": SPECIAL_CHARACTER_CDR["uniqueid"],
        "caller": "0212345678",
        "caller_name": "Gate, North",
        "dialled": "6 0 0",
        "answered_by": "101",
        "disposition": "answered",
        "direction": "inbound",
        "application": "게이트",
        "channel": SPECIAL_CHARACTER_CDR["channel"],
        "peer_channel": SPECIAL_CHARACTER_CDR["dstchannel"],
        "context": "from-trunk",
        "account": "a\tb",
        "userfield": "\\n",
    }

    cdr_harness.import_files(content)

    assert container.database.fetch_all(f"SELECT {', '.join(expected)} FROM legs") == [expected]


def test_number_normalized_to_empty_is_duplicate_on_reimport(cdr_harness):
    content = format_master_csv(make_cdr(dst="'.0", dstchannel="SIP/@x", sequence=""))
    cdr_harness.import_files(content)

    assert cdr_harness.import_files(content).duplicates == 1
    assert cdr_harness.select_rows("dialled, answered_by", "legs") == [(None, "?")]


def test_unsanitized_line_break_does_not_shift_columns():
    legs, _ = parse_master_csv(format_master_csv(make_cdr()).encode(), "UTC")
    with_newline, with_space = (
        legs.with_columns(caller_name=pl.lit(f"Gate{separator}112")) for separator in "\n "
    )

    assert pack_legs(with_newline).equals(pack_legs(with_space))
