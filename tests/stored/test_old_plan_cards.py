"""A plan that an earlier version stored is still displayed, in either language."""

import re

import pytest

from api.languages import load_translations
from api.views.common import ViewBuilder
from domain.model.configuration import Configuration
from store.events import PlanDrafted
from tests.stored.test_old_stores import RECORDED_LOG_PATHS, read_recorded_log


@pytest.mark.parametrize("path", RECORDED_LOG_PATHS, ids=lambda path: path.name)
def test_stored_plan_renders_in_korean(path):
    plans = [
        PlanDrafted.model_validate_json(bytes.fromhex(event["state"][2:])).plan
        for event in read_recorded_log(path)["switchbook_events"]
        if event["topic"] == PlanDrafted.TOPIC
    ]
    assert plans

    for plan in plans:
        view = ViewBuilder(
            Configuration(), load_translations("ko"), plan.drafted_at
        ).build_plan_view(plan)
        sentences = [view.summary, *(edit.headline for edit in view.changes)]
        sentences += [effect.text for effect in view.effects]
        assert [sentence for sentence in sentences if not re.search("[가-힣]", sentence)] == []
        assert sum(view.counts.values()) == len(plan.edits)
