"""The console action that adds the usual route assertions."""

from fastapi import Response

from api.http.policy import DraftContext
from api.web.plan_card import render_plan_card
from api.web.routing import create_page_router
from domain.assertions.presets import AssertionPreset

router = create_page_router()


@router.post("/route-assertions/presets/{preset}")
def draft_preset_card(context: DraftContext, preset: AssertionPreset) -> Response:
    plan = context.container.assertion_presets.draft_preset(
        context.actor, context.source, preset, context.translations
    )
    return render_plan_card(context, plan)
