"""Runs `pg_dump` or `pg_restore`, keeping secrets off the world-readable command line."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import Any

from domain.errors import UnavailableError
from domain.messages import Message, make_message
from store.database import Connection
from store.executables import find_postgres_program


@contextmanager
def run_postgres_client(
    program: str,
    connection: Connection,
    parameters: dict[str, Any],
    *arguments: str,
    dump_version: int | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Yield the running `program`, with piped stdin and stdout. Prefer the server's version.

    `dump_version` is the major version that wrote the input of `pg_restore`, if it is known.

    Raises:
        UnavailableError: `program` is not installed, is too old, or exits with a non-zero status.
    """
    server_version = get_server_version(connection)
    path, client_version = find_postgres_program(program, server_version)
    if program == "pg_dump" and client_version < server_version:
        raise UnavailableError(_describe_client_mismatch(program, client_version, server_version))
    environment = dict(os.environ)
    with NamedTemporaryFile("w") as service_file, TemporaryFile("w+") as stderr_file:
        print("[switchbook]", file=service_file)
        for name, value in parameters.items():
            if name == "password":  # A service file strips outer whitespace.
                environment["PGPASSWORD"] = value
            else:
                print(f"{name}={value}", file=service_file, flush=True)
        with subprocess.Popen(
            [path, "--dbname=service=switchbook", "--no-password", "--no-acl", *arguments],
            env=environment | {"PGSERVICEFILE": service_file.name},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr_file,
            bufsize=0,
        ) as process:
            try:
                yield process
            except BrokenPipeError:
                pass  # The process closed stdin. Its exit status is checked below.
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            stderr_file.seek(0)
            message = make_message(
                "PostgreSQL's {program} failed, and nothing was changed: {output}",
                program=program,
                output=stderr_file.read(2000).strip(),
            )
            if hint := _explain_versions(program, client_version, server_version, dump_version):
                message = make_message("{failure} {hint}", failure=message, hint=hint)
            raise UnavailableError(message)


def get_server_version(connection: Connection) -> int:
    return connection.info.server_version // 10_000


def _explain_versions(
    program: str, client_version: int, server_version: int, dump_version: int | None
) -> Message | None:
    """Return the difference between major versions that can explain a failure, if there is one."""
    if dump_version and dump_version > server_version:
        return make_message(
            "The backup was written by PostgreSQL {dump_version}, but this server is version "
            "{server_version}. Restore it into PostgreSQL {dump_version} or later.",
            dump_version=dump_version,
            server_version=server_version,
        )
    if client_version != server_version:
        return _describe_client_mismatch(program, client_version, server_version)
    return None


def _describe_client_mismatch(program: str, client_version: int, server_version: int) -> Message:
    return make_message(
        "The server is PostgreSQL {server_version}, but {program} is version {client_version}. "
        "Install the client of version {server_version} "
        "(postgresql-client-{server_version} on Debian).",
        program=program,
        client_version=client_version,
        server_version=server_version,
    )
