"""Turns what the nodes last reported into the periods of each phone and trunk."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from uuid import UUID

from psycopg.rows import DictRow

from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Phone, Trunk
from projections.asterisk.endpoint_periods import EndpointPeriodStore, EndpointStatus
from projections.asterisk.nodes import CONNECTED_NODES_SQL
from projections.asterisk.trunk_status import get_worst_state, load_trunk_statuses
from store.database import Database

_MIN_INTERVAL_PER_PHONE = timedelta(milliseconds=2)
"""Comparing every phone is slow, so 10,000 phones are compared at most every 20 s."""
_CONTACTS_SQL = f"""
    SELECT DISTINCT ON (username) username, address, reachable,
           is_pending OR node NOT IN {CONNECTED_NODES_SQL} AS is_unknown
    FROM pbx_phones
    ORDER BY username, reachable AND NOT is_pending AND node IN {CONNECTED_NODES_SQL} DESC,
             is_unknown DESC"""


class EndpointTracker:
    """A phone is tracked from its first registration, so one never installed has no outage."""

    def __init__(self, database: Database, periods: EndpointPeriodStore) -> None:
        self._database = database
        self._periods = periods
        self._updates: list[DictRow] = []
        self._configuration: Configuration | None = None
        self._next_comparison_at: datetime | None = None

    def update_periods(self, configuration: Configuration, now: datetime) -> bool:
        """Record the changes of state. Return False, recording none, if no PBX is reporting."""
        updates = self._database.fetch_all(
            f"SELECT * FROM pbx_phone_updates WHERE node IN {CONNECTED_NODES_SQL} ORDER BY node"
        )
        if not updates:
            return False
        self._periods.record_heartbeat(now)
        self._update_trunks(configuration, now)
        is_due = self._next_comparison_at is None or now >= self._next_comparison_at
        if updates != self._updates or (is_due and configuration is not self._configuration):
            contacts = {row["username"]: row for row in self._database.fetch_all(_CONTACTS_SQL)}
            for model in (Device, Agent):
                self._update_phones(model, configuration, contacts, now)
            self._updates, self._configuration = updates, configuration
            phone_count = len(configuration.tables[Device.kind])
            self._next_comparison_at = now + phone_count * _MIN_INTERVAL_PER_PHONE
        return True

    def _update_trunks(self, configuration: Configuration, now: datetime) -> None:
        previous = self._periods.load_statuses(Trunk.kind)
        statuses = load_trunk_statuses(self._database)
        current = {}
        for trunk in configuration.all(Trunk):
            if trunk.enabled and (state := get_worst_state(statuses.get(trunk.id, {}))):
                current[trunk.id] = EndpointStatus(state, None, trunk.server_address)
        self._periods.save_statuses(Trunk.kind, previous, current, now)

    def _update_phones(
        self,
        model: type[Phone],
        configuration: Configuration,
        contacts: Mapping[str, DictRow],
        now: datetime,
    ) -> None:
        previous = self._periods.load_statuses(model.kind)
        current: dict[UUID, EndpointStatus] = {}
        for phone in configuration.all(model):
            contact, last = contacts.get(phone.sip_username), previous.get(phone.id)
            if phone.enabled and (status := _derive_status(phone, contact, last)):
                current[phone.id] = status
        self._periods.save_statuses(model.kind, previous, current, now)


def _derive_status(
    phone: Phone, contact: DictRow | None, last: EndpointStatus | None
) -> EndpointStatus | None:
    """An outage keeps its first state: a registration that expires during it is no new one."""
    site = phone.group if isinstance(phone, Device) else None
    if contact and contact["is_unknown"]:
        return last
    if contact and contact["reachable"]:
        return EndpointStatus("online", site, contact["address"])
    if last and last.state != "online":
        return last._replace(site=site)
    if contact:
        return EndpointStatus("unreachable", site, contact["address"])
    return last and EndpointStatus("unregistered", site, last.address)
