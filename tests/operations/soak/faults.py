"""Injectable faults. Each is a context manager that is active until it exits."""

import resource
import signal
from contextlib import contextmanager, suppress

from store.events import ChangeCommitted
from tests.support.postgres import kill_postgres

COMMIT_MARKER = f"{ChangeCommitted.TOPIC}\0".encode()
"""Matches a commit: the event's topic is followed by its state's length. No query has that NUL."""


@contextmanager
def kill_server(deployment, random):
    random.choice(deployment.servers).kill()
    yield


@contextmanager
def kill_follower(deployment, random):
    deployment.follower.kill()
    yield


@contextmanager
def kill_asterisk(deployment, random):
    deployment.asterisk.stop(signal.SIGKILL)
    yield
    deployment.asterisk.start()


@contextmanager
def crash_postgres(deployment, random):
    kill_postgres(deployment.cluster.directory, with_children=random.random() < 0.5)
    yield
    deployment.cluster.start()


@contextmanager
def drop_connections(deployment, random):
    proxies = [deployment.ami_proxy, *(service.database_proxy for service in deployment.services)]
    for proxy in random.sample(proxies, random.randint(1, len(proxies))):
        proxy.drop_connections()
    yield


def drop_commit_responses(deployment, random):
    """Let commits succeed, but drop the database's response to the server."""
    return random.choice(deployment.servers).database_proxy.drop_responses_to(COMMIT_MARKER)


def pause_ami(deployment, random):
    return deployment.ami_proxy.pause_forwarding()


@contextmanager
def make_directory_read_only(deployment, random):
    deployment.asterisk.config_dir.chmod(0o555)
    try:
        yield
    finally:
        deployment.asterisk.config_dir.chmod(0o755)


@contextmanager
def simulate_full_disk(deployment, random):
    """A limit on file size stops a write part way, as a full disk does, and needs no mount."""
    process, size = deployment.follower.process, random.randrange(500)

    def set_file_size_limit(max_bytes):
        with suppress(ProcessLookupError):
            if process.poll() is None:
                resource.prlimit(
                    process.pid, resource.RLIMIT_FSIZE, (max_bytes, resource.RLIM_INFINITY)
                )

    set_file_size_limit(size)
    yield
    set_file_size_limit(resource.RLIM_INFINITY)


FAULTS = [
    kill_server,
    kill_follower,
    kill_asterisk,
    crash_postgres,
    drop_connections,
    drop_commit_responses,
    pause_ami,
    make_directory_read_only,
    simulate_full_disk,
]
