"""Stores a session's password, so that it can be detected in that session's free text.

The password is stored encrypted with a key derived from the session cookie. The cookie is 256
random bits and only its hash is stored, so the ciphertext cannot be used to test a guess.
"""

import json
import os
import re
import unicodedata
from typing import Any
from urllib.parse import quote

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import Field, SecretStr

from domain.access.permissions import Actor
from store.secret_search import REDACTED, SecretSearch, iter_strings

_NONCE_BYTES = 12
_PLAINTEXT_BYTES = 1024
"""Fits the longest password in UTF-8. Padding to a fixed size hides the password's length."""
_PADDING_BYTE = b"\xff"  # Never occurs in UTF-8.
_MIN_STRIPPED_LENGTH = 6
_DIGIT_SEQUENCE_PATTERN = re.compile(r"\d+")


class SessionActor(Actor):
    """An actor authenticated by a session cookie. `password` is never serialized or printed."""

    password: SecretStr = Field(exclude=True, repr=False)


def encrypt_password(password: str, cookie: str) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    plaintext = password.encode().ljust(_PLAINTEXT_BYTES, _PADDING_BYTE)
    return nonce + _derive_cipher(cookie).encrypt(nonce, plaintext, None)


def decrypt_password(encrypted_password: bytes, cookie: str) -> SecretStr:
    """Return the plaintext of `encrypted_password`.

    Raises:
        InvalidTag: `encrypted_password` was not encrypted with `cookie`.
    """
    nonce = encrypted_password[:_NONCE_BYTES]
    ciphertext = encrypted_password[_NONCE_BYTES:]
    plaintext = _derive_cipher(cookie).decrypt(nonce, ciphertext, None)
    return SecretStr(plaintext.rstrip(_PADDING_BYTE).decode())


def _derive_cipher(cookie: str) -> AESGCM:
    hkdf = HKDF(SHA256(), 32, salt=None, info=b"switchbook session password")
    return AESGCM(hkdf.derive(cookie.encode()))


class SessionSecretSearch(SecretSearch):
    """Finds one session's password, and the secrets in `shared_search`.

    The password is never added to `shared_search`, where other users could test guesses of it.
    """

    def __init__(self, password: SecretStr, shared_search: SecretSearch) -> None:
        super().__init__()
        self._shared_search = shared_search
        self._encodings = _list_encodings(password.get_secret_value())

    @property
    def shared_search(self) -> SecretSearch:
        return self._shared_search

    def find_secrets(self, value: Any) -> set[str]:
        return self._shared_search.find_secrets(value) | {
            encoding
            for text in iter_strings(value)
            for encoding in self._encodings
            if _replace_password(text, encoding) != text
        }

    def redact_text(self, text: str) -> str:
        for secret in sorted(self.find_secrets(text), key=len, reverse=True):
            if secret in self._encodings:
                text = _replace_password(text, secret)
            else:
                text = text.replace(secret, REDACTED)
        return text


def include_session_password(shared_search: SecretSearch, actor: Actor) -> SecretSearch:
    """Return a search for `shared_search`'s secrets and, if `actor` has one, its password."""
    if isinstance(actor, SessionActor):
        return SessionSecretSearch(actor.password, shared_search)
    return shared_search


def _list_encodings(password: str) -> set[str]:
    """Return `password` composed and decomposed, each plain, backslash-escaped and URL-encoded."""
    # Text fields are stripped, which removes a password's outer whitespace.
    if len(password.strip()) >= _MIN_STRIPPED_LENGTH:
        password = password.strip()
    normalized_passwords = {
        unicodedata.normalize("NFC", password),
        unicodedata.normalize("NFD", password),
    }
    return {
        encoding
        for normalized_password in normalized_passwords
        for encoding in (
            normalized_password,
            json.dumps(normalized_password, ensure_ascii=False)[1:-1],
            quote(normalized_password, safe=""),
        )
    }


def _replace_password(text: str, password: str) -> str:
    """An all-digit `password` matches only a whole digit sequence, not part of a phone number."""
    if password.isdecimal() and password in text:
        return _DIGIT_SEQUENCE_PATTERN.sub(
            lambda match: REDACTED if match[0] == password else match[0], text
        )
    return text.replace(password, REDACTED)
