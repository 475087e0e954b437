"""`switchbook console`: direct mode and the assistant in a terminal."""

from typing import Annotated

from typer import Exit, Option, Typer

from api.cli import shell
from api.cli.interactive_console import InteractiveConsole

app = Typer()


@app.command("console")
def run_console(
    model: Annotated[str | None, Option(help="The assistant's model.")] = None,
) -> None:
    """Type commands, or ask the assistant. Reads a script from standard input too."""
    with shell.open_cli_container() as container:
        succeeded = InteractiveConsole(container, model).run()
    raise Exit(0 if succeeded else 1)
