"""The `demo` command."""

from typer import Typer

from api.cli.options import HostOption, PortOption
from api.demo.runner import run_demo

app = Typer()


@app.command("demo")
def start_demo(host: HostOption = "127.0.0.1", port: PortOption = 8000) -> None:
    """Serve an invented company on a private PostgreSQL and Asterisk."""
    run_demo(host, port)
