"""Simulates a call on the current configuration or on a past one."""

import re
from dataclasses import dataclass
from datetime import datetime

from application.authorization import authorize
from application.history.past import AsOf, PastConfigurationQueries
from domain.access.permissions import Actor, Permission
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Trunk
from domain.model.periods import localize_datetime
from domain.routing.resolver import Route, route
from store.clock import Clock
from store.state_cache import StateCache


@dataclass(frozen=True)
class SimulatedCall:
    """A call's route, with the configuration and time for which it was resolved."""

    configuration: Configuration
    origin: Device | Agent | Trunk
    at: datetime
    route: Route


class RouteTester:
    """Resolves where a call would go, without placing it."""

    def __init__(
        self, state_cache: StateCache, past: PastConfigurationQueries, clock: Clock
    ) -> None:
        self._state_cache = state_cache
        self._past = past
        self._clock = clock

    def simulate_call(
        self,
        actor: Actor,
        caller: str,
        dialled: str,
        at: datetime | None = None,
        as_of: AsOf | None = None,
        caller_number: str = "",
    ) -> SimulatedCall:
        """Route a call from `caller` to `dialled`, on the configuration at `as_of` or now.

        `at` is the time of the call. It defaults to the time of `as_of`, or to now. A naive `at`
        is in the site's time zone. `caller_number` is the outside caller's on a trunk; as in the
        dialplan, only its digits and + count.
        """
        authorize(actor, Permission.READ_CONFIGURATION)
        if as_of is None:
            configuration = self._state_cache.cached_state.configuration
            at = at or self._clock()
        else:
            configuration = self._past.get_configuration(actor, as_of)
            at = at or self._past.resolve_timestamp(actor, as_of)
        origin = _resolve_caller(configuration, caller)
        call_time = localize_datetime(at, configuration.settings.time_zone)
        call_route = route(
            configuration, origin, dialled, call_time, re.sub("[^0-9+]", "", caller_number)
        )
        return SimulatedCall(configuration, origin, at, call_route)


def _resolve_caller(configuration: Configuration, caller: str) -> Device | Agent | Trunk:
    """Return the phone or trunk whose number, id or name is `caller`."""
    origin = configuration.resolve_identifier((Device.kind, Agent.kind, Trunk.kind), caller)
    assert isinstance(origin, Device | Agent | Trunk)
    return origin
