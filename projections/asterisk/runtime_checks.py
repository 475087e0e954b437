"""Checks of the running Asterisk, which may differ from its files until they are reloaded.

Each `check_` function returns the fix, or None on success. All need the AMI `command` right.
"""

import csv
import os
import re
import time
from datetime import UTC, datetime
from pathlib import Path

from domain.messages import Message, make_message
from projections.asterisk.ami import AmiClient

_CDR_STATUS_LABELS = {
    "Logging": "enable",
    "Log calls by default": "channeldefaultenabled",
    "Log unanswered calls": "unanswered",
    "Log congestion": "congestion",
}
_CSV_COLUMN_COUNT = 21
_START_INDEX = 9
_UNIQUE_ID_INDEX = 16
_MAX_CSV_ROW_BYTES = 4096


def find_stopped_modules(ami: AmiClient, modules: tuple[str, ...]) -> tuple[str, ...]:
    """Return the `modules` not running. `ModuleCheck` would miss one that declined to start."""
    output = ami.run_command("module show") or ""
    running_modules = set(re.findall(r"^(\S+) .*\d +Running\b", output, re.MULTILINE))
    return tuple(module for module in modules if module not in running_modules)


def check_transport(ami: AmiClient) -> Message | None:
    if re.search(r"Objects found: [1-9]", ami.run_command("pjsip show transports") or ""):
        return None
    return make_message(
        "Asterisk has no SIP transport. Restart it, and look in its log for a port in use."
    )


def check_cdr_engine(ami: AmiClient) -> Message | None:
    output = ami.run_command("cdr show status") or ""
    disabled_options = tuple(
        f"{option}=no"
        for label, option in _CDR_STATUS_LABELS.items()
        if re.search(rf"^ *{label}: +(No|Disabled)\b", output, re.MULTILINE)
    )
    if disabled_options:
        return make_message(
            "Asterisk is running with {options}. Correct cdr.conf, run `module reload cdr` at "
            "its console, and look in its log for a bad line.",
            options=disabled_options,
        )
    if not re.search(r"^ *csv *$", output, re.MULTILINE):
        return make_message(
            "Asterisk is not writing Master.csv. Correct cdr.conf, then restart Asterisk."
        )
    return None


def check_csv_format(
    ami: AmiClient, config_changed_at: float, cdr_directory: Path | None
) -> Message | None:
    """Asterisk does not report the options of `[csv]`, so they are inferred.

    Either it started after `config_changed_at` (epoch seconds), or its last record shows them.
    """
    uptime = re.search(r"System uptime: (\d+)", ami.run_command("core show uptime seconds") or "")
    if uptime and config_changed_at <= time.time() - int(uptime[1]):
        return None
    if cdr_directory and _has_expected_format(_read_last_row(cdr_directory / "Master.csv")):
        return None
    return make_message(
        "cdr.conf changed after Asterisk started, and no call record shows the [csv] options. "
        "Run `module reload cdr_csv.so` at its console, make a call, and check again."
    )


def _read_last_row(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _MAX_CSV_ROW_BYTES))
            lines = file.read().decode(errors="replace").rstrip("\n").split("\n")
        return next(csv.reader(lines[-1:]), [])
    except (OSError, csv.Error):
        return []


def _has_expected_format(row: list[str]) -> bool:
    """A uniqueid contains the channel's creation time, so it shows whether `start` is in UTC."""
    if len(row) != _CSV_COLUMN_COUNT:
        return False
    created_at = re.search(r"(\d+)\.\d+$", row[_UNIQUE_ID_INDEX])
    try:
        started_at = datetime.fromisoformat(row[_START_INDEX]).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return False
    return bool(created_at and abs(started_at - int(created_at[1])) < 3500)
