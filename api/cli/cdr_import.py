"""Runs a CDR import from the command line: option parsing, prompts and the progress bar."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import typer
from pydantic import ValidationError
from rich.console import Console
from rich.progress import Progress

from api.cli.shell import get_cli_translations, get_host_actor, print_message, render_message
from api.container import Container
from domain.errors import FieldError, InvalidInputError
from domain.messages import gettext_noop, make_message
from domain.validation import convert_validation_errors
from migrations.cdr.mapping_file import read_mapping
from migrations.cdr.sources import CdrSource
from migrations.spreadsheets.writer import write_table
from projections.calls.import_models import (
    CdrImportOptions,
    CdrImportReport,
    RejectedRow,
)
from projections.calls.loading.staging import ProgressCallback

_PROMPT_LABELS = {"time_zone": gettext_noop("Time zone"), "date_order": gettext_noop("Date order")}


def parse_import_options(mapping_path: Path | None, /, **arguments: object) -> CdrImportOptions:
    """Validate the options that are not None. An error names the command-line flag."""
    arguments = {name: value for name, value in arguments.items() if value is not None}
    if mapping_path:
        arguments["mapping"] = read_mapping(
            mapping_path.read_bytes(), str(arguments.get("encoding", ""))
        )
    for name in arguments.keys() & {"format", "date_order"}:
        arguments[name] = str(arguments[name]).lower()
    try:
        return CdrImportOptions.model_validate(arguments)
    except ValidationError as error:
        field_errors = [
            FieldError(
                message=field_error.message, field=f"--{field_error.field}".replace("_", "-")
            )
            for field_error in convert_validation_errors(error.errors())
        ]
        raise InvalidInputError.from_field_errors(field_errors) from None


def run_import_interactively(
    container: Container,
    sources: Sequence[CdrSource],
    options: CdrImportOptions,
    rejects_path: Path | None,
) -> CdrImportReport:
    """Import `sources`. On a terminal, prompt for a time zone or date order that is ambiguous."""
    if (
        rejects_path
        and rejects_path.exists()
        and any(rejects_path.samefile(source.path) for source in sources)
    ):
        raise InvalidInputError(
            make_message("--rejects names one of the files to import. Choose another name.")
        )
    while True:
        try:
            with _show_progress_bar() as progress:
                save_rejects = partial(_write_rejects, rejects_path)
                return container.cdr_imports.run_import(
                    get_host_actor(), sources, options, progress, save_rejects
                )
        except InvalidInputError as error:
            field = error.field_errors[0].field if error.field_errors else None
            if field not in _PROMPT_LABELS or getattr(options, field) or not sys.stdin.isatty():
                raise
            print_message(error.message, err=True)
            value = typer.prompt(render_message(make_message(_PROMPT_LABELS[field])), err=True)
            options = parse_import_options(None, **dict(options) | {field: value.strip()})


@contextmanager
def _show_progress_bar() -> Iterator[ProgressCallback]:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(render_message(make_message("Importing")), total=1)
        yield lambda fraction: bar.update(task, completed=fraction)


def _write_rejects(path: Path | None, rejects: Iterable[RejectedRow]) -> None:
    if path:
        translations = get_cli_translations()
        rows = (
            (reject.file, reject.line, reject.reason.render(translations)) for reject in rejects
        )
        with path.open("wb") as file:
            file.writelines(write_table("csv", ("file", "line", "reason"), rows))
