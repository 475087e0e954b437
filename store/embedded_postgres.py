"""An embedded PostgreSQL cluster in the data directory.

The first process that needs the server starts it, any process restarts it, and the last one stops
it. It listens only on a Unix socket, in a directory with mode 0700.
"""

import fcntl
import os
import pwd
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

from domain.errors import UnavailableError
from domain.messages import Message, make_message
from store.background import run_periodically
from store.executables import find_postgres_program

CLUSTER_DIRECTORY = "postgres"
_SERVER_OPTIONS = (
    "-k .. -c listen_addresses= -c shared_buffers=256MB -c max_wal_size=4GB -c jit=off"
    " -c log_min_error_statement=panic -c log_error_verbosity=terse"  # No data in its log.
)
# Without a standby, a new partition of calls is synced to disk once and skips the WAL.
_NO_STANDBY_OPTIONS = "-c wal_level=minimal -c max_wal_senders=0"
# By default glibc returns each sort's memory to the kernel, which must zero it for the next.
_MALLOC_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
_SOCKET_NAME = ".s.PGSQL.5432"
_MAX_SOCKET_PATH_BYTES = 100
_CONTROL_TIMEOUT_SECONDS = 600
_MIN_FREE_BYTES = 16 << 20  # One WAL segment.


@contextmanager
def run_embedded_postgres(data_directory: Path, version: int | None = None) -> Iterator[str]:
    """Run the cluster in `data_directory`, and yield its conninfo.

    A missing cluster is created, with the installed major version that is nearest to `version`.
    """
    with (
        open_cluster(data_directory / CLUSTER_DIRECTORY) as cluster,
        (cluster.directory / "users.lock").open() as users_lock,
    ):
        try:
            with cluster.acquire_control_lock():
                fcntl.flock(users_lock, fcntl.LOCK_SH)
                cluster.create_if_missing(version)
                cluster.start()
            with run_periodically("private cluster", cluster.restart_if_stopped, 0.5):
                yield cluster.url
        finally:
            with cluster.acquire_control_lock(), suppress(BlockingIOError):
                fcntl.flock(users_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                cluster.stop()


@contextmanager
def open_cluster(
    directory: Path, server_options: str = _NO_STANDBY_OPTIONS
) -> Iterator["PostgresCluster"]:
    """Yield the cluster in `directory`, without starting it.

    libpq needs a short socket path with no comma, so any other `directory` is reached through a
    temporary symlink.
    """
    socket_directory = directory = directory.resolve()
    with ExitStack() as stack:
        if len(bytes(directory / _SOCKET_NAME)) > _MAX_SOCKET_PATH_BYTES or "," in str(directory):
            link_directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="switchbook-"))
            socket_directory = Path(link_directory, "postgres")
            socket_directory.symlink_to(directory)
        yield PostgresCluster(directory, socket_directory, server_options)


