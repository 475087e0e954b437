"""Reads and ends the SIP registrations of phones."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

from pydantic import Field

from domain.frozen_model import FrozenModel
from domain.model.network_addresses import is_address_allowed
from projections.asterisk.ami import AmiClient, make_astdb_write_action

_CONTACTS_FAMILY = "registrar/contact"
_EXPIRED_CONTACT_JSON = '{"uri":"sip:expired.invalid","expiration_time":"1"}'


class Registration(FrozenModel):
    """A phone's current SIP contact."""

    username: str
    address: str
    user_agent: str
    reachable: bool
    is_pending: bool = Field(False, exclude=True)
    """Asterisk has no result of a ping yet, as after its restart, so `reachable` is assumed."""


@dataclass(frozen=True)
class Contact:
    """One registered address of a phone. An agent may have several."""

    id: str
    uri: str
    user_agent: str
    status: str
    """Asterisk's label for the result of OPTIONS, such as `Reachable` or `Unreachable`."""
    expiry: str
    """In Unix time, so it changes with each REGISTER."""

    @property
    def username(self) -> str:
        return self.id.split(";@")[0]


def read_contacts(ami: AmiClient) -> list[Contact]:
    """Return the contacts that phones have registered."""
    return [
        Contact(
            row["ObjectName"], row["Uri"], row["UserAgent"], row["Status"], row["ExpirationTime"]
        )
        for row in ami.fetch_event_list("PJSIPShowContacts")
        if ";@" in row["ObjectName"]
    ]


def build_registrations(contacts: Iterable[Contact]) -> dict[str, Registration]:
    """Return one registration for each SIP username, preferring a reachable contact."""
    return {
        contact.username: Registration(
            username=contact.username,
            address=_get_uri_address(contact.uri),
            user_agent=contact.user_agent,
            reachable=contact.status != "Unreachable",
            is_pending=contact.status not in ("Reachable", "Unreachable"),
        )
        for contact in sorted(contacts, key=lambda item: (item.status != "Unreachable", item.id))
    }


def _get_uri_address(uri: str) -> str:
    return uri.rpartition("@")[2].removeprefix("sips:").removeprefix("sip:").partition(";")[0]


def read_registrations(ami: AmiClient) -> dict[str, Registration]:
    """Return the registered phones as Asterisk reports them, by SIP username."""
    return build_registrations(read_contacts(ami))


def end_registrations(ami: AmiClient, usernames: Set[str]) -> None:
    """Remove the contacts of `usernames`."""
    _end_contacts(ami, lambda username, _: username in usernames)


def end_forbidden_registrations(ami: AmiClient, networks: Mapping[str, Sequence[str]]) -> None:
    """Remove the contacts outside their username's `networks`, which Asterisk would still ring."""

    def is_forbidden(username: str, contact_json: str) -> bool:
        return username in networks and not is_address_allowed(
            _get_uri_address(json.loads(contact_json)["uri"]), networks[username]
        )

    if networks:
        _end_contacts(ami, is_forbidden)


def _end_contacts(ami: AmiClient, is_selected: Callable[[str, str], bool]) -> None:
    """Remove each contact for whose username and AstDB value `is_selected` returns True.

    Deleting only the AstDB key would leave the phone available in queues. The contact is therefore
    marked as expired and looked up, which makes Asterisk remove it and notify the queues.
    """
    expired = {
        f"{_CONTACTS_FAMILY}/{key}": username
        for key, value in ami.get_astdb_tree(_CONTACTS_FAMILY).items()
        if is_selected(username := key.split(";@")[0], value)
    }
    ami.execute_actions([make_astdb_write_action(key, _EXPIRED_CONTACT_JSON) for key in expired])
    ami.evaluate_expressions(f"PJSIP_DIAL_CONTACTS({username})" for username in expired.values())
    remaining_keys = [
        key for key, value in zip(expired, ami.get_astdb_values(expired), strict=True) if value
    ]
    ami.send_actions([make_astdb_write_action(key, None) for key in remaining_keys])
