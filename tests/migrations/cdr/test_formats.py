"""Each product's CDR format is detected from the file content alone."""

from itertools import product

import pytest

from domain.errors import InvalidInputError
from migrations.cdr.mapping_file import read_mapping
from tests.support.call_records import ALL_COLUMNS, CLASSIC_COLUMNS, format_master_csv, make_cdr
from tests.support.workbooks import build_workbook_bytes

CORE_COLUMNS = "at caller dialled answered_by duration billed_seconds"
EXPECTED_CALL = ("2025-03-03 00:00:00", "0212345678", "600", "101", 25, 20)
SEOUL_OPTIONS = {"time_zone": "Asia/Seoul"}
UNIQUE_ID = "1740960000.1"
CDR_CUSTOM_COLUMNS = (
    "clid src dst dcontext channel dstchannel lastapp lastdata start answer end duration billsec "
    "disposition amaflags accountcode uniqueid userfield"
)
FREEPBX_COLUMNS = (
    "calldate clid src dst dcontext channel dstchannel lastapp lastdata duration billsec "
    "disposition amaflags accountcode uniqueid userfield"
)
NAME_COLUMNS = "cnum cnam outbound_cnum outbound_cnam dst_cnam"


def format_csv_with_header(columns, *records):
    return ",".join(columns.split()) + "\n" + format_master_csv(*records, columns=columns)


@pytest.mark.parametrize(
    ("id_column", "userfield_column", "linked_columns"),
    list(product(["uniqueid", ""], ["userfield", ""], ["peeraccount linkedid sequence", ""])),
)
def test_master_csv_variant_is_detected_by_column_count(
    read_cdr_file, id_column, userfield_column, linked_columns
):
    columns = f"{CLASSIC_COLUMNS} {id_column} {userfield_column} {linked_columns}"

    result = read_cdr_file(
        format_master_csv(make_cdr(userfield="vip"), columns=columns), **SEOUL_OPTIONS
    )

    assert (result.format, result.select_rows(CORE_COLUMNS)) == ("asterisk", [EXPECTED_CALL])
    assert result.select_rows("uniqueid userfield sequence caller_name") == [
        (
            UNIQUE_ID if id_column else None,
            "vip" if userfield_column else None,
            1 if linked_columns else None,
            "Gate, North",
        )
    ]
    assert any("linkedid" in warning for warning in result.warnings) == (not linked_columns)


def test_column_count_may_change_within_file(read_cdr_file):
    column_sets = (
        [CLASSIC_COLUMNS] * 200
        + [f"{CLASSIC_COLUMNS} uniqueid userfield"] * 200
        + [ALL_COLUMNS] * 200
    )

    result = read_cdr_file(
        "".join(
            format_master_csv(make_cdr(index), columns=columns)
            for index, columns in enumerate(column_sets, 1)
        )
    )

    assert result.select_rows(f"line {CORE_COLUMNS}") == [
        (line, *EXPECTED_CALL) for line in range(1, 601)
    ]
    assert result.legs.select("uniqueid", "sequence").null_count().rows() == [(200, 400)]


@pytest.mark.parametrize(
    "columns",
    [
        CDR_CUSTOM_COLUMNS,
        f"{CDR_CUSTOM_COLUMNS} sequence",
        FREEPBX_COLUMNS,
        f"{FREEPBX_COLUMNS} did recordingfile",
        f"id {FREEPBX_COLUMNS} did recordingfile",
        f"{FREEPBX_COLUMNS} did recordingfile {NAME_COLUMNS} one other",
        f"{FREEPBX_COLUMNS} did recordingfile {NAME_COLUMNS} linkedid peeraccount sequence",
        f"{FREEPBX_COLUMNS} did {NAME_COLUMNS} recordingfile linkedid peeraccount sequence",
    ],
)
def test_cdr_custom_and_freepbx_are_detected_without_header(read_cdr_file, columns):
    result = read_cdr_file(
        format_master_csv(make_cdr(recordingfile="in.wav", id=7), columns=columns)
    )

    assert result.select_rows(f"{CORE_COLUMNS} uniqueid") == [(*EXPECTED_CALL, UNIQUE_ID)]
    assert result.select_rows("recording") == ["in.wav" if "recordingfile" in columns else None]


def test_cdr_custom_with_leading_column_is_not_detected_as_master_csv(read_cdr_file):
    result = read_cdr_file(
        format_master_csv(make_cdr(id=1), columns=f"id {CDR_CUSTOM_COLUMNS} sequence"),
        **SEOUL_OPTIONS,
    )

    assert (result.legs, result.rejects) == (None, [(1, "columns")])
    assert read_cdr_file(format_master_csv(make_cdr(src="<5>", clid='"" <<5>>'))).select_rows(
        "caller"
    ) == ["<5>"]


