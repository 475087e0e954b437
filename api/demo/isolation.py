"""Isolates the demo from a real installation, whose settings may be in the environment."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from api.demo.seeding import PASSWORD_FILE
from api.settings import EnvironmentSettings
from domain.access.permissions import SYSTEM_ACTOR
from domain.errors import ConflictError
from domain.messages import make_message
from store.database import open_connection, parse_database_url
from store.embedded_postgres import run_embedded_postgres
from store.events import LEDGER_ID, ChangeCommitted
from store.keys import KEY_FILE

# An allowlist, so a setting that is added later has its default value in the demo.
_INHERITED_SETTINGS = (
    "gemini_api_key",
    "gemini_base_url",
    "ai_models",
    "ai_max_risk",
    "ai_daily_tokens",
    "trusted_proxies",
    "log_format",
)
_ASTERISK_CONFIG_DIRECTORY = "asterisk/etc"


def build_demo_settings(environment_settings: EnvironmentSettings) -> EnvironmentSettings:
    """Return settings that name no database, PBX or webhook outside the data directory."""
    data_directory = environment_settings.data
    if "data" not in environment_settings.model_fields_set:
        data_directory = data_directory.with_name("switchbook-demo")
    # Unlike the constructor, `model_construct` does not read the environment.
    return EnvironmentSettings.model_construct(
        data=data_directory,
        asterisk_dir=data_directory / _ASTERISK_CONFIG_DIRECTORY,
        node="demo",
        backup_max_age_hours=0,
        **{name: getattr(environment_settings, name) for name in _INHERITED_SETTINGS},
    )


@contextmanager
def open_demo_directory(data_directory: Path) -> Iterator[None]:
    """Mark an empty `data_directory` as the demo's, and run its PostgreSQL during the block.

    Raises:
        ConflictError: `data_directory` is neither empty nor a demo's. No migration has run.
    """
    marker_file = data_directory / PASSWORD_FILE
    data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(data_directory.iterdir()):
        marker_file.touch(mode=0o600)
    has_key = (data_directory / KEY_FILE).exists()
    uses_external_database = has_key and not (data_directory / "postgres/cluster").exists()
    if uses_external_database or not marker_file.exists():
        raise _build_conflict(data_directory)
    with run_embedded_postgres(data_directory) as database_url:
        # The marker file can be stale: a real store may have replaced the demo's cluster.
        if _has_real_store(database_url):
            raise _build_conflict(data_directory)
        (data_directory / _ASTERISK_CONFIG_DIRECTORY).mkdir(parents=True, exist_ok=True)
        yield


def _has_real_store(database_url: str) -> bool:
    """The actor of change 1 is a host user after `init`, and the system in a demo."""
    with open_connection(parse_database_url(database_url)) as connection:
        (table,) = connection.execute("SELECT to_regclass('switchbook_events') AS name")
        if table["name"] is None:
            return False
        first_event = connection.execute(
            """SELECT state FROM switchbook_events
               WHERE originator_id = %s AND originator_version = 1""",
            [LEDGER_ID],
        ).fetchone()
    if first_event is None:
        return False
    return (
        ChangeCommitted.model_validate_json(first_event["state"]).heading.actor.via
        != SYSTEM_ACTOR.via
    )


def _build_conflict(data_directory: Path) -> ConflictError:
    return ConflictError(
        make_message(
            "{path} holds a real store or other files, and the demo did not change them. "
            "Set SWITCHBOOK_DATA to an empty directory.",
            path=str(data_directory),
        )
    )
