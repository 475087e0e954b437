"""The current status of phones, queues and agents across all nodes, readable from any process."""

from collections import Counter
from typing import get_args
from uuid import UUID

from domain.errors import UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Group, Phone, Queue
from projections.asterisk.activity_observer import PAUSE_REQUEST_CHANNEL
from projections.asterisk.nodes import CONNECTED_NODES_SQL, NodeRegistry
from projections.asterisk.queue_activity import NodeActivity, PhoneState, WaitingCaller
from projections.asterisk.registrations import Registration
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from store.database import Database

_PAUSE_TIMEOUT_SECONDS = 5
_get_state_rank = get_args(PhoneState).index


class RegisteredPhone(Registration):
    """A registration, with the phone that it belongs to and the node that holds it."""

    id: UUID
    kind: str
    number: str
    node: str
    country: str | None = None
    """Of `address`, if a GeoIP database has it."""


class SiteStatus(FrozenModel):
    """A group's total and offline device counts. Disabled devices are not counted."""

    id: UUID
    name: str
    devices: int
    offline: int


class LiveAgent(FrozenModel):
    """An agent's current phone state, and whether the agent is paused."""

    id: UUID
    name: str
    number: str
    state: PhoneState
    paused: bool


class LiveQueue(FrozenModel):
    """A queue's waiting callers and call counts, summed over all nodes."""

    id: UUID
    name: str
    number: str
    members: tuple[UUID, ...]
    waiting: tuple[WaitingCaller, ...]
    answered: int
    """Since Asterisk started, like `abandoned`."""
    abandoned: int


class Wallboard(FrozenModel):
    """Every queue and enabled agent. `connected` is false if no PBX is reporting."""

    connected: bool
    queues: tuple[LiveQueue, ...]
    agents: tuple[LiveAgent, ...]


