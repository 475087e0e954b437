"""The explicit lists of commands, routers and pages match the modules that exist."""

import subprocess
import sys
from importlib import import_module
from pkgutil import iter_modules

import pytest
import typer

from api.cli import commands
from api.cli.command_group import COMMANDS, load_command
from api.http import routes
from api.web import pages


def import_modules(package):
    return {
        module.name: import_module(f"{package.__name__}.{module.name}")
        for module in iter_modules(package.__path__)
    }


def list_command_names(module):
    parent = typer.Typer()
    parent.add_typer(module.app)
    return list(typer.main.get_command(parent).commands)


@pytest.mark.parametrize("name", COMMANDS)
def test_summary_is_first_sentence_of_command_help(name):
    assert COMMANDS[name].summary == load_command(name).get_short_help_str(limit=1000)


def test_every_command_is_listed_with_its_module():
    defined_commands = [
        (name, module_name)
        for module_name, module in import_modules(commands).items()
        for name in list_command_names(module)
    ]

    assert sorted(defined_commands) == sorted(
        (name, entry.module) for name, entry in COMMANDS.items()
    )


@pytest.mark.parametrize(
    ("package", "routers"),
    [(routes, routes.API_ROUTERS), (pages, pages.PAGE_ROUTERS)],
    ids=["routes", "pages"],
)
def test_every_router_is_listed_once(package, routers):
    listing_counts = {
        name: sum(router is module.router for router in routers)
        for name, module in import_modules(package).items()
    }

    assert listing_counts == dict.fromkeys(listing_counts, 1)
    assert len(listing_counts) == len(routers)


def test_help_imports_neither_pydantic_nor_psycopg():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "api.cli", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    assert COMMANDS["serve"].summary in result.stdout
    assert imported_modules & {"typer", "pydantic", "psycopg"} == {"typer"}
