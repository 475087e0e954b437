"""Invariants across objects. Only the objects that a change edits are checked."""

from collections.abc import Iterator, Sequence, Set
from uuid import UUID

from domain.access.approval_policy import (
    MIN_ADMINS_FOR_APPROVAL,
    get_approval_min_risk,
    list_enabled_admins,
)
from domain.changes.edits import Edit
from domain.changes.partner_rules import check_partner_number, check_prefix_against_partners
from domain.errors import FieldError
from domain.messages import format_truncated_list, make_message, make_plural_message
from domain.model.accounts import Account
from domain.model.configuration import KINDS, Configuration, describe_missing_object
from domain.model.entity import Entity
from domain.model.kinds import OutboundPrefix, Partner, Queue, RouteAssertion, Settings, Trunk
from domain.model.values import AUDIO_CODECS, get_audio_codecs

MAX_OVERFLOW_CHAIN_LENGTH = 15
"""The most queues in one overflow chain. Two such chains must fit in a dialplan variable."""


def find_rule_violations(
    after: Configuration, edits: Sequence[Edit], invalid_ids: Set[UUID] = frozenset()
) -> Iterator[tuple[UUID, FieldError]]:
    """Yield (edited object's id, error) for each rule that `edits` violate in `after`.

    References to `invalid_ids` are accepted, because those objects have errors of their own.
    """
    for edit in edits:
        entity = after.objects.get(edit.id)
        if entity is None:
            field_errors = [*_check_no_referrers(after, after.deleted[edit.id])]
        else:
            field_errors = [
                *_check_references(after, entity, invalid_ids),
                *_check_unique_keys(after, entity, edit),
            ]
            field_errors += _check_audio_codec(edit)
        if edit.kind in _RULES_BY_KIND:
            field_errors += _RULES_BY_KIND[edit.kind](after, edit)
        for field_error in field_errors:
            yield edit.id, field_error


def _check_no_referrers(after: Configuration, deleted: Entity) -> Iterator[FieldError]:
    if referrers := sorted(
        after.iter_referrers(deleted.id, Entity), key=lambda referrer: str(referrer.title)
    ):
        yield FieldError(
            message=make_plural_message(
                "The {object} is used by {users}. Change that first.",
                "The {object} is used by {count} objects ({users}). Change them first.",
                len(referrers),
                object=deleted.display_name,
                users=format_truncated_list([referrer.display_name for referrer in referrers[:4]]),
            )
        )


def _check_references(
    after: Configuration, entity: Entity, invalid_ids: Set[UUID]
) -> Iterator[FieldError]:
    for field, id, kinds in entity.iter_references():
        target = after.objects.get(id)
        if (target and target.kind in kinds) or id in invalid_ids:
            continue
        if deleted_target := after.deleted.get(id):
            message = make_message(
                "The {object} has been deleted. Choose another.", object=deleted_target.display_name
            )
        else:
            nouns = tuple(make_message(KINDS[kind].noun) for kind in kinds)
            message = describe_missing_object(nouns, id)
        yield FieldError(message=message, field=field)


def _check_unique_keys(after: Configuration, entity: Entity, edit: Edit) -> Iterator[FieldError]:
    reported_values = set()
    for field, unique_key in entity.iter_unique_keys():
        owner = after.find_other_owner(unique_key, entity.id)
        _, value = unique_key
        if owner is None or value in reported_values:
            continue
        if Settings.kind in (entity.kind, owner.kind) and not _is_value_added(edit, field, value):
            continue  # A stored collision is a finding, and must not block unrelated edits.
        reported_values.add(value)
        if isinstance(owner, Settings):
            message = make_message("{value} is an emergency number. Choose another.", value=value)
        else:
            message = make_message(
                "{value} already belongs to {object}. Choose another.",
                value=value,
                object=owner.display_name,
            )
        yield FieldError(message=message, field=field)


