"""Prevents a store from overwriting a PBX whose configuration its log does not contain."""

import time
from datetime import timedelta
from pathlib import Path

from domain.errors import ConflictError, UnavailableError
from domain.messages import Message, format_truncated_list, make_message
from projections.asterisk import owner_record
from projections.asterisk.ami import AmiClient
from projections.asterisk.generated_files import DIALPLAN_FILE, PJSIP_FILE
from projections.asterisk.inventory import (
    FileInventory,
    find_unknown_phones,
    read_astdb_inventory,
    read_file_inventory,
)
from projections.asterisk.owner_record import LogEntryId, OwnerRecord
from projections.asterisk.readback import read_running_version
from store.events import LEDGER_ID
from store.reader import StoreReader
from store.state import StoreState

MAX_REPLICATION_LAG = timedelta(minutes=10)
"""A promoted standby that was further behind than this is treated as an old backup."""
_VERIFICATION_INTERVAL_SECONDS = 30


class OwnershipConflictError(ConflictError):
    """The PBX must not be written to until it is adopted."""

    def __init__(self, cause: Message, record: OwnerRecord | None, *, is_in_astdb: bool) -> None:
        super().__init__(
            make_message(
                "{cause} The PBX is left untouched. Connect the right store, or run "
                "`switchbook pbx adopt` on the PBX's host to replace its configuration.",
                cause=cause,
            )
        )
        self.cause = cause
        self.record = record
        self.is_in_astdb = is_in_astdb


