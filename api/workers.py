"""The background workers of a server. Each is a context manager that runs until it exits."""

import logging
import threading
from collections.abc import Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from functools import partial
from pathlib import Path

from api.container import Container
from api.monitoring.log_capture import SystemLogHandler
from api.monitoring.senders import create_senders
from api.settings import EnvironmentSettings
from application.alerts.delivery import OutboxDispatcher
from application.alerts.disk_check import DISK_CHECK_INTERVAL_SECONDS, DiskCheck
from application.alerts.monitor import EVALUATION_INTERVAL_SECONDS
from application.calls.purge_scheduler import PurgeScheduler
from domain.errors import InvalidInputError, UnavailableError
from domain.messages import make_message
from projections.asterisk.follower import FollowerOptions, run_pbx_follower
from projections.asterisk.log_tail import AsteriskLogTailer, find_asterisk_log
from projections.calls.live.tail import CdrTailer
from store.background import run_periodically
from store.database import Connection
from store.state_cache import watch_event_store
from store.system_log import LogSource, delete_expired_log_records

_MAX_BACKOFF_SECONDS = 30


@contextmanager
def run_log_workers(container: Container) -> Iterator[None]:
    """Follow other processes' commits, and keep the history projection current."""
    with (
        watch_event_store(container.database, container.store.state_cache),
        run_periodically("history", container.history_projection.catch_up, 1),
    ):
        yield


@contextmanager
def run_commit_timer(container: Container) -> Iterator[None]:
    """Build the metrics registry, so that commits are timed before the first scrape."""
    _ = container.metrics
    yield


def run_plan_projection(container: Container) -> AbstractContextManager[None]:
    """Keep the plan projection current."""
    return run_periodically("plans", container.plan_projection.process_new_events, 5)


def run_trial_expiry(container: Container) -> AbstractContextManager[None]:
    """Revert expired trials. Every server tries, and only one commit succeeds."""
    return run_periodically("trials", container.trials.revert_due_trials, 0.25)


@contextmanager
def run_request_workers(container: Container) -> Iterator[None]:
    """Commit due change requests, end stale ones, and queue their notifications.

    Reassessing a large request is slow, so it has its own thread and delays no commit.
    """
    scheduler = container.request_scheduler
    with (
        run_periodically("due requests", scheduler.commit_due_requests, 0.5),
        run_periodically("stale requests", scheduler.refresh_open_requests, 0.5),
        run_periodically("request notifications", container.request_notifier.process_new_events, 1),
    ):
        yield


def run_pbx_worker(container: Container) -> AbstractContextManager[object]:
    """Apply the log to this host's Asterisk, if one is configured."""
    if not (container.settings.asterisk_dir or container.settings.ami_url):
        return nullcontext()
    return run_pbx_follower(container.store, build_follower_options(container.settings))


@contextmanager
def run_call_workers(container: Container) -> Iterator[None]:
    """Load the live PBX's CDRs as calls end, and purge calls past their retention."""
    with ExitStack() as stack:
        if cdr_directory := container.settings.cdr_dir:
            tailer = create_cdr_tailer(container, cdr_directory)
            stack.enter_context(run_periodically("Loading live calls", tailer.catch_up, 0.25))
            stack.callback(tailer.stop_event.set)
        if retention_days := container.settings.retention_days:
            scheduler = PurgeScheduler(container.store, container.recording_storage, retention_days)
            stack.enter_context(run_periodically("Purging old calls", scheduler.purge_or_defer, 60))
        yield


@contextmanager
def run_webhook_worker(container: Container) -> Iterator[None]:
    """Post each change to the webhook, retrying failures with exponential backoff."""
    if not container.settings.webhook_url:
        yield
        return
    from api.monitoring.webhook_client import WebhookClient
    from api.monitoring.webhook_dispatcher import WebhookDispatcher

    stop_event = threading.Event()
    backoff_seconds = 0.0
    dispatcher = WebhookDispatcher(container.store, WebhookClient(container.settings, stop_event))

    def dispatch_pending() -> None:
        nonlocal backoff_seconds
        try:
            while not stop_event.wait(backoff_seconds) and dispatcher.dispatch_batch():
                backoff_seconds = 0
            backoff_seconds = 0
        except UnavailableError:
            backoff_seconds = min(2 * backoff_seconds + 0.1, _MAX_BACKOFF_SECONDS)
            if not stop_event.is_set():
                raise

    with closing(dispatcher), run_periodically("webhook", dispatch_pending, 0.25):
        try:
            yield
        finally:
            stop_event.set()


