"""Renders the tables that assign an incoming call to one of several accounts at a carrier.

PJSIP identifies a trunk by the source address, which such accounts share. `trunk_identity.conf`
then selects the account that the request names or, failing that, the one that routes its number.
"""

from collections.abc import Iterator
from ipaddress import IPv4Network
from itertools import product
from operator import attrgetter
from uuid import UUID

from domain.model.configuration import Configuration
from domain.model.kinds import Trunk
from domain.routing.inbound import InboundEntry, get_inbound_table, get_specificity
from projections.asterisk.number_tables import render_regex
from projections.asterisk.pjsip_trunks import get_next_hop

KeyedRows = Iterator[tuple[str, list[str]]]
"""Each key of a table with its rows. A row is a regular expression and a trunk's id."""


def iter_account_rows(configuration: Configuration) -> KeyedRows:
    """Yield, by trunk, the usernames of the accounts whose calls it may receive."""
    for accounts in _iter_account_lists(configuration):
        rows = [
            f"^{_escape_regex(user)}$,{account.id.hex}"
            for account in accounts
            if (user := _get_user(account))
        ]
        yield accounts[0].id.hex, rows


def iter_number_rows(configuration: Configuration) -> KeyedRows:
    """Yield, by trunk, the routed numbers of those accounts, the most specific first."""
    for accounts in _iter_account_lists(configuration):
        trunk = accounts[0]
        if len(accounts) == 1 and not _get_user(trunk).removeprefix("+").isdigit():
            continue
        ranks: dict[UUID | None, int] = {None: 0}
        ranks |= {account.id: index for index, account in enumerate(accounts)}
        entries = sorted(
            (
                entry
                for entry in get_inbound_table(configuration).entries
                if entry.route.trunk in ranks and _shows_ownership(entry)
            ),
            key=lambda entry: (
                get_specificity(entry.number),
                entry.route.trunk is None,
                ranks[entry.route.trunk],
            ),
        )
        rows = [
            f"^{render_regex(number) if number else '.*'}$,{(route.trunk or trunk.id).hex}"
            for route, number, _ in entries
        ]
        yield trunk.id.hex, rows


def _shows_ownership(entry: InboundEntry) -> bool:
    """Return False for a route that blocks a caller, or takes that caller on every number."""
    return not entry.caller or bool(entry.number and entry.route.destination)


def _iter_account_lists(configuration: Configuration) -> Iterator[list[Trunk]]:
    """Yield each enabled trunk, followed by the trunks that share a source address with it.

    Those include disabled trunks, whose calls must not be taken for an enabled account's.
    """
    trunks = sorted(configuration.all(Trunk), key=attrgetter("id"))
    for trunk in trunks:
        if trunk.enabled:
            others = (other for other in trunks if other.id != trunk.id)
            yield [trunk, *(other for other in others if _share_source(trunk, other))]


def _share_source(first: Trunk, second: Trunk) -> bool:
    return get_next_hop(first).address == get_next_hop(second).address or any(
        IPv4Network(first_address).overlaps(IPv4Network(second_address))
        for first_address, second_address in product(
            first.source_addresses, second.source_addresses
        )
    )


def _get_user(trunk: Trunk) -> str:
    return trunk.username.partition("@")[0]


def _escape_regex(text: str) -> str:
    """Use brackets, because the dialplan removes backslashes."""
    return text.replace(".", "[.]").replace("+", "[+]")
