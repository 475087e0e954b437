"""The `pbx` commands: follow the log, check an Asterisk, and manage its nodes."""

import shlex
import signal
import sys
from typing import Annotated

from typer import Exit, Option, Typer, echo, prompt

from api.cli import shell
from api.cli.options import JsonOption
from api.cli.output.pbx_printer import print_adoption_preview, print_checks, print_pbx_status
from api.logging_config import configure_logging
from api.settings import read_settings
from api.views.pbx import build_pbx_status_view
from api.workers import build_follower_options, run_follower_workers
from domain.messages import Message, make_message
from projections.asterisk.requirements import check_asterisk

app = Typer(name="pbx", help="Drive and inspect Asterisk.", no_args_is_help=True)


@app.command("follow")
def follow_log() -> None:
    """Drive this host's Asterisk from the log and collect its calls, without serving HTTP."""

    with shell.open_cli_container() as container:
        configure_logging(container)
        with run_follower_workers(container) as node:
            shell.print_message(make_message("Following the log as the node {node}.", node=node))
            while True:
                signal.pause()


@app.command("check")
def check_pbx() -> None:
    """Verify an existing Asterisk's set-up, and print the fix for each fault."""

    settings = read_settings()
    options = build_follower_options(settings)
    checks = list(check_asterisk(options.directory, options.ami_url, settings.cdr_dir))
    print_checks(checks)
    raise Exit(any(check.fix for check in checks))


@app.command("status")
def show_status(json: JsonOption = False) -> None:
    """Show each node's live change, lag and error. Exits with 1 unless all are following.

    It also exits with 1 while a trunk for emergency calls is down.
    """

    with shell.open_cli_container() as container:
        status = container.pbx.get_status(shell.get_host_actor())
    view = build_pbx_status_view(status, shell.get_cli_translations())
    if json:
        echo(view.model_dump_json())
    else:
        print_pbx_status(view)
    has_emergency_outage = any(trunk.emergency for trunk in view.down_trunks)
    raise Exit(not view.nodes or any(node.error for node in view.nodes) or has_emergency_outage)


@app.command("adopt")
def adopt_pbx(
    confirm: Annotated[
        str | None, Option(metavar="PHRASE", help="Adopt without asking, given the phrase shown.")
    ] = None,
) -> None:
    """Let this store replace the configuration that another store or a later state left here."""

    with (
        shell.open_cli_container() as container,
        container.pbx.open_adoption(
            shell.get_host_actor(), build_follower_options(container.settings)
        ) as adoption,
    ):
        if adoption.ami_error:
            shell.print_message(
                make_message("{reason} Only the files are compared.", reason=adoption.ami_error),
                err=True,
            )
        conflict = adoption.find_conflict()
        if conflict is None:
            shell.print_message(
                make_message("Found nothing that this store does not know. Nothing was changed.")
            )
            return
        shell.print_message(conflict.cause)
        preview = adoption.build_preview()
        print_adoption_preview(preview)
        if confirm is None:
            confirm = _prompt_for_adoption(preview.confirmation)
        adoption.confirm_adoption(conflict, confirm, shell.get_cli_translations())
    shell.print_message(
        make_message(
            "Adopted. This store's follower will replace the configuration; "
            "`switchbook pbx status` shows when it is live."
        )
    )


@app.command("forget")
def forget_node(node: str) -> None:
    """Stop waiting for a node that has been retired."""

    with shell.open_cli_container() as container:
        container.pbx.forget_node(shell.get_host_actor(), node)
    shell.print_message(make_message("The node {node} is forgotten.", node=node))


def _prompt_for_adoption(phrase: Message) -> str:
    """Prompt for `phrase`. Without a terminal, print the command to run and exit with 1."""
    if not sys.stdin.isatty():
        command = f"switchbook pbx adopt --confirm {shlex.quote(shell.render_message(phrase))}"
        shell.print_message(
            make_message("Nothing was changed. To adopt it, run: {command}", command=command)
        )
        raise Exit(1)
    question = shell.render_message(make_message("To apply this, type: {phrase}", phrase=phrase))
    return str(prompt(question, prompt_suffix="\n> "))
