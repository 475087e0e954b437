"""Helpers that commands share: the host user, the language, the container and error output."""

import getpass
import os
import pwd
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from gettext import NullTranslations

import typer

from api.container import Container, open_container
from api.languages import load_translations, negotiate_language
from api.settings import read_settings
from api.views.common import ViewBuilder
from domain.access.permissions import Actor
from domain.changes.change import ChangeSource
from domain.errors import InvalidInputError, SwitchbookError
from domain.messages import Message, make_message
from store.database import translate_database_error

CLI_SOURCE = ChangeSource(kind="cli")


def get_host_actor() -> Actor:
    """Return the OS user as an admin, since whoever can read the key controls the store."""
    try:
        name = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        name = str(os.getuid())
    if sudo_user := os.environ.get("SUDO_USER"):
        name = f"{sudo_user} as {name}"
    return Actor(name=name, role="admin", via="host", sign_in=f"host:{name}")


@contextmanager
def open_cli_container() -> Iterator[Container]:
    with open_container(read_settings()) as container:
        yield container


def get_language_code() -> str:
    return negotiate_language(os.environ.get("LC_ALL") or os.environ.get("LANG", ""))


def get_cli_translations() -> NullTranslations:
    return load_translations(get_language_code())


def create_view_builder(container: Container) -> ViewBuilder:
    return container.create_view_builder(get_cli_translations())


def render_message(message: Message) -> str:
    return message.render(get_cli_translations())


def print_message(message: Message, indent: int = 0, err: bool = False) -> None:
    typer.echo(" " * indent + render_message(message), err=err)


def read_password(from_stdin: bool, *, is_new: bool = True) -> str:
    """Read a password from stdin, or prompt for it: twice if `is_new`."""
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass.getpass(render_message(make_message("Password")) + ": ")
    if is_new and password != getpass.getpass(
        render_message(make_message("Password again")) + ": "
    ):
        raise InvalidInputError(make_message("The two passwords differ."))
    return password


def report_error(error: Exception) -> int:
    """Print an expected `error` and return the exit status. Re-raise any other error."""
    if isinstance(error, OSError):
        typer.echo(str(error), err=True)
        return 1
    error = translate_database_error(error) or error
    if not isinstance(error, SwitchbookError):
        raise error
    print_message(error.message, err=True)
    if len(error.field_errors) > 1:
        for field_error in error.field_errors:
            typer.echo(f"  {render_message(field_error.qualified_message)}", err=True)
    return 1
