"""The `logs` command."""

from typing import Annotated

from typer import Argument, Option, Typer, echo

from api.cli import shell
from api.cli.output.tables import sanitize_text
from projections.pagination import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE
from store.system_log import LogFilter, LogLevel, LogSource

app = Typer()


@app.command("logs")
def print_log_records(
    words: Annotated[list[str] | None, Argument(help="Words that must all occur.")] = None,
    source: LogSource | None = None,
    level: Annotated[LogLevel, Option(help="The lowest level.")] = "info",
    node: str | None = None,
    limit: Annotated[int, Option(min=1, max=MAX_PAGE_SIZE)] = DEFAULT_PAGE_SIZE,
) -> None:
    """Search the system log of every host."""
    query = " ".join(words or ())
    log_filter = LogFilter.model_construct(q=query, source=source, level=level, node=node)
    with shell.open_cli_container() as container:
        page = container.system_log.list_records(shell.get_host_actor(), log_filter, None, limit)
    for record in reversed(page.items):
        time = record.at.astimezone().isoformat(timespec="seconds")
        header = f"{time} {record.level:7} {record.node} {record.source} {record.logger}:"
        echo("\n  ".join(map(sanitize_text, f"{header} {record.message}".split("\n"))))
