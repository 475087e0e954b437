"""Use cases of the running PBX: its status, change liveness, live activity and adoption."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING
from uuid import UUID

from application.authorization import authorize, is_authorized
from application.history.queries import HistoryQueries
from application.pbx_adoption import PbxAdoption
from domain.access.permissions import Actor, Permission
from domain.alerts.outages import EndpointState
from domain.errors import UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import Message
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Trunk
from projections.asterisk.ami import AmiClient
from projections.asterisk.board import LiveStatusBoard, RegisteredPhone, SiteStatus, Wallboard
from projections.asterisk.nodes import DriftRecord, Node, NodeRegistry
from projections.asterisk.ownership import OwnershipGuard
from projections.asterisk.trunk_status import get_worst_state, load_trunk_statuses
from projections.asterisk.versions import UnsupportedVersionError
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from store.geoip import CountryLookup
from store.store import Store

if TYPE_CHECKING:
    from projections.asterisk.follower import FollowerOptions

logger = logging.getLogger(__name__)

LIVE_TIMEOUT_SECONDS = 30
_DEFAULT_DRIFT_LIMIT = 20


class DownTrunk(FrozenModel):
    """An enabled trunk that a connected node cannot use."""

    id: UUID
    name: str
    state: EndpointState
    emergency: bool
    """Emergency calls use it, first or as a fallback."""


@dataclass(frozen=True)
class PbxStatus:
    """Each node's progress through the log, the latest drift, and the reachable phones."""

    head_change: int
    live_change: int
    nodes: list[Node]
    drift: list[DriftRecord]
    online_usernames: set[str]
    down_trunks: list[DownTrunk]


@dataclass(frozen=True)
class ChangeLiveness:
    """When a change went live on every node, or why it has not."""

    live_at: datetime | None
    not_live_reason: Message | None


