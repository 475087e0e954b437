"""The plan and audit services authorize their callers, without relying on a route's policy."""

from uuid import uuid4

import pytest

from application.authorization import OwnedRecord, is_authorized
from domain.access.permissions import Actor, Permission
from domain.errors import ForbiddenError


def make_actor(role):
    return Actor(id=uuid4(), name=role, role=role, via="session", sign_in="first")


def test_owned_record_is_writable_by_owner_and_readable_by_audit_roles():
    owner = make_actor("operator")
    record = OwnedRecord(owner.user_key)
    actors = [owner, *map(make_actor, ("operator", "auditor", "admin"))]

    can_read = [is_authorized(actor, Permission.AUDIT, record) for actor in actors]
    can_act = [is_authorized(actor, Permission.DRAFT, record) for actor in actors]

    assert can_read == [True, False, True, True]
    assert can_act == [True, False, False, False]


def test_session_record_excludes_other_sessions_of_owner():
    owner = make_actor("admin")
    record = OwnedRecord(owner.user_key, owner.sign_in)
    other_session = owner.model_copy(update={"sign_in": "second"})

    assert is_authorized(owner, Permission.DRAFT, record)
    assert not is_authorized(other_session, Permission.DRAFT, record)


def test_checkpoints_and_verification_require_audit_permission(harness):
    audit = harness.container.audit
    operator = make_actor("operator")
    auditor = make_actor("auditor")

    for use_case in (audit.sign_checkpoint, audit.verify_log, audit.record_verification):
        with pytest.raises(ForbiddenError):
            use_case(operator)
    assert audit.get_last_verification(operator) is None

    audit.record_verification(auditor, [audit.sign_checkpoint(auditor)])

    assert audit.get_last_verification(operator).report.is_valid
