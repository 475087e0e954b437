"""The master key, stored outside the database, and the keys that are derived from it."""

import secrets
import stat
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from domain.errors import UnavailableError
from domain.messages import make_message
from store.database import Database
from store.private_files import write_private_file

KEY_FILE = "switchbook.key"
_KEY_BYTES = 32


class StoreKeys:
    """The key pair that signs the log and the cipher that encrypts secrets."""

    def __init__(self, master_key: bytes) -> None:
        def derive_key(purpose: bytes) -> bytes:
            return HKDF(SHA256(), 32, salt=None, info=purpose).derive(master_key.strip())

        self.signing_key = Ed25519PrivateKey.from_private_bytes(derive_key(b"switchbook signing"))
        self.public_key = self.signing_key.public_key().public_bytes_raw()
        self.cipher = AESGCM(derive_key(b"switchbook sealing"))


def make_uninitialized_error() -> UnavailableError:
    return UnavailableError(
        make_message("There is no store here yet. Run `switchbook init` first.")
    )


def load_keys(data_directory: Path, database: Database) -> StoreKeys:
    """Return the store's keys.

    A missing key is never regenerated: a new one could neither decrypt the secrets nor continue the
    hash chain.

    Raises:
        UnavailableError: the store is uninitialized, or its key file is missing or wrong.
    """
    identity = database.fetch_one("SELECT public_key FROM identity")
    if identity is None:
        raise make_uninitialized_error()
    return read_key_file(data_directory, identity["public_key"])


def read_key_file(data_directory: Path, public_key: bytes) -> StoreKeys:
    """Return the keys in `data_directory`, and restrict a world-accessible key file.

    Raises:
        UnavailableError: the key file is missing or does not match `public_key`.
    """
    path = data_directory / KEY_FILE
    if not path.exists():
        raise UnavailableError(
            make_message(
                "The key {path} is missing. Copy it from a backup or a server.", path=str(path)
            )
        )
    keys = StoreKeys(path.read_bytes())
    if keys.public_key != public_key:
        raise UnavailableError(
            make_message(
                "The key {path} belongs to another store. Put the right one back.", path=str(path)
            )
        )
    if (mode := stat.S_IMODE(path.stat().st_mode)) & stat.S_IRWXO:
        with suppress(OSError):  # A mounted secret is read-only; the mount sets its mode.
            path.chmod(mode & stat.S_IRWXU)
    return keys


def write_key_file(data_directory: Path, master_key: bytes) -> None:
    data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with write_private_file(data_directory / KEY_FILE) as file:
        file.write(master_key)


def create_keys(data_directory: Path, database: Database) -> None:
    """Create and register the key of a store that has no key and no events; else do nothing."""
    with database.transaction() as connection:
        connection.execute("LOCK TABLE identity")
        is_used_sql = "SELECT FROM identity UNION ALL SELECT FROM switchbook_events LIMIT 1"
        if connection.execute(is_used_sql).rowcount:
            return
        path = data_directory / KEY_FILE
        if not path.exists():
            write_key_file(data_directory, f"{secrets.token_hex(_KEY_BYTES)}\n".encode())
        master_key = path.read_bytes()
        if len(master_key.strip()) < 2 * _KEY_BYTES:
            raise UnavailableError(
                make_message("{path} is too short to be a key. Move it away first.", path=str(path))
            )
        connection.execute(
            "INSERT INTO identity (public_key) VALUES (%s)", [StoreKeys(master_key).public_key]
        )
