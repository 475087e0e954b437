"""Who may approve, reject, override or withdraw a change request."""

from collections.abc import Callable

from application.authorization import authorize
from application.plans.ownership import is_plan_owner
from domain.access.approval_policy import is_approval_required
from domain.access.permissions import Actor, Permission
from domain.errors import ForbiddenError
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.plans.change_request import ChangeRequest

RequestAuthorizer = Callable[[Actor, ChangeRequest, Configuration], None]
"""Raises `ForbiddenError` unless the actor may take one kind of action on the request."""


def authorize_approval(actor: Actor, request: ChangeRequest, configuration: Configuration) -> None:
    """Require a second person who may apply the request's risk.

    An overdue request that the policy does not cover can also be released by its author.
    """
    _authorize_person(actor, request)
    is_required = is_approval_required(configuration, request.plan.risk)
    if is_plan_owner(actor, request.plan) and (is_required or request.state != "overdue"):
        raise ForbiddenError(make_message("Nobody can approve their own request."))
    if is_required and actor.via != "session":
        raise ForbiddenError(
            make_message("The approval policy requires a signed-in person. Add --account NAME.")
        )
    if is_required and not request.is_second_person(actor):
        raise ForbiddenError(
            make_message(
                "You can act as {name}, so this counts as your own request. Ask another person.",
                name=request.author.name,
            )
        )


def authorize_rejection(actor: Actor, request: ChangeRequest, _: Configuration) -> None:
    _authorize_person(actor, request)


def authorize_override(actor: Actor, request: ChangeRequest, _: Configuration) -> None:
    authorize(actor, Permission.ADMINISTER)
    _authorize_person(actor, request)


def authorize_withdrawal(actor: Actor, request: ChangeRequest, _: Configuration) -> None:
    authorize(actor, Permission.DRAFT)
    if not is_plan_owner(actor, request.plan):
        raise ForbiddenError(make_message("Only its author can withdraw a request."))


def authorize_comment(actor: Actor, _: ChangeRequest, __: Configuration) -> None:
    authorize(actor, Permission.DRAFT)


def is_permitted(
    authorizer: RequestAuthorizer,
    actor: Actor,
    request: ChangeRequest,
    configuration: Configuration,
) -> bool:
    try:
        authorizer(actor, request, configuration)
    except ForbiddenError:
        return False
    return True


def _authorize_person(actor: Actor, request: ChangeRequest) -> None:
    if actor.via not in ("session", "host"):
        raise ForbiddenError(make_message("Only a person can review a request, not a token."))
    authorize(actor, Permission.DRAFT, request.plan.risk)