@contextmanager
def run_notification_workers(container: Container) -> Iterator[None]:
    """Deliver the outbox, in one thread for each destination so that none delays another."""
    stop_event = threading.Event()

    def dispatch_pending(dispatcher: OutboxDispatcher) -> None:
        while dispatcher.dispatch_next() and not stop_event.is_set():
            pass

    senders = create_senders(container.settings, container.store, container.nodes, stop_event)
    with ExitStack() as stack:
        for sender in senders:
            step = partial(dispatch_pending, OutboxDispatcher(container.outbox, sender))
            stack.enter_context(run_periodically("notifications", step, 0.25))
        stack.callback(stop_event.set)
        yield


@contextmanager
def run_alert_workers(container: Container) -> Iterator[None]:
    """Raise, clear and deliver alerts. Any number of servers and followers may do so."""

    def delete_expired_records() -> None:
        container.alert_repository.delete_expired_records()
        container.outbox.delete_expired_records()
        container.endpoint_periods.delete_expired_records(container.store.clock())

    with (
        run_notification_workers(container),
        run_periodically("alerts", container.alert_monitor.run_checks, EVALUATION_INTERVAL_SECONDS),
        run_periodically("alert retention", delete_expired_records, 3600),
    ):
        yield


def run_disk_check(container: Container) -> AbstractContextManager[None]:
    """Report the disks of this host that are nearly full."""
    settings = container.settings
    directories = (
        settings.data,
        settings.asterisk_dir,
        settings.cdr_dir,
        settings.recordings_dir,
        settings.backup_dir,  # Last, since reading an unreachable NAS can block.
    )
    check = DiskCheck(
        container.alert_repository,
        container.store.clock,
        settings.node,
        list(filter(None, directories)),
        settings.disk_min_free_percent,
    )
    return run_periodically("disk check", check.check_disks, DISK_CHECK_INTERVAL_SECONDS)


@contextmanager
def run_system_log_workers(container: Container, source: LogSource = "server") -> Iterator[None]:
    """Copy this process's log, and the warnings of this host's Asterisk, to the system log."""
    store, settings = container.store, container.settings
    handler = SystemLogHandler(store, settings.node, source)

    def delete_expired_records() -> None:
        delete_expired_log_records(store.database, store.clock())

    def save_last_records() -> None:
        if not handler.is_failing:  # Waiting for a database that is down would delay the exit.
            with suppress(UnavailableError):
                handler.save_records()

    with ExitStack() as stack:
        logging.getLogger().addHandler(handler)
        stack.callback(logging.getLogger().removeHandler, handler)
        stack.callback(save_last_records)
        stack.enter_context(run_periodically("system log", handler.save_records, 0.5))
        stack.enter_context(run_periodically("system log retention", delete_expired_records, 3600))
        cdr_directory = settings.cdr_dir
        if path := settings.asterisk_log or (cdr_directory and find_asterisk_log(cdr_directory)):
            tailer = AsteriskLogTailer(store, settings.node, path)
            stack.enter_context(run_periodically("Asterisk's log", tailer.copy_new_lines, 1))
        yield


@contextmanager
def run_follower_workers(container: Container) -> Iterator[str]:
    """Drive this host's PBX, load its calls and raise alerts. Yield the node name."""
    with (
        run_system_log_workers(container, "follower"),
        watch_event_store(container.database, container.store.state_cache),
        run_pbx_follower(container.store, build_follower_options(container.settings)) as node,
        run_call_workers(container),
        run_alert_workers(container),
        run_disk_check(container),
    ):
        yield node


def build_follower_options(settings: EnvironmentSettings) -> FollowerOptions:
    if settings.asterisk_dir is None:
        raise InvalidInputError(
            make_message(
                "Set SWITCHBOOK_ASTERISK_DIR to Asterisk's configuration directory, "
                "such as /etc/asterisk."
            )
        )
    url = settings.ami_url.get_secret_value() if settings.ami_url else None
    is_named_after_host = "node" not in settings.model_fields_set
    return FollowerOptions(
        settings.node,
        settings.asterisk_dir.resolve(),
        url,
        is_named_after_host=is_named_after_host,
        geoip_database=settings.geoip_database,
    )


def create_cdr_tailer(container: Container, directory: Path) -> CdrTailer:
    def ingest_lines(connection: Connection, lines: bytes) -> None:
        from projections.calls.live.ingestion import ingest_cdr_lines

        configuration = container.store.state_cache.get_current_state().configuration
        ingest_cdr_lines(connection, lines, configuration, container.settings.node)

    return CdrTailer(container.database, directory, ingest_lines)


WORKERS = (
    run_system_log_workers,  # First, so that it records the start and stop of the others.
    run_alert_workers,
    run_call_workers,
    run_log_workers,
    run_commit_timer,
    run_disk_check,
    run_pbx_worker,
    run_plan_projection,
    run_request_workers,
    run_trial_expiry,
    run_webhook_worker,
)
