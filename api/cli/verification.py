"""Loads the inputs of `switchbook audit verify`, without opening a store that may be damaged."""

from collections.abc import Sequence
from pathlib import Path

from api.container import open_database
from api.settings import read_settings
from application.audit.verification import verify_store
from migrations.spreadsheets.encoding import decode_text
from store.database import Database
from store.hash_chain.checkpoints import parse_checkpoint, parse_public_key_pem
from store.hash_chain.json_lines import verify_export
from store.hash_chain.verifier import VerificationReport
from store.keys import load_keys

_MAX_KEY_OR_CHECKPOINT_BYTES = 64 * 1024


def load_store_public_key() -> bytes:
    with open_database(read_settings()) as database:
        return _load_public_key(database)


def run_verification(
    export: Path | None, key_file: Path | None, checkpoint_files: Sequence[Path]
) -> VerificationReport:
    """Verify the `export` file, or else the database.

    With both `export` and `key_file`, neither a database nor the private key is needed.
    """
    public_key = parse_public_key_pem(_read_text_file(key_file)) if key_file else None
    checkpoints = [parse_checkpoint(_read_text_file(file)) for file in checkpoint_files]
    if export:
        with export.open("rb") as file:
            return verify_export(file, public_key or load_store_public_key(), checkpoints)
    with open_database(read_settings()) as database:
        return verify_store(database, public_key or _load_public_key(database), checkpoints)


def _load_public_key(database: Database) -> bytes:
    """Return the public key from the key file: a forger would replace the database's copy."""
    return load_keys(read_settings().data, database).public_key


def _read_text_file(path: Path) -> str:
    with path.open("rb") as file:
        return decode_text(file.read(_MAX_KEY_OR_CHECKPOINT_BYTES))
