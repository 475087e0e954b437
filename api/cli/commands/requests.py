"""`switchbook requests`: list and review change requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated
from uuid import UUID
from zoneinfo import ZoneInfo

from typer import Option, Typer, echo

from api.cli import filters, shell
from api.cli.options import ConfirmOption, JsonOption, PasswordStdinOption
from api.cli.output.history_printer import print_page
from api.cli.output.plan_printer import print_plan
from api.cli.output.request_printer import (
    format_request_line,
    print_request,
    print_submit_hint,
    print_submitted,
)
from api.container import Container
from api.views.change_requests import MAX_LISTED_EDITS, build_request_view
from domain.access.permissions import Actor
from domain.messages import make_message
from domain.plans.change_request import RequestState

app = Typer(name="requests", help="List and review change requests.", no_args_is_help=True)

AccountOption = Annotated[
    str | None, Option(metavar="NAME", help="Sign in as this person, and ask for their password.")
]
CommentOption = Annotated[str, Option(metavar="TEXT", help="Add a comment.")]


@app.command("list")
def list_requests(
    state: Annotated[RequestState | None, Option()] = None,
    after: filters.AfterOption = None,
    limit: filters.LimitOption = 50,
    json: JsonOption = False,
) -> None:
    """List change requests, newest first."""
    with shell.open_cli_container() as container:
        page = container.request_queries.list_requests(shell.get_host_actor(), state, after, limit)
        views = shell.create_view_builder(container)
        print_page(
            page,
            partial(build_request_view, views, max_edits=MAX_LISTED_EDITS),
            partial(format_request_line, zone=_get_zone(container)),
            json,
        )


@app.command("show")
def show_request(id: UUID, json: JsonOption = False) -> None:
    """Show a request's card, schedule and comments."""
    with shell.open_cli_container() as container:
        request = container.request_queries.get_request(shell.get_host_actor(), id)
        if json:
            echo(
                build_request_view(shell.create_view_builder(container), request).model_dump_json()
            )
        else:
            print_request(request, _get_zone(container))


@app.command("approve")
def approve_request(
    id: UUID,
    confirm: ConfirmOption = None,
    comment: CommentOption = "",
    account: AccountOption = None,
    password_stdin: PasswordStdinOption = False,
) -> None:
    """Approve someone else's request. An approval policy requires --account."""
    with _open_as_account(account, password_stdin) as (container, actor):
        request = container.change_requests.approve_request(
            actor, id, confirm, comment, shell.get_cli_translations()
        )
    print_submitted(request)


@app.command("override")
def override_approval(
    id: UUID,
    reason: Annotated[str, Option(metavar="TEXT", help="Why it cannot wait for a second person.")],
    confirm: ConfirmOption = None,
) -> None:
    """Apply a pending request in an emergency. This raises an alert and marks the change."""
    with shell.open_cli_container() as container:
        request = container.change_requests.override_approval(
            shell.get_host_actor(), id, reason, confirm, shell.get_cli_translations()
        )
    print_submitted(request)


@app.command("reject")
def reject_request(
    id: UUID,
    comment: CommentOption = "",
    account: AccountOption = None,
    password_stdin: PasswordStdinOption = False,
) -> None:
    """Reject a request."""
    with _open_as_account(account, password_stdin) as (container, actor):
        container.change_requests.reject_request(actor, id, comment)
    shell.print_message(make_message("This request was rejected by {name}.", name=actor.name))


@app.command("withdraw")
def withdraw_request(
    id: UUID,
    comment: CommentOption = "",
    account: AccountOption = None,
    password_stdin: PasswordStdinOption = False,
) -> None:
    """Withdraw your own request."""
    with _open_as_account(account, password_stdin) as (container, actor):
        container.change_requests.withdraw_request(actor, id, comment)
    shell.print_message(make_message("This request was withdrawn."))


@app.command("comment")
def add_comment(
    id: UUID, text: str, account: AccountOption = None, password_stdin: PasswordStdinOption = False
) -> None:
    """Comment on an open request."""
    with _open_as_account(account, password_stdin) as (container, actor):
        container.change_requests.add_comment(actor, id, text)


@app.command("redraft")
def redraft_request(id: UUID) -> None:
    """Draft your stale or ended request again, and show what differs."""
    with shell.open_cli_container() as container:
        plan = container.change_requests.redraft_request(shell.get_host_actor(), id)
    print_plan(plan)
    print_submit_hint(plan)


@contextmanager
def _open_as_account(name: str | None, password_stdin: bool) -> Iterator[tuple[Container, Actor]]:
    """Yield the container, and a temporary session of account `name` or else the host's user."""
    with shell.open_cli_container() as container:
        if name is None:
            yield container, shell.get_host_actor()
            return
        password = shell.read_password(password_stdin, is_new=False)
        session = container.sessions.sign_in(name, password, "localhost").session
        try:
            yield container, session.get_active_actor()
        finally:
            container.sessions.sign_out(session.actor)


def _get_zone(container: Container) -> ZoneInfo:
    return ZoneInfo(container.state.configuration.settings.time_zone)
