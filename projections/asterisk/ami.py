"""A client for the Asterisk Manager Interface. Actions are sent in batches."""

import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from domain.errors import InvalidInputError, UnavailableError
from domain.messages import make_message
from projections.asterisk.versions import UnsupportedVersionError, require_supported_version

AmiMessage = dict[str, str]

AMI_TIMEOUT_SECONDS = 10.0
_ACTION_BATCH_SIZE = 200
"""Small enough that a batch's responses fit the socket buffer, so Asterisk never blocks."""
_MESSAGE_TERMINATOR = b"\r\n\r\n"
_LIST_TERMINATOR = b"\r\nEventList: Complete\r\n"


class AmiClient:
    """One AMI connection, for use by one thread. Only `abort` is thread-safe.

    Every method that contacts Asterisk raises `UnavailableError` on a connection error or timeout.
    """

    def __init__(self, url: str, timeout: float = AMI_TIMEOUT_SECONDS) -> None:
        try:
            parts = urlsplit(url)
            self._address = (parts.hostname or "", parts.port or 5038)
            if parts.scheme != "ami" or not (parts.hostname and parts.username):
                raise ValueError
        except ValueError:
            raise InvalidInputError(
                make_message("Write SWITCHBOOK_AMI_URL as ami://user:secret@host:port.")
            ) from None
        self.user = unquote(parts.username)
        self._secret = unquote(parts.password or "")
        self.timeout = timeout
        self._socket: socket.socket | None = None
        self._buffer = bytearray()
        self._is_aborted = False

    @property
    def is_open(self) -> bool:
        return self._socket is not None

    def open(self) -> None:
        """Connect and log in.

        Raises:
            UnsupportedVersionError: Asterisk is too old. The connection is closed.
        """
        try:
            self._socket = socket.create_connection(self._address, min(self.timeout, 3))
            self._get_socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError as error:
            raise self._handle_connection_error(error) from None
        self._buffer.clear()
        login = {"Action": "Login", "Username": self.user, "Secret": self._secret, "Events": "off"}
        self._write_actions([login], self.timeout)
        # The banner is a single line, so it is read together with the first response.
        response = self._read_until(_MESSAGE_TERMINATOR, "Login")
        if not is_success(_parse_message(response)):
            self.close()
            raise UnavailableError(
                make_message(
                    "Asterisk refused the AMI login. Compare SWITCHBOOK_AMI_URL with manager.conf."
                )
            )
        (settings,) = self.send_actions([{"Action": "CoreSettings"}])
        try:
            require_supported_version(settings.get("AsteriskVersion", ""), response.splitlines()[0])
        except UnsupportedVersionError:
            self.close()
            raise

    def close(self) -> None:
        connection = self._socket
        self._socket = None
        if connection:
            with connection, suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def abort(self) -> None:
        """Close the connection, failing the call in progress and every later call."""
        self._is_aborted = True
        self.close()

    def send_actions(
        self, actions: Sequence[AmiMessage], timeout: float | None = None
    ) -> list[AmiMessage]:
        """Return the response to each of `actions`, including error responses."""
        return [
            response for response, _ in self._exchange_messages(actions, timeout or self.timeout)
        ]

    def execute_actions(self, actions: Sequence[AmiMessage]) -> list[AmiMessage]:
        """Return the response to each of `actions`.

        Raises:
            UnavailableError: an action failed.
        """
        responses = self.send_actions(actions)
        for action, response in zip(actions, responses, strict=True):
            _require_success(action, response)
        return responses

    def evaluate_expressions(self, expressions: Iterable[str]) -> list[str]:
        """Return the value of each dialplan function call, such as `STRFTIME(0)`."""
        actions = [{"Action": "Getvar", "Variable": expression} for expression in expressions]
        return [response.get("Value", "") for response in self.execute_actions(actions)]

    def fetch_event_list(self, name: str, **headers: str) -> list[AmiMessage]:
        """Send the list action `name` with `headers`, and return its events."""
        action = {"Action": name, **headers}
        ((response, events),) = self._exchange_messages([action], self.timeout)
        if not response.get("Message", "").startswith("No Contacts found"):
            _require_success(action, response)
        return events

    def fetch_event_lists(self, actions: Sequence[AmiMessage]) -> list[list[AmiMessage]]:
        """Return each action's events. A failed action, as for an unknown name, has none."""
        return [events for _, events in self._exchange_messages(actions, self.timeout)]

    def get_astdb_values(self, keys: Iterable[str]) -> list[str | None]:
        """Return the value of each AstDB key, or None where the key does not exist."""
        event_lists = self.fetch_event_lists([_make_astdb_action("DBGet", key) for key in keys])
        return [events[0]["Val"] if events else None for events in event_lists]

    def get_astdb_tree(self, family: str) -> dict[str, str]:
        """Return the entries of an AstDB `family`, with the family prefix removed from the keys."""
        rows = self.fetch_event_list("DBGetTree", Family=family)
        return {row["Key"][len(family) + 2 :]: row["Val"] for row in rows}

    def run_command(self, command: str) -> str | None:
        """Return a console command's output, or None if the AMI user lacks the `command` right."""
        self._write_actions([{"Action": "Command", "Command": command}], self.timeout)
        response = self._read_until(_MESSAGE_TERMINATOR, "Command")
        if _parse_message(response).get("Message") == "Permission denied":
            return None
        lines = (line.partition("Output: ") for line in response.split("\r\n"))
        return "\n".join(output for _, separator, output in lines if separator)

    def reload_module(self, module: str, timeout: float) -> None:
        """Reload `module`, retrying for `timeout` seconds while another reload is in progress."""
        action = {"Action": "Reload", "Module": module}
        deadline = time.monotonic() + timeout
        while True:
            (response,) = self.send_actions([action], timeout)
            if response.get("Message") != "A reload is in progress" or time.monotonic() > deadline:
                return _require_success(action, response)
            time.sleep(0.05)

    def read_events(self, seconds: float) -> list[AmiMessage]:
        """Return the events that arrive within `seconds`.

        Once the `Events` action has enabled them, this connection must send no other action.
        """
        deadline = time.monotonic() + seconds
        try:
            while (remaining_seconds := deadline - time.monotonic()) > 0:
                self._get_socket().settimeout(remaining_seconds)
                with suppress(TimeoutError):
                    if not (received := self._get_socket().recv(1 << 18)):
                        raise ConnectionResetError("the connection was closed")
                    self._buffer += received
        except OSError as error:
            raise self._handle_connection_error(error) from None
        *messages, self._buffer = self._buffer.split(_MESSAGE_TERMINATOR)
        return [_parse_message(message.decode(errors="replace")) for message in messages]

    def _exchange_messages(
        self, actions: Sequence[AmiMessage], timeout: float
    ) -> Iterator[tuple[AmiMessage, list[AmiMessage]]]:
        """Yield each action's response, with its events if the response starts an event list."""
        for start in range(0, len(actions), _ACTION_BATCH_SIZE):
            batch = actions[start : start + _ACTION_BATCH_SIZE]
            self._write_actions(batch, timeout)
            for action in batch:
                response = _parse_message(self._read_until(_MESSAGE_TERMINATOR, action["Action"]))
                events: list[str] = []
                if response.get("EventList") == "start":
                    *events, _ = self._read_until(_LIST_TERMINATOR, action["Action"]).split(
                        _MESSAGE_TERMINATOR.decode()
                    )
                    self._read_until(_MESSAGE_TERMINATOR, action["Action"])
                yield response, list(map(_parse_message, events))

    def _write_actions(self, actions: Sequence[AmiMessage], timeout: float) -> None:
        try:
            self._get_socket().settimeout(timeout)
            self._get_socket().sendall("".join(map(_format_action, actions)).encode())
        except OSError as error:
            raise self._handle_connection_error(error) from None

    def _read_until(self, terminator: bytes, action: str) -> str:
        search_offset = 0
        try:
            while (index := self._buffer.find(terminator, search_offset)) < 0:
                search_offset = max(0, len(self._buffer) - len(terminator))
                if not (received := self._get_socket().recv(1 << 18)):
                    raise ConnectionResetError("the connection was closed")
                self._buffer += received
        except TimeoutError:
            self.close()
            raise UnavailableError(
                make_message(
                    "Asterisk did not finish {action} in time. See its log.", action=action
                )
            ) from None
        except OSError as error:
            raise self._handle_connection_error(error) from None
        text = self._buffer[:index].decode(errors="replace")
        del self._buffer[: index + len(terminator)]
        return text

    def _get_socket(self) -> socket.socket:
        if (connection := self._socket) and not self._is_aborted:
            return connection
        raise ConnectionResetError("the connection was closed")

    def _handle_connection_error(self, error: OSError) -> UnavailableError:
        self.close()
        return UnavailableError(
            make_message(
                "Asterisk cannot be reached at {address}: {cause}. Check that it is running.",
                address="{}:{}".format(*self._address),
                cause=error.strerror or str(error),
            )
        )


