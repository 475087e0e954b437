"""A list summary counts updates and deletions even when creations come first."""

import pytest

from api.views.common import ViewBuilder, summarize_change
from api.views.history import HistoryViewBuilder
from application.history.queries import MAX_LISTED_EDITS
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.messages import ENGLISH_TRANSLATIONS
from domain.model.kinds import Device
from projections.history.search import ChangeFilter
from projections.plans.search import PlanFilter
from tests.support.store_harness import HOST_ACTOR


@pytest.mark.parametrize(
    ("creation_count", "operation", "expected"),
    [
        (12, "update", "1 change, 12 creations"),
        (MAX_LISTED_EDITS + 5, "delete", "1 deletion, 25 creations"),
        (MAX_LISTED_EDITS + 5, None, "Create device N0, and 24 more"),
    ],
)
def test_summary_counts_each_operation(harness, creation_count, operation, expected):
    commands = [
        make_create_command(
            Device, name=f"N{index}", number=str(3000 + index), group=harness.north.id
        )
        for index in range(creation_count)
    ]
    if operation:
        commands.append(
            make_delete_command(harness.gate)
            if operation == "delete"
            else make_update_command(harness.gate, name="X")
        )

    change = harness.apply_plan(harness.draft_plan(*commands))

    history = harness.container.history
    listed_change = history.list_changes(HOST_ACTOR, ChangeFilter()).items[0]
    listed_plan = harness.container.plan_queries.list_plans(HOST_ACTOR, PlanFilter()).items[0]
    views = HistoryViewBuilder(
        ViewBuilder(harness.configuration, ENGLISH_TRANSLATIONS, harness.store.clock())
    )
    assert str(summarize_change(change)) == expected
    assert str(summarize_change(listed_change)) == expected
    assert views.build_listed_plan_view(listed_plan).summary == expected
