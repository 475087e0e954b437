"""The time zone and date order are inferred from the data or required as options."""

import polars as pl
import pytest

from domain.errors import InvalidInputError
from migrations.cdr.timestamps import parse_durations, parse_timestamps
from tests.support.call_records import CLASSIC_COLUMNS, format_master_csv, make_cdr

NEW_YORK = "America/New_York"


def format_report(*dates):
    return "Date,From,To\n" + "".join(f'"{date}",101,102\n' for date in dates)


@pytest.mark.parametrize(
    ("unique_id", "expected_time", "zone"),
    [
        ("1740960000.1", "00:00:00", "Asia/Seoul"),
        ("pbx-2-1740992400.1", "09:00:00", "UTC"),
        ("1740981600.1", "06:00:00", "UTC+03:00"),
        ("1740971700.1", "03:15:00", "Asia/Kathmandu"),
    ],
)
def test_time_zone_is_inferred_from_unique_id(read_cdr_file, unique_id, expected_time, zone):
    result = read_cdr_file(
        format_master_csv(make_cdr(at="2025-03-03 09:00:00", uniqueid=unique_id))
    )

    assert (result.select_rows("at"), result.zone) == ([f"2025-03-03 {expected_time}"], zone)


@pytest.mark.parametrize("zone", [NEW_YORK, None])
def test_unique_id_disambiguates_repeated_hour(read_cdr_file, zone):
    cdrs = (
        make_cdr(at="2025-11-02 01:30:00", uniqueid=unique_id)
        for unique_id in ("1762061400.1", "1762065000.9")
    )

    result = read_cdr_file(format_master_csv(*cdrs), time_zone=zone)

    assert result.select_rows("at") == ["2025-11-02 05:30:00", "2025-11-02 06:30:00"]


def test_winter_ids_do_not_determine_zone_of_summer_rows_without_ids(read_cdr_file):
    def format_file(zone):
        summer_rows = format_master_csv(make_cdr(1, "2024-07-01 09:00:00"), columns=CLASSIC_COLUMNS)
        return summer_rows + format_master_csv(make_cdr(2, "2025-01-06 09:00:00", zone))

    with pytest.raises(InvalidInputError, match="--time-zone"):
        read_cdr_file(format_file(NEW_YORK))
    assert (
        read_cdr_file(format_file(NEW_YORK), time_zone=NEW_YORK).select_rows("at")[0]
        == "2024-07-01 13:00:00"
    )
    assert read_cdr_file(format_file("Asia/Seoul")).select_rows("at")[0] == "2024-07-01 00:00:00"


def test_time_zone_option_is_required_without_ids(read_cdr_file):
    with pytest.raises(InvalidInputError, match="--time-zone"):
        read_cdr_file(format_master_csv(make_cdr(), columns=CLASSIC_COLUMNS))


@pytest.mark.parametrize("zone", ["UTC", "America/Bogota"])
def test_time_zone_contradicted_by_ids_in_any_season_is_refused(read_cdr_file, zone):
    cdrs = [make_cdr(index, f"2025-{index:02}-15 09:00:00", NEW_YORK) for index in (1, 7)]

    with pytest.raises(InvalidInputError, match=f"not in {zone}"):
        read_cdr_file(format_master_csv(*cdrs), time_zone=zone)


def test_leg_starting_one_hour_into_call_does_not_contradict_time_zone(read_cdr_file):
    late_leg = make_cdr(2, "2025-03-03 10:00:00", uniqueid="1740960000.1")

    result = read_cdr_file(format_master_csv(make_cdr(1), late_leg), time_zone="Asia/Seoul")

    assert (result.select_rows("at")[1], result.warnings) == ("2025-03-03 01:00:00", [])


