"""Distinguishes an agent's unplugged phone from one that never answers OPTIONS.

Asterisk reports both as unreachable. A contact counts as unplugged only if it answered during its
current registration, which is recorded in AstDB for `dialplan/phones.conf`. Any other is rung.
"""

from collections.abc import Iterable, Mapping, Set
from dataclasses import replace

from projections.asterisk.ami import AmiClient, make_astdb_write_action
from projections.asterisk.queue_renderer import UNQUALIFIED_DEVICE_PREFIX
from projections.asterisk.registrations import Contact

RESPONSIVE_FAMILY = "switchbook-responsive"
"""Maps a contact's id to the expiry of the last registration during which it answered."""
_CUSTOM_STATE_FAMILY = "CustomDevstate"


def update_reachability(
    ami: AmiClient, contacts: Iterable[Contact], agent_usernames: Set[str]
) -> list[Contact]:
    """Record which agents' `contacts` answer, and return all with their effective status.

    An agent's contact keeps the status `Unreachable` only if it is unplugged.
    """
    stored_expiries = ami.get_astdb_tree(RESPONSIVE_FAMILY)
    expiries: dict[str, str] = {}
    unqualified_usernames = set()
    effective_contacts = []
    for contact in contacts:
        status = contact.status
        if contact.username in agent_usernames:
            has_answered = (
                status == "Reachable" or stored_expiries.get(contact.id) == contact.expiry
            )
            if has_answered:
                expiries[contact.id] = contact.expiry
            elif status == "Unreachable":
                status = "Reachable"
            if contact.status != "Reachable" and status != "Unreachable":
                unqualified_usernames.add(contact.username)
        effective_contacts.append(replace(contact, status=status))
    _write_expiries(ami, stored_expiries, expiries)
    _write_device_states(ami, unqualified_usernames)
    return effective_contacts


def _write_expiries(ami: AmiClient, stored: Mapping[str, str], desired: Mapping[str, str]) -> None:
    ami.send_actions(
        [
            make_astdb_write_action(f"{RESPONSIVE_FAMILY}/{contact_id}", desired.get(contact_id))
            for contact_id in stored.keys() | desired.keys()
            if stored.get(contact_id) != desired.get(contact_id)
        ]
    )


def _write_device_states(ami: AmiClient, unqualified_usernames: Set[str]) -> None:
    """Update the queues for callers who already wait. The dialplan does so for each new caller."""
    available_usernames = {
        name.removeprefix(UNQUALIFIED_DEVICE_PREFIX)
        for name, state in ami.get_astdb_tree(_CUSTOM_STATE_FAMILY).items()
        if name.startswith(UNQUALIFIED_DEVICE_PREFIX) and state == "NOT_INUSE"
    }
    for username in available_usernames ^ set(unqualified_usernames):
        state = "NOT_INUSE" if username in unqualified_usernames else "UNAVAILABLE"
        ami.run_command(f"devstate change Custom:{UNQUALIFIED_DEVICE_PREFIX}{username} {state}")
