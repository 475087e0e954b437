"""Checkpoints: signed log heads that, stored elsewhere, reveal a later truncation of the log."""

from datetime import UTC, datetime

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import AwareDatetime, Field, ValidationError

from domain.errors import InvalidInputError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from store.event_store import EventStore
from store.events import LEDGER_ID
from store.hash_chain.signing import has_valid_signature
from store.keys import StoreKeys
from store.state import make_corrupt_log_error


class Checkpoint(FrozenModel):
    """The number and digest of the last change at time `at`, with a signature."""

    number: int = Field(ge=1, le=2**62)
    digest: str = Field(pattern="^[0-9a-f]{64}$")
    at: AwareDatetime
    signature: str = Field(pattern="^[0-9a-f]{128}$")

    def is_signed(self, public_key: bytes) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(public_key).verify(
                bytes.fromhex(self.signature),
                _build_signed_payload(self.number, self.digest, self.at),
            )
        except InvalidSignature:
            return False
        return True


def _build_signed_payload(number: int, digest: str, timestamp: datetime) -> bytes:
    """The prefix separates this payload from ledger events, which the same key signs."""
    return f"switchbook checkpoint {number} {digest} {int(timestamp.timestamp())}".encode()


def make_checkpoint(event_store: EventStore, keys: StoreKeys, now: datetime) -> Checkpoint:
    """Return a checkpoint of the current head.

    Raises:
        UnavailableError: the log is empty, or its head has an invalid signature.
    """
    number, digest = event_store.get_head()
    if not (
        number
        and has_valid_signature(event_store.read_stream(LEDGER_ID, number)[0], keys.public_key)
    ):
        raise make_corrupt_log_error()
    timestamp = now.astimezone(UTC).replace(microsecond=0)
    signature = keys.signing_key.sign(_build_signed_payload(number, digest, timestamp)).hex()
    return Checkpoint(number=number, digest=digest, at=timestamp, signature=signature)


def parse_checkpoint(text: str) -> Checkpoint:
    try:
        return Checkpoint.model_validate_json(text)
    except ValidationError:
        message = make_message(
            "This is not a checkpoint. Give what `switchbook audit checkpoint` wrote."
        )
        raise InvalidInputError(message, field="checkpoint") from None


def format_public_key_pem(public_key: bytes) -> str:
    key = Ed25519PublicKey.from_public_bytes(public_key)
    return key.public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    ).decode()


def parse_public_key_pem(pem: str) -> bytes:
    try:
        key = serialization.load_pem_public_key(pem.encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        message = make_message(
            "This is not a public key. Give what `switchbook audit public-key` wrote."
        )
        raise InvalidInputError(message, field="public-key")
    return key.public_bytes_raw()
