"""The `display` commands, which manage the wallboard's display links."""

from pydantic import ValidationError
from typer import Typer, echo

from api.cli import shell
from application.display_links import DisplayLinkRequest, get_display_path
from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.validation import convert_validation_errors

app = Typer(name="display", help="Manage links that show the live board.", no_args_is_help=True)


@app.command("list")
def list_links() -> None:
    """List the links, each with the time of its last use."""
    with shell.open_cli_container() as container:
        for link in container.display_links.list_links(shell.get_host_actor()):
            used_at = link.last_used_at and link.last_used_at.astimezone()
            echo(f"{used_at.isoformat(timespec='minutes') if used_at else '-':22} {link.name}")


@app.command("add")
def create_link(name: str) -> None:
    """Make a link and print its path, this once. Put the server's address before it."""
    try:
        request = DisplayLinkRequest(name=name)
    except ValidationError as error:
        field_errors = convert_validation_errors(error.errors())
        raise InvalidInputError.from_field_errors(field_errors) from None
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        _, token = container.display_links.create_link(actor, shell.CLI_SOURCE, request)
    echo(get_display_path(token))


@app.command("revoke")
def revoke_link(name: str) -> None:
    """Revoke a link. Its screens stop showing the board."""
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        link = container.display_links.lookup_link(actor, name)
        container.display_links.revoke_link(actor, shell.CLI_SOURCE, link.id)
    shell.print_message(make_message("Revoked the display link {name}.", name=link.name))
