"""Route paths: the sequence of stops that a call tries until one answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Partner, Queue, Trunk


@dataclass(frozen=True)
class ExternalStop:
    """An external number, as it is sent to `trunk`."""

    trunk: Trunk
    number: str

    kind = "outside"

    @property
    def display_name(self) -> Message:
        return make_message(
            "{number} by {trunk}", number=self.number, trunk=self.trunk.display_name
        )


RouteStop = Queue | Partner | Agent | Device | ExternalStop
RoutePath = tuple[RouteStop, ...]


def list_enabled_trunks(configuration: Configuration, ids: Iterable[UUID]) -> list[Trunk]:
    """Return the trunks that a call tries, in the order of `ids`."""
    return [trunk for id in ids if (trunk := configuration.get(Trunk, id)).enabled]


def can_answer(configuration: Configuration, stop: RouteStop) -> bool:
    """Return True if `stop` is configured to ring. Pauses and registrations are ignored."""
    if isinstance(stop, Queue):
        return any(configuration.get(Agent, member).enabled for member in stop.members)
    if isinstance(stop, Partner):
        return bool(list_enabled_trunks(configuration, stop.trunk_ids))
    return stop.enabled if isinstance(stop, Agent | Device) else True


def build_queue_path(configuration: Configuration, first: UUID | None) -> RoutePath:
    """Return `first` and its overflows, then the last resort and its own, without repeats."""
    path: dict[UUID, RouteStop] = {}
    for next_id in (first, configuration.settings.last_resort):
        while next_id and next_id not in path:
            stop = configuration.objects[next_id]
            assert isinstance(stop, Queue | Agent | Partner)
            path[next_id] = stop
            next_id = stop.overflow if isinstance(stop, Queue) else None
    return tuple(path.values())


def build_emergency_fallback_path(
    configuration: Configuration, default_path: RoutePath = ()
) -> RoutePath:
    """Return the path of an emergency call that no trunk accepts.

    It is the first of these that can answer: `default_path`, the last resort's path, and the path
    of the lowest-numbered staffed queue. If none can, it is `default_path`.
    """
    for path in (default_path, build_queue_path(configuration, None)):
        if any(can_answer(configuration, stop) for stop in path):
            return path
    answering_queues = (
        queue for queue in configuration.all(Queue) if can_answer(configuration, queue)
    )
    first = min(answering_queues, key=lambda queue: queue.number, default=None)
    return build_queue_path(configuration, first.id) if first else default_path
