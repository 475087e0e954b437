"""MySQL dumps, in the format of each export tool."""

import pytest

from migrations.cdr import block_reader

COLUMNS = ["src", "calldate", "clid", "dst", "billsec", "disposition", "uniqueid"]
CREATE_TABLE_SQL = (
    "CREATE TABLE `{}` (\n  `src` varchar(80) NOT NULL DEFAULT '' COMMENT 'a, b; c',\n"
    + "".join(f"  `{name}` decimal(10,2),\n" for name in COLUMNS[1:])
    + "  KEY `calldate` (`calldate`,`src`)\n) ENGINE=InnoDB;\n"
)
CALLER_NAME = "O'Neil),(B; C"


def format_row(index, separator=",", start="2025-03-03 09:00:00"):
    cells = (f"'{index}'", f"'{start}'", r"'\"O\'Neil),(B; C\" <1>'", "NULL", "20", "'ANSWERED'")
    return f"({separator.join(cells)}{separator}'1740960000.{index}')"


def format_mysqldump(table, *rows):
    return CREATE_TABLE_SQL.format(table) + f"INSERT INTO `{table}` VALUES {','.join(rows)};\n"


ROW_INDEXES = range(1, 21)
DUMPS_BY_TOOL = {
    "mysqldump": "-- MySQL dump (it's 8.0)\n/*!40103 SET TIME_ZONE='+00:00' */;\n"
    + format_mysqldump("cdr", *map(format_row, ROW_INDEXES)),
    "phpMyAdmin": f"INSERT INTO `cdr` (`{'`, `'.join(COLUMNS)}`) VALUES\n"
    + ",\n".join(format_row(index, ", ") for index in ROW_INDEXES)
    + ";",
    "Navicat": CREATE_TABLE_SQL.format("cdr")
    + "".join(
        f"INSERT INTO `pbx`.`cdr` VALUES {format_row(index, ', ')};\r\n" for index in ROW_INDEXES
    ),
}


@pytest.mark.parametrize("block_bytes", [block_reader.BLOCK_BYTES, 250])
@pytest.mark.parametrize("tool", DUMPS_BY_TOOL)
def test_column_order_comes_from_create_table_or_insert(
    read_cdr_file, tool, block_bytes, monkeypatch
):
    monkeypatch.setattr(block_reader, "BLOCK_BYTES", block_bytes)

    result = read_cdr_file(DUMPS_BY_TOOL[tool])

    assert sorted(result.select_rows("at caller caller_name dialled")) == sorted(
        ("2025-03-03 00:00:00", str(index), CALLER_NAME, None) for index in ROW_INDEXES
    )
    assert result.rejects == []


def test_tables_that_duplicate_calls_are_skipped(read_cdr_file):
    tables = ("cel", "cdr", "queuelog", "replicate_cdr", "transient_cdr")

    result = read_cdr_file(
        "".join(format_mysqldump(table, format_row(index)) for index, table in enumerate(tables))
    )

    assert result.select_rows("caller") == ["1"]


def test_malformed_row_does_not_affect_other_rows_on_same_line(read_cdr_file):
    malformed_row, zero_date_row = (
        format_row(2).replace("'ANSWERED'", "'ANSWERED"),
        format_row(4, start="1000-01-01 00:00:00"),
    )

    result = read_cdr_file(
        format_mysqldump(
            "cdr",
            format_row(1),
            malformed_row.replace("),(", ""),
            format_row(3),
            zero_date_row,
            format_row(5),
        )
    )

    assert sorted(result.select_rows("caller")) == ["1", "3", "5"]
    assert [line for line, _ in result.rejects] == [11, 11]


def test_freepbx_backup_is_parsed_without_column_names(read_cdr_file):
    leading_cells = "'2025-03-03 09:00:00','','101','102','x','SIP/101-1','SIP/102-2','Dial','',9,5"
    trailing_cells = "'ANSWERED',3,'','1740960000.1','','','a.wav'"

    result = read_cdr_file(f"INSERT INTO `cdr` VALUES ({leading_cells},{trailing_cells});")

    assert result.select_rows("answered_by billed_seconds recording") == [("102", 5, "a.wav")]


def test_yeastar_monthly_tables_are_parsed_without_pin_codes(read_cdr_file):
    columns = "datetime,src,dst,lastapp,billable,disposition,calltype,recordfile,pincode"
    insert_template = (
        f"INSERT INTO cdr_{{}} ({columns}) VALUES ('{{}} 09:00:00','7','101',{{}},'8642');\n"
    )

    result = read_cdr_file(
        insert_template.format("202503", "2025-03-03", "'Dial',5,'ANSWERED','Inbound','a.wav'")
        + insert_template.format("202504", "2025-04-03", "'Dial',5,'VOICEMAIL','Inbound',''")
        + insert_template.format("202504", "2025-04-04", "'WaitExten',5,'ANSWERED','Inbound',''"),
        time_zone="UTC",
    )

    assert result.format == "yeastar"
    assert result.select_rows("disposition answered_by direction recording") == [
        ("answered", "101", "inbound", "a.wav"),
        ("voicemail", None, "inbound", None),
        ("answered", None, "inbound", None),
    ]
    assert "8642" not in str(result.legs.rows())
