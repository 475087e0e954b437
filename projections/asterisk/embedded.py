"""An embedded Asterisk on loopback, for the demo and the tests. Its data persists between runs."""

import json
import os
import secrets
import select
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from domain.errors import UnavailableError
from domain.messages import make_message
from projections.asterisk.ami import AmiClient
from projections.asterisk.embedded_config import WORKING_DIRECTORY, write_embedded_config
from projections.asterisk.node_lease import try_lock_directory
from projections.asterisk.versions import UnsupportedVersionError
from store.executables import find_program

_EXIT_TIMEOUT_MILLISECONDS = 60_000


@contextmanager
def run_embedded_asterisk(directory: Path) -> Iterator["EmbeddedAsterisk"]:
    """Run Asterisk in `directory` until the context exits.

    Raises:
        UnavailableError: Asterisk is not installed, fails to start, or already runs there.
    """
    with try_lock_directory(directory) as is_acquired:
        if not is_acquired:
            raise UnavailableError(
                make_message(
                    "An Asterisk is already running in {directory}.", directory=str(directory)
                )
            )
        asterisk = EmbeddedAsterisk(directory.resolve())
        try:
            asterisk.start()
            yield asterisk
        finally:
            asterisk.stop()


class EmbeddedAsterisk:
    """An Asterisk child process. It reuses the ports of the previous run if they are free."""

    def __init__(self, directory: Path) -> None:
        program = find_program("asterisk")
        if program is None:
            raise UnavailableError(
                make_message("Asterisk is not installed. Install version 20 or later.")
            )
        self.directory = directory
        self._program = program
        self.config_dir = directory / "etc"
        self.log_path = directory / "log/messages.log"
        self.cdr_dir = directory / "log/cdr-csv"
        self.recordings_dir = directory / "spool/monitor"
        self.process: subprocess.Popen[bytes] | None = None
        directory.chmod(0o700)
        self._kill_orphaned_process()
        ports_path = directory / "ports.json"
        previous_sip_port, ami_port = (
            json.loads(ports_path.read_text()) if ports_path.exists() else (0, 0)
        )
        self.sip_port = _find_free_port(socket.SOCK_DGRAM, previous_sip_port)
        ami_port = _find_free_port(socket.SOCK_STREAM, ami_port)
        ports_path.write_text(json.dumps([self.sip_port, ami_port]))
        secret = secrets.token_hex(16)
        self.ami_url = f"ami://switchbook:{secret}@127.0.0.1:{ami_port}"
        write_embedded_config(directory, program, self.sip_port, ami_port, secret)

    def start(self) -> None:
        """Start Asterisk and wait until it has booted. After `stop`, it reuses the same ports."""
        with (self.directory / "log/console.log").open("w") as console_log:
            self.process = subprocess.Popen(
                self._build_command_line("-f"),
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=console_log,
                stderr=console_log,
                start_new_session=True,
            )
        deadline = time.monotonic() + 120
        ami = AmiClient(self.ami_url)
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                ami.open()
            except UnsupportedVersionError:
                raise
            except UnavailableError:
                pass
            else:
                ami.close()
                if "fully booted" in self.run_command("core waitfullybooted"):
                    return
            time.sleep(0.03)
        raise UnavailableError(
            make_message("Asterisk did not start. See {log}.", log=console_log.name)
        )

    def stop(self, stop_signal: signal.Signals = signal.SIGTERM) -> None:
        """Send `stop_signal`, and kill the process if it has not exited after 3 seconds."""
        if self.process:
            self.process.send_signal(stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(3)
            self.process.kill()
            self.process.wait()

    def run_command(self, command: str) -> str:
        """Return the output of a console command, such as `queue show`."""
        result = subprocess.run(
            self._build_command_line("-rx", command),
            cwd=self.directory,
            capture_output=True,
            timeout=120,
        )
        return result.stdout.decode(errors="replace")

    def _build_command_line(self, *arguments: str) -> list[str]:
        return [str(self._program), "-C", f"{WORKING_DIRECTORY}/etc/asterisk.conf", *arguments]

    def _kill_orphaned_process(self) -> None:
        """Kill the Asterisk that a killed run left behind. A reused PID has a different `cwd`."""
        with suppress(OSError, ValueError):
            pid = int((self.directory / "run/asterisk.pid").read_text())
            descriptor = os.pidfd_open(pid)
            try:
                if Path(f"/proc/{pid}/cwd").readlink() == self.directory:
                    signal.pidfd_send_signal(descriptor, signal.SIGKILL)
                    # `cwd` disappears when the main thread exits, but the sockets stay bound until
                    # the last thread does. Only then does the pidfd become readable.
                    poller = select.poll()
                    poller.register(descriptor, select.POLLIN)
                    poller.poll(_EXIT_TIMEOUT_MILLISECONDS)
            finally:
                os.close(descriptor)


def _find_free_port(socket_type: socket.SocketKind, preferred_port: int) -> int:
    with socket.socket(type=socket_type) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, socket_type == socket.SOCK_STREAM)
        try:
            probe.bind(("127.0.0.1", preferred_port))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
