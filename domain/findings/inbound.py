"""Findings for inbound routes that never take a call, or whose calls nobody answers."""

from collections.abc import Iterator
from uuid import UUID

from domain.findings.finding import Finding
from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.kinds import InboundRoute, Trunk
from domain.numbering.number_maps import PatternComplexityError
from domain.routing.inbound import get_inbound_table
from domain.routing.inbound_classes import find_reachable_route_ids
from domain.routing.resolver import route_to_destination


def check_inbound_routes(configuration: Configuration) -> Iterator[Finding]:
    """Yield the inbound findings, or a warning if the patterns are too complex to check."""
    routes = [entry.route for entry in get_inbound_table(configuration).entries]
    if not routes:
        return
    reachable_ids: set[UUID] = set()
    try:
        for trunk in configuration.all(Trunk):
            reachable_ids |= find_reachable_route_ids(configuration, trunk.id)
    except PatternComplexityError:
        reachable_ids = {route.id for route in routes}
        text = make_message("The inbound patterns overlap in too many ways to be checked.")
        fix = make_message(
            "Start each pattern with the digits that set it apart, or use fewer rules."
        )
        yield Finding("warning", "rules_too_intricate", configuration.settings, text, fix)
    for route in routes:
        if route.id not in reachable_ids:
            yield _make_unreachable_finding(configuration, route)
        elif route.destination and not _is_answered(configuration, route):
            number: str | Message = route.number or make_message("any number")
            text = make_message("Nobody answers calls to {number}.", number=number)
            fix = make_message("Choose a destination that is enabled, or a queue with members.")
            yield Finding("warning", "unanswered_inbound", route, text, fix)


def _is_answered(configuration: Configuration, route: InboundRoute) -> bool:
    trunk = configuration.find(Trunk, route.trunk)
    stops = route_to_destination(configuration, route).list_answering_stops(configuration)
    return bool(stops) and (trunk is None or trunk.enabled)


def _make_unreachable_finding(configuration: Configuration, route: InboundRoute) -> Finding:
    if not configuration.tables[Trunk.kind]:
        reason, fix = make_message("there is no trunk"), make_message("Add a trunk, or delete it.")
    else:
        reason = make_message(
            "routes with a higher precedence take all of its calls, or no number matches it"
        )
        fix = make_message("Change its number or caller, or delete it.")
    text = make_message(
        "The {rule} never takes a call: {why}.", rule=route.display_name, why=reason
    )
    return Finding("warning", "unreachable_inbound_route", route, text, fix)
