"""A loopback TCP proxy that can drop connections or pause forwarding."""

import socket
import threading
from contextlib import contextmanager, suppress


class TcpProxy:
    """`target` is a port on 127.0.0.1, or the path of a Unix socket."""

    def __init__(self, target):
        self._target, self._connections = target, set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._forwarding_enabled, self._drop_marker = threading.Event(), None
        self._forwarding_enabled.set()
        _start_thread(self._accept_connections)

    def drop_connections(self):
        for connection in self._connections.copy():
            _shutdown_socket(connection)

    @contextmanager
    def pause_forwarding(self):
        """Keep connections open, but forward no data."""
        self._forwarding_enabled.clear()
        try:
            yield
        finally:
            self._forwarding_enabled.set()

    @contextmanager
    def drop_responses_to(self, marker):
        """Forward requests containing `marker`, then drop the connection before the response."""
        self._drop_marker = marker
        try:
            yield
        finally:
            self._drop_marker = None

    def close(self):
        _shutdown_socket(self._listener)
        self._listener.close()
        self.drop_connections()

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                _start_thread(self._relay_connection, self._listener.accept()[0])

    def _relay_connection(self, client):
        is_port = isinstance(self._target, int)
        server = socket.socket(socket.AF_INET if is_port else socket.AF_UNIX)
        with client, server, suppress(OSError):
            server.connect(("127.0.0.1", self._target) if is_port else self._target)
            for connection in (client, server) if is_port else (client,):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connections.add(client)
            should_drop = threading.Event()
            response_thread = _start_thread(
                self._forward_data, server, client, lambda _: not should_drop.is_set()
            )

            def inspect_request(request):
                if (marker := self._drop_marker) and marker in request:
                    should_drop.set()
                return True

            self._forward_data(client, server, inspect_request)
            response_thread.join()
        self._connections.discard(client)

    def _forward_data(self, source, destination, should_forward):
        with suppress(OSError):
            while (data := source.recv(65536)) and should_forward(data):
                self._forwarding_enabled.wait()
                destination.sendall(data)
        _shutdown_socket(source)
        _shutdown_socket(destination)


def _shutdown_socket(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _start_thread(target, *arguments):
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
