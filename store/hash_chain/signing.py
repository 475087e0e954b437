"""The hashes and signatures that make the log tamper-evident."""

from collections.abc import Sequence
from hashlib import sha256
from typing import TypeVar
from uuid import UUID

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from eventsourcing.persistence import StoredEvent

from domain.changes.change import ChangeHeader
from store.events import LEDGER_ID, ChangeCommitted, RequestUpdated, serialize_event
from store.keys import StoreKeys

_SIGNATURE_MARKER = b',"signature":"'

SignedEventT = TypeVar("SignedEventT", ChangeCommitted, RequestUpdated)


def compute_member_hash(stored: StoredEvent) -> str:
    """Return the hash of an event's key, topic and stored bytes, which no upgrade changes."""
    key_fields = (stored.originator_id, stored.originator_version, stored.topic)
    parts = [*(str(key_field).encode() for key_field in key_fields), stored.state]
    return sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).hexdigest()


def sign_change(
    header: ChangeHeader, members: Sequence[StoredEvent], previous_digest: str, keys: StoreKeys
) -> ChangeCommitted:
    """Return the signed ledger event that lists `members` and follows `previous_digest`."""
    unsigned = ChangeCommitted(
        originator_id=LEDGER_ID,
        originator_version=header.number,
        heading=header,
        members=tuple(
            (_get_originator_id(member), member.originator_version, compute_member_hash(member))
            for member in members
        ),
        previous=previous_digest,
        signature="",
    )
    return sign_event(unsigned, keys)


def sign_event(unsigned: SignedEventT, keys: StoreKeys) -> SignedEventT:
    """Return `unsigned` with a signature of all the bytes before its last field."""
    signed_part = serialize_event(unsigned).state.rpartition(_SIGNATURE_MARKER)[0]
    return unsigned.model_copy(update={"signature": keys.signing_key.sign(signed_part).hex()})


def has_valid_signature(entry: StoredEvent, public_key: bytes) -> bool:
    """Return whether the last field of `entry` is a signature of all the bytes before it."""
    signed_part, _, suffix = entry.state.rpartition(_SIGNATURE_MARKER)
    try:
        signature = bytes.fromhex(suffix.removesuffix(b'"}').decode())
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, signed_part)
    except (InvalidSignature, ValueError):
        return False
    return suffix == signature.hex().encode() + b'"}'


def is_signed_successor(stored: StoredEvent, previous_hash: str, public_key: bytes) -> bool:
    """Return whether `stored` is a signed request action that follows the event `previous_hash`."""
    if stored.topic != RequestUpdated.TOPIC or not has_valid_signature(stored, public_key):
        return False
    try:
        event = RequestUpdated.model_validate_json(stored.state)
    except ValueError:
        return False
    return (event.originator_id, event.originator_version, event.previous) == (
        stored.originator_id,
        stored.originator_version,
        previous_hash,
    )


def _get_originator_id(stored: StoredEvent) -> UUID:
    assert isinstance(stored.originator_id, UUID)
    return stored.originator_id
