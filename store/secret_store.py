"""Stores passwords and password hashes, encrypted, in immutable rows."""

import os
from collections.abc import Mapping
from uuid import UUID

from store.database import Database
from store.keys import StoreKeys
from store.secret_search import SecretSearch

_NONCE_BYTES = 12


class SecretStore:
    """Encrypts secrets with AES-GCM, and caches their plaintext in this process."""

    def __init__(self, database: Database, keys: StoreKeys) -> None:
        self._database = database
        self._cipher = keys.cipher
        self._plaintext_cache: dict[UUID, str] = {}
        self.cached_search = SecretSearch()
        """A search for the cached secrets. Using it runs no query."""
        self._last_serial = 0

    def save_secrets(self, secrets: Mapping[UUID, str]) -> None:
        """Store `secrets`. Call this before appending the events that reference them."""
        if not secrets:
            return
        ciphertexts = [self._encrypt_secret(id, secret) for id, secret in secrets.items()]
        with self._database.transaction() as connection:
            # The lock puts `serial` in commit order, so that `refresh_cache` misses no row.
            connection.execute("LOCK TABLE secrets IN EXCLUSIVE MODE")
            connection.execute(
                """INSERT INTO secrets (id, sealed)
                   SELECT * FROM unnest(%b::uuid[], %b::bytea[]) ON CONFLICT DO NOTHING""",
                [list(secrets), ciphertexts],
            )
        self._plaintext_cache.update(secrets)
        self.cached_search.add(secrets.values())

    def get_secret(self, id: UUID) -> str:
        if id not in self._plaintext_cache:
            self.refresh_cache()
        if id not in self._plaintext_cache:
            self.refresh_cache(reload_all=True)
        return self._plaintext_cache[id]

    def refresh_cache(self, reload_all: bool = False) -> None:
        """Load the secrets that other processes have stored since the last call, or all."""
        rows = self._database.fetch_all(
            "SELECT serial, id, sealed FROM secrets WHERE serial > %s ORDER BY serial",
            [0 if reload_all else self._last_serial],
            binary=True,
        )
        new_secrets = {
            row["id"]: self._decrypt_secret(row["id"], row["sealed"])
            for row in rows
            if row["id"] not in self._plaintext_cache
        }
        self.cached_search.add(new_secrets.values())
        self._plaintext_cache.update(new_secrets)
        if rows:
            self._last_serial = rows[-1]["serial"]

    def get_search(self) -> SecretSearch:
        """Return a search for every secret stored so far."""
        self.refresh_cache()
        return self.cached_search

    def redact_text(self, text: str) -> str:
        return self.get_search().redact_text(text) if text else text

    def _encrypt_secret(self, id: UUID, secret: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, secret.encode(), id.bytes)

    def _decrypt_secret(self, id: UUID, ciphertext: bytes) -> str:
        return self._cipher.decrypt(
            ciphertext[:_NONCE_BYTES], ciphertext[_NONCE_BYTES:], id.bytes
        ).decode()
