"""The record of which store and change a PBX holds, kept beside the files and in AstDB."""

from pathlib import Path

from psycopg import errors
from pydantic import AwareDatetime, ValidationError

from domain.frozen_model import FrozenModel
from projections.asterisk.ami import AmiClient, make_astdb_write_action
from projections.asterisk.generated_files import read_file, replace_config_file
from store.database import Database

OWNER_FILE = "switchbook_owner.json"
OWNER_KEY = "switchbook-owner/record"

# `pg_control_checkpoint` reports the old timeline until the first checkpoint after a promotion.
_LINEAGE_SQL = """
    SELECT concat_ws('/', system_identifier, pg_database.oid, 'switchbook_events'::regclass::oid)
               AS database_id,
           left(pg_walfile_name(pg_current_wal_lsn()), 8) AS timeline
    FROM pg_control_system(), pg_database WHERE datname = current_database()"""


class DatabaseLineage(FrozenModel):
    """Distinguishes a failover from a restore.

    A promoted standby keeps `database_id` and increments `timeline`. A restored dump has another
    `database_id`, and a copied data directory the same `timeline`.
    """

    database_id: str
    timeline: int


class LogEntryId(FrozenModel):
    """Identifies a change and, through its chained digest, the whole log before it."""

    number: int
    digest: str


class OwnerRecord(FrozenModel):
    """The store that last wrote to a PBX, and the change that it wrote."""

    public_key: str
    change: LogEntryId
    lineage: DatabaseLineage | None
    written_at: AwareDatetime
    is_adoption_pending: bool = False
    """The PBX was adopted without AMI, and AstDB has yet to receive this record."""
    discarded_change: LogEntryId | None = None
    """The later change that an adoption discarded. A log that contains it is not the owner."""


def read_lineage(database: Database) -> DatabaseLineage | None:
    """Return None if the server withholds it, as some managed PostgreSQL services do."""
    with database.connection() as connection:
        try:
            (row,) = connection.execute(_LINEAGE_SQL)
        except (
            errors.InsufficientPrivilege,
            errors.FeatureNotSupported,
            errors.ObjectNotInPrerequisiteState,
        ):
            return None
    return DatabaseLineage(database_id=row["database_id"], timeline=int(row["timeline"], 16))


def read_file_record(directory: Path) -> OwnerRecord | None:
    return _parse_record(read_file(directory / OWNER_FILE))


def read_astdb_record(ami: AmiClient) -> OwnerRecord | None:
    return _parse_record(ami.get_astdb_values([OWNER_KEY])[0] or "")


def write_file_record(directory: Path, record: OwnerRecord) -> None:
    """Skip the fsync: if a power loss drops the record, the files' contents are checked instead."""
    replace_config_file(directory / OWNER_FILE, record.model_dump_json() + "\n", fsync=False)


def write_astdb_record(ami: AmiClient, record: OwnerRecord) -> None:
    ami.execute_actions([make_astdb_write_action(OWNER_KEY, record.model_dump_json())])


def _parse_record(text: str) -> OwnerRecord | None:
    try:
        return OwnerRecord.model_validate_json(text)
    except ValidationError:
        return None