class PostgresCluster:
    """Creates, starts and stops one cluster. File locks coordinate the processes that use it."""

    def __init__(self, directory: Path, socket_directory: Path, server_options: str) -> None:
        self.directory = directory
        self.pgdata_directory = directory / "cluster"
        self.upgraded_pgdata_directory = directory / "upgraded"
        """Exists only between the two renames that complete an upgrade."""
        self._server_options = server_options
        # The empty hostaddr overrides PGHOSTADDR, which would redirect clients to another server.
        self.url = make_conninfo(
            host=str(socket_directory), hostaddr="", port=5432, user="switchbook", dbname="postgres"
        )
        directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        directory.mkdir(mode=0o700, exist_ok=True)
        directory.chmod(0o700)
        self._owner = _get_cluster_owner(directory) if os.geteuid() == 0 else None
        if self._owner:
            os.chown(directory, *self._owner)
        for name in ("users.lock", "control.lock"):
            (directory / name).touch()
            if self._owner:
                os.chown(directory / name, *self._owner, follow_symlinks=False)

    @contextmanager
    def acquire_control_lock(self) -> Iterator[None]:
        """Hold the inter-process lock that serializes creating, starting and stopping."""
        with (self.directory / "control.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def read_version(self) -> int | None:
        """Return the cluster's major version, or None if it has not been created."""
        version_file = self.pgdata_directory / "PG_VERSION"
        return int(version_file.read_text()) if version_file.exists() else None

    def create_if_missing(self, version: int | None = None) -> None:
        if self.pgdata_directory.exists():
            return
        if self.upgraded_pgdata_directory.exists():
            self.upgraded_pgdata_directory.rename(self.pgdata_directory)
            return
        self._wait_until_ready()
        shutil.rmtree(self.directory / "new", ignore_errors=True)
        options = ("-D{}/new", "-Uswitchbook", "-Atrust", "-EUTF8", "--no-locale")
        self.run_program("initdb", *options, version=version)
        (self.directory / "new").rename(self.pgdata_directory)

    def start(self) -> None:
        if self._wait_until_ready():
            return
        # PostgreSQL would mistake a zombie, or a process that reuses the PID, for a live server.
        for stale_file in (
            self.pgdata_directory / "postmaster.pid",
            self.directory / f"{_SOCKET_NAME}.lock",
        ):
            stale_file.unlink(missing_ok=True)
        self._run_pg_ctl(
            "start", "-l{}/postgres.log", "-o", f"{_SERVER_OPTIONS} {self._server_options}"
        )

    def restart_if_stopped(self) -> None:
        if not self._has_processes():
            with self.acquire_control_lock():
                self.start()

    def stop(self) -> None:
        if self._wait_until_ready():
            self._run_pg_ctl("stop", "-mfast")

    def run_program(self, program: str, *arguments: str, version: int | None = None) -> None:
        """Run a PostgreSQL `program`. `{}` in `arguments` expands to the cluster's directory.

        `version` is the preferred major version, and applies only until the cluster is created.

        PostgreSQL refuses to run as root, and its user may be unable to traverse the path to the
        directory (under /root, for example). Root therefore passes an open file descriptor.
        """
        path = self._find_program(program, version)
        with self._lock_directory(fcntl.LOCK_SH) as descriptor:
            directory_path = str(self.directory)
            owner_options: dict[str, Any] = {}
            if self._owner:
                directory_path = f"/proc/self/fd/{descriptor}"
                owner_options = {
                    "user": self._owner[0],
                    "group": self._owner[1],
                    "extra_groups": [],
                }
            result = subprocess.run(
                [path, *(argument.replace("{}", directory_path) for argument in arguments)],
                cwd="/",
                env={"PATH": os.defpath, **_MALLOC_ENVIRONMENT},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                start_new_session=True,
                pass_fds=[descriptor],
                **owner_options,
            )
        if result.returncode:
            raise self._make_program_error(program, result.stderr.strip())

    def _find_program(self, name: str, preferred_version: int | None) -> Path:
        version = self.read_version()
        if version is None:
            return find_postgres_program(name, preferred_version).path
        with suppress(UnavailableError):
            if (program := find_postgres_program(name, version)).version == version:
                return program.path
        raise UnavailableError(
            make_message(
                "The database in {path} needs PostgreSQL {version}, which is not installed. "
                "Its data is intact. Install that version (postgresql-{version} on Debian). "
                "To move to a later version, then run `switchbook postgres upgrade`.",
                path=str(self.pgdata_directory),
                version=version,
            )
        )

    def _run_pg_ctl(self, action: str, *arguments: str) -> None:
        self.run_program(
            "pg_ctl", action, "-D{}/cluster", f"-t{_CONTROL_TIMEOUT_SECONDS}", *arguments
        )

    def _wait_until_ready(self) -> bool:
        """Wait for startup, recovery or shutdown to end. Return whether the server is running."""
        deadline = time.monotonic() + _CONTROL_TIMEOUT_SECONDS
        while True:
            try:
                psycopg.connect(self.url, connect_timeout=5).close()
                return True
            except psycopg.OperationalError as error:
                if not self._has_processes():
                    return False
                if time.monotonic() > deadline:
                    raise self._make_program_error("postgres", str(error)) from error
            time.sleep(0.05)

    def _has_processes(self) -> bool:
        """Test the shared directory lock that server processes inherit from `run_program`."""
        try:
            with self._lock_directory(fcntl.LOCK_EX | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True

    @contextmanager
    def _lock_directory(self, lock_flags: int) -> Iterator[int]:
        descriptor = os.open(self.directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, lock_flags)
            yield descriptor
        finally:
            os.close(descriptor)

    def _make_program_error(self, program: str, output: str | Message) -> UnavailableError:
        if shutil.disk_usage(self.directory).free < _MIN_FREE_BYTES:
            output = make_message(
                "The disk of {path} is full; free some space.", path=str(self.directory)
            )
        return UnavailableError(
            make_message(
                "PostgreSQL's {program} failed: {output} See {log}.",
                program=program,
                output=output,
                log=str(self.directory / "postgres.log"),
            )
        )


def _get_cluster_owner(directory: Path) -> tuple[int, int]:
    """Return the UID and GID that run PostgreSQL when the caller is root.

    A service account's cluster keeps its owner under sudo.
    """
    for path in (directory, directory.parent):
        if (status := path.stat()).st_uid:
            return status.st_uid, status.st_gid
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return user.pw_uid, user.pw_gid
