"""Runs the HTTP server with its background workers."""

import gc
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import uvicorn

from api.app import create_asgi_app
from api.container import Container
from api.http.protocol import LimitedHttpProtocol
from api.workers import WORKERS
from domain.errors import UnavailableError
from domain.messages import make_message


def create_listener(host: str, port: int) -> socket.socket:
    """Return a listening socket, or raise `UnavailableError` if the address cannot be bound."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise UnavailableError(
            make_message(
                "Cannot listen on {address}: {cause}. Choose another with --port.",
                address=f"{host}:{port}",
                cause=error.strerror or "",
            )
        ) from None


def get_listener_url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def open_http_server(container: Container) -> Iterator[uvicorn.Server]:
    """Yield a server that is not yet started, and run `WORKERS` until the block exits."""
    config = uvicorn.Config(
        create_asgi_app(container),
        http=LimitedHttpProtocol,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        forwarded_allow_ips=list(container.settings.trusted_proxies),
        timeout_graceful_shutdown=2,
    )
    with ExitStack() as workers:
        for run_worker in WORKERS:
            workers.enter_context(run_worker(container))
        yield uvicorn.Server(config)


def run_server(container: Container, listener: socket.socket) -> None:
    """Serve on `listener` until interrupted."""
    with suppress(KeyboardInterrupt), open_http_server(container) as server:
        gc.freeze()  # The objects that exist now are permanent, so the collector can skip them.
        server.run([listener])