@pytest.mark.parametrize("columns", [CDR_CUSTOM_COLUMNS, FREEPBX_COLUMNS])
def test_trailing_empty_userfield_may_be_missing(read_cdr_file, columns):
    result = read_cdr_file(
        format_master_csv(make_cdr(), columns=columns.removesuffix(" userfield"))
    )

    assert result.select_rows(f"{CORE_COLUMNS} uniqueid") == [(*EXPECTED_CALL, UNIQUE_ID)]


def test_old_freepbx_export_with_unescaped_quotes_and_null_is_parsed(read_cdr_file):
    row = (
        f'2025-03-03 09:00:00,"Kim" <101>,101,102,x,SIP/101-01,'
        f'NULL,Dial,"a,b",9,0,BUSY,3,,{UNIQUE_ID},'
    )

    result = read_cdr_file(",".join(FREEPBX_COLUMNS.split()) + f"\n{row}\n")

    assert result.select_rows("caller_name peer_channel disposition") == [("Kim", None, "busy")]


@pytest.mark.parametrize(("row_count", "is_warning_expected"), [(99, False), (100, True)])
def test_export_of_exactly_100_rows_warns_of_truncation(
    read_cdr_file, row_count, is_warning_expected
):
    result = read_cdr_file(
        format_csv_with_header(f"{FREEPBX_COLUMNS} linkedid", *map(make_cdr, range(row_count)))
    )

    assert (result.format, bool(result.warnings)) == ("freepbx", is_warning_expected)


def test_zero_sequence_is_parsed_as_null(read_cdr_file):
    result = read_cdr_file(
        format_csv_with_header(
            f"{FREEPBX_COLUMNS} linkedid sequence", make_cdr(linkedid="", sequence=0)
        )
    )

    assert result.select_rows("call_key sequence") == [(UNIQUE_ID, None)]


def format_freeswitch_row(
    answer_time, billsec, cause, uuid="aaaaaaaa-1", other_uuid="", name="Kim"
):
    times = f'"2025-03-03 09:00:00","{answer_time}","2025-03-03 09:01:00","60","{billsec}"'
    return (
        f'"{name}","101","102","default",{times},"{cause}",'
        f'"{uuid}","{other_uuid}","","PCMU","PCMU"\n'
    )


def test_freeswitch_disposition_uses_answer_stamp_before_cause(read_cdr_file):
    content = (
        format_freeswitch_row("2025-03-03 09:00:10", 50, "RECOVERY_ON_TIMER_EXPIRE")
        + format_freeswitch_row("", 0, "NORMAL_CLEARING", name='Lift 19" panel')
        + format_freeswitch_row("", 0, "USER_BUSY", "bbbbbbbb-2", "aaaaaaaa-9", name='Kim"')
    )

    result = read_cdr_file(content, **SEOUL_OPTIONS)

    assert result.format == "freeswitch"
    assert result.select_rows("disposition billed_seconds caller call_key") == [
        ("answered", 50, "101", "aaaaaaaa-1"),
        ("no_answer", 0, "101", "aaaaaaaa-1"),
        ("busy", 0, "101", "aaaaaaaa-9"),
    ]


@pytest.mark.parametrize("extra_cells", ["", ",Line,Queue,Extension,,Support,Kim,"])
def test_3cx_provides_talk_time_and_final_party(read_cdr_file, extra_cells):
    start = "2025/03/03 09:00:00"
    middle_cells = "2025/03/03 09:00:25,TerminatedBySrc,0212345678,Ext.600,1,600,600,"
    content = (
        f"Call 1,00C1_1,00:00:20,{start},2025/03/03 09:00:05,{middle_cells},"
        f"Ext.101,101,,,,,{extra_cells}\n"
        f"Call 2,00C1_2,,{start},,{middle_cells},,,,,,,{extra_cells}\n"
    )

    result = read_cdr_file(content, **SEOUL_OPTIONS)

    assert (result.format, result.select_rows(CORE_COLUMNS)) == (
        "3cx",
        [EXPECTED_CALL, (*EXPECTED_CALL[:3], None, 25, 0)],
    )


