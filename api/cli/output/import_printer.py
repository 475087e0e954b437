"""Prints the reports of CDR imports, rollbacks, reconciliations and recording imports."""

from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

import typer
from pydantic_core import to_json

from api.cli.output.tables import print_table, sanitize_text
from api.cli.shell import get_cli_translations, print_message, render_message
from api.views.common import build_single_page, build_translated_view
from api.views.imports import ImportReportView, build_import_views, build_reconciliation_view
from application.calls.recording_imports import RecordingImportReport
from domain.messages import gettext_noop, make_message, make_plural_message
from projections.calls.import_models import (
    CdrImport,
    CdrImportReport,
    MonthlyComparison,
    RollbackResult,
)

_TOTAL_LABELS = {
    "rows": gettext_noop("Rows"),
    "calls": gettext_noop("Calls"),
    "answered": gettext_noop("Answered"),
    "missed": gettext_noop("Missed"),
    "billed_seconds": gettext_noop("Billed seconds"),
}
_STATE_LABELS = {
    "running": gettext_noop("running"),
    "interrupted": gettext_noop("interrupted"),
    "done": gettext_noop("done"),
    "rolled_back": gettext_noop("rolled back"),
}
_IMPORT_HEADERS = (
    gettext_noop("Import"),
    gettext_noop("PBX"),
    gettext_noop("State"),
    gettext_noop("When"),
    gettext_noop("By"),
)
_COUNT_LABELS = {
    "rows": gettext_noop("Rows"),
    "imported": gettext_noop("Imported"),
    "duplicates": gettext_noop("Duplicates"),
    "rejected": gettext_noop("Rejected"),
    "calls": gettext_noop("Calls"),
}
_MAX_LISTED_ITEMS = 10


def print_import_report(report: CdrImportReport, as_json: bool) -> None:
    from migrations.cdr.time_zones import SourceTimeZone  # It loads Polars.

    if as_json:
        view = build_translated_view(ImportReportView, report, get_cli_translations())
        typer.echo(view.model_dump_json())
        return
    for file in report.files[:_MAX_LISTED_ITEMS]:
        line = make_plural_message(
            "{name}: {count} row, {format}, {time_zone}",
            "{name}: {count} rows, {format}, {time_zone}",
            file.rows,
            name=file.name,
            format=file.format,
            time_zone=str(SourceTimeZone(file.time_zone)),
        )
        print_message(line)
    for warning in report.warnings[:_MAX_LISTED_ITEMS]:
        print_message(warning)
    if (omitted_count := len(report.warnings) - _MAX_LISTED_ITEMS) > 0:
        print_message(
            make_plural_message(
                "{count} more warning: see --json.",
                "{count} more warnings: see --json.",
                omitted_count,
            )
        )
    for reject in report.rejects[:_MAX_LISTED_ITEMS]:
        print_message(make_message("{file}, line {line}: {reason}", **dict(reject)))
    if report.rejected > _MAX_LISTED_ITEMS:
        print_message(make_message("--rejects FILE lists every rejected row."))
    summary = make_message(
        "Rows: {rows} ({imported} imported, {duplicates} duplicates, {rejected} rejected). "
        "New calls: {calls}.",
        **report.model_dump(include=set(_COUNT_LABELS)),
    )
    print_message(summary)
    print_message(
        make_message("This is import {id}.", id=report.id)
        if report.id
        else make_message("Nothing was stored.")
    )


def print_imports(imports: Sequence[CdrImport], zone: str, as_json: bool) -> None:
    if as_json:
        items = build_import_views(imports, get_cli_translations())
        typer.echo(build_single_page(items).model_dump_json())
        return

    def format_cells(cdr_import: CdrImport) -> Iterator[str]:
        yield str(cdr_import.id)
        yield cdr_import.pbx
        yield render_message(make_message(_STATE_LABELS[cdr_import.state]))
        yield f"{cdr_import.at.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M}"
        yield cdr_import.actor
        if cdr_import.report:
            yield from (f"{getattr(cdr_import.report, name):,}" for name in _COUNT_LABELS)

    print_table(_IMPORT_HEADERS, _COUNT_LABELS.values(), map(format_cells, imports))


def print_rollback_result(result: RollbackResult, as_json: bool) -> None:
    if as_json:
        typer.echo(result.model_dump_json())
        return
    print_message(
        make_message(
            "Import {id} is rolled back. Rows removed: {rows}. Calls: {calls}.", **dict(result)
        )
    )
    if result.kept:
        print_message(
            make_message("Rows kept because a later import has them too: {kept}.", kept=result.kept)
        )


def print_reconciliation(
    months: Sequence[MonthlyComparison], rejected_count: int | None, as_json: bool
) -> None:
    if as_json:
        typer.echo(build_reconciliation_view(months, rejected_count).model_dump_json())
        return
    if not months:
        print_message(make_message("There are no imported calls to compare."))
        return

    def format_cells(month: MonthlyComparison) -> Iterator[str]:
        yield from (month.pbx, month.month)
        for name in _TOTAL_LABELS:
            source, store = getattr(month.source, name), getattr(month.store, name)
            yield f"{source:,} {'=' if source == store else '≠'} {store:,}"

    print_table(
        (gettext_noop("PBX"), gettext_noop("Month")),
        _TOTAL_LABELS.values(),
        map(format_cells, months),
    )
    mismatch_count = sum(not month.matches for month in months)
    mismatch_message = make_plural_message(
        "Source (left) and store (right) differ in {count} month.",
        "Source (left) and store (right) differ in {count} months.",
        mismatch_count,
    )
    print_message(
        mismatch_message
        if mismatch_count
        else make_message("Source (left) and store (right) match.")
    )
    if rejected_count:
        rejected_message = make_plural_message(
            "{count} row cannot be read, and is counted on neither side.",
            "{count} rows cannot be read, and are counted on neither side.",
            rejected_count,
        )
        print_message(rejected_message)


def print_recordings_report(report: RecordingImportReport, as_json: bool) -> None:
    if as_json:
        typer.echo(to_json(report))
        return
    print_message(
        make_message(
            "Matched: {matched} (newly linked: {new})", matched=report.matched, new=report.new
        )
    )
    sections = (
        (gettext_noop("Missing, though a call names them: {count}"), report.missing),
        (gettext_noop("Orphaned, as no call fits: {count}"), report.orphaned),
        (gettext_noop("Ambiguous, as several calls or files fit: {count}"), report.ambiguous),
        (gettext_noop("Unreadable: {count}"), report.unreadable),
        (gettext_noop("Skipped, as links or not sounds: {count}"), report.skipped),
    )
    for heading, names in sections:
        print_message(make_message(heading, count=len(names)))
        for name in names[:_MAX_LISTED_ITEMS]:
            typer.echo(f"  {sanitize_text(name)}")
        if len(names) > _MAX_LISTED_ITEMS:
            print_message(make_message("For all of them, add --json."), 2)