def _is_value_added(edit: Edit, field: str, value: str) -> bool:
    previous = edit.before.get(field)
    return field in edit.after and not (isinstance(previous, list) and value in previous)


def _check_audio_codec(edit: Edit) -> Iterator[FieldError]:
    """A rule, not a field validator, so that a stored value does not block unrelated edits."""
    codecs = edit.after.get("codecs")
    if codecs is not None and not get_audio_codecs(codecs):
        message = make_message(
            "Calls need an audio codec, but the list has only {codecs}. Add one of: {choices}.",
            codecs=tuple(codecs),
            choices=AUDIO_CODECS,
        )
        yield FieldError(message=message, field="codecs")


def _check_overflow_chain(after: Configuration, edit: Edit) -> Iterator[FieldError]:
    path: dict[UUID, str] = {}
    queue = after.find(Queue, edit.id) if "overflow" in edit.after else None
    while queue and queue.id not in path:
        path[queue.id] = queue.name
        queue = after.find(Queue, queue.overflow)
    if queue and queue.id == edit.id:
        message = make_message(
            "Calls would overflow in a circle: {path}. End it at an agent or a partner.",
            path=" → ".join([*path.values(), queue.name]),
        )
        yield FieldError(message=message, field="overflow")
    elif path and len(path) + _count_upstream_queues(after, edit.id) > MAX_OVERFLOW_CHAIN_LENGTH:
        message = make_message(
            "Calls would overflow through more than {most} queues. Shorten the chain.",
            most=MAX_OVERFLOW_CHAIN_LENGTH,
        )
        yield FieldError(message=message, field="overflow")


def _count_upstream_queues(after: Configuration, id: UUID) -> int:
    """Return the length of the longest overflow chain into queue `id`, which is in no cycle."""
    length = 0
    ids = [id]
    while ids := [
        queue.id
        for target_id in ids
        for queue in after.iter_referrers(target_id, Queue)
        if queue.overflow == target_id
    ]:
        length += 1
    return length


def _check_registration_username(after: Configuration, edit: Edit) -> Iterator[FieldError]:
    trunk = after.find(Trunk, edit.id)
    if trunk and trunk.registers and not trunk.username:
        yield FieldError(
            message=make_message("A trunk that registers needs a username."), field="username"
        )


def _check_assertion_target(after: Configuration, edit: Edit) -> Iterator[FieldError]:
    assertion = after.find(RouteAssertion, edit.id)
    if assertion and (assertion.expect == "reaches") != bool(assertion.target):
        message = (
            make_message("Leave the target empty unless calls are expected to reach it.")
            if assertion.target
            else make_message("Choose the target that calls are expected to reach.")
        )
        yield FieldError(message=message, field="target")


def _check_admin_remains(after: Configuration, edit: Edit) -> Iterator[FieldError]:
    admin_count = len(list_enabled_admins(after))
    if not admin_count:
        yield FieldError(
            message=make_message("This is the last admin. Make another first."), field="role"
        )
    elif admin_count < MIN_ADMINS_FOR_APPROVAL and get_approval_min_risk(after):
        message = make_message(
            "The approval policy needs two enabled admins. Add another, or turn it off, first."
        )
        yield FieldError(message=message, field="role")


def _check_approval_satisfiable(after: Configuration, edit: Edit) -> Iterator[FieldError]:
    is_policy_set = edit.after.get("approval_min_risk")
    if is_policy_set and len(list_enabled_admins(after)) < MIN_ADMINS_FOR_APPROVAL:
        message = make_message(
            "Nobody could approve the only admin's changes. Add a second admin first."
        )
        yield FieldError(message=message, field="approval_min_risk")


_RULES_BY_KIND = {
    Queue.kind: _check_overflow_chain,
    Partner.kind: check_partner_number,
    OutboundPrefix.kind: check_prefix_against_partners,
    Trunk.kind: _check_registration_username,
    RouteAssertion.kind: _check_assertion_target,
    Account.kind: _check_admin_remains,
    Settings.kind: _check_approval_satisfiable,
}
