"""Rules that decide which changes to call-handling fields can make calls fail."""

from collections.abc import Callable, Sequence
from ipaddress import ip_network
from typing import Any

from domain.messages import gettext_noop
from domain.model.kinds import Agent, Device, Group, Partner, Queue, Settings, Trunk
from domain.model.values import get_audio_codecs

DangerRule = Callable[[Any, Any], str | None]
"""Takes a field's old and new value, and returns the danger's template, or None if safe."""

MIN_QUEUE_RING_SECONDS = 5
MIN_PARTNER_RING_SECONDS = 10
"""Longer than a queue's, because it includes the carrier's call setup."""

_ADD_ON_CODECS = ("opus", "g729")
"""Asterisk transcodes these only with a module that is installed separately."""

PHONE_LOGIN_DANGER = gettext_noop(
    "The phone cannot register or call until its own SIP login is changed to match."
)
PHONE_NETWORK_DANGER = gettext_noop(
    "A phone outside the allowed networks cannot register or call, even emergency numbers."
)
CODEC_REMOVED_DANGER = gettext_noop(
    "A phone or carrier that uses only a removed codec can no longer call."
)
CODEC_UNSUPPORTED_DANGER = gettext_noop(
    "Calls that negotiate opus or g729 drop if Asterisk cannot transcode it."
)
RING_TIMEOUT_DANGER = gettext_noop("The timeout is too short for anyone to answer.")
CONFIRMATION_DANGER = gettext_noop("A partner that does not press 1 can no longer accept calls.")
TRUNK_LOGIN_DANGER = gettext_noop(
    "The trunk carries no calls unless the carrier accepts the new value."
)
TRUNK_DTMF_DANGER = gettext_noop(
    "Partners cannot press 1 to accept if the carrier uses another DTMF mode."
)
CALLER_ID_DANGER = gettext_noop(
    "Emergency calls fail or report the wrong address unless the carrier has the new caller ID."
)
FORWARDED_CALLER_ID_DANGER = gettext_noop(
    "Forwarded calls fail unless the carrier accepts other people's numbers."
)
CALLBACK_DANGER = gettext_noop("Emergency services have less time to call the phone back.")
TRUNK_LIMIT_DANGER = gettext_noop("The trunk refuses calls above the lower limit.")
TRUNK_SOURCE_DANGER = gettext_noop("The trunk refuses calls from a removed source address.")


def _classify_as_safe(old: object, new: object) -> None:
    return None


def _make_constant_rule(danger: str) -> DangerRule:
    return lambda old, new: danger


def _make_min_timeout_rule(minimum_seconds: int) -> DangerRule:
    return lambda old, new: RING_TIMEOUT_DANGER if new < min(old, minimum_seconds) else None


def _classify_codecs(old: Sequence[str], new: Sequence[str]) -> str | None:
    """Return a danger if an audio codec is removed, or an add-on codec is added or promoted."""
    old, new = get_audio_codecs(old), get_audio_codecs(new)
    if set(old) - set(new):
        return CODEC_REMOVED_DANGER
    for codec in set(new).intersection(_ADD_ON_CODECS):
        if codec not in old or set(old[: old.index(codec)]) - set(new[: new.index(codec)]):
            return CODEC_UNSUPPORTED_DANGER
    return None


def _classify_confirmation(old: bool, new: bool) -> str | None:
    return CONFIRMATION_DANGER if new else None


def _classify_caller_id_forwarding(old: bool, new: bool) -> str | None:
    return FORWARDED_CALLER_ID_DANGER if new else None


def _classify_callback_time(old: int, new: int) -> str | None:
    return CALLBACK_DANGER if new < old else None


def _classify_call_limit(old: int, new: int) -> str | None:
    """Return a danger if the limit is lowered. A limit of 0 means unlimited."""
    return TRUNK_LIMIT_DANGER if new and (not old or new < old) else None


def _classify_source_addresses(old: Sequence[str], new: Sequence[str]) -> str | None:
    """Return a danger unless each of the `old` networks is within one of the `new`."""
    return None if _are_networks_covered(old, new) else TRUNK_SOURCE_DANGER


def _classify_allowed_networks(old: Sequence[str], new: Sequence[str]) -> str | None:
    """Return a danger if an address is no longer allowed. An empty list allows every address."""
    return None if not new or (old and _are_networks_covered(old, new)) else PHONE_NETWORK_DANGER


def _are_networks_covered(old: Sequence[str], new: Sequence[str]) -> bool:
    return all(
        any(
            before.network_address in after and before.broadcast_address in after
            for after in map(ip_network, new)
        )
        for before in map(ip_network, old)
    )


# A disabled phone counts too, because it can still dial emergency numbers.
_PHONE_RULES = dict.fromkeys(
    ("sip_username", "credential"), _make_constant_rule(PHONE_LOGIN_DANGER)
)

HANDLING_RULES: dict[str, dict[str, DangerRule]] = {
    Device.kind: {**_PHONE_RULES, "caller_id": _make_constant_rule(CALLER_ID_DANGER)},
    Agent.kind: {
        **_PHONE_RULES,
        "max_outside_calls": _classify_as_safe,
        "allowed_networks": _classify_allowed_networks,
    },
    Group.kind: {
        "allowed_networks": _classify_allowed_networks,
        "dtmf_mode": _classify_as_safe,
        "codecs": _classify_codecs,
        "caller_id": _make_constant_rule(CALLER_ID_DANGER),
    },
    Queue.kind: {
        "strategy": _classify_as_safe,
        "ring_seconds": _make_min_timeout_rule(MIN_QUEUE_RING_SECONDS),
        "max_wait_seconds": _make_min_timeout_rule(MIN_QUEUE_RING_SECONDS),
        "wrapup_seconds": _classify_as_safe,
    },
    Partner.kind: {
        "ring_seconds": _make_min_timeout_rule(MIN_PARTNER_RING_SECONDS),
        "confirm": _classify_confirmation,
    },
    Settings.kind: {"emergency_callback_minutes": _classify_callback_time},
    Trunk.kind: {
        **dict.fromkeys(
            ("host", "port", "username", "credential", "register", "caller_id"),
            _make_constant_rule(TRUNK_LOGIN_DANGER),
        ),
        **dict.fromkeys(
            ("transport", "outbound_proxy", "auth_username", "caller_id_header"),
            _make_constant_rule(TRUNK_LOGIN_DANGER),
        ),
        "source_addresses": _classify_source_addresses,
        "forward_caller_id": _classify_caller_id_forwarding,
        "max_calls": _classify_call_limit,
        "dtmf_mode": _make_constant_rule(TRUNK_DTMF_DANGER),
        "codecs": _classify_codecs,
    },
}
"""By kind, the rule for each field that affects a call without selecting its path."""
