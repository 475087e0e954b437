"""The approval policy: which changes need a second person, and who counts as one."""

from collections.abc import Collection, Sequence
from uuid import UUID

from domain.access.permissions import ROLE_PERMISSIONS, Actor
from domain.errors import ForbiddenError
from domain.messages import make_message
from domain.model.accounts import Account, Principal
from domain.model.configuration import Configuration
from domain.model.kinds import SETTINGS_ID, Settings
from domain.model.markers import Risk

MIN_ADMINS_FOR_APPROVAL = 2
"""Only an admin can approve risk 3, which includes an admin's own change of the policy."""


class ApprovalRequiredError(ForbiddenError):
    """The policy requires a second person. The same plan can still be submitted."""


def get_approval_min_risk(configuration: Configuration) -> int | None:
    settings = configuration.find(Settings, SETTINGS_ID)
    return settings.approval_min_risk if settings else None


def is_approval_required(configuration: Configuration, risk: Risk) -> bool:
    min_risk = get_approval_min_risk(configuration)
    return min_risk is not None and risk >= min_risk


def check_approval_not_required(configuration: Configuration, risk: Risk) -> None:
    """Raise `ApprovalRequiredError` if a change of `risk` needs a second person."""
    if is_approval_required(configuration, risk):
        raise ApprovalRequiredError(
            make_message(
                "A change of risk {risk} needs a second person's approval. "
                "Submit it as a change request.",
                risk=int(risk),
            ),
            approval_required=True,
            risk=int(risk),
        )


def is_second_person(reviewer: Actor, author: Actor, linked_accounts: Collection[UUID]) -> bool:
    """Return True if `reviewer` is signed in, and is neither `author` nor in `linked_accounts`.

    `linked_accounts` can act as `author`, as the creator of a token can.
    """
    return (
        reviewer.via == "session"
        and not reviewer.is_same_user(author)
        and reviewer.id not in linked_accounts
    )


def is_demoted(actor: Actor, configuration: Configuration) -> bool:
    """Return True if `actor` has been deleted or disabled, or has lost a permission."""
    if actor.id is None:
        return False
    principal = configuration.find(Principal, actor.id)
    if principal is None or (isinstance(principal, Account) and not principal.enabled):
        return True
    return not ROLE_PERMISSIONS[principal.role] >= ROLE_PERMISSIONS[actor.role]


def list_enabled_admins(configuration: Configuration) -> Sequence[Account]:
    accounts = configuration.all(Account)
    return [account for account in accounts if account.role == "admin" and account.enabled]
