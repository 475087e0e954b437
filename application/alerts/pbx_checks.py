"""The alert conditions of the running PBX: phones, trunks, queues and emergency calls."""

from collections.abc import Iterator
from datetime import datetime

from domain.alerts.alert import AlertCode, AlertCondition
from domain.alerts.outages import DeviceOutage, format_location, group_device_outages
from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.kinds import Agent, Device, Group, Phone, Queue, Trunk
from domain.scheduling.on_duty import find_partner_on_duty
from projections.asterisk.board import LiveStatusBoard
from projections.asterisk.endpoint_periods import EndpointPeriodStore
from projections.asterisk.endpoint_tracker import EndpointTracker
from projections.asterisk.trunk_status import load_trunk_statuses
from store.alerts.repository import AlertRepository
from store.reader import StoreReader


class PbxChecks:
    """While no PBX is reporting, nothing is known, so these alerts stay as they are."""

    def __init__(
        self,
        store: StoreReader,
        board: LiveStatusBoard,
        periods: EndpointPeriodStore,
        alerts: AlertRepository,
    ) -> None:
        self._store = store
        self._board = board
        self._periods = periods
        self._alerts = alerts
        self._tracker = EndpointTracker(store.database, periods)

    def check_endpoints(self) -> None:
        configuration = self._store.state_cache.get_current_state().configuration
        now = self._store.clock()
        if self._tracker.update_periods(configuration, now):
            self._alerts.reconcile_conditions(
                [
                    AlertCode.DEVICE_OFFLINE,
                    AlertCode.AGENT_UNREACHABLE,
                    AlertCode.TRUNK_UNREGISTERED,
                    AlertCode.TRUNK_UNREACHABLE,
                    AlertCode.QUEUE_UNSTAFFED,
                ],
                [
                    *self._iter_device_conditions(configuration, now),
                    *self._iter_agent_conditions(configuration),
                    *self._iter_trunk_conditions(configuration),
                    *self._iter_queue_conditions(configuration, now),
                ],
            )

    def check_emergency_calls(self) -> None:
        database = self._store.database
        for call in database.fetch_all("SELECT * FROM pbx_emergency_calls ORDER BY at"):
            configuration = self._store.state_cache.get_current_state().configuration
            phone = configuration.find_by_unique_key("sip_username", call["username"])
            self._alerts.raise_event(
                AlertCondition(
                    code=AlertCode.EMERGENCY_CALL,
                    key=f"{call['node']} {call['call_id']}",
                    kind=phone.kind if phone else "node",
                    id=str(phone.id) if phone else call["node"],
                    text=make_message(
                        "{caller} dialled the emergency number {number}.",
                        caller=_describe_caller(configuration, phone) or call["username"],
                        number=call["dialled"],
                    ),
                    since=call["at"],
                    details={"dialled": call["dialled"], "node": call["node"]},
                )
            )
            database.fetch_all(
                "DELETE FROM pbx_emergency_calls WHERE node = %(node)s AND call_id = %(call_id)s",
                call,
            )

    def _iter_device_conditions(
        self, configuration: Configuration, now: datetime
    ) -> Iterator[AlertCondition]:
        outages = [
            DeviceOutage(device, outage.started_at)
            for outage in self._periods.list_open_outages(Device.kind)
            if (device := configuration.find(Device, outage.entity)) and device.enabled
        ]
        open_alerts = self._alerts.list_alerts([AlertCode.DEVICE_OFFLINE]) if outages else []
        return group_device_outages(
            configuration, outages, open_alerts, self._periods.has_online_device, now
        )

    def _iter_agent_conditions(self, configuration: Configuration) -> Iterator[AlertCondition]:
        """An agent whose phone unregistered has signed off, which is not a fault."""
        for outage in self._periods.list_open_outages(Agent.kind):
            agent = configuration.find(Agent, outage.entity)
            if agent and agent.enabled and outage.state == "unreachable":
                text = make_message(
                    "The phone of {name} ({number}) has stopped responding.",
                    name=agent.name,
                    number=agent.number,
                )
                yield _build_condition(AlertCode.AGENT_UNREACHABLE, agent, text, outage.started_at)

    def _iter_trunk_conditions(self, configuration: Configuration) -> Iterator[AlertCondition]:
        for id, statuses in load_trunk_statuses(self._store.database).items():
            trunk = configuration.find(Trunk, id)
            if not (trunk and trunk.enabled):
                continue
            if nodes := [
                node for node, status in statuses.items() if status.is_registered is False
            ]:
                text = make_message(
                    "The carrier has not accepted the registration of {name} from {nodes}. "
                    "Check the trunk's host, username and password.",
                    name=trunk.name,
                    nodes=tuple(nodes),
                )
                yield _build_condition(AlertCode.TRUNK_UNREGISTERED, trunk, text)
            if nodes := [node for node, status in statuses.items() if status.is_unreachable]:
                text = make_message(
                    "The trunk {name} does not respond to the PBX {nodes}.",
                    name=trunk.name,
                    nodes=tuple(nodes),
                )
                yield _build_condition(AlertCode.TRUNK_UNREACHABLE, trunk, text)

    def _iter_queue_conditions(
        self, configuration: Configuration, now: datetime
    ) -> Iterator[AlertCondition]:
        agents = self._board.get_wallboard(configuration).agents
        available_ids = {
            agent.id for agent in agents if agent.state != "offline" and not agent.paused
        }
        for queue in configuration.all(Queue):
            if available_ids.isdisjoint(queue.members) and not _is_covered(
                configuration, queue, now
            ):
                text = make_message(
                    "Every agent of {name} ({number}) is offline or paused.",
                    name=queue.name,
                    number=queue.number,
                )
                yield _build_condition(AlertCode.QUEUE_UNSTAFFED, queue, text)


def _is_covered(configuration: Configuration, queue: Queue, now: datetime) -> bool:
    """Return True if only groups use `queue`, and a partner is on duty for each of them."""
    return bool(configuration.count_referrers(queue.id)) and all(
        isinstance(referrer, Group) and find_partner_on_duty(configuration, referrer, now)[0]
        for referrer in configuration.iter_referrers(queue.id, Entity)
    )


def _describe_caller(configuration: Configuration, phone: Entity | None) -> str | None:
    if isinstance(phone, Device):
        location = format_location(configuration.get(Group, phone.group), phone)
        return f"{phone.name} ({phone.number}, {location})"
    return f"{phone.name} ({phone.number})" if isinstance(phone, Phone) else None


def _build_condition(
    code: AlertCode, entity: Entity, text: Message, since: datetime | None = None
) -> AlertCondition:
    id = str(entity.id)
    return AlertCondition(code=code, key=id, kind=entity.kind, id=id, text=text, since=since)
