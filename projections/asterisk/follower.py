"""Follows the log for one node. One follower per node is active, and any others are on standby."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from domain.errors import UnavailableError
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.kinds import Agent
from projections.asterisk.activity_observer import run_activity_observer
from projections.asterisk.ami import AMI_TIMEOUT_SECONDS, AmiClient
from projections.asterisk.call_observer import run_call_observer
from projections.asterisk.desired_state import DesiredState
from projections.asterisk.dialplan_logic import get_context_name
from projections.asterisk.generated_files import DIALPLAN_FILE, GENERATED_FILES
from projections.asterisk.health_observer import run_health_observer
from projections.asterisk.node_lease import (
    NodeLease,
    choose_node_name,
    register_node,
    try_lock_directory,
)
from projections.asterisk.observed_state import ObservedState
from projections.asterisk.ownership import OwnershipConflictError, OwnershipGuard
from projections.asterisk.security_observer import run_security_observer
from projections.asterisk.superseded_contexts import find_superseded_contexts
from projections.asterisk.synchronizer import PbxSynchronizer
from projections.asterisk.versions import UnsupportedVersionError
from store.background import run_periodically
from store.geoip import CountryLookup
from store.reader import StoreReader
from store.state import StoreState

logger = logging.getLogger(__name__)

_STOP_POLL_INTERVAL_SECONDS = 0.1
"""The interval between checks of the stop event. A change wakes the follower immediately."""
_HEARTBEAT_INTERVAL_SECONDS = 1.0
_BACKOFF_SECONDS = (0.25, 0.25, 0.5, 1, 2, 4, 8)
"""Retry delays. They grow because each attempt may reload a PBX that is handling calls."""


@dataclass(frozen=True)
class FollowerOptions:
    """A follower's settings. If `ami_url` is None, the files are written but not loaded."""

    node: str
    directory: Path
    ami_url: str | None
    drift_check_interval_seconds: float = 30
    ami_timeout_seconds: float = AMI_TIMEOUT_SECONDS
    is_named_after_host: bool = False
    """`node` defaulted to the host name, so another directory on this host is another node."""
    geoip_database: Path | None = None


@contextmanager
def run_pbx_follower(store: StoreReader, options: FollowerOptions) -> Iterator[str]:
    """Run a follower in a background thread, and yield its node's name.

    The caller must keep `store.state_cache` current.
    """
    follower = PbxFollower(store, options)
    name = follower.register_node()
    with run_periodically("pbx", follower.run, 0.25):
        try:
            yield name
        finally:
            follower.stop()