def is_success(response: AmiMessage) -> bool:
    return response.get("Response") == "Success"


def make_astdb_write_action(key: str, value: str | None) -> AmiMessage:
    """Return the action that sets the AstDB `key`, or deletes it if `value` is None."""
    return (
        _make_astdb_action("DBDel", key)
        if value is None
        else _make_astdb_action("DBPut", key) | {"Val": value}
    )


def _make_astdb_action(action: str, key: str) -> AmiMessage:
    family, _, name = key.partition("/")
    return {"Action": action, "Family": family, "Key": name}


def _require_success(action: AmiMessage, response: AmiMessage) -> None:
    if not is_success(response):
        raise UnavailableError(
            make_message(
                "Asterisk refused {action}: {cause}. Run `switchbook pbx check`.",
                action=f"{action['Action']} {action.get('Module', '')}".strip(),
                cause=response.get("Message", "").rstrip(".\n"),
            )
        )


def _format_action(action: AmiMessage) -> str:
    lines = "\r\n".join([f"{name}: {value}" for name, value in action.items()])
    if lines.count("\n") != len(action) - 1:
        raise ValueError("action must not contain a line break, which would start another action")
    return lines + "\r\n\r\n"


def _parse_message(text: str) -> AmiMessage:
    pairs = [line.partition(": ") for line in text.split("\r\n")]
    return {name: value for name, _, value in pairs}
