"""Hashes of account passwords and API tokens."""

import unicodedata
from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING

from domain.errors import InvalidInputError
from domain.messages import make_message

if TYPE_CHECKING:
    from pwdlib import PasswordHash

MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 256


@cache
def get_password_hasher() -> "PasswordHash":
    """Return the Argon2 hasher. It is imported lazily, as most commands never use it."""
    from pwdlib import PasswordHash

    return PasswordHash.recommended()


def hash_token(token: str) -> str:
    """Return the SHA-256 of `token`. A token is long and random, so a fast hash suffices."""
    return sha256(token.encode()).hexdigest()


def normalize_password(password: str) -> str:
    """Return `password` in NFC, since keyboards compose Hangul and accents differently.

    Input that is too long to be valid is truncated first, to bound the cost.
    """
    return unicodedata.normalize("NFC", password[: 4 * MAX_PASSWORD_LENGTH])


def hash_password(password: str) -> str:
    """Return the Argon2 hash of `password`.

    Raises:
        InvalidInputError: `password` is too short or too long.
    """
    password = normalize_password(password)
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        message = make_message(
            "Use a password of {least} to {most} characters.",
            least=MIN_PASSWORD_LENGTH,
            most=MAX_PASSWORD_LENGTH,
        )
        raise InvalidInputError(message, field="password")
    return get_password_hasher().hash(password)
