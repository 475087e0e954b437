"""The `serve` command."""

from typer import Typer, echo

from api import server
from api.cli import shell
from api.cli.options import HostOption, PortOption
from api.logging_config import configure_logging

app = Typer()


@app.command("serve")
def start_server(host: HostOption = "127.0.0.1", port: PortOption = 8000) -> None:
    """Serve the console and the API, and drive the PBX."""
    with server.create_listener(host, port) as listener, shell.open_cli_container() as container:
        configure_logging(container)
        echo(f"Switchbook is at {server.get_listener_url(listener)}")
        server.run_server(container, listener)
