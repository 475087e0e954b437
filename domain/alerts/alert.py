"""The alert model: codes, conditions, alerts and silences."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal
from uuid import UUID

from pydantic import JsonValue

from domain.access.permissions import Permission
from domain.frozen_model import FrozenModel
from domain.messages import Message, gettext_noop


class AlertCode(StrEnum):
    """The type of an alert. The values are public."""

    DEVICE_OFFLINE = "device_offline"
    AGENT_UNREACHABLE = "agent_unreachable"
    TRUNK_UNREGISTERED = "trunk_unregistered"
    TRUNK_UNREACHABLE = "trunk_unreachable"
    QUEUE_UNSTAFFED = "queue_unstaffed"
    EMERGENCY_CALL = "emergency_call"
    PBX_BEHIND = "pbx_behind"
    PBX_UNREACHABLE = "pbx_unreachable"
    TRIAL_FAILED = "trial_failed"
    APPROVAL_OVERRIDDEN = "approval_overridden"
    REQUEST_OVERDUE = "request_overdue"
    REQUEST_STALE = "request_stale"
    BACKUP_STALE = "backup_stale"
    DISK_LOW = "disk_low"
    SIP_AUTH_FAILURES = "sip_auth_failures"
    UNUSUAL_REGISTRATION = "unusual_registration"
    OUTBOUND_LIMIT = "outbound_limit"


@dataclass(frozen=True)
class AlertPolicy:
    """How the alerts of one code are labelled, who may read them, and how they are debounced."""

    label: str
    read_permission: Permission
    raise_delay_seconds: int = 0
    """A condition must hold for this long before its alert is raised."""
    clear_delay_seconds: int = 0
    """A condition must be absent for this long before its alert is cleared."""
    can_be_silenced: bool = True


ALERT_POLICIES: Mapping[AlertCode, AlertPolicy] = {
    # `group_device_outages` applies the raise delay of devices, since it spans a whole site.
    AlertCode.DEVICE_OFFLINE: AlertPolicy(
        gettext_noop("Device offline"), Permission.READ_DIRECTORY, 0, 5
    ),
    AlertCode.AGENT_UNREACHABLE: AlertPolicy(
        gettext_noop("Agent unreachable"), Permission.READ_DIRECTORY, 20, 5
    ),
    AlertCode.TRUNK_UNREGISTERED: AlertPolicy(
        gettext_noop("Trunk not registered"), Permission.READ_CONFIGURATION, 10, 5
    ),
    AlertCode.TRUNK_UNREACHABLE: AlertPolicy(
        gettext_noop("Trunk unreachable"), Permission.READ_CONFIGURATION, 10, 5
    ),
    AlertCode.QUEUE_UNSTAFFED: AlertPolicy(
        gettext_noop("Queue unstaffed"), Permission.READ_DIRECTORY, 45, 5
    ),
    AlertCode.EMERGENCY_CALL: AlertPolicy(
        gettext_noop("Emergency call"), Permission.READ_CALLS, can_be_silenced=False
    ),
    # A new PBX is far behind for the few seconds that its first load takes.
    AlertCode.PBX_BEHIND: AlertPolicy(gettext_noop("PBX is behind"), Permission.READ_DIRECTORY, 15),
    AlertCode.PBX_UNREACHABLE: AlertPolicy(
        gettext_noop("PBX is out of reach"), Permission.READ_DIRECTORY, 60, 5
    ),
    AlertCode.TRIAL_FAILED: AlertPolicy(gettext_noop("Trial failed"), Permission.READ_HISTORY),
    AlertCode.APPROVAL_OVERRIDDEN: AlertPolicy(
        gettext_noop("Emergency override"), Permission.READ_HISTORY, can_be_silenced=False
    ),
    AlertCode.REQUEST_OVERDUE: AlertPolicy(
        gettext_noop("Change request overdue"), Permission.READ_HISTORY
    ),
    AlertCode.REQUEST_STALE: AlertPolicy(
        gettext_noop("Scheduled change is stale"), Permission.READ_HISTORY
    ),
    AlertCode.BACKUP_STALE: AlertPolicy(
        gettext_noop("No recent backup"), Permission.READ_CONFIGURATION
    ),
    AlertCode.DISK_LOW: AlertPolicy(gettext_noop("Disk space low"), Permission.READ_CONFIGURATION),
    AlertCode.SIP_AUTH_FAILURES: AlertPolicy(
        gettext_noop("SIP authentication failures"), Permission.READ_CONFIGURATION, 0, 5
    ),
    AlertCode.UNUSUAL_REGISTRATION: AlertPolicy(
        gettext_noop("Unusual registration"), Permission.READ_CONFIGURATION
    ),
    AlertCode.OUTBOUND_LIMIT: AlertPolicy(
        gettext_noop("Outside call limit reached"), Permission.READ_CALLS, 0, 5
    ),
}

FLAP_WINDOW = timedelta(minutes=30)
FLAP_THRESHOLD = 3
"""A debounced alert that is raised this many times within `FLAP_WINDOW` is flapping."""
FLAPPING_CLEAR_DELAY = timedelta(minutes=15)
DEFAULT_EVENT_LIFETIME = timedelta(hours=1)


class AlertCondition(FrozenModel):
    """Something that is wrong, or that happened. `code` and `key` identify it."""

    code: AlertCode
    key: str
    kind: str
    """The subject's entity kind, or another noun such as "node" or "change"."""
    id: str
    """The subject's id, name or number."""
    text: Message
    since: datetime | None = None
    """When it began, if that was before it was first reported."""
    group: UUID | None = None
    """The subject's site. A silence of that group covers the alert."""
    details: dict[str, JsonValue] = {}  # noqa: RUF012


class Alert(FrozenModel):
    """One occurrence of a condition or an event."""

    number: int
    condition: AlertCondition
    since: datetime
    """When the condition began."""
    raised_at: datetime | None
    """None during the raise delay, when the alert is not yet visible."""
    absent_since: datetime | None
    """Set during the clear delay."""
    cleared_at: datetime | None
    expires_at: datetime | None
    """Set only for an event, which is cleared then, or when it is acknowledged."""
    is_flapping: bool
    is_announced: bool
    """The notification of the raise is in the outbox. A silence postpones that."""
    acknowledged_at: datetime | None
    acknowledged_by: str | None

    @property
    def policy(self) -> AlertPolicy:
        return ALERT_POLICIES[self.condition.code]

    @property
    def clear_delay(self) -> timedelta:
        if self.is_flapping:
            return FLAPPING_CLEAR_DELAY
        return timedelta(seconds=self.policy.clear_delay_seconds)


AlertState = Literal["open", "cleared"]


class Silence(FrozenModel):
    """Postpones the notifications of matching alerts. A None `code` or `subject` matches any."""

    number: int
    code: AlertCode | None
    subject: str | None
    """An alert's subject id, or the id of its group."""
    until: datetime
    created_by: str
    reason: str

    def is_matching(self, condition: AlertCondition) -> bool:
        return (
            ALERT_POLICIES[condition.code].can_be_silenced
            and self.code in (None, condition.code)
            and self.subject in (None, condition.id, condition.group and str(condition.group))
        )
