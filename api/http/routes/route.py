"""The route tester's endpoint."""

from typing import Annotated

from fastapi import Query

from api.http.parameters import CallerNumberQuery
from api.http.policy import ReadConfigurationContext
from api.http.routing import create_router
from api.views.routing import RouteView, build_simulated_call_view
from domain.model.periods import QueryDatetime

router = create_router("routing")


@router.get("/route")
def explain_route(
    context: ReadConfigurationContext,
    caller: Annotated[
        str, Query(alias="from", max_length=200, description="A phone's number, or a trunk.")
    ],
    to: Annotated[str, Query(max_length=200)] = "",
    at: Annotated[
        QueryDatetime | None, Query(description="Without an offset: the site's zone.")
    ] = None,
    caller_number: CallerNumberQuery = "",
) -> RouteView:
    call = context.container.route_tester.simulate_call(
        context.actor, caller, to, at, caller_number=caller_number
    )
    return build_simulated_call_view(call, context.translations)