@pytest.mark.parametrize(
    "type_row", ["", "INTEGER," * 6 + "VARCHAR(50)," * 3 + "UNIQUEIDENTIFIER\n"]
)
def test_cucm_is_mapped_by_column_name_without_time_zone(read_cdr_file, type_row):
    content = (
        "globalCallID_callManagerId,globalCallID_callId,dateTimeOrigination,dateTimeConnect,"
        "dateTimeDisconnect,duration,callingPartyNumber,originalCalledPartyNumber,"
        f"finalCalledPartyNumber,pkid\n{type_row}"
        "2,77,1740960000,1740960005,1740960025,20,0212345678,600,101,p-1\n"
        "2,77,1740960000,0,1740960025,0,0212345678,600,102,p-2\n"
    )

    result = read_cdr_file(content)

    assert result.select_rows(CORE_COLUMNS) == [EXPECTED_CALL, (*EXPECTED_CALL[:3], None, 25, 0)]
    assert (result.select_rows("call_key"), result.rejects) == (["2-77", "2-77"], [])


def test_grandstream_groups_by_session_and_ignores_false_answer_time(read_cdr_file):
    header = (
        "Caller Number,Callee Number,Source Channel,Dest. Channel,Start Time,Answer Time,"
        "Call Time,Talk Time,Disposition,Unique ID,Log Userfield,Session\n"
    )
    row = "0212345678,600,PJSIP/trunk_1-01,PJSIP/101-02,2025-03-03 09:00:00,2025-03-03 09:00:05,25"

    result = read_cdr_file(
        f"{header}{row},20,ANSWERED,{UNIQUE_ID},Inbound,s1\n"
        f"{row},0,NO ANSWER,{UNIQUE_ID},Inbound,s1\n"
    )

    assert result.select_rows(CORE_COLUMNS) == [EXPECTED_CALL, (*EXPECTED_CALL[:3], None, 25, 0)]
    assert (result.format, result.select_rows("call_key")) == ("grandstream", ["s1", "s1"])


RECORDER_ROWS = [
    ["통화 내역"],
    [],
    ["번호", "센터", "전화번호", "수/발신", "고객전화번호", "통화일", "통화시작시각", "통화길이"],
    ["1", "본사", "101", "수신", "0212345678", "2025-03-03", "오전 9:00:00", "00:01:30"],
    ["2", "본사", "102", "발신", "01098765432", "45719", "0.520833333", "0초"],
    ["합계", "", "", "", "", "", "", "1분 30초"],
]


@pytest.mark.parametrize(
    "content",
    [
        build_workbook_bytes(calls=RECORDER_ROWS),
        "\r\n".join(map(",".join, RECORDER_ROWS)).encode("cp949"),
    ],
    ids=["xlsx", "cp949"],
)
def test_korean_recorder_with_direction_and_separate_date_is_parsed(read_cdr_file, content):
    result = read_cdr_file(content, **SEOUL_OPTIONS)

    assert result.select_rows("line at direction caller dialled billed_seconds disposition") == [
        (4, "2025-03-03 00:00:00", "inbound", "0212345678", "101", 90, "answered"),
        (5, "2025-03-03 03:30:00", "outbound", "102", "01098765432", 0, "no_answer"),
    ]
    assert result.rejects == []


def test_repeated_header_is_skipped_with_separate_date_and_time(read_cdr_file):
    result = read_cdr_file(
        "\n".join(map(",".join, [*RECORDER_ROWS[:4], *RECORDER_ROWS[2:3], *RECORDER_ROWS[4:]])),
        **SEOUL_OPTIONS,
    )

    assert (result.select_rows("line"), result.rejects) == ([4, 6], [])


def test_times_with_separate_date_may_cross_midnight(read_cdr_file):
    header = "Date,Start Time,Answer Time,End Time,From,To\n"

    result = read_cdr_file(f"{header}2025-03-03,23:59:50,23:59:55,00:00:15,1,2", **SEOUL_OPTIONS)

    assert result.select_rows("duration billed_seconds answered_by") == [(25, 20, "2")]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Wann;Von;Nach;Sek;Wie\n", "start: wann, caller: Von, dialled: Nach, duration: Sek"),
        ("", "start: 1, caller: 2, dialled: 3, duration: 4"),
    ],
)
def test_mapping_defines_columns_and_dispositions(read_cdr_file, header, columns):
    mapping = read_mapping(f"{{{columns}, disposition: 5, dispositions: {{No: busy}}}}".encode())

    result = read_cdr_file(
        f"{header}03.03.2025 09:00;101;102;0;no\n", mapping=mapping, **SEOUL_OPTIONS
    )

    assert result.select_rows("at caller dialled disposition") == [
        (EXPECTED_CALL[0], "101", "102", "busy")
    ]


@pytest.mark.parametrize(
    ("mapping", "expected_message"),
    [("start: Beginn", "Beginn"), ("begin: From", "begin"), ("- start", "caller: From")],
)
def test_invalid_mapping_error_names_cause(read_cdr_file, mapping, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        read_cdr_file("Date,From,To\n", mapping=read_mapping(mapping.encode()))
