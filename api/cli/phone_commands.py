"""The import and export commands that `devices` and `agents` share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option, Typer

from api.cli import plans, shell
from api.cli.file_io import (
    EncodingOption,
    InputFileArgument,
    OutputPathArgument,
    ReasonOption,
    open_output_file,
    read_upload,
)
from api.cli.options import ApplyOption, ConfirmOption
from domain.model.kinds import Phone
from migrations.spreadsheets.writer import TableFormat

SheetOption = Annotated[str | None, Option(help="Needed if several sheets have a table.")]
FileFormatOption = Annotated[
    Literal["csv", "xlsx"] | None, Option(help="Else from the file's name.")
]


def create_phone_commands(model: type[Phone], parent_kind: str) -> Typer:
    """Return the command group for `model`, whose exports filter by a `parent_kind` entity."""
    kind = model.kind
    app = Typer(name=f"{kind}s", help=f"Import and export {kind}s.", no_args_is_help=True)
    parent_option = Annotated[
        str | None, Option(f"--{parent_kind}", help=f"Only this {parent_kind}'s.")
    ]

    @app.command("import")
    def import_phones(
        file: InputFileArgument,
        encoding: EncodingOption = None,
        sheet: SheetOption = None,
        reason: ReasonOption = "",
        apply: ApplyOption = False,
        confirm: ConfirmOption = None,
    ) -> None:
        """Draft one plan from CSV or Excel. Rows are matched by number; nothing is deleted."""

        upload = read_upload(file, encoding, reason)
        with shell.open_cli_container() as container:
            plan = container.files.draft_phone_import(shell.get_host_actor(), model, upload, sheet)
            plans.review_and_apply_plan(container, plan, apply, confirm)

    @app.command("export")
    def export_phones(
        file: OutputPathArgument = None,
        parent_identifier: parent_option = None,
        format: FileFormatOption = None,
    ) -> None:
        """Write CSV or xlsx, without passwords."""

        format = format or _infer_file_format(file)
        with shell.open_cli_container() as container, open_output_file(file) as output:
            output.writelines(
                container.files.export_phones(
                    shell.get_host_actor(), model, format, parent_identifier
                )
            )

    @app.command("credentials")
    def export_credentials(
        file: Annotated[Path, Argument(help="The file, or - for standard output.")],
        parent_identifier: parent_option = None,
        format: FileFormatOption = None,
    ) -> None:
        """Write SIP usernames and passwords to a private file. This is noted in the log."""

        format = format or _infer_file_format(file)
        with shell.open_cli_container() as container, open_output_file(file) as output:
            actor = shell.get_host_actor()
            output.writelines(
                container.files.export_credentials(
                    actor, shell.CLI_SOURCE, model, format, parent_identifier
                )
            )

    return app


def _infer_file_format(file: Path | None) -> TableFormat:
    suffix = file.suffix.lower() if file else ""
    if suffix in (".xls", ".ods"):
        raise BadParameter("Use a name that ends in .csv or .xlsx.")
    return "xlsx" if suffix == ".xlsx" else "csv"
