"""What a route assertion demands of one call that it covers."""

from domain.model.configuration import Configuration
from domain.model.kinds import Device, RouteAssertion, Trunk
from domain.routing.paths import ExternalStop
from domain.routing.resolver import Caller, Route


def is_call_exempt(
    configuration: Configuration,
    assertion: RouteAssertion,
    caller: Caller,
    dialled: str,
    call_route: Route,
) -> bool:
    """Return True if `assertion` makes no claim about a call that matches its conditions."""
    if not isinstance(caller, Trunk) and dialled in configuration.settings.emergency_numbers:
        # No rule applies to an emergency call, so a pattern could never reject or direct it.
        return assertion.expect in ("rejected", "reaches") and assertion.exact_number is None
    if assertion.subject:
        return False
    # A device rings its group whatever it dials, so it does not reach the dialled number.
    ignores_digits = isinstance(caller, Device) and not (
        call_route.path and isinstance(call_route.path[0], Device)
    )
    return not caller.enabled or (assertion.expect == "rejected" and ignores_digits)


def is_expectation_met(
    configuration: Configuration, assertion: RouteAssertion, call_route: Route
) -> bool:
    """Return True if `call_route` is what `assertion` expects."""
    match assertion.expect:
        case "rejected":
            return not call_route.path
        case "recorded":
            return call_route.recorded or not call_route.path
        case "not_recorded":
            return not call_route.recorded
        case "answered_by_person":
            stops = call_route.list_answering_stops(configuration)
            return any(not isinstance(stop, Device) for stop in stops)
        case "reaches":
            return any(
                (stop.trunk if isinstance(stop, ExternalStop) else stop).id == assertion.target
                for stop in call_route.list_answering_stops(configuration)[:1]
            )
