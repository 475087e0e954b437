"""`switchbook audit`: list, trace, export and verify changes."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer, echo

from api.cli import filters, shell
from api.cli.identifiers import resolve_object_id
from api.cli.options import JsonOption
from api.cli.output.history_printer import HistoryPrinter, print_page
from api.cli.output.verification_printer import print_verification_report
from api.cli.verification import load_store_public_key, run_verification
from api.container import open_database
from api.settings import read_settings
from api.views.history import HistoryViewBuilder
from application.audit.export import ExportFormat
from application.audit.verification import rebuild_projections
from domain.messages import make_plural_message
from projections.history.search import ChangeFilter
from projections.plans.search import PlanFilter
from store.hash_chain.checkpoints import format_public_key_pem

app = Typer(
    name="audit", help="Who changed what, and proof that the log is whole.", no_args_is_help=True
)

OutputFileArgument = Annotated[
    Path | None, Argument(metavar="FILE", help="Unless given, standard output.")
]


@app.command("changes")
@filters.add_change_filter_options
def list_changes(
    filter_options: filters.FilterOptions,
    after: filters.AfterOption = None,
    limit: filters.LimitOption = 50,
    json: JsonOption = False,
) -> None:
    """List changes, newest first."""
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        views = shell.create_view_builder(container)
        last_live_number = container.pbx.get_last_live_change(actor)
        change_filter = filters.parse_filter(filter_options, ChangeFilter, views.configuration)
        page = container.history.list_changes(actor, change_filter, after, limit)
    print_page(
        page,
        lambda change: views.build_change_view(change, change.number <= last_live_number),
        HistoryPrinter(views.configuration).format_change_line,
        json,
    )


@app.command("show")
def show_change(number: int, json: JsonOption = False) -> None:
    """Trace one change: who asked, what they saw and typed, and what became of each field."""
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        trace = container.audit.trace_change(actor, number)
        views = shell.create_view_builder(container)
        if json:
            echo(HistoryViewBuilder(views).build_trace_view(trace).model_dump_json())
        else:
            edit_statuses = container.history.list_edit_statuses(actor, number)
            HistoryPrinter(views.configuration).print_trace(trace, edit_statuses)


@app.command("plans")
@filters.add_change_filter_options
def list_plans(
    filter_options: filters.FilterOptions,
    state: Annotated[
        str | None, Option(help="waiting, stale, expired, applied, dismissed or refused.")
    ] = None,
    after: filters.AfterOption = None,
    limit: filters.LimitOption = 50,
    json: JsonOption = False,
) -> None:
    """List plans, whatever became of them."""
    with shell.open_cli_container() as container:
        views = shell.create_view_builder(container)
        plan_filter = filters.parse_filter(
            filter_options | {"state": state}, PlanFilter, views.configuration
        )
        page = container.plan_queries.list_plans(shell.get_host_actor(), plan_filter, after, limit)
    print_page(
        page,
        HistoryViewBuilder(views).build_listed_plan_view,
        HistoryPrinter(views.configuration).format_plan_line,
        json,
    )


@app.command("blame")
def show_blame(
    object: Annotated[str, Argument(help="A number, name or id.")],
    as_of: filters.AsOfOption = None,
    json: JsonOption = False,
) -> None:
    """Show which change set each field of an object."""
    parsed_as_of = filters.parse_as_of(as_of) if as_of else None
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        configuration = container.past.get_configuration(actor, parsed_as_of)
        id = resolve_object_id(configuration, object)
        blame = container.past.get_blame(actor, id, parsed_as_of)
        views = shell.create_view_builder(container)
    if json:
        echo(HistoryViewBuilder(views).build_blame_view(blame).model_dump_json())
    else:
        HistoryPrinter(configuration).print_blame(blame)


@app.command("export")
@filters.add_change_filter_options
def export_history(
    filter_options: filters.FilterOptions,
    file: OutputFileArgument = None,
    format: Annotated[
        ExportFormat | None, Option(help="Unless given, jsonl; csv for a FILE.csv.")
    ] = None,
) -> None:
    """Write the history as CSV, or as JSON Lines that can be verified offline."""
    format = format or ("csv" if file and file.suffix.lower() == ".csv" else "jsonl")
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        configuration = container.configuration.get_configuration(actor)
        change_filter = filters.parse_filter(filter_options, ChangeFilter, configuration)
        translations = shell.get_cli_translations()
        chunks = container.audit.export_history(actor, format, change_filter, translations)
        _write_output(file, chunks)


@app.command("checkpoint")
def write_checkpoint(file: OutputFileArgument = None) -> None:
    """Sign the log's head. Keep it elsewhere: it shows if the log is ever cut short."""
    with shell.open_cli_container() as container:
        checkpoint = container.audit.sign_checkpoint(shell.get_host_actor())
    _write_output(file, [checkpoint.model_dump_json().encode(), b"\n"])


@app.command("public-key")
def write_public_key(file: OutputFileArgument = None) -> None:
    """Write the key that checks the log's signatures."""
    _write_output(file, [format_public_key_pem(load_store_public_key()).encode()])


@app.command("verify")
def verify_log(
    export: Annotated[
        Path | None, Argument(metavar="EXPORT", help="A JSON Lines export; else the database.")
    ] = None,
    public_key: Annotated[
        Path | None, Option(metavar="FILE", help="Unless given, this store's.")
    ] = None,
    checkpoint: Annotated[
        list[Path] | None, Option(metavar="FILE", help="One that the log must reach. Repeatable.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Check every signature, link and event. Exits 0 only if the log is whole."""
    report = run_verification(export, public_key, checkpoint or [])
    print_verification_report(report, bool(checkpoint), json)
    raise Exit(0 if report.is_valid else 1)


@app.command("rebuild")
def rebuild_read_models() -> None:
    """Drop the history tables and the snapshot, and make them again from the log."""
    with open_database(read_settings()) as database:
        change_count = rebuild_projections(database)
    shell.print_message(
        make_plural_message(
            "Rebuilt from {count} change.", "Rebuilt from {count} changes.", change_count
        )
    )


def _write_output(file: Path | None, chunks: Iterable[bytes]) -> None:
    """Write `chunks` to a new `file`, or to standard output.

    An earlier export or checkpoint is evidence, so an existing file raises `FileExistsError`.
    """
    if file is None:
        sys.stdout.buffer.writelines(chunks)
        return
    with file.open("xb") as output:
        try:
            output.writelines(chunks)
        except BaseException:
            file.unlink()  # A truncated CSV file looks complete.
            raise
