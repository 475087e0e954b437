"""Generates a call centre's CDRs in each supported PBX format."""

from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from migrations.cdr.formats import THREE_CX

TIME_ZONE = "Asia/Seoul"
_YEAR_START_EPOCH = 1_735_657_200
_ROWS_PER_BATCH = 200_000
_LEG_INDEX_BY_ROW = (0, 0, 1, 0, 0, 1, 2, 0, 0, 0)
"""Every ten rows form seven calls: five with one leg, one with two and one with three."""
_TIMESTAMP_FORMAT = "%Y-%m-%d %H:%M:%S"
_MASTER_COLUMN_NAMES = (
    "accountcode src dst dcontext clid channel dstchannel lastapp lastdata start answer end "
    "duration billsec disposition amaflags uniqueid userfield"
)
_FREEPBX_COLUMN_NAMES = (
    "calldate clid src dst dcontext channel dstchannel lastapp lastdata duration billsec "
    "disposition amaflags accountcode uniqueid userfield linkedid sequence"
)
MASTER_COLUMNS = _MASTER_COLUMN_NAMES.split()


def _generate_records(row_count: int, seed: int, days: int, start: int) -> Iterator[pl.DataFrame]:
    row, call, epoch = pl.col("row"), pl.col("call"), pl.col("epoch")

    def hash_to_range(expression: pl.Expr, salt: int, upper_bound: int) -> pl.Expr:
        return (expression.hash(seed + salt) % upper_bound).cast(pl.Int64)

    def format_timestamp(seconds: pl.Expr) -> pl.Expr:
        return pl.from_epoch(seconds + 9 * 3600).dt.to_string(_TIMESTAMP_FORMAT)

    def get_leg_index(expression: pl.Expr) -> pl.Expr:
        return pl.lit(pl.Series(_LEG_INDEX_BY_ROW)).gather(expression % len(_LEG_INDEX_BY_ROW))

    answered = (get_leg_index(row + 1) == 0) & (hash_to_range(row, 1, 10) < 8)
    outbound = hash_to_range(call, 2, 5) == 0
    external_number = "010" + (10_000_000 + hash_to_range(call, 3, 90_000_000)).cast(pl.String)
    agent = (2000 + hash_to_range(row, 4, 200)).cast(pl.String)
    ring_seconds, talk_seconds = (
        1 + hash_to_range(row, 5, 30),
        pl.when(answered).then(1 + hash_to_range(row, 6, 600)).otherwise(0),
    )
    for first_row in range(0, row_count, _ROWS_PER_BATCH):
        yield (
            pl.select(row=pl.int_range(first_row, min(row_count, first_row + _ROWS_PER_BATCH)))
            .with_columns(call=row - get_leg_index(row))
            .with_columns(epoch=start + call * days * 86_400 // row_count)
            .with_columns(
                src=pl.when(outbound).then(agent).otherwise(external_number),
                dst=pl.when(outbound).then(external_number).otherwise(pl.format("60{}", call % 8)),
                dcontext=pl.when(outbound).then(pl.lit("from-internal")).otherwise(pl.lit("trunk")),
                channel=pl.format("PJSIP/carrier-{}", (call + 10**7).cast(pl.String)),
                dstchannel=pl.format("PJSIP/{}-{}", agent, row + 10**7),
                lastdata=pl.format("PJSIP/{},30,tT", agent),
                start=format_timestamp(epoch),
                answer=pl.when(answered)
                .then(format_timestamp(epoch + ring_seconds))
                .otherwise(pl.lit("")),
                end=format_timestamp(epoch + ring_seconds + talk_seconds),
                duration=ring_seconds + talk_seconds,
                billsec=talk_seconds,
                disposition=pl.when(answered)
                .then(pl.lit("ANSWERED"))
                .otherwise(pl.lit("NO ANSWER")),
                uniqueid=pl.format("{}.{}", epoch, call),
                uuid=pl.format("{}-4c15-11ea-{}", row.hash(seed) // 10**6, row),
                lastapp=pl.lit("Dial"),
                amaflags=pl.lit("DOCUMENTATION"),
                **{name: pl.lit("") for name in ("accountcode", "userfield", "empty")},
            )
            .with_columns(
                clid=pl.format('"Caller {}" <{}>', call % 5000, "src"),
                calldate="start",
                linkedid="uniqueid",
                sequence=row,
            )
        )


def _format_csv(frame: pl.DataFrame, include_header: bool = False) -> str:
    return frame.write_csv(include_header=include_header, quote_style="non_numeric")


def _select_columns(frame: pl.DataFrame, columns: str, headings: str = "") -> pl.DataFrame:
    names = headings.split() or map(str, range(len(columns.split())))
    return frame.select(
        pl.col(column).alias(name) for column, name in zip(columns.split(), names, strict=True)
    )


def _format_mysql_dump(frame: pl.DataFrame, is_first_batch: bool) -> str:
    text = frame.select(_FREEPBX_COLUMN_NAMES.split()).write_csv(
        include_header=False, quote_char="'", quote_style="non_numeric"
    )
    rows = text.replace('"', '\\"').splitlines()
    columns = ",\n".join(f"  `{name}` varchar(80)" for name in _FREEPBX_COLUMN_NAMES.split())
    return f"CREATE TABLE `cdr` (\n{columns}\n);\n" * is_first_batch + "".join(
        f"INSERT INTO `cdr` VALUES ({'),('.join(rows[index : index + 4000])});\n"
        for index in range(0, len(rows), 4000)
    )


def _format_3cx(frame: pl.DataFrame, is_first_batch: bool) -> str:
    talk_time = pl.from_epoch("billsec").dt.to_string("%H:%M:%S")
    frame = frame.with_columns(
        pl.col("start", "answer", "end").str.replace_all("-", "/"),
        history=pl.format("Call {}", "row"),
        talk_time=pl.when(pl.col("billsec") > 0).then(talk_time),
    )
    padding = " empty" * (len(THREE_CX.column_orders[-1].split()) - 9)
    return _format_csv(
        _select_columns(frame, "history uuid talk_time start answer end lastapp src dst" + padding)
    )


def _format_cucm(frame: pl.DataFrame, is_first_batch: bool) -> str:
    ended = pl.col("epoch") + pl.col("duration")
    connected = pl.when(pl.col("billsec") > 0).then(ended - pl.col("billsec")).otherwise(0)
    frame = frame.with_columns(ended=ended, connected=connected, zero=0)
    headings = (
        "globalCallID_callManagerId globalCallID_callId dateTimeOrigination dateTimeConnect "
        "dateTimeDisconnect duration callingPartyNumber originalCalledPartyNumber pkid "
    ) + " ".join(f"other{index}" for index in range(110))
    columns = "zero call epoch connected ended billsec src dst uuid" + " zero" * 110
    return _format_csv(_select_columns(frame, columns, headings), is_first_batch)


_FREESWITCH_COLUMNS = (
    "clid src dst dcontext start answer end duration billsec amaflags uuid" + " empty" * 4
)
_GRANDSTREAM_COLUMNS = (
    "src dst dcontext channel dstchannel lastapp start answer end duration billsec disposition "
    "uniqueid linkedid",
    "CallerNumber CalleeNumber Context SourceChannel DestChannel LastApp StartTime AnswerTime "
    "EndTime CallTime TalkTime Disposition UniqueID Session",
)
_KOREAN_COLUMNS = ("start src dst billsec", "통화일시 발신번호 착신번호 통화시간")

FORMATTERS: dict[str, Callable[[pl.DataFrame, bool], str]] = {
    "Master.csv": lambda frame, _: _format_csv(frame.select(MASTER_COLUMNS)),
    "FreePBX export": lambda frame, is_first_batch: _format_csv(
        frame.select(_FREEPBX_COLUMN_NAMES.split()), is_first_batch
    ),
    "MySQL dump": _format_mysql_dump,
    "FreeSWITCH": lambda frame, _: _format_csv(_select_columns(frame, _FREESWITCH_COLUMNS)),
    "3CX": _format_3cx,
    "CUCM": _format_cucm,
    "Grandstream": lambda frame, is_first_batch: _format_csv(
        _select_columns(frame, *_GRANDSTREAM_COLUMNS), is_first_batch
    ),
    "Korean CSV": lambda frame, is_first_batch: _format_csv(
        _select_columns(frame, *_KOREAN_COLUMNS), is_first_batch
    ),
}


def write_cdr_file(
    path: Path, format: str, row_count: int, seed: int, days: int = 365, first_day: int = 0
) -> Path:
    start = _YEAR_START_EPOCH + first_day * 86_400
    with path.open("w", encoding="cp949" if format == "Korean CSV" else "utf-8") as file:
        for batch_index, frame in enumerate(_generate_records(row_count, seed, days, start)):
            file.write(FORMATTERS[format](frame, batch_index == 0))
    return path
