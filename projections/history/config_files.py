"""Finds the changes that applied a configuration file."""

from domain.changes.change import ConfigFileSource
from projections.history.run_index import ANY_OBJECT
from store.database import Database


def load_file_changes(database: Database, export: str) -> dict[int, ConfigFileSource]:
    """Return, by change number, the source of each change from a file with the id `export`."""
    rows = database.fetch_all(
        """SELECT number, file::text FROM history_runs AS run
           JOIN history_ranks AS rank ON (rank.object, rank.run) = (%s, run.run)
           JOIN history_changes USING (number),
           json_extract_path(heading::json, 'source', 'config_file') AS file
           WHERE run.source = 'import' AND file ->> 'export' = %s ORDER BY number""",
        [ANY_OBJECT, export],
    )
    return {row["number"]: ConfigFileSource.model_validate_json(row["file"]) for row in rows}
