"""Applies the numbered scripts in `sql/`, each once, in one transaction under an advisory lock."""

from collections.abc import Iterable, Mapping
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from psycopg import Connection

from domain.errors import UnavailableError
from domain.messages import make_message

MIGRATION_LOCK = 0x5B00C

_SCRIPTS_BY_NAME = {
    script.name.removesuffix(".sql"): script
    for script in files("migrations").joinpath("sql").iterdir()
    if script.name.endswith(".sql")
}


def apply_migrations(connection: Connection[Any]) -> None:
    """Apply the pending scripts, and record the checksum of every script that has none yet.

    Raises:
        UnavailableError: an applied migration is unknown, or differs from this program's script.
    """
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
        connection.execute("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY)")
        # Not a column of `migrations`: a restore identifies the schema's objects by the xmin of
        # those rows, which backfilling a column would overwrite.
        connection.execute(
            """CREATE TABLE IF NOT EXISTS migration_checksums
               (name text PRIMARY KEY, sha256 text NOT NULL)"""
        )
        applied_names = {row["name"] for row in connection.execute("SELECT name FROM migrations")}
        reject_unknown_migrations(applied_names)
        recorded_checksums = read_recorded_checksums(connection)
        verify_checksums(recorded_checksums)
        for name in sorted(_SCRIPTS_BY_NAME.keys() - applied_names):
            connection.execute(_SCRIPTS_BY_NAME[name].read_bytes())
            connection.execute("INSERT INTO migrations VALUES (%s)", [name])
        for name, checksum in compute_script_checksums().items():
            if name not in recorded_checksums:
                connection.execute(
                    "INSERT INTO migration_checksums VALUES (%s, %s)", [name, checksum]
                )


@cache
def compute_script_checksums() -> Mapping[str, str]:
    """Return each script's SHA-256 by migration name. Line endings are normalised to LF."""
    return {
        name: sha256(_SCRIPTS_BY_NAME[name].read_text(encoding="utf-8").encode()).hexdigest()
        for name in sorted(_SCRIPTS_BY_NAME)
    }


def read_recorded_checksums(connection: Connection[Any]) -> dict[str, str]:
    rows = connection.execute("SELECT name, sha256 FROM migration_checksums ORDER BY name")
    return {row["name"]: row["sha256"] for row in rows}


def verify_checksums(recorded_checksums: Mapping[str, str]) -> None:
    """Raise `UnavailableError` unless each recorded checksum matches its script."""
    reject_unknown_migrations(recorded_checksums)
    for name, recorded_checksum in recorded_checksums.items():
        if (script_checksum := compute_script_checksums()[name]) != recorded_checksum:
            raise UnavailableError(
                make_message(
                    "Migration {name} was applied with checksum {recorded}, but this program's "
                    "script has checksum {actual}. Nothing was changed. Install a Switchbook "
                    "build that contains the original script.",
                    name=name,
                    recorded=recorded_checksum[:12],
                    actual=script_checksum[:12],
                )
            )


def reject_unknown_migrations(applied_names: Iterable[str]) -> None:
    """Raise `UnavailableError` if a name in `applied_names` has no script in this release."""
    if unknown := set(applied_names) - _SCRIPTS_BY_NAME.keys():
        raise UnavailableError(
            make_message(
                "This store was written by a newer Switchbook (migration {name}). "
                "Upgrade this program.",
                name=max(unknown),
            )
        )
