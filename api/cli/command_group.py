"""The list of commands, and the group that imports a command's module only to run it."""

from importlib import import_module
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup


class CommandEntry(NamedTuple):
    """What `--help` needs to list a command without importing it."""

    module: str
    """The module of `api.cli.commands` whose Typer `app` defines the command."""
    summary: str
    """The first sentence of the command's help."""


COMMANDS = {
    "accounts": CommandEntry("accounts", "Manage people and tokens from the host."),
    "agents": CommandEntry("agents", "Import and export agents."),
    "alerts": CommandEntry("alerts", "List, acknowledge and silence alerts."),
    "assistant": CommandEntry("assistant", "Try the model service, or score a model."),
    "audit": CommandEntry("audit", "Who changed what, and proof that the log is whole."),
    "backup": CommandEntry(
        "backup", "Back up everything to a directory, or all but the recordings to a file."
    ),
    "restore": CommandEntry("backup", "Restore a backup into an empty data directory or database."),
    "calls": CommandEntry("calls", "Find, count and export calls."),
    "cdr": CommandEntry("cdr", "Import a legacy PBX's call records."),
    "check": CommandEntry("check", "Look for mistakes in the configuration."),
    "config": CommandEntry("config", "The whole configuration as one file."),
    "console": CommandEntry("console", "Type commands, or ask the assistant."),
    "demo": CommandEntry("demo", "Serve an invented company on a private PostgreSQL and Asterisk."),
    "devices": CommandEntry("devices", "Import and export devices."),
    "display": CommandEntry("display", "Manage links that show the live board."),
    "history": CommandEntry("history", "Read the configuration as it once was."),
    "holidays": CommandEntry("holidays", "Fill a timetable with public holidays."),
    "init": CommandEntry("init", "Create the store and its first admin."),
    "logs": CommandEntry("logs", "Search the system log of every host."),
    "pbx": CommandEntry("pbx", "Drive and inspect Asterisk."),
    "plan": CommandEntry("plan", "Show, apply or submit a plan drafted at this shell."),
    "postgres": CommandEntry("postgres", "Upgrade the embedded PostgreSQL."),
    "recordings": CommandEntry("recordings", "Import a legacy PBX's recordings."),
    "requests": CommandEntry("requests", "List and review change requests."),
    "route": CommandEntry("route", "Explain where a call goes."),
    "serve": CommandEntry("serve", "Serve the console and the API, and drive the PBX."),
    "tonight": CommandEntry("tonight", "Change who answers some groups, for one night only."),
    "trial": CommandEntry("trial", "List or keep changes on trial."),
    "undo": CommandEntry(
        "undo", "Draft a plan that reverts some changes, by number or by filter, or all since one."
    ),
}


class LazyCommandGroup(TyperGroup):
    """Lists placeholders, so that `switchbook --help` imports none of the application."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, entry in COMMANDS.items():
            self.add_command(TyperCommand(name, help=entry.summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.add_command(load_command(args[0]))
        return super().resolve_command(ctx, args)


def load_command(name: str) -> Any:
    """Import the module that defines the command or group `name`, and return that command."""
    parent = typer.Typer(add_completion=False, rich_markup_mode=None)
    parent.add_typer(import_module(f"api.cli.commands.{COMMANDS[name].module}").app)
    group = typer.main.get_command(parent)
    assert isinstance(group, TyperGroup)
    return group.commands[name]
