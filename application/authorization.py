"""Decides whether an actor has a permission on a resource. No other module decides that."""

from dataclasses import dataclass

from domain.access.permissions import ROLE_PERMISSIONS, Actor, Permission
from domain.errors import ForbiddenError
from domain.messages import make_message
from domain.model.accounts import ACCESS_KINDS
from domain.model.markers import Risk

_DIRECTORY_KINDS = frozenset({"group", "device", "agent", "queue"})


@dataclass(frozen=True)
class OwnedRecord:
    """A plan, conversation or request, identified by its owner's `Actor.user_key`.

    `AUDIT` on it is the right to read it: its owner has that, and so has a role that audits.
    `DRAFT` on it is the right to act on it: only its owner has that, whatever the role. What the
    action does is authorized separately.
    """

    owner_key: str
    """A conversation stores the bare id of the account or token instead, if there is one."""
    session_id: str | None = None
    """If set, the record belongs only to this session (`Actor.sign_in`) of the user."""

    def is_owned_by(self, actor: Actor) -> bool:
        owner_keys = (actor.user_key, str(actor.id)) if actor.id else (actor.user_key,)
        return self.owner_key in owner_keys and self.session_id in (None, actor.sign_in)


Resource = str | Risk | OwnedRecord | None
"""An entity kind to read, the risk of a change to apply, a user's record, or the whole store."""


def is_authorized(actor: Actor, permission: Permission, resource: Resource = None) -> bool:
    """Return True if `actor` has `permission` on `resource`."""
    return _find_missing_permission(actor, permission, resource) is None


def authorize(actor: Actor, permission: Permission, resource: Resource = None) -> None:
    """Raise `ForbiddenError` unless `actor` has `permission` on `resource`."""
    if missing := _find_missing_permission(actor, permission, resource):
        raise ForbiddenError(
            make_message(
                "The {role} role may not {action}. Ask an admin.",
                role=make_message(actor.role),
                action=make_message(missing.value),
            )
        )


def _find_missing_permission(
    actor: Actor, permission: Permission, resource: Resource
) -> Permission | None:
    """Return the grant that `resource` requires for `permission`, if the actor's role lacks it."""
    required = permission
    match permission, resource:
        case Permission.READ_CONFIGURATION, str(kind) if kind in _DIRECTORY_KINDS:
            required = Permission.READ_DIRECTORY
        case Permission.READ_CONFIGURATION, str(kind) if kind in ACCESS_KINDS:
            required = Permission.ADMINISTER
        case Permission.DRAFT, Risk.HIGH:
            required = Permission.APPLY_HIGH_RISK
        case Permission.AUDIT, OwnedRecord() as record if record.is_owned_by(actor):
            return None
        case Permission.DRAFT, OwnedRecord() as record:
            return None if record.is_owned_by(actor) else permission
    return None if required in ROLE_PERMISSIONS[actor.role] else required
