"""The `init` command, which creates a store."""

from typing import Annotated

from typer import Option, Typer

from api.cli import shell
from api.cli.options import PasswordStdinOption
from api.container import open_container
from api.settings import read_settings
from domain.messages import make_message
from store.keys import KEY_FILE

app = Typer()


@app.command("init")
def initialize_store(
    admin: Annotated[str, Option(metavar="NAME", help="The first admin.")],
    time_zone: Annotated[str, Option(metavar="ZONE", help="Such as Asia/Seoul.")],
    country: Annotated[str, Option(metavar="CC", help="Such as KR. Sets the emergency numbers.")],
    password_stdin: PasswordStdinOption = False,
) -> None:
    """Create the store and its first admin."""

    settings = read_settings()
    password = shell.read_password(password_stdin)
    with open_container(settings, initialize=True) as container:
        container.accounts.initialize_store(
            shell.get_host_actor(), admin, password, time_zone, country
        )
    key_path = str(settings.data / KEY_FILE)
    shell.print_message(
        make_message(
            "The store is ready. Keep a copy of {path}: nothing opens without it.", path=key_path
        )
    )