class OwnershipGuard:
    """Compares one PBX's owner records with the log. With `ami=None`, only the files are used."""

    def __init__(self, store: StoreReader, directory: Path, node: str) -> None:
        self._store = store
        self._directory = directory
        self._node = node
        self._public_key = store.keys.public_key.hex()
        self._claimed_record: OwnerRecord | None = None
        self._verification_deadline = 0.0
        self._inventory_cache: tuple[FileInventory, str, Message | None] | None = None

    def verify_ownership(self, ami: AmiClient | None) -> list[OwnerRecord | None]:
        """Return the file's record and, with `ami`, AstDB's. This writes nothing.

        Raises:
            OwnershipConflictError: the PBX holds something that the log does not contain.
        """
        file_record = owner_record.read_file_record(self._directory)
        if cause := self._check_record(file_record) if file_record else self._check_files():
            raise OwnershipConflictError(cause, file_record, is_in_astdb=False)
        if ami is None:
            return [file_record]
        astdb_record = owner_record.read_astdb_record(ami)
        if astdb_record is None or astdb_record != file_record:
            cause = self._check_record(astdb_record) if astdb_record else self._check_astdb(ami)
            if cause and not self._overrides_astdb(file_record, astdb_record, ami):
                raise OwnershipConflictError(cause, astdb_record, is_in_astdb=True)
        return [file_record, astdb_record]

    def claim_pbx(self, state: StoreState, ami: AmiClient | None) -> None:
        """Verify ownership, then record `state` on the PBX. Call it before writing `state` there.

        Raises:
            OwnershipConflictError: as `verify_ownership`.
        """
        records = self.verify_ownership(ami)
        change = LogEntryId(number=state.number, digest=state.digest)
        is_due = time.monotonic() >= self._verification_deadline
        claimed_record = self._claimed_record
        if (
            is_due
            or not claimed_record
            or claimed_record.change != change
            or set(records) != {claimed_record}
        ):
            self._update_records(change, records, ami)
        if is_due:
            self._store.database.fetch_all(
                "UPDATE pbx_nodes SET ownership_verified_at = %s WHERE name = %s",
                [self._store.clock(), self._node],
            )
            self._verification_deadline = time.monotonic() + _VERIFICATION_INTERVAL_SECONDS

    def adopt_pbx(self, conflict: OwnershipConflictError, ami: AmiClient | None) -> None:
        """Record this store as the owner. Its follower then replaces the configuration."""
        state = self._store.state_cache.get_current_state()
        previous = conflict.record
        record = self._create_record(LogEntryId(number=state.number, digest=state.digest))
        if previous and not self._log_contains(previous.change):
            record = record.model_copy(update={"discarded_change": previous.change})
        record = record.model_copy(update={"is_adoption_pending": ami is None})
        owner_record.write_file_record(self._directory, record)
        if ami:
            owner_record.write_astdb_record(ami, record)

    def _update_records(
        self, change: LogEntryId, records: list[OwnerRecord | None], ami: AmiClient | None
    ) -> None:
        record = self._create_record(change)
        # A state from before a failover must not be recorded with the lineage from after it.
        if not self._log_contains(change):
            raise UnavailableError(
                make_message("The log no longer has change {number}.", number=change.number)
            )
        for existing in filter(None, records):
            if (existing.change, existing.lineage) == (change, record.lineage):
                record = existing
        is_adoption_pending = ami is None and bool(records[0] and records[0].is_adoption_pending)
        record = record.model_copy(update={"is_adoption_pending": is_adoption_pending})
        if ami and records[1] != record:
            owner_record.write_astdb_record(ami, record)
        if records[0] != record:
            try:
                owner_record.write_file_record(self._directory, record)
            except UnavailableError:
                # With AstDB's copy written, a full disk need not block a change that needs no file.
                if ami is None:
                    raise
        self._claimed_record = record

    def _create_record(self, change: LogEntryId) -> OwnerRecord:
        return OwnerRecord(
            public_key=self._public_key,
            change=change,
            lineage=owner_record.read_lineage(self._store.database),
            written_at=self._store.clock(),
        )

    def _check_record(self, record: OwnerRecord) -> Message | None:
        """Return why `record` is not this store's, or None if it is."""
        number = record.change.number
        if record.public_key != self._public_key:
            return make_message(
                "This PBX holds change {number} of another store ({store}).",
                number=number,
                store=record.public_key[:12],
            )
        if record.discarded_change and self._log_contains(record.discarded_change):
            return make_message("This PBX was adopted by a restored copy of this store.")
        if self._log_contains(record.change) or self._was_lost_in_failover(record):
            return None
        return _describe_missing_change(number)

    def _check_files(self) -> Message | None:
        """Check files that have no owner record, such as those of an earlier release."""
        inventory = read_file_inventory(self._directory)
        state = self._store.state_cache.get_current_state()
        if self._inventory_cache and self._inventory_cache[:2] == (inventory, state.digest):
            return self._inventory_cache[2]
        cause = None
        if usernames := find_unknown_phones(self._store, state.configuration, inventory):
            cause = _describe_unknown_phones(usernames)
        elif not all(map(state.configuration.find_including_deleted, inventory.object_ids)):
            cause = make_message(
                "This PBX holds groups, queues or trunks that this store does not know."
            )
        self._inventory_cache = inventory, state.digest, cause
        return cause

    def _check_astdb(self, ami: AmiClient) -> Message | None:
        """Check AstDB keys that have no owner record."""
        inventory = read_astdb_inventory(ami)
        state = self._store.state_cache.get_current_state()
        is_known = state.configuration.find_including_deleted
        if usernames := [
            name for name, phone_id in inventory.phone_ids.items() if not is_known(phone_id)
        ]:
            return _describe_unknown_phones(sorted(usernames))
        if inventory.phone_ids and inventory.change_number > state.number:
            return _describe_missing_change(inventory.change_number)
        return None

    def _overrides_astdb(
        self, file_record: OwnerRecord | None, astdb_record: OwnerRecord | None, ami: AmiClient
    ) -> bool:
        """Return True if the PBX was adopted while AMI was unreachable, so AstDB is stale.

        Asterisk must be running the directory's files, or `ami` may lead to a different PBX.
        """
        if not (file_record and file_record.is_adoption_pending):
            return False
        if astdb_record and astdb_record.written_at > file_record.written_at:
            return False
        return all(
            read_running_version(ami, file)
            == file.render(file.parse_blocks(file.read(self._directory))).version
            for file in (DIALPLAN_FILE, PJSIP_FILE)
        )

    def _log_contains(self, change: LogEntryId) -> bool:
        """Each digest covers the one before it, so this verifies all earlier changes too."""
        return not change.number or bool(
            self._store.database.fetch_all(
                """SELECT 1 FROM switchbook_events WHERE originator_id = %s
                   AND originator_version = %s AND encode(digest, 'hex') = %s""",
                [LEDGER_ID, change.number, change.digest],
            )
        )

    def _was_lost_in_failover(self, record: OwnerRecord) -> bool:
        """Point-in-time recovery also starts a timeline, so the replication lag is bounded too."""
        before = record.lineage
        after = owner_record.read_lineage(self._store.database)
        if not (before and after and before.database_id == after.database_id):
            return False
        (row,) = self._store.database.fetch_all(
            """SELECT greatest(max(ownership_verified_at), pg_last_xact_replay_timestamp())
                   >= %s AS is_recent FROM pbx_nodes WHERE name = %s""",
            [record.written_at - MAX_REPLICATION_LAG, self._node],
        )
        return after.timeline > before.timeline and bool(row["is_recent"])


def _describe_missing_change(number: int) -> Message:
    return make_message(
        "This PBX holds change {number}, which is not in this store's log. "
        "The store may be an old backup.",
        number=number,
    )


def _describe_unknown_phones(usernames: list[str]) -> Message:
    return make_message(
        "This PBX holds phones that this store does not know: {usernames}.",
        usernames=format_truncated_list(usernames),
    )
