"""The `cdr` commands: import, list, roll back and reconcile a legacy PBX's call records.

Modules that load Polars are imported inside the commands, so that `--help` stays fast.
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from api.cli import shell
from api.cli.options import JsonOption
from api.cli.output import import_printer

app = Typer(name="cdr", help="Import a legacy PBX's call records.", no_args_is_help=True)

TimeZoneOption = Annotated[
    str | None,
    Option(metavar="ZONE", help="The zone of the files' times, if their ids do not show it."),
]
FormatOption = Annotated[
    str | None,
    Option(help="asterisk, freepbx, yeastar, freeswitch, 3cx, cucm, grandstream or generic."),
]
CdrEncodingOption = Annotated[str | None, Option(help="Such as utf-8, cp949 or cp1252.")]
DateOrderOption = Annotated[str | None, Option(help="dmy, mdy or ymd, for dates like 04/09/17.")]
MappingOption = Annotated[
    Path | None, Option(metavar="FILE", help="YAML or JSON: which column holds which field.")
]


@app.command("import")
def import_cdrs(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files or folders.")],
    pbx: Annotated[str, Option(metavar="NAME", help="Your name for the PBX that wrote them.")],
    time_zone: TimeZoneOption = None,
    format: FormatOption = None,
    encoding: CdrEncodingOption = None,
    date_order: DateOrderOption = None,
    mapping: MappingOption = None,
    rejects: Annotated[
        Path | None, Option(metavar="FILE", help="Write each rejected line and why, as CSV.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Count, but store nothing.")] = False,
    json: JsonOption = False,
) -> None:
    """Import call records. It is safe to repeat, and to interrupt."""

    from api.cli.cdr_import import parse_import_options, run_import_interactively
    from migrations.cdr.sources import find_cdr_sources

    options = parse_import_options(
        mapping,
        pbx=pbx,
        time_zone=time_zone,
        format=format,
        encoding=encoding,
        date_order=date_order,
        dry_run=dry_run,
    )
    sources = find_cdr_sources(paths)
    with shell.open_cli_container() as container:
        report = run_import_interactively(container, sources, options, rejects)
    import_printer.print_import_report(report, json)


@app.command("imports")
def list_imports(json: JsonOption = False) -> None:
    """List the imports, newest first."""

    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        zone = container.configuration.get_configuration(actor).settings.time_zone
        imports = container.cdr_imports.list_imports(actor)
    import_printer.print_imports(imports, zone, json)


@app.command("rollback")
def roll_back_import(
    id: Annotated[int, Argument(min=1, max=2**31 - 1)], json: JsonOption = False
) -> None:
    """Take an import's calls out of the store."""

    with shell.open_cli_container() as container:
        result = container.cdr_imports.roll_back_import(shell.get_host_actor(), id)
    import_printer.print_rollback_result(result, json)


@app.command("reconcile")
def reconcile_imports(
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH...]", help="Read these afresh as the source.")
    ] = None,
    pbx: Annotated[str | None, Option(metavar="NAME", help="Needed with paths.")] = None,
    time_zone: TimeZoneOption = None,
    format: FormatOption = None,
    encoding: CdrEncodingOption = None,
    date_order: DateOrderOption = None,
    mapping: MappingOption = None,
    json: JsonOption = False,
) -> None:
    """Compare source and store by month. Exits with 1 if they differ."""

    from api.cli.cdr_import import parse_import_options
    from migrations.cdr.sources import find_cdr_sources

    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        if paths:
            options = parse_import_options(
                mapping,
                pbx=pbx,
                time_zone=time_zone,
                format=format,
                encoding=encoding,
                date_order=date_order,
            )
            months, rejected_count = container.cdr_imports.reconcile_with_files(
                actor, find_cdr_sources(paths), options
            )
        else:
            months, rejected_count = container.cdr_imports.reconcile_with_imports(actor, pbx), None
    import_printer.print_reconciliation(months, rejected_count, json)
    raise Exit(not all(month.matches for month in months))