class PbxService:
    """Reads and controls the state of the Asterisk nodes. None of it is written to the log."""

    def __init__(
        self,
        store: Store,
        nodes: NodeRegistry,
        board: LiveStatusBoard,
        history: HistoryQueries,
        countries: CountryLookup,
    ) -> None:
        self._store = store
        self._nodes = nodes
        self._board = board
        self._history = history
        self._countries = countries

    def get_status(self, actor: Actor) -> PbxStatus:
        authorize(actor, Permission.READ_DIRECTORY)
        return PbxStatus(
            nodes=self.list_nodes(actor),
            head_change=self._store.state_cache.cached_state.number,
            live_change=self._nodes.get_last_live_change(),
            drift=self.list_drift(actor),
            online_usernames=self._board.get_online_usernames(),
            down_trunks=self._list_down_trunks(actor),
        )

    def _list_down_trunks(self, actor: Actor) -> list[DownTrunk]:
        if not is_authorized(actor, Permission.READ_CONFIGURATION, Trunk.kind):
            return []
        configuration = self._configuration
        emergency_ids = configuration.settings.emergency_trunk_ids
        down_trunks = [
            DownTrunk(id=id, name=trunk.name, state=state, emergency=id in emergency_ids)
            for id, statuses in load_trunk_statuses(self._store.database).items()
            if (trunk := configuration.find(Trunk, id))
            and trunk.enabled
            and (state := get_worst_state(statuses))
            and state != "online"
        ]
        return sorted(down_trunks, key=lambda trunk: trunk.name)

    def list_nodes(self, actor: Actor) -> list[Node]:
        authorize(actor, Permission.READ_DIRECTORY)
        return self._nodes.list_nodes(self._store.event_store, self._store.clock())

    def list_drift(self, actor: Actor, limit: int = _DEFAULT_DRIFT_LIMIT) -> list[DriftRecord]:
        """Return the latest `limit` differences that a follower found and repaired."""
        authorize(actor, Permission.READ_DIRECTORY)
        return self._nodes.list_drift(limit)

    def forget_node(self, actor: Actor, name: str) -> None:
        """Stop waiting for the retired node `name` before a change counts as live.

        Raises:
            NotFoundError: no node has that name.
            ConflictError: the node's follower is still running.
        """
        authorize(actor, Permission.ADMINISTER)
        self._nodes.forget_node(name)

    def get_last_live_change(self, actor: Actor) -> int:
        """Return the last change that every node has confirmed, or 0 if there is no node."""
        authorize(actor, Permission.READ_DIRECTORY)
        return self._nodes.get_last_live_change()

    def get_live_timestamps(self, actor: Actor, numbers: Iterable[int]) -> dict[int, datetime]:
        """Return when each of the changes `numbers` went live, omitting those that have not."""
        authorize(actor, Permission.READ_HISTORY)
        return self._nodes.get_live_timestamps(numbers)

    def explain_not_live(self, actor: Actor, number: int) -> Message | None:
        """Return why change `number` is not live, or None if it is."""
        authorize(actor, Permission.READ_DIRECTORY)
        return self._nodes.explain_not_live(self._store.event_store, self._store.clock(), number)

    def get_change_liveness(self, actor: Actor, number: int) -> ChangeLiveness:
        """Return when change `number` went live, or why it has not.

        Raises:
            NotFoundError: the log has no change `number`.
        """
        self._history.get_change(actor, number)
        return ChangeLiveness(
            not_live_reason=self.explain_not_live(actor, number),
            live_at=self.get_live_timestamps(actor, [number]).get(number),
        )

    def wait_until_live(self, actor: Actor, number: int | None) -> bool:
        """Return True once every node has change `number`, or the latest change if it is None.

        Return False after `LIVE_TIMEOUT_SECONDS`, or at once if there is no node.
        """
        authorize(actor, Permission.READ_DIRECTORY)
        if number is None:
            number = self._store.state_cache.cached_state.number
        return self._nodes.wait_until_live(number, LIVE_TIMEOUT_SECONDS)

    def list_registered_phones(
        self, actor: Actor, after: str = "", limit: int = DEFAULT_PAGE_SIZE
    ) -> Page[RegisteredPhone]:
        """Return a page of phones in SIP username order, starting after the username `after`."""
        authorize(actor, Permission.READ_DIRECTORY)
        page = self._board.list_registered_phones(self._configuration, after, limit)
        phones = [
            phone.model_copy(update={"country": self._countries.find_country(phone.address)})
            for phone in page.items
        ]
        return Page(phones, page.total, page.next)

    def get_online_usernames(self, actor: Actor, usernames: list[str]) -> set[str]:
        """Return those of the SIP `usernames` that are registered and reachable."""
        authorize(actor, Permission.READ_DIRECTORY)
        return self._board.get_online_usernames(usernames)

    def list_site_statuses(self, actor: Actor) -> list[SiteStatus]:
        """Return every group, those with the most offline phones first."""
        authorize(actor, Permission.READ_DIRECTORY)
        return self._board.list_site_statuses(self._configuration)

    def get_wallboard(self, actor: Actor) -> Wallboard:
        authorize(actor, Permission.READ_CALLS)
        return self._board.get_wallboard(self._configuration)

    def set_agent_paused(self, actor: Actor, agent_id: UUID, paused: bool) -> None:
        """Pause or resume an agent, and return once every connected node has confirmed it.

        Raises:
            NotFoundError: `agent_id` is not an agent.
            UnavailableError: no node is connected, or one did not confirm in time.
        """
        authorize(actor, Permission.PAUSE_AGENTS)
        agent = self._configuration.get(Agent, agent_id)
        self._board.set_agent_paused(agent, paused)
        logger.info("%s %s agent %s", actor.name, "paused" if paused else "resumed", agent.number)

    @contextmanager
    def open_adoption(self, actor: Actor, options: "FollowerOptions") -> Iterator[PbxAdoption]:
        """Connect to the PBX of `options` for as long as the block runs."""
        authorize(actor, Permission.ADMINISTER)
        guard = OwnershipGuard(self._store, options.directory, options.node)
        with ExitStack() as stack:
            ami, ami_error = None, None
            if options.ami_url is not None:
                ami = stack.enter_context(closing(AmiClient(options.ami_url)))
                try:
                    ami.open()
                except UnsupportedVersionError:
                    raise
                except UnavailableError as error:
                    ami, ami_error = None, error.message
            yield PbxAdoption(self._store, options.directory, guard, ami, ami_error)

    @property
    def _configuration(self) -> Configuration:
        return self._store.state_cache.cached_state.configuration
