"""Decides whether a change request can still commit: its people, its card and its time."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from domain.access.approval_policy import is_approval_required, is_demoted
from domain.changes.decision import Decision
from domain.errors import ConflictError
from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.plans.change_request import REQUEST_LIFETIME, SCHEDULE_MARGIN, ChangeRequest
from domain.plans.plan import Plan, reassess_plan, summarize_plan

MAX_PREVIEW_REASSESSMENT_EDITS = 500
"""Each draft reassesses the scheduled requests up to this size. Others get a revision check."""


class Timeout(NamedTuple):
    """The state that a request enters because time has passed, and the cause."""

    state: Literal["overdue", "expired"]
    why: Message


def check_request_open(request: ChangeRequest) -> None:
    """Raise `ConflictError` if `request` has ended."""
    action = request.last_transition
    if request.is_open:
        return
    if action.change:
        message = make_message(
            "This plan was already applied, as change {number}.", number=action.change
        )
    elif action.why:
        message = make_message("This request can no longer be applied. {why}", why=action.why)
    elif action.type == "rejected":
        message = make_message("This request was rejected by {name}.", name=action.actor.name)
    else:
        message = make_message("This request was withdrawn.")
    raise ConflictError(message, state=request.state, change=action.change)


def check_participants(request: ChangeRequest, configuration: Configuration) -> None:
    """Check that the author and the approvers still have their roles, and satisfy the policy.

    Raises:
        ConflictError: one of them was demoted, or the policy now needs a second person.
    """
    for actor in (request.author, *(action.actor for action in request.consents)):
        if is_demoted(actor, configuration):
            raise ConflictError(
                make_message(
                    "{name} no longer has the {role} role.",
                    name=actor.name,
                    role=make_message(actor.role),
                )
            )
    is_required = is_approval_required(configuration, request.plan.risk)
    if request.consents and is_required and not request.satisfies_policy:
        raise ConflictError(make_message("The approval policy now requires a second person."))


def check_revisions_unchanged(plan: Plan, configuration: Configuration) -> None:
    """Raise `ConflictError` if an object of `plan` has changed.

    An approval is of exact edits, so not even an edit of a list is merged with a later one.
    """
    if changed_entities := plan.list_stale_entities(configuration):
        raise ConflictError(
            make_message(
                "Another change has since edited {object}.", object=changed_entities[0].display_name
            )
        )


def reassess_request(request: ChangeRequest, configuration: Configuration) -> Decision:
    """Return the decision that applies `request` to `configuration`, exactly as on its card.

    Raises:
        ConflictError: a role, revision, rule, effect or the risk differs.
    """
    check_participants(request, configuration)
    check_revisions_unchanged(request.plan, configuration)
    return reassess_plan(request.plan, configuration, request.effective_at).decision


def find_timeout(request: ChangeRequest, now: datetime) -> Timeout | None:
    """Return the transition that an open `request` makes at `now` without a person, if any."""
    schedule = request.schedule
    if schedule.ends_at and now >= schedule.ends_at:
        return Timeout("expired", make_message("Its end time has passed."))
    if request.due_at:
        if now <= request.due_at + SCHEDULE_MARGIN:
            return None
        why = make_message(
            "It missed its time by more than {minutes} minutes, and waits for a person.",
            minutes=int(SCHEDULE_MARGIN.total_seconds()) // 60,
        )
        return Timeout("overdue", why)
    if request.state == "pending" and schedule.scheduled_at:
        if now <= schedule.scheduled_at + SCHEDULE_MARGIN:
            return None
        return Timeout("expired", make_message("Nobody approved it before its scheduled time."))
    if now < request.last_transition.at + REQUEST_LIFETIME:
        return None
    why = make_message("Nobody approved it within {days} days.", days=REQUEST_LIFETIME.days)
    return Timeout("expired", why)


def replace_request_warnings(
    warnings: Iterable[Message], decision: Decision, open_requests: Iterable[ChangeRequest]
) -> tuple[Message, ...]:
    """Return `warnings` with one for each of `open_requests` that `decision` would make stale.

    A proposal that is drafted a second time still has the warnings of its first draft.
    """
    template = _describe_invalidation("", "").template
    invalidated = (
        request
        for request in open_requests
        if decision.edits
        and _is_stale(request, decision.after)
        and not _is_stale(request, decision.before)
    )
    return (
        *(warning for warning in warnings if warning.template != template),
        *(
            _describe_invalidation(request.author.name, summarize_plan(request.plan))
            for request in invalidated
        ),
    )


def _is_stale(request: ChangeRequest, configuration: Configuration) -> bool:
    plan = request.plan
    if plan.list_stale_entities(configuration) or plan.is_scope_stale(configuration):
        return True
    try:
        if request.schedule.scheduled_at and len(plan.edits) <= MAX_PREVIEW_REASSESSMENT_EDITS:
            reassess_request(request, configuration)
        else:
            check_participants(request, configuration)
    except ConflictError:
        return True
    return False


def _describe_invalidation(author_name: str, summary: str | Message) -> Message:
    return make_message(
        "This makes a change request by {name} stale, so it will not be applied: {summary}",
        name=author_name,
        summary=summary,
    )
