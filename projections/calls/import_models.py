"""The options and reports of CDR imports, rollbacks and reconciliation."""

from datetime import datetime
from typing import Annotated, Literal

from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message
from domain.model.values import make_regex_validator
from migrations.cdr.options import CdrReadOptions
from projections.calls.live_pbx import LIVE_PBX_NAME

PbxName = Annotated[
    str,
    make_regex_validator(
        rf"(?!{LIVE_PBX_NAME}$)\w([\w .-]{{0,58}}[\w.-])?",
        make_message('Use up to 60 letters, digits, spaces or . _ -, and not "live".'),
    ),
]


class CdrImportOptions(CdrReadOptions):
    """How to read the sources, and the PBX that their calls belong to."""

    pbx: PbxName
    dry_run: bool = False


class CdrFileReport(FrozenModel):
    """The format, time zone and row count of one source file."""

    name: str
    format: str
    time_zone: str
    rows: int


class RejectedRow(FrozenModel):
    """A row that could not be read, and why."""

    file: str
    line: int
    reason: Message


class CdrImportReport(FrozenModel):
    """`imported`, `duplicates` and `rejected` add up to `rows`."""

    id: int | None
    """None for a dry run."""
    pbx: str
    rows: int
    imported: int
    duplicates: int
    rejected: int
    calls: int
    """The net number of calls added."""
    files: tuple[CdrFileReport, ...]
    warnings: tuple[Message, ...]
    rejects: tuple[RejectedRow, ...]
    """The first 100 rejected rows."""


class CdrImport(FrozenModel):
    """One import. `change` is the number of its latest note in the log."""

    id: int
    pbx: str
    state: Literal["running", "interrupted", "done", "rolled_back"]
    actor: str
    at: datetime
    first_start: datetime | None
    last_start: datetime | None
    change: int | None
    report: CdrImportReport | None


class RollbackResult(FrozenModel):
    """The numbers of rows and calls that a rollback removed."""

    id: int
    rows: int
    calls: int
    kept: int
    """Rows that remain, because a later import contained them too."""


class MonthlyTotals(FrozenModel):
    """The counts and billed seconds of one month."""

    rows: int = 0
    billed_seconds: int = 0
    calls: int = 0
    answered: int = 0
    missed: int = 0


class MonthlyComparison(FrozenModel):
    """One PBX's totals for one month, in the source and in the store."""

    pbx: str
    month: str
    source: MonthlyTotals
    store: MonthlyTotals
    matches: bool
