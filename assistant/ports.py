"""The interface from the assistant to the application. It reads and drafts, but cannot commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol
from uuid import UUID
from zoneinfo import ZoneInfo

from application.calls.queries import CallQueries
from application.configuration import ConfigurationQueries
from application.history.queries import HistoryQueries
from application.route_tester import RouteTester
from application.undo.service import UndoService
from domain.access.permissions import Actor
from domain.changes.edits import Edit, Operation
from domain.model.configuration import Configuration
from domain.model.periods import localize_datetime
from domain.plans.plan import Plan, PlanOutcome, PlanState
from domain.plans.proposal import Proposal
from store.secret_search import SecretSearch


class PlanOutline(Protocol):
    """The fields of a listed plan that the assistant reads."""

    @property
    def owner(self) -> Actor: ...
    @property
    def first_edit(self) -> Edit | None: ...
    @property
    def operation_counts(self) -> dict[Operation, int]: ...
    @property
    def state(self) -> PlanState: ...
    @property
    def ending(self) -> PlanOutcome | None: ...


@dataclass(frozen=True)
class AssistantPorts:
    """The queries and drafting that HTTP also uses, with the same authorization."""

    configuration_queries: ConfigurationQueries
    history: HistoryQueries
    undo: UndoService
    route_tester: RouteTester
    calls: CallQueries
    preview_plan: Callable[[Actor, Proposal], Plan]
    draft_plan: Callable[[Actor, Proposal], Plan]
    list_conversation_plans: Callable[[Actor, UUID, int], Sequence[PlanOutline]]
    """Returns a conversation's latest plans, newest first, including redrafted ones."""
    refresh_actor: Callable[[Actor], Actor]
    get_secret_search: Callable[[], SecretSearch]
    get_last_live_change: Callable[[], int]
    clock: Callable[[], datetime]
    get_latest_configuration: Callable[[], Configuration]
    """Performs no authorization: use it to name and mask what an authorized query returned."""
    language: str = "en"
    """The user's language, for names that a plan stores, such as those of holidays."""

    def to_local_time(self, timestamp: datetime | None = None) -> datetime:
        """Return `timestamp`, or the current time, in the site's time zone."""
        zone = self.get_latest_configuration().settings.time_zone
        return localize_datetime(timestamp or self.clock(), zone).astimezone(ZoneInfo(zone))