def test_calls_before_pbx_time_zone_change_are_converted_by_id(read_cdr_file):
    zones = ["UTC"] + ["Asia/Seoul"] * 3

    result = read_cdr_file(
        format_master_csv(
            *(
                make_cdr(index, f"2025-03-0{index} 09:00:00", zone)
                for index, zone in enumerate(zones, 1)
            )
        )
    )

    assert result.select_rows("at")[:2] == ["2025-03-01 09:00:00", "2025-03-02 00:00:00"]
    assert "not always set to Asia/Seoul" in result.warnings[0]


def test_nonexistent_local_time_is_rejected(read_cdr_file):
    result = read_cdr_file(
        format_report("2025-03-09 02:30:00", "2025-03-09 03:30:00"), time_zone=NEW_YORK
    )

    assert (result.rejects, result.select_rows("at")) == (
        [(2, "skipped_hour")],
        ["2025-03-09 07:30:00"],
    )


def test_explicit_offset_needs_no_time_zone(read_cdr_file):
    result = read_cdr_file(format_report("2025-03-03T09:00:00+05:30", "2025-03-03T03:30:00.250Z"))

    assert result.select_rows("at") == ["2025-03-03 03:30:00"] * 2


def test_ambiguous_date_error_names_line_and_option(read_cdr_file):
    with pytest.raises(InvalidInputError, match=r"Line 2 .* 04/09/17 12:39.* --date-order"):
        read_cdr_file(format_report("04/09/17 12:39"), time_zone="UTC")

    result = read_cdr_file(format_report("04/09/17 12:39"), time_zone="UTC", date_order="dmy")

    assert result.select_rows("at") == ["2017-09-04 12:39:00"]


@pytest.mark.parametrize(
    ("unambiguous_date", "expected_month_day"), [("13/09/2017", "09-04"), ("09/13/2017", "04-09")]
)
def test_one_unambiguous_date_determines_date_order(
    read_cdr_file, unambiguous_date, expected_month_day, monkeypatch
):
    monkeypatch.setattr("migrations.cdr.block_reader.BLOCK_BYTES", 200)

    result = read_cdr_file(
        format_report(*["04/09/2017 12:39"] * 20, f"{unambiguous_date} 12:39"), time_zone="UTC"
    )

    assert result.select_rows("at")[0] == f"2017-{expected_month_day} 12:39:00"


def test_unique_id_determines_date_order_and_restores_seconds(read_cdr_file):
    cdr = make_cdr(at="2025-03-04 09:00:41", start="04/03/25 9:00")

    assert read_cdr_file(format_master_csv(cdr)).select_rows("at") == ["2025-03-04 00:00:41"]


@pytest.mark.parametrize(
    "text",
    [
        "2025/3/4 21:05",
        "2025-03-04T21:05:00",
        " 2025-03-04 21:05:00.000 ",
        "2025-03-04 9:05:00 PM",
        "2025. 3. 4. 오후 9:05:00",
        "2025년 3월 4일 21시 5분",
        "4-Mar-25 21:05",
        "Tue, March 4, 2025 9:05 pm",
        "20250304210500",
        "45720.878472222",
        "1741122300000",
    ],
)
def test_timestamp_formats_are_parsed(text):
    assert str(parse_timestamps(pl.Series([text]), None)["clock"][0]) == "2025-03-04 21:05:00"


def test_duration_formats_are_parsed():
    equivalent_texts = [
        "3690",
        "3,690",
        "3690.0",
        "61:30",
        "1:01:30",
        "1h 1m 30s",
        "1시간 1분 30초",
    ]

    result = parse_durations(pl.Series([*equivalent_texts, "1899-12-31 01:01:30", None, "long"]))

    assert result.to_list() == [3690] * 8 + [None, -1]


def test_minutes_converted_to_hours_by_excel_are_restored():
    assert parse_durations(pl.Series(["1:30", "25:30:00", "2:30:00"])).to_list() == [90, 1530, 9000]
    assert parse_durations(pl.Series(["0:01:30", "25:30:00"])).to_list() == [90, 91_800]
