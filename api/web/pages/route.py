"""The route tester page."""

from typing import Annotated

from fastapi import Query, Response

from api.http.policy import ReadConfigurationContext
from api.views.routing import build_simulated_call_view
from api.web.rendering import render_template
from api.web.routing import create_page_router
from application.history.past import AsOf
from domain.model.periods import QueryDatetime
from domain.validation import parse_value

router = create_page_router()


@router.get("/route")
def render_route_page(
    context: ReadConfigurationContext,
    caller: Annotated[str, Query(alias="from", max_length=200)] = "",
    to: Annotated[str, Query(max_length=200)] = "",
    at: QueryDatetime | None = None,
    as_of: str = "",
    caller_number: Annotated[str, Query(max_length=200)] = "",
) -> Response:
    if not caller:
        return render_template(context, "route_tester.html", origin=None, route=None)
    parsed_as_of = parse_value(AsOf, as_of, "as_of") if as_of else None
    call = context.container.route_tester.simulate_call(
        context.actor, caller, to.strip(), at, parsed_as_of, caller_number
    )
    return render_template(
        context,
        "route_tester.html",
        origin=call.origin,
        route=build_simulated_call_view(call, context.translations),
        target_id=getattr(call.route.find_target(call.configuration), "id", None),
    )
