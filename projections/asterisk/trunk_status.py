"""Reads from a PBX whether each trunk is registered and answers pings."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from domain.alerts.outages import EndpointState
from domain.model.kinds import Trunk
from projections.asterisk.ami import AmiClient, AmiMessage
from projections.asterisk.nodes import CONNECTED_NODES_SQL
from projections.asterisk.pjsip import get_trunk_name
from projections.asterisk.pjsip_trunks import get_keepalive_name
from store.database import Database

_REGISTRATION_TIMEOUT_SECONDS = 45
"""Asterisk sends the first REGISTER within 10 s, and waits 32 s for the response."""
_IS_REGISTERED_BY_STATUS = {"Registered": True, "Rejected": False}
_IS_REACHABLE_BY_STATUS = {"Reachable": True, "Unreachable": False}


@dataclass(frozen=True)
class TrunkStatus:
    """One node's view of a trunk. None means unknown, or that the trunk does not register."""

    is_registered: bool | None = None
    is_reachable: bool | None = None
    has_answered_ping: bool = False

    @property
    def is_unreachable(self) -> bool:
        """Some carriers ignore pings. For those, a registration is the evidence."""
        ignores_pings = self.is_registered is not None and not self.has_answered_ping
        return self.is_reachable is False and not ignores_pings

    @property
    def state(self) -> EndpointState | None:
        if self.is_unreachable:
            return "unreachable"
        if self.is_registered is False:
            return "unregistered"
        return "online" if self.is_registered or self.is_reachable else None


class TrunkStatusReader:
    """Polls one PBX. A status that Asterisk has yet to determine keeps its previous value."""

    def __init__(self, ami: AmiClient) -> None:
        self._ami = ami
        self._registration_deadlines: dict[UUID, float] = {}

    def read_statuses(
        self, trunks: Sequence[Trunk], previous: Mapping[UUID, TrunkStatus]
    ) -> dict[UUID, TrunkStatus]:
        if not trunks:
            return {}
        registration_events, *endpoint_event_lists = self._ami.fetch_event_lists(
            [
                {"Action": "PJSIPShowRegistrationsOutbound"},
                *(
                    {"Action": "PJSIPShowEndpoint", "Endpoint": get_keepalive_name(trunk)}
                    for trunk in trunks
                ),
            ]
        )
        registration_statuses = {
            event["ObjectName"]: event.get("Status", "")
            for event in registration_events
            if event.get("Event") == "OutboundRegistrationDetail"
        }
        statuses = {}
        for trunk, events in zip(trunks, endpoint_event_lists, strict=True):
            last = previous.get(trunk.id, TrunkStatus())
            registration_status = registration_statuses.get(get_trunk_name(trunk), "")
            is_reachable = _IS_REACHABLE_BY_STATUS.get(_get_ping_status(events), last.is_reachable)
            statuses[trunk.id] = TrunkStatus(
                self._resolve_registration(trunk, registration_status, last.is_registered),
                is_reachable,
                last.has_answered_ping or bool(is_reachable),
            )
        return statuses

    def _resolve_registration(self, trunk: Trunk, status: str, last: bool | None) -> bool | None:
        if not trunk.registers or status in _IS_REGISTERED_BY_STATUS:
            self._registration_deadlines.pop(trunk.id, None)
            return _IS_REGISTERED_BY_STATUS[status] if trunk.registers else None
        now = time.monotonic()
        deadline = now + _REGISTRATION_TIMEOUT_SECONDS
        return last if now < self._registration_deadlines.setdefault(trunk.id, deadline) else False


def _get_ping_status(endpoint_events: Sequence[AmiMessage]) -> str:
    contacts = (event for event in endpoint_events if event.get("Event") == "ContactStatusDetail")
    return next((contact.get("Status", "") for contact in contacts), "")


def load_trunk_statuses(
    database: Database, node: str | None = None
) -> dict[UUID, dict[str, TrunkStatus]]:
    """Return each trunk's status by node name: for `node`, or else for every connected node."""
    rows = database.fetch_all(
        f"""SELECT * FROM pbx_trunks
            WHERE coalesce(node = %s, node IN {CONNECTED_NODES_SQL}) ORDER BY node""",
        [node],
    )
    statuses: dict[UUID, dict[str, TrunkStatus]] = {}
    for row in rows:
        trunk_id, node_name = row.pop("trunk"), row.pop("node")
        statuses.setdefault(trunk_id, {})[node_name] = TrunkStatus(**row)
    return statuses


def get_worst_state(statuses: Mapping[str, TrunkStatus]) -> EndpointState | None:
    """Return the state of a trunk across nodes. It is down if any node cannot use it."""
    states = {status.state for status in statuses.values()}
    ranking: tuple[EndpointState, ...] = ("unreachable", "unregistered", "online")
    return next((state for state in ranking if state in states), None)
