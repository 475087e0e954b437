"""The JSON view of a simulated call."""

from gettext import NullTranslations
from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from application.route_tester import SimulatedCall
from domain.model.configuration import Configuration
from domain.model.kinds import Partner
from domain.routing.paths import ExternalStop, RouteStop, list_enabled_trunks
from domain.routing.resolver import explain_route


class StopView(BaseModel):
    """One stop on a call's route. A partner's `trunk` is the first that it would use."""

    kind: str
    id: UUID | None
    name: str
    number: str
    trunk: UUID | None


class RouteView(BaseModel):
    """`target` is an id, or for `outside` the number as it is sent to the trunk."""

    outcome: Literal["queue", "partner", "device", "agent", "outside", "rejected"]
    target: str | None
    recorded: bool
    steps: list[str]
    path: list[StopView]


def build_simulated_call_view(call: SimulatedCall, translations: NullTranslations) -> RouteView:
    """Return the view of the route, with names from the configuration that resolved it."""
    target = call.route.find_target(call.configuration)
    target_stop = _build_stop_view(call.configuration, target) if target else None
    steps = explain_route(call.configuration, call.route)
    return RouteView.model_validate(
        {
            "outcome": target_stop.kind if target_stop else "rejected",
            "target": target_stop and str(target_stop.id or target_stop.number),
            "recorded": call.route.recorded,
            "steps": [step.render(translations) for step in steps],
            "path": [_build_stop_view(call.configuration, stop) for stop in call.route.path],
        }
    )


def _build_stop_view(configuration: Configuration, stop: RouteStop) -> StopView:
    if isinstance(stop, ExternalStop):
        trunk = stop.trunk
        return StopView(
            kind=stop.kind, id=None, name=trunk.name, number=stop.number, trunk=trunk.id
        )
    trunks = list_enabled_trunks(configuration, stop.trunk_ids) if isinstance(stop, Partner) else []
    trunk_id = trunks[0].id if trunks else None
    return StopView(kind=stop.kind, id=stop.id, name=stop.name, number=stop.number, trunk=trunk_id)
