"""Services authorize the actor before they return a record or start any work."""

from uuid import uuid4

import pytest

from domain.access.permissions import Actor
from domain.changes.edits import make_update_command
from domain.errors import ForbiddenError, NotFoundError
from projections.calls.import_models import CdrImportOptions


def make_actor(role):
    return Actor(id=uuid4(), name=role, role=role, via="session", sign_in="first")


def test_plan_card_is_hidden_from_other_users_except_auditors(harness):
    plan = harness.draft_plan(make_update_command(harness.gate, location="B9"))
    build_card = harness.container.plan_queries.build_card

    assert build_card(harness.actor, plan).is_owner
    assert not build_card(make_actor("auditor"), plan).is_owner
    for role in ("operator", "supervisor"):
        with pytest.raises(NotFoundError):
            build_card(make_actor(role), plan)


def test_cdr_upload_is_authorized_before_secrets_are_read(harness, tmp_path, monkeypatch):
    monkeypatch.setattr(
        harness.store.secret_store, "get_search", lambda: pytest.fail("secrets were read")
    )

    with pytest.raises(ForbiddenError):
        harness.container.cdr_imports.import_upload(
            make_actor("operator"), tmp_path / "cdr.csv", "cdr.csv", CdrImportOptions(pbx="old")
        )
