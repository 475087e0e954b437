"""Who may read a plan, and who may act on it."""

from application.authorization import OwnedRecord, is_authorized
from domain.access.permissions import Actor, Permission
from domain.plans.plan import Plan


def can_read_plan(actor: Actor, plan: Plan) -> bool:
    """Return True if `actor` drafted `plan`, or may audit."""
    return is_authorized(actor, Permission.AUDIT, OwnedRecord(plan.owner.user_key))


def is_plan_owner(actor: Actor, plan: Plan) -> bool:
    """Return True if `actor` drafted `plan` in any session, as dismissing or redrafting needs."""
    return is_authorized(actor, Permission.DRAFT, OwnedRecord(plan.owner.user_key))


def is_drafting_session(actor: Actor, plan: Plan) -> bool:
    """Return True if `actor` drafted `plan` in the current session, as applying needs."""
    record = OwnedRecord(plan.owner.user_key, plan.owner.sign_in)
    return is_authorized(actor, Permission.DRAFT, record)