class LiveStatusBoard:
    """Queries what the activity observers stored, ignoring nodes that are not connected."""

    def __init__(self, database: Database, nodes: NodeRegistry) -> None:
        self._database = database
        self._nodes = nodes

    def list_registered_phones(
        self, configuration: Configuration, after: str = "", limit: int = DEFAULT_PAGE_SIZE
    ) -> Page[RegisteredPhone]:
        """Return up to `limit` phones whose usernames sort after `after`, each listed once."""
        rows = self._database.fetch_all(
            f"""SELECT DISTINCT ON (username) * FROM pbx_phones
                WHERE node IN {CONNECTED_NODES_SQL} AND username > %s
                ORDER BY username, reachable DESC LIMIT %s""",
            [after, limit + 1],
        )
        (count_row,) = self._database.fetch_all(
            f"SELECT count(DISTINCT username) FROM pbx_phones WHERE node IN {CONNECTED_NODES_SQL}"
        )
        phones = [
            RegisteredPhone(**row, id=phone.id, kind=phone.kind, number=phone.number)
            for row in rows[:limit]
            if isinstance(
                phone := configuration.find_by_unique_key("sip_username", row["username"]), Phone
            )
        ]
        return Page(
            phones, count_row["count"], rows[limit - 1]["username"] if rows[limit:] else None
        )

    def get_online_usernames(self, usernames: list[str] | None = None) -> set[str]:
        """Return the registered, reachable SIP usernames, limited to `usernames` if given."""
        (row,) = self._database.fetch_all(
            f"""SELECT array_agg(username) AS names FROM pbx_phones
                WHERE node IN {CONNECTED_NODES_SQL} AND reachable AND (%s OR username = ANY(%s))""",
            [usernames is None, usernames or []],
        )
        return set(row["names"] or ())

    def list_site_statuses(self, configuration: Configuration) -> list[SiteStatus]:
        """Return every group's status, with the most offline devices first."""
        online_usernames = self.get_online_usernames()
        devices = [device for device in configuration.all(Device) if device.enabled]
        device_counts = Counter(device.group for device in devices)
        offline_counts = Counter(
            device.group for device in devices if device.sip_username not in online_usernames
        )
        sites = (
            SiteStatus(
                id=group.id,
                name=group.name,
                devices=device_counts[group.id],
                offline=offline_counts[group.id],
            )
            for group in configuration.all(Group)
        )
        return sorted(sites, key=lambda site: (-site.offline, site.name))

    def get_wallboard(self, configuration: Configuration) -> Wallboard:
        """Return every queue and enabled agent, aggregated over the connected nodes."""
        rows = self._database.fetch_all(
            f"SELECT activity FROM pbx_queues WHERE node IN {CONNECTED_NODES_SQL}"
        )
        activities = [NodeActivity.model_validate(row["activity"]) for row in rows]
        agents = [agent for agent in configuration.all(Agent) if agent.enabled]
        online_usernames = self.get_online_usernames([agent.sip_username for agent in agents])
        return Wallboard(
            connected=bool(activities),
            queues=tuple(
                _build_live_queue(queue, activities)
                for queue in sorted(configuration.all(Queue), key=_get_sort_key)
            ),
            agents=tuple(
                _build_live_agent(agent, activities, online_usernames)
                for agent in sorted(agents, key=_get_sort_key)
            ),
        )

    def set_agent_paused(self, agent: Agent, paused: bool) -> None:
        """Pause or resume `agent`, and return once every connected node has applied it.

        Raises:
            UnavailableError: no node is connected, or one did not confirm in time.
        """
        with self._database.transaction() as connection:
            cursor = connection.execute(
                f"""INSERT INTO pbx_pause_requests (node, username, paused)
                    SELECT name, %s, %s FROM {CONNECTED_NODES_SQL} nodes RETURNING id""",
                [agent.sip_username, paused],
            )
            request_ids = [row["id"] for row in cursor]
            connection.execute(f"NOTIFY {PAUSE_REQUEST_CHANNEL}")
        if not request_ids:
            raise UnavailableError(make_message("No PBX is connected."))
        pending_requests_sql = "FROM pbx_pause_requests WHERE id = ANY(%s)"
        self._nodes.notifications.wait_until(
            lambda: (
                not self._database.fetch_all(f"SELECT id {pending_requests_sql}", [request_ids])
            ),
            _PAUSE_TIMEOUT_SECONDS,
        )
        if self._database.fetch_all(f"DELETE {pending_requests_sql} RETURNING id", [request_ids]):
            raise UnavailableError(
                make_message("The PBX did not confirm it. Run `switchbook pbx check`.")
            )


def _get_sort_key(entity: Queue | Agent) -> tuple[str, str]:
    return entity.name, entity.number


def _build_live_queue(queue: Queue, activities: list[NodeActivity]) -> LiveQueue:
    node_queues = [
        node_queue
        for activity in activities
        for node_queue in activity.queues
        if node_queue.id == queue.id
    ]
    waiting = (caller for node_queue in node_queues for caller in node_queue.waiting)
    return LiveQueue(
        id=queue.id,
        name=queue.name,
        number=queue.number,
        members=queue.members,
        waiting=tuple(sorted(waiting, key=lambda caller: caller.since)),
        answered=sum(node_queue.answered for node_queue in node_queues),
        abandoned=sum(node_queue.abandoned for node_queue in node_queues),
    )


def _build_live_agent(
    agent: Agent, activities: list[NodeActivity], online_usernames: set[str]
) -> LiveAgent:
    """Asterisk reports a state only for queue members, so other agents use their registration."""
    username = agent.sip_username
    states = [activity.states[username] for activity in activities if username in activity.states]
    default_state: PhoneState = "free" if username in online_usernames else "offline"
    return LiveAgent(
        id=agent.id,
        name=agent.name,
        number=agent.number,
        state=max(states, key=_get_state_rank, default=default_state),
        paused=any(username in activity.paused for activity in activities),
    )
