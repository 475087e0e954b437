"""The `config` commands, which export and import the YAML configuration file."""

import json
from typing import Annotated, Literal

from typer import Exit, Option, Typer, echo

from api.cli import plans, shell
from api.cli.file_io import (
    EncodingOption,
    InputFileArgument,
    OutputPathArgument,
    ReasonOption,
    open_output_file,
    read_upload,
)
from api.cli.options import ApplyOption, ConfirmOption, JsonOption
from api.cli.output.markdown import format_error_markdown, format_plan_markdown
from api.cli.output.plan_printer import print_plan
from api.cli.output.request_printer import print_submitted
from api.container import Container
from api.views.change_requests import build_request_view
from application.files.config_conflicts import FileConflictError
from domain.errors import InvalidInputError, SwitchbookError
from domain.messages import make_message
from domain.plans.plan import Plan

OutputFormat = Literal["text", "json", "markdown"]

_CHANGES_EXIT_CODE = 2
_CONFLICTS_EXIT_CODE = 3

app = Typer(name="config", help="The whole configuration as one file.", no_args_is_help=True)


@app.command("export")
def export_configuration(file: OutputPathArgument = None) -> None:
    """Write the configuration as YAML, without passwords or accounts."""

    with shell.open_cli_container() as container, open_output_file(file) as output:
        output.write(container.files.export_configuration(shell.get_host_actor()))


@app.command("plan")
def plan_configuration(
    file: InputFileArgument,
    encoding: EncodingOption = None,
    reason: ReasonOption = "",
    apply: ApplyOption = False,
    confirm: ConfirmOption = None,
    submit: Annotated[
        bool, Option("--submit", help="Submit the plan as a change request, for approval.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Overwrite changes made since the last export or apply.")
    ] = False,
    as_json: JsonOption = False,
    as_markdown: Annotated[
        bool, Option("--markdown", help="Print Markdown, for a pull request's comment.")
    ] = False,
    detailed_exitcode: Annotated[
        bool,
        Option("--detailed-exitcode", help="Exit with 0: no changes, 2: changes, 3: conflicts."),
    ] = False,
) -> None:
    """Draft the plan that would make the store match a file."""

    if as_json and as_markdown:
        raise _make_exclusive_options_error("--json", "--markdown")
    apply = apply or confirm is not None
    if submit and apply:
        raise _make_exclusive_options_error("--submit", "--apply", "--confirm")
    output_format: OutputFormat = "json" if as_json else "markdown" if as_markdown else "text"
    try:
        upload = read_upload(file, encoding, reason)
        with shell.open_cli_container() as container:
            actor = shell.get_host_actor()
            plan = container.files.draft_configuration_import(actor, upload, overwrite)
            if submit and plan.edits:
                _submit_plan(container, plan, output_format)
            else:
                _finish_plan(container, plan, output_format, apply or submit, confirm)
    except SwitchbookError as error:
        _print_error(error, output_format)
        has_conflicts = detailed_exitcode and isinstance(error, FileConflictError)
        raise Exit(_CONFLICTS_EXIT_CODE if has_conflicts else 1) from error
    if detailed_exitcode and plan.edits:
        raise Exit(_CHANGES_EXIT_CODE)


def _make_exclusive_options_error(*options: str) -> InvalidInputError:
    return InvalidInputError(make_message("Use only one of {options}.", options=options))


def _submit_plan(container: Container, plan: Plan, output_format: OutputFormat) -> None:
    request = container.change_requests.submit_plan(shell.get_host_actor(), plan.id)
    if output_format == "json":
        view = build_request_view(shell.create_view_builder(container), request)
        echo(view.model_dump_json(indent=2))
        return
    if output_format == "markdown":
        echo(f"{format_plan_markdown(request.plan)}\n")
    else:
        print_plan(request.plan)
    print_submitted(request)


def _finish_plan(
    container: Container,
    plan: Plan,
    output_format: OutputFormat,
    apply: bool,
    confirmation: str | None,
) -> None:
    """Print `plan`, and apply it if requested. Only the text format prompts."""
    actor = shell.get_host_actor()
    if output_format == "text":
        plans.review_and_apply_plan(container, plan, apply, confirmation)
    # An empty plan is applied too, because that advances the file's baseline.
    if apply and (output_format != "text" or not plan.edits):
        container.changes.apply_plan(actor, plan.id, confirmation, shell.get_cli_translations())
        plan = container.plans.get_plan(actor, plan.id)
    if output_format == "json":
        echo(shell.create_view_builder(container).build_plan_view(plan).model_dump_json(indent=2))
    elif output_format == "markdown":
        echo(format_plan_markdown(plan))


def _print_error(error: SwitchbookError, output_format: OutputFormat) -> None:
    """Print `error` to standard error, and also to standard output as JSON or Markdown."""
    shell.report_error(error)
    if output_format == "json":
        field_errors = [
            {"field": item.field, "index": item.index, "detail": shell.render_message(item.message)}
            for item in error.field_errors
        ]
        problem = {"detail": shell.render_message(error.message), "errors": field_errors}
        echo(json.dumps(problem | error.details, ensure_ascii=False, indent=2))
    elif output_format == "markdown":
        echo(format_error_markdown(error))
