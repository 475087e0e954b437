"""The configuration, account and scheduling services enforce their rules without an HTTP policy."""

import pytest

from application.editing import EditOptions, EntitySearch
from application.scheduling import HolidayFill, TonightOverride
from domain.errors import ForbiddenError
from domain.model.accounts import Account
from domain.model.kinds import PBX_KINDS
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, PASSWORD


def test_services_reject_a_supervisor(harness):
    container = harness.container
    actor = harness.sign_in(harness.create_account("supervisor")).actor
    own_account = container.accounts.get_principal(HOST_ACTOR, Account, actor.id)
    options = EditOptions(API_SOURCE)
    tonight = TonightOverride(("North",), None)
    head = harness.head

    for call_service in (
        lambda: container.accounts.list_principals(actor, Account),
        lambda: container.accounts.get_principal(actor, Account, actor.id),
        lambda: container.accounts.lookup_principal(actor, Account, "admin"),
        lambda: container.accounts.reset_password(actor, API_SOURCE, own_account, PASSWORD + "2"),
        lambda: container.findings.collect_findings(actor),
        lambda: container.overview.get_findings(actor),
        lambda: container.route_tester.simulate_call(actor, "1001", "600"),
        lambda: container.scheduling.get_group_calendar(actor, harness.north.id, None, 1),
        lambda: container.scheduling.draft_tonight(actor, API_SOURCE, tonight),
        lambda: container.scheduling.draft_holidays(actor, API_SOURCE, HolidayFill("Nights")),
        lambda: container.editing.draft_delete(actor, "device", EntitySearch(), options),
        lambda: container.editing.commit_or_draft_update(
            actor, harness.gate, {"memo": "x"}, options
        ),
    ):
        with pytest.raises(ForbiddenError):
            call_service()
    assert harness.head == head


def test_search_omits_kinds_that_the_actor_may_not_read(harness):
    actor = harness.sign_in(harness.create_account("supervisor")).actor

    pages = harness.container.configuration.search_entities(actor, PBX_KINDS, "gate", None, 8)

    assert pages.keys() == {"group", "device", "agent", "queue"}
    assert pages["device"].items == [harness.gate]


def test_tonight_overrides_a_group_once_when_it_is_identified_twice(harness):
    override = TonightOverride(("North", harness.north.id), None)

    plan = harness.container.scheduling.draft_tonight(HOST_ACTOR, API_SOURCE, override)

    assert [command.id for command in plan.proposal.commands] == [harness.north.id]
