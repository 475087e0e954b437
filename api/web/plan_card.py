"""Renders the card that shows a plan, whatever its source."""

from fastapi import Response

from api.http.request_context import RequestContext
from api.web.rendering import render_template
from application.plans.queries import PlanCard
from domain.plans.plan import Plan


def build_plan_card(context: RequestContext, plan: Plan) -> PlanCard:
    return context.container.plan_queries.build_card(context.actor, plan)


def render_plan_card(context: RequestContext, plan: Plan) -> Response:
    return render_template(context, "partials/plan_card.html", card=build_plan_card(context, plan))
