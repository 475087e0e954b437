"""Prints tables, and sanitizes untrusted text for a terminal."""

import sys
from collections.abc import Iterable

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table

from api.cli.shell import render_message
from domain.messages import make_message


def print_table(
    text_headers: Iterable[str], numeric_headers: Iterable[str], rows: Iterable[Iterable[str]]
) -> None:
    """Print left-aligned text columns, then right-aligned numeric ones. Headers are translated."""
    table = Table(
        *(render_message(make_message(header)) for header in text_headers), box=SIMPLE_HEAD
    )
    for header in numeric_headers:
        table.add_column(render_message(make_message(header)), justify="right")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(table)


def sanitize_text(text: str) -> str:
    """Replace control characters, so that a caller ID cannot send terminal escape sequences."""
    return "".join(character if character.isprintable() else "\ufffd" for character in text)
