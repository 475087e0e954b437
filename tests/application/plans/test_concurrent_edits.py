"""Two users who edit different items of one list both keep their edit."""

import pytest

from application.files.service import Upload
from domain.changes.edits import make_update_command
from domain.errors import ConflictError
from domain.model.kinds import Agent, Partner, Timetable, Trunk
from projections.plans.search import PlanFilter

MONDAY = {"days": ["mon"], "start": "09:00", "end": "18:00"}


@pytest.fixture
def agent_ids(harness):
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    return harness.kim.id, lee.id, harness.create_entity(Agent, name="Park", number="2003").id


def draft_members(harness, *members):
    return harness.draft_plan(make_update_command(harness.support, members=members))


def test_plans_that_add_different_members_both_apply_and_revert_in_turn(harness, agent_ids):
    kim, lee, park = agent_ids
    other_admin = harness.sign_in("admin")
    first_plan, second_plan = (
        draft_members(harness, kim, lee),
        draft_members(other_admin, kim, park),
    )
    harness.apply_plan(first_plan)

    waiting = harness.container.plan_queries.list_plans(harness.actor, PlanFilter(state="waiting"))
    change = other_admin.apply_plan(second_plan)

    assert [plan.id for plan in waiting.items] == [second_plan.id]
    assert harness.support.members == (kim, lee, park)
    harness.revert_changes(change)
    assert harness.support.members == (kim, lee)


def test_redraft_of_expired_plan_keeps_the_other_member(harness, clock, agent_ids):
    kim, lee, park = agent_ids
    plan = draft_members(harness, kim, park)
    harness.update_entity(harness.support, members=[kim, lee])
    clock.advance(minutes=11)

    plan = harness.container.redrafts.redraft_plan(harness.actor, plan.id)
    harness.apply_plan(plan)

    assert (harness.support.members, plan.proposal.warnings) == ((kim, lee, park), ())


def test_merge_with_effects_that_the_card_lacks_is_refused(harness, agent_ids):
    kim, lee, _ = agent_ids
    harness.update_entity(harness.support, members=[kim, lee])
    plan = draft_members(harness, kim)
    harness.update_entity(harness.support, members=[lee])

    with pytest.raises(ConflictError, match="altered what this plan would do"):
        harness.apply_plan(plan)

    assert harness.support.members == (lee,)


def test_revert_is_not_merged(harness, agent_ids):
    kim, lee, park = agent_ids
    plan = harness.draft_revert(harness.update_entity(harness.support, members=[kim, lee]))
    harness.update_entity(harness.support, members=[kim, lee, park])

    with pytest.raises(ConflictError, match="changed queue Support"):
        harness.apply_plan(plan)


def test_plans_that_add_different_days_both_apply(harness):
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    partner = harness.create_entity(Partner, name="Night", number="0221", trunk=trunk.id)
    timetable = harness.create_entity(Timetable, name="Days", weekly=[MONDAY])
    harness.update_entity(harness.north, partner=partner.id, timetable=timetable.id)
    plans = [
        harness.draft_plan(make_update_command(timetable, **fields))
        for fields in (
            {"weekly": [MONDAY | {"days": ["mon", "tue"]}]},
            {"weekly": [MONDAY, MONDAY | {"days": ["wed"]}]},
            {"dated": [{"start": "2098-05-01"}]},
            {"dated": [{"start": "2098-05-03"}]},
        )
    ]

    for plan in plans:
        assert plan.effects
        harness.apply_plan(plan)

    fields = harness.configuration.objects[timetable.id].dump_fields()
    assert fields["weekly"] == [MONDAY | {"days": ["mon", "tue", "wed"]}]
    assert [period["start"][:10] for period in fields["dated"]] == ["2098-05-01", "2098-05-03"]


def test_file_plan_merges_and_the_file_then_conflicts_with_the_other_member(harness, agent_ids):
    kim, lee, park = agent_ids
    files = harness.container.files
    upload = Upload(files.export_configuration(harness.actor).replace(b"[Kim]", b"[Kim, Park]"))
    plan = files.draft_configuration_import(harness.actor, upload)
    harness.update_entity(harness.support, members=[kim, lee])

    harness.apply_plan(plan)

    assert harness.support.members == (kim, lee, park)
    with pytest.raises(ConflictError, match="Members of queue Support"):
        files.draft_configuration_import(harness.actor, upload)


def test_form_merges_members_and_reports_a_reordering_as_a_conflict(admin, harness, agent_ids):
    kim, lee, park = map(str, agent_ids)
    path = f"/queues/{harness.support.id}"
    harness.update_entity(harness.support, members=[kim, lee])

    admin.post(path, json={"fields": {"members": {"seen": [kim], "value": [kim, park]}}})
    (plan,) = admin.get("/api/plans?state=waiting").json()["items"]
    admin.post(f"/api/plans/{plan['id']}/apply").raise_for_status()
    reordering = {"members": {"seen": [kim, lee], "value": [lee, kim]}}

    assert admin.post(path, json={"fields": reordering}).status_code == 409
    assert harness.support.members == agent_ids
