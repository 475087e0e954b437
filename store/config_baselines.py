"""Records when a configuration file matched the store without a commit."""

from dataclasses import dataclass

from domain.changes.change import ConfigFileSource
from store.database import Database


@dataclass(frozen=True)
class RecordedBaselines:
    """Change numbers by kind. `latest_export` is that of any export, or None if there was none."""

    exported: dict[str, int]
    applied: dict[str, int]
    latest_export: int | None


class ConfigBaselineRepository:
    """The `config_baselines` table. Applies that commit a change are in the log instead."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save_baseline(self, file: ConfigFileSource, *, is_applied: bool) -> None:
        """Record that `file` was exported, or applied without edits, at `file.drafted_on`."""
        with self._database.connection() as connection:
            connection.execute(
                """INSERT INTO config_baselines SELECT %s, unnest(%s::text[]), %s, %s
                   ON CONFLICT (export, kind, is_applied) DO UPDATE SET change = excluded.change
                   WHERE config_baselines.change < excluded.change""",
                [file.export, list(file.kinds), is_applied, file.drafted_on],
            )

    def load_baselines(self, export: str) -> RecordedBaselines:
        rows = self._database.fetch_all(
            "SELECT kind, is_applied, change FROM config_baselines WHERE export = %s", [export]
        )
        (latest,) = self._database.fetch_all(
            "SELECT max(change) FROM config_baselines WHERE NOT is_applied"
        )
        return RecordedBaselines(
            exported={row["kind"]: row["change"] for row in rows if not row["is_applied"]},
            applied={row["kind"]: row["change"] for row in rows if row["is_applied"]},
            latest_export=latest["max"],
        )
