"""Value types for fields, with their validators and markers. A valid value is safe to store."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from functools import cache
from typing import Annotated, Literal, TypeVar, get_args
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field, StringConstraints

from domain.messages import Message, make_message
from domain.model.markers import Display, Privacy
from domain.validation import InvalidValueError, make_input_only_validator

ItemT = TypeVar("ItemT", bound=Hashable)

_CONTROL_CHARACTER_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_NON_WHITESPACE_CONTROL_PATTERN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def make_regex_validator(pattern: str, error_message: Message) -> AfterValidator:
    """Return a validator that fails with `error_message` unless all of a value matches."""
    match_value = re.compile(pattern, re.ASCII).fullmatch

    def validate_value(value: str) -> str:
        if not match_value(value):
            raise InvalidValueError(error_message)
        return value

    return AfterValidator(validate_value)


def remove_duplicates(items: tuple[ItemT, ...]) -> tuple[ItemT, ...]:
    return tuple(dict.fromkeys(items))


def normalize_text(text: str) -> str:
    """Return `text` in a form that ignores case, width and whitespace in comparisons."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _validate_single_line(value: str) -> str:
    if _CONTROL_CHARACTER_PATTERN.search(value):
        raise InvalidValueError(make_message("Use one line, without control characters."))
    return value


def _validate_multiline(value: str) -> str:
    value = value.replace("\r\n", "\n")
    if _NON_WHITESPACE_CONTROL_PATTERN.search(value):
        raise InvalidValueError(make_message("Remove the control characters."))
    return value


@cache
def get_time_zones() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime", "Factory"})


def _validate_time_zone(value: str) -> str:
    if value not in get_time_zones():
        raise InvalidValueError(make_message("Use a time zone's name, such as Asia/Seoul."))
    return value


SingleLineText = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=200),
    AfterValidator(_validate_single_line),
    Privacy.FREE_TEXT,
]
MAX_NAME_LENGTH = 100
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH),
    AfterValidator(_validate_single_line),
    Privacy.FREE_TEXT,
    Display.SEARCHABLE,
]
MultilineText = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=2000),
    AfterValidator(_validate_multiline),
    Privacy.MEMO,
]
Number = Annotated[
    str, make_regex_validator(r"\d{1,20}", make_message("Use 1 to 20 digits and nothing else."))
]
Digits = Annotated[
    str, make_regex_validator(r"\d{0,20}", make_message("Use up to 20 digits and nothing else."))
]
PublicNumber = Annotated[
    str,
    make_regex_validator(r"\+?\d{1,20}", make_message("Use digits, with or without a +.")),
    Privacy.OWN_NUMBER,
]
ExternalNumber = Annotated[PublicNumber, Privacy.EXTERNAL_NUMBER, Display.SEARCHABLE]
OptionalPublicNumber = Annotated[
    str,
    make_regex_validator(r"(\+?\d{1,20})?", make_message("Use digits, with or without a +.")),
    Privacy.OWN_NUMBER,
]
PrependDigits = Annotated[
    str,
    make_regex_validator(r"\+?\d{0,20}", make_message("Use digits, a +, or both.")),
    Privacy.DIAL_PREFIX,
]
SipUsername = Annotated[
    str,
    make_regex_validator(
        r"(?!(?i:switchbook|anonymous$|general$|global$|system$))[A-Za-z0-9][\w.-]{0,39}",
        make_message(
            "Use up to 40 letters, digits, dots, dashes or underscores, "
            "and not a name that Asterisk or Switchbook uses."
        ),
    ),
    Privacy.USERNAME,
]
TrunkUsername = Annotated[
    str,
    make_regex_validator(
        r"[\w.+@-]{0,80}", make_message("Use up to 80 letters, digits or any of . _ + @ -")
    ),
    Privacy.USERNAME,
]
Host = Annotated[
    str,
    StringConstraints(max_length=253),
    make_regex_validator(
        r"[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?",
        make_message("Use a host name or an IPv4 address, without a port."),
    ),
    Privacy.HOST,
    Display.SEARCHABLE,
]
# Asterisk drops outer spaces and a leading ">", and reads a backslash as an escape.
SipPassword = Annotated[
    str,
    make_regex_validator(
        r"(?![ >])[ -\[\]-~]{1,128}(?<! )",
        make_message(
            "Use up to 128 ASCII characters, with no backslash, "
            "no space at either end and no > at the start."
        ),
    ),
]
TimeZone = Annotated[str, make_input_only_validator(_validate_time_zone)]
DtmfMode = Annotated[Literal["auto", "rfc4733", "info", "inband"], Display.TECHNICAL]
AudioCodec = Literal["ulaw", "alaw", "g722", "gsm", "opus", "g729"]
AUDIO_CODECS: tuple[str, ...] = get_args(AudioCodec)
Codecs = Annotated[
    tuple[Literal[AudioCodec, "h264"], ...],
    Field(min_length=1, max_length=20),
    AfterValidator(remove_duplicates),
    Display.TECHNICAL,
]


def get_audio_codecs(codecs: Iterable[str]) -> list[str]:
    """Return the audio codecs among `codecs`, in order of preference."""
    return [codec for codec in codecs if codec in AUDIO_CODECS]
