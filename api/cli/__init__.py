"""The `switchbook` command."""

import gc
import signal
import sys
from typing import Annotated

import typer

from api.cli.command_group import LazyCommandGroup


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version  # Imported here to keep `--help` fast.

        typer.echo(f"switchbook {version('switchbook')}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Typer reads the options from this signature; their callbacks do the work."""


def create_cli() -> typer.Typer:
    return typer.Typer(
        cls=LazyCommandGroup,
        name="switchbook",
        help="Keeps an Asterisk PBX's configuration as an event log.",
        callback=_declare_global_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def main() -> None:
    """Run the command line, and exit with the command's status."""
    # A large plan makes many objects and no cycles, so frequent collections only cost time.
    gc.set_threshold(50_000)
    # These signals raise KeyboardInterrupt, so that unwinding stops an embedded cluster.
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    try:
        create_cli()()
    except Exception as error:
        from api.cli.shell import report_error  # Imported here to keep `--help` fast.

        sys.exit(report_error(error))
    finally:
        gc.freeze()  # Skips the full garbage collection at interpreter exit.
