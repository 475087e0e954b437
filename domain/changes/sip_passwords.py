"""Decides whether a SIP password is one that a scanner would try.

The check is structural and has no dictionary, because it also runs over every stored password.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from uuid import UUID

from domain.changes.edits import Command
from domain.errors import FieldError
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.field_declarations import FieldValues
from domain.model.kinds import Agent, Device

RECOMMENDED_PASSWORD_LENGTH = 12
MIN_SIP_PASSWORD_LENGTH = 8
MIN_RANDOM_CHARACTERS = 6
MIN_RANDOM_DIGITS = 9

_IDENTITY_FIELDS = ("number", "sip_username", "username", "name")
_COMMON_WORDS = (
    "password passwd pass secret admin asterisk freepbx switchbook changeme default welcome "
    "letmein intercom extension phone agent voip test user sip pbx"
)
_SUBSTITUTIONS = str.maketrans({"a": "[a@4]", "e": "[e3]", "i": "[i1!]", "o": "[o0]", "s": "[s$5]"})
_COMMON_WORD_PATTERN = re.compile(
    "|".join(_COMMON_WORDS.translate(_SUBSTITUTIONS).split()) + r"|(19|20)\d\d"
)
_GUESSABLE_SEQUENCES = (
    "01234567890",
    "abcdefghijklmnopqrstuvwxyz",
    "qwertyuiop",
    "asdfghjkl",
    "zxcvbnm",
    "!@#$%^&*()",
    "1q2w3e4r5t6y",
    "q1w2e3r4t5y6",
    "1qaz2wsx3edc4rfv",
    "a1b2c3d4e5f6",
)
_TRIGRAMS = frozenset(
    sequence[index : index + 3]
    for forward in _GUESSABLE_SEQUENCES
    for sequence in (forward, forward[::-1])
    for index in range(len(sequence) - 2)
)
_GENERATED_PASSWORD_PATTERN = re.compile(r"[0-9a-f]{24}")
_REPEAT_PATTERN = re.compile(r"(.+?)\1+")
_SINGLE_WORD_PATTERN = re.compile(r"[^A-Za-z]{0,5}([A-Za-z][a-z]{2,12}|[A-Z]{3,13})[^A-Za-z]{0,5}")


def is_guessable(password: str, owner_fields: FieldValues) -> bool:
    """Return whether too little of `password` is random. `owner_fields` are its owner's."""
    if len(password) < MIN_SIP_PASSWORD_LENGTH or _SINGLE_WORD_PATTERN.fullmatch(password):
        return True
    if _GENERATED_PASSWORD_PATTERN.fullmatch(password) and len(set(password)) > 10:
        return False  # Fast path for the format that the server generates for most phones.
    remainder = password.lower()
    for identifier in _get_identifiers(owner_fields):
        remainder = remainder.replace(identifier, "")
    remainder = _remove_sequences(
        _REPEAT_PATTERN.sub(r"\1", _COMMON_WORD_PATTERN.sub("", remainder))
    )
    return len(remainder) < (MIN_RANDOM_DIGITS if remainder.isdigit() else MIN_RANDOM_CHARACTERS)


def check_phone_passwords(
    commands: Sequence[Command], passwords: Mapping[UUID, str], configuration: Configuration
) -> Iterator[FieldError]:
    """Yield an error for each guessable phone password. A carrier chooses a trunk's."""
    for index, command in enumerate(commands):
        if command.id is None or command.id not in passwords:
            continue
        stored = configuration.objects.get(command.id)
        fields = (stored.dump_fields() if stored else {}) | command.fields
        if command.kind in (Device.kind, Agent.kind) and is_guessable(
            passwords[command.id], fields
        ):
            message = make_message(
                "This password is guessable. Use {length} or more random letters and digits, "
                "without the phone's number, username or name.",
                length=RECOMMENDED_PASSWORD_LENGTH,
            )
            yield FieldError(message=message, field="password", index=index)


def _get_identifiers(fields: FieldValues) -> Iterable[str]:
    """Return the owner's identifiers, longest first, so that a username precedes its number."""
    tokens = {
        token for name in _IDENTITY_FIELDS for token in str(fields.get(name, "")).lower().split()
    }
    return sorted(
        (token for token in tokens if len(token) > 2), key=lambda token: (-len(token), token)
    )


def _remove_sequences(text: str) -> str:
    sequence_indexes: set[int] = set()
    for index in range(len(text) - 2):
        if text[index : index + 3] in _TRIGRAMS:
            sequence_indexes.update(range(index, index + 3))
    return (
        "".join(character for index, character in enumerate(text) if index not in sequence_indexes)
        if sequence_indexes
        else text
    )
