"""The `accounts` commands, which manage accounts and tokens from the host."""

from typing import Annotated

from typer import Option, Typer, echo

from api.cli import shell
from api.cli.options import PasswordStdinOption
from api.cli.output.request_printer import print_submitted
from api.container import Container
from application.access_change import AccessChange
from domain.messages import make_message
from domain.model.accounts import Account, Principal, Token

app = Typer(name="accounts", help="Manage people and tokens from the host.", no_args_is_help=True)

RoleOption = Annotated[str, Option(help="admin, operator, supervisor or auditor.")]
SubmitOption = Annotated[
    bool, Option("--submit", help="Submit it as a change request, as an approval policy requires.")
]


@app.command("list")
def list_principals() -> None:
    """List people and tokens with their roles."""

    with shell.open_cli_container() as container:
        for model in (Account, Token):
            for principal in container.accounts.list_principals(shell.get_host_actor(), model):
                suffix = "" if getattr(principal, "enabled", True) else "  (disabled)"
                echo(f"{principal.kind:8} {principal.role:11} {principal.name}{suffix}")


@app.command("add")
def add_account(
    name: str,
    role: RoleOption,
    password_stdin: PasswordStdinOption = False,
    submit: SubmitOption = False,
) -> None:
    """Add a person. They change the password on first signing in."""

    password = shell.read_password(password_stdin)
    with shell.open_cli_container() as container:
        fields = {"name": name, "role": role}
        if submit:
            _submit_change(container, AccessChange.create_account(fields, password))
            return
        container.accounts.create_account(
            shell.get_host_actor(), shell.CLI_SOURCE, fields, password
        )
    shell.print_message(make_message("Added {name}.", name=name))


@app.command()
def reset_password(
    name: str, password_stdin: PasswordStdinOption = False, submit: SubmitOption = False
) -> None:
    """Recover an account whose password is lost. This is a change in the log."""

    password = shell.read_password(password_stdin)
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        account = container.accounts.lookup_principal(actor, Account, name)
        if submit:
            _submit_change(container, AccessChange.set_password(account, password))
            return
        container.accounts.reset_password(actor, shell.CLI_SOURCE, account, password)
    shell.print_message(
        make_message("{name} must change this password on next signing in.", name=name)
    )


@app.command("token")
def create_token(name: str, role: RoleOption, submit: SubmitOption = False) -> None:
    """Make a token for a script and print it, this once."""

    with shell.open_cli_container() as container:
        fields = {"name": name, "role": role}
        if submit:
            change = AccessChange.create_token(fields)
            _submit_change(container, change)
            echo(change.token)
            return
        _, secret = container.accounts.create_token(
            shell.get_host_actor(), shell.CLI_SOURCE, fields
        )
        echo(secret)


@app.command("remove")
def remove_principal(name: str, submit: SubmitOption = False) -> None:
    """Remove a person, or revoke a token."""

    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        principal = container.accounts.lookup_principal(actor, Principal, name)
        if submit:
            _submit_change(container, AccessChange.delete_principal(principal))
            return
        container.accounts.delete_principal(actor, shell.CLI_SOURCE, principal)
    shell.print_message(make_message("Removed {name}.", name=principal.name))


def _submit_change(container: Container, change: AccessChange) -> None:
    """Submit `change`. Standard output is reserved for a new token's secret."""
    request = container.change_requests.submit_access_change(
        shell.get_host_actor(), shell.CLI_SOURCE, change
    )
    print_submitted(request, err=change.token is not None)
