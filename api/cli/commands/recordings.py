"""The `recordings` command, which imports a legacy PBX's recordings."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from api.cli import shell
from api.cli.options import JsonOption
from api.cli.output import import_printer
from domain.model.values import TimeZone
from domain.validation import parse_value

app = Typer(name="recordings", help="Import a legacy PBX's recordings.", no_args_is_help=True)


@app.command("import")
def run_recordings_import(
    directory: Annotated[Path, Argument(metavar="DIR")],
    pbx: Annotated[str | None, Option(metavar="NAME", help="Match only its calls.")] = None,
    time_zone: Annotated[
        str | None, Option(metavar="ZONE", help="Of times in file names. Else that of the CDRs.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Match, but copy nothing.")] = False,
    json: JsonOption = False,
) -> None:
    """Copy recordings in and link them to imported calls. It is safe to repeat."""

    zone = time_zone and parse_value(TimeZone, time_zone, "--time-zone")
    with shell.open_cli_container() as container:
        report = container.recording_imports.import_recordings(
            shell.get_host_actor(), directory, pbx, zone, dry_run
        )
    import_printer.print_recordings_report(report, json)
    raise Exit(bool(report.unreadable))
