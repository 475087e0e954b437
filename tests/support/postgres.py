"""PostgreSQL clusters for fault injection."""

import os
import signal
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict

from store.embedded_postgres import open_cluster
from tests.support.tcp_proxy import TcpProxy


@contextmanager
def start_unsupervised_cluster(directory, primary_url=None):
    """Yield a cluster that is not restarted after a crash: a standby if `primary_url` is set."""
    with open_cluster(directory, "-c wal_level=replica") as cluster:
        try:
            if primary_url:
                cluster.run_program(
                    "pg_basebackup", "-D{}/cluster", "-d", primary_url, "-RN", "-cfast"
                )
            cluster.create_if_missing()
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


def get_socket_directory(cluster):
    return conninfo_to_dict(cluster.url)["host"]


def open_cluster_proxy(cluster):
    return closing(TcpProxy(f"{get_socket_directory(cluster)}/.s.PGSQL.5432"))


def build_proxy_url(proxy):
    return f"postgresql://switchbook@127.0.0.1:{proxy.port}/postgres"


def query_scalar(cluster, query):
    """Return the first column of the first row, or None if there is no row."""
    with psycopg.connect(cluster.url, autocommit=True) as connection:
        cursor = connection.execute(query)
        return cursor.description and (cursor.fetchone() or [None])[0]


def read_postmaster_pid(directory):
    with suppress(FileNotFoundError, IndexError):
        return int((directory / "cluster/postmaster.pid").read_text().split()[0])


def find_child_pids(pid):
    for status_path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status_path.read_text():
                yield int(status_path.parent.name)


def kill_postgres(directory, with_children=False):
    """Kill the postmaster and return its PID.

    `with_children` simulates a power failure. Otherwise the backends survive briefly as orphans.
    """
    pid = read_postmaster_pid(directory)
    for target_pid in (pid, *(find_child_pids(pid) if with_children else ())):
        with suppress(ProcessLookupError):
            os.kill(target_pid, signal.SIGKILL)
    return pid
