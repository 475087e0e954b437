"""What the store knows of its own backups: where they go, and how the last ones ended."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal
from uuid import UUID

from domain.frozen_model import FrozenModel
from domain.messages import Message
from store.database import Database

BackupForm = Literal["file", "directory"]


class BackupFailure(FrozenModel):
    """A failed backup that no later one on that host has made up for."""

    node: str
    failed_at: datetime
    error: Message


@dataclass(frozen=True)
class BackupStatus:
    """Before the first success, `counted_from` is when the store began to record backups."""

    counted_from: datetime
    has_succeeded: bool
    failures: list[BackupFailure]


class BackupStatusRepository:
    """Records the backups of the host `node`, and reads those of every host."""

    def __init__(self, database: Database, node: str) -> None:
        self._database = database
        self._node = node

    def find_repository_id(self, directory: Path) -> UUID | None:
        """Return the id of the repository that this host last found at `directory`."""
        row = self._database.fetch_one(
            "SELECT repository FROM backup_directories WHERE node = %s AND path = %s",
            [self._node, str(directory.resolve())],
        )
        return row["repository"] if row else None

    def save_repository_id(self, directory: Path, repository_id: UUID) -> None:
        self._database.fetch_all(
            """INSERT INTO backup_directories VALUES (%s, %s, %s)
               ON CONFLICT (node, path) DO UPDATE SET repository = excluded.repository""",
            [self._node, str(directory.resolve()), repository_id],
        )

    def record_success(self, form: BackupForm, now: datetime) -> None:
        """A file has no recordings, so it does not make up for a failed backup to a directory."""
        self._database.fetch_all(
            """WITH resolved AS (
                   DELETE FROM backup_failures WHERE node = %s AND form IN ('file', %s))
               UPDATE backup_status SET counted_from = %s, has_succeeded = true""",
            [self._node, form, now],
        )

    def record_failure(self, form: BackupForm, now: datetime, error: Message) -> None:
        self._database.fetch_all(
            """INSERT INTO backup_failures VALUES (%s, %s, %s, %s) ON CONFLICT (node, form)
               DO UPDATE SET failed_at = excluded.failed_at, error = excluded.error""",
            [self._node, form, now, error.model_dump_json()],
        )

    def get_status(self) -> BackupStatus:
        """Return the status, with the latest failure first."""
        (status,) = self._database.fetch_all(
            "SELECT counted_from, has_succeeded FROM backup_status"
        )
        rows = self._database.fetch_all(
            "SELECT node, failed_at, error FROM backup_failures ORDER BY failed_at DESC"
        )
        return BackupStatus(**status, failures=[BackupFailure(**row) for row in rows])