class PbxFollower:
    """Keeps one PBX synchronized with the log, and repairs drift periodically."""

    def __init__(self, store: StoreReader, options: FollowerOptions) -> None:
        self._store = store
        self._options = options
        self._node = options.node
        self._ami = (
            AmiClient(options.ami_url, options.ami_timeout_seconds) if options.ami_url else None
        )
        self._stop_event = threading.Event()
        self._desired = DesiredState(store.secret_store.get_secret)
        self._state = StoreState()
        self._written_state: StoreState | None = None
        self._is_standby = False
        self._is_synchronized = False
        self._is_version_refused = False
        self._attempt_count = 0
        self._guard = OwnershipGuard(store, options.directory, self._node)

    def stop(self) -> None:
        self._stop_event.set()
        if self._ami:
            self._ami.abort()

    def register_node(self) -> str:
        """Register the node in the database, and return its name."""
        database = self._store.database
        options = self._options
        if options.is_named_after_host:
            self._node = choose_node_name(database, options.node, options.directory)
        register_node(database, self._node, bool(self._ami))
        self._guard = OwnershipGuard(self._store, options.directory, self._node)
        return self._node

    def run(self) -> None:
        """Follow the log until `stop` is called, or return if another follower is active."""
        try:
            self._guard.verify_ownership(None)
            self._follow_or_stand_by()
        except OwnershipConflictError as conflict:
            self._wait_for_adoption(conflict)

    def _wait_for_adoption(self, conflict: OwnershipConflictError | None) -> None:
        """Report `conflict` until it ends. The directory's lock stays free for the PBX's owner."""
        with ExitStack() as stack:
            if self._ami:
                stack.callback(self._ami.close)
            lease = NodeLease(
                stack.enter_context(self._store.database.connect()), self.register_node()
            )
            if not lease.try_acquire(self._options.directory):
                return
            self._written_state = None
            reported_reason = None
            while conflict:
                if conflict.message != reported_reason:
                    logger.error("%s: %s", self._node, conflict)
                    lease.require_adoption(conflict.message, bool(self._ami))
                    reported_reason = conflict.message
                if self._stop_event.wait(_HEARTBEAT_INTERVAL_SECONDS):
                    return
                lease.get_live_change()
                conflict = self._recheck_conflict(conflict)
        logger.info("%s: the ownership conflict has ended.", self._node)

    def _recheck_conflict(self, conflict: OwnershipConflictError) -> OwnershipConflictError | None:
        ami = self._ami if conflict.is_in_astdb else None
        try:
            if ami and not ami.is_open:
                ami.open()
            self._guard.verify_ownership(ami)
        except OwnershipConflictError as current_conflict:
            return current_conflict
        except UnavailableError:
            return conflict
        return None

    def _follow_or_stand_by(self) -> None:
        with ExitStack() as stack:
            if stack.enter_context(try_lock_directory(self._options.directory)):
                lease = NodeLease(
                    stack.enter_context(self._store.database.connect()), self.register_node()
                )
                if lease.try_acquire(self._options.directory):
                    self._is_standby = False
                    self._follow_log(lease)
                    return
        if not self._is_standby:
            logger.info("Another follower drives %s. This one stands by.", self._node)
        self._is_standby = True

    def _follow_log(self, lease: NodeLease) -> None:
        node = self._node
        with self._run_observers(url) if (url := self._options.ami_url) else nullcontext():
            while not self._stop_event.is_set():
                try:
                    self._advance_to_state(self._store.state_cache.get_current_state())
                    if self._ami:
                        self._run_sync_loop(self._ami, lease)
                    else:
                        self._run_without_ami(lease)
                except UnavailableError as error:
                    if self._stop_event.is_set():
                        break
                    if lease.record_failure(error.message, bool(self._ami and self._ami.is_open)):
                        logger.warning("%s: %s", node, error)
                    self._wait_for_change(
                        _BACKOFF_SECONDS[min(self._attempt_count, len(_BACKOFF_SECONDS) - 1)]
                    )
                finally:
                    self._is_synchronized = False
                    if self._ami:
                        self._ami.close()

    @contextmanager
    def _run_observers(self, ami_url: str) -> Iterator[None]:
        store, node = self._store, self._node
        with (
            run_security_observer(store, ami_url, CountryLookup(self._options.geoip_database)),
            run_activity_observer(store.database, node, ami_url, self._get_agent_usernames),
            run_health_observer(store, node, ami_url),
            run_call_observer(store, node, ami_url, self._get_synchronized_configuration),
        ):
            yield

    def _get_synchronized_configuration(self) -> Configuration | None:
        return self._state.configuration if self._is_synchronized else None

    def _get_agent_usernames(self) -> set[str] | None:
        if not self._is_synchronized:
            return None
        return {agent.sip_username for agent in self._state.configuration.all(Agent)}

    def _run_sync_loop(self, ami: AmiClient, lease: NodeLease) -> None:
        try:
            ami.open()
        except UnsupportedVersionError:
            self._is_version_refused = True
            self._attempt_count += 1
            raise
        except UnavailableError:
            self._attempt_count = 0
            # Asterisk would load the files when it restarts, even if it cannot run them.
            if not self._is_version_refused and not self._is_upgrade_pending():
                self._write_files()
            raise
        self._is_version_refused = False
        self._written_state = None
        self._attempt_count += 1
        self._guard.claim_pbx(self._state, ami)
        lease.record_connected()
        while not self._stop_event.is_set():
            observed = ObservedState(
                ami, self._options.directory, self._desired, lease.get_live_change()
            )
            for finding in filter(lease.record_drift, observed.drift):
                logger.warning("Repairing %s: %s", self._node, finding)
            synchronizer = PbxSynchronizer(ami, self._options.directory, self._desired, observed)
            synchronizer.apply_desired_state()
            lease.record_live_change(self._state.number, synchronizer.degradation_warning)
            self._attempt_count = 0
            self._is_synchronized = True
            next_drift_check_at = time.monotonic() + self._options.drift_check_interval_seconds
            while (
                remaining_seconds := next_drift_check_at - time.monotonic()
            ) > 0 and not self._stop_event.is_set():
                has_changed = self._wait_for_change(
                    min(remaining_seconds, _HEARTBEAT_INTERVAL_SECONDS)
                )
                self._guard.claim_pbx(self._state, ami)
                if has_changed:
                    synchronizer.apply_desired_state()
                    lease.record_live_change(self._state.number, synchronizer.degradation_warning)
                else:
                    lease.get_live_change()
            synchronizer.retry_host_resolution()

    def _is_upgrade_pending(self) -> bool:
        """Return True if the dialplan file lacks this logic, which may need new modules."""
        text = DIALPLAN_FILE.read(self._options.directory)
        return bool(text) and f"[{get_context_name('call')}]" not in text

    def _run_without_ami(self, lease: NodeLease) -> None:
        self._write_files()
        reason = make_message("No PBX is connected. The files are written; set SWITCHBOOK_AMI_URL.")
        lease.record_no_pbx(reason)
        logger.warning("%s", reason)
        while not self._stop_event.is_set():
            self._wait_for_change(_HEARTBEAT_INTERVAL_SECONDS)
            lease.get_live_change()
            self._write_files()

    def _write_files(self) -> None:
        """Write the generated files without loading them, for an Asterisk that starts later."""
        self._guard.claim_pbx(self._state, None)
        if self._written_state is not self._state:
            for file in GENERATED_FILES:
                old_text = file.read(self._options.directory)
                blocks = dict(self._desired.get_blocks(file))
                if file is DIALPLAN_FILE:
                    # Asterisk may be running calls although AMI is unreachable.
                    blocks |= find_superseded_contexts(file.parse_blocks(old_text), blocks)
                text = file.render(blocks).text
                if text != old_text:
                    file.write(self._options.directory, text)
            self._written_state = self._state

    def _wait_for_change(self, timeout: float) -> bool:
        """Return True if a change arrived within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while (
            remaining_seconds := deadline - time.monotonic()
        ) > 0 and not self._stop_event.is_set():
            if self._advance_to_state(
                self._store.state_cache.wait_for_change(
                    self._state, min(remaining_seconds, _STOP_POLL_INTERVAL_SECONDS)
                )
            ):
                return True
        return False

    def _advance_to_state(self, state: StoreState) -> bool:
        if state.digest == self._state.digest:
            return False
        changed_ids = self._store.state_cache.get_edited_ids(self._state, state)
        self._desired.apply_configuration(state.configuration, state.number, changed_ids)
        self._state = state
        return True
