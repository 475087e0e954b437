"""The alert condition `backup_stale`: a backup failed, or none has succeeded for too long."""

from datetime import timedelta

from domain.alerts.alert import AlertCode, AlertCondition
from domain.messages import Message, make_message
from store.alerts.repository import AlertRepository
from store.backup.status import BackupStatusRepository
from store.clock import Clock

FAILURE_LIFETIME = timedelta(days=7)
"""A host that has not tried again for this long was retired, or its attempt was a single one."""


class BackupCheck:
    """Reports one condition for the store. A `max_age_hours` of 0 reports only failures."""

    def __init__(
        self,
        status: BackupStatusRepository,
        alerts: AlertRepository,
        clock: Clock,
        max_age_hours: int,
    ) -> None:
        self._status = status
        self._alerts = alerts
        self._clock = clock
        self._max_age = timedelta(hours=max_age_hours)

    def check_backups(self) -> None:
        code = AlertCode.BACKUP_STALE
        conditions = []
        if text := self._describe_problem():
            conditions.append(
                AlertCondition(code=code, key="store", kind="backup", id="store", text=text)
            )
        self._alerts.reconcile_conditions([code], conditions)

    def _describe_problem(self) -> Message | None:
        status, now = self._status.get_status(), self._clock()
        for failure in status.failures:
            if now - failure.failed_at < FAILURE_LIFETIME:
                return make_message(
                    "The backup on {node} failed: {reason}", node=failure.node, reason=failure.error
                )
        if not self._max_age or now - status.counted_from <= self._max_age:
            return None
        if not status.has_succeeded:
            return make_message("No backup is on record. Enable switchbook-backup.timer.")
        return make_message(
            "The last backup was at {moment}. Check switchbook-backup.timer.",
            moment=f"{status.counted_from.astimezone(now.tzinfo):%Y-%m-%d %H:%M %Z}",
        )
