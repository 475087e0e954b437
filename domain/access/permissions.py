"""Permissions, the roles that grant them, and the actor of a request."""

from enum import StrEnum
from typing import Literal
from uuid import UUID

from domain.frozen_model import FrozenModel
from domain.messages import gettext_noop
from domain.model.accounts import Role


class Permission(StrEnum):
    """An action that a role may grant. Each value completes "This role may not …"."""

    READ_DIRECTORY = gettext_noop("read groups, devices, agents and queues")
    READ_CONFIGURATION = gettext_noop("read the configuration")
    READ_HISTORY = gettext_noop("read the history")
    READ_CALLS = gettext_noop("read calls")
    AUDIT = gettext_noop("read other people's plans and conversations")
    DRAFT = gettext_noop("draft or apply changes")
    APPLY_HIGH_RISK = gettext_noop("apply a change of risk 3")
    PAUSE_AGENTS = gettext_noop("pause agents")
    MANAGE_ALERTS = gettext_noop("acknowledge or silence alerts")
    LISTEN = gettext_noop("listen to recordings")
    ADMINISTER = gettext_noop("manage accounts, secrets and imports")


_READ_PERMISSIONS = {
    Permission.READ_DIRECTORY,
    Permission.READ_CONFIGURATION,
    Permission.READ_HISTORY,
}
ROLE_PERMISSIONS: dict[Role, set[Permission]] = {
    "admin": set(Permission),
    "operator": _READ_PERMISSIONS
    | {Permission.READ_CALLS, Permission.DRAFT, Permission.MANAGE_ALERTS},
    "supervisor": {
        Permission.READ_DIRECTORY,
        Permission.READ_CALLS,
        Permission.PAUSE_AGENTS,
        Permission.MANAGE_ALERTS,
        Permission.LISTEN,
    },
    "auditor": _READ_PERMISSIONS | {Permission.AUDIT},
}


class Actor(FrozenModel):
    """The authenticated originator of a request.

    `id` is the account or API token, and `sign_in` identifies the session. `via` is "host" for a
    local process that can read the key files.
    """

    id: UUID | None = None
    name: str
    role: Role
    via: Literal["session", "token", "host", "system"]
    sign_in: str

    @property
    def user_key(self) -> str:
        """A key that is stable across a user's sessions, renames and role changes."""
        return f"{self.via}:{self.id or self.name}"

    def is_same_user(self, other: "Actor") -> bool:
        return self.user_key == other.user_key


SYSTEM_ACTOR = Actor(name="switchbook", role="admin", via="system", sign_in="system")
