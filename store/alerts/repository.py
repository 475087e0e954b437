"""Raises and clears alerts exactly once, whichever processes report a condition.

Each transition and its notification are written in one transaction, under one advisory lock.
"""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from psycopg import sql

from domain.alerts.alert import (
    DEFAULT_EVENT_LIFETIME,
    FLAP_THRESHOLD,
    FLAP_WINDOW,
    Alert,
    AlertCode,
    AlertCondition,
    AlertState,
    Silence,
)
from domain.alerts.notification import build_alert_notification
from store.alerts.outbox import OUTBOX_LOCK_ID, insert_notification
from store.clock import Clock
from store.database import Connection, Database

logger = logging.getLogger(__name__)

ALERT_RETENTION = timedelta(days=400)
_COLUMNS_SQL = ", ".join(Alert.model_fields)
_SILENCES_SQL = "SELECT * FROM alert_silences WHERE until > %s ORDER BY until, number"


class AlertRepository:
    """The alerts and silences. Reporting a condition or an event is idempotent."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    def reconcile_conditions(
        self, codes: Collection[AlertCode], conditions: Iterable[AlertCondition]
    ) -> None:
        """Make `conditions` the complete set that holds for `codes`, and clear any others."""
        unmatched = {(condition.code, condition.key): condition for condition in conditions}
        with self._open_transaction() as transaction:
            for alert in transaction.select_open("code = ANY(%s) AND expires_at IS NULL", [*codes]):
                key = (alert.condition.code, alert.condition.key)
                transaction.apply_condition(alert, unmatched.pop(key, None))
            for condition in unmatched.values():
                transaction.apply_condition(transaction.insert_alert(condition), condition)

    def raise_condition(self, condition: AlertCondition) -> None:
        """Report that `condition` holds. An open alert for it gets the new text, silently."""
        with self._open_transaction() as transaction:
            alerts = transaction.select_open(
                "code = %s AND key = %s", condition.code, condition.key
            )
            alert = alerts[0] if alerts else transaction.insert_alert(condition)
            transaction.apply_condition(alert, condition)

    def clear_condition(self, code: AlertCode, key: str) -> None:
        """Report that the condition `key` of `code` does not hold."""
        with self._open_transaction() as transaction:
            for alert in transaction.select_open("code = %s AND key = %s", code, key):
                transaction.apply_condition(alert, None)

    def raise_event(
        self, event: AlertCondition, lifetime: timedelta = DEFAULT_EVENT_LIFETIME
    ) -> None:
        """Raise an alert for `event`, unless its code and key ever had one.

        The alert is cleared when it is acknowledged, or after `lifetime`.
        """
        with self._open_transaction() as transaction:
            if not transaction.count_raised(event):
                alert = transaction.insert_alert(event)
                expires_at = transaction.now + lifetime
                transaction.raise_alert(transaction.update_alert(alert, expires_at=expires_at))

    def process_timers(self) -> None:
        """Clear the expired events, and announce the alerts whose silence has ended."""
        with self._open_transaction() as transaction:
            for alert in transaction.select_open("raised_at IS NOT NULL AND NOT is_announced"):
                transaction.announce_alert(alert)
            for alert in transaction.select_open("expires_at <= %s", transaction.now):
                transaction.clear_alert(alert)

    def acknowledge_alert(self, number: int, actor_name: str) -> None:
        """Record the first acknowledgement of the open alert `number`, and clear an event."""
        with self._open_transaction() as transaction:
            for alert in transaction.select_open("number = %s AND acknowledged_at IS NULL", number):
                acknowledged = transaction.update_alert(
                    alert, acknowledged_at=transaction.now, acknowledged_by=actor_name
                )
                if alert.expires_at:
                    transaction.clear_alert(acknowledged)

    def find_alert(self, number: int) -> Alert | None:
        row = self._database.fetch_one(
            f"SELECT {_COLUMNS_SQL} FROM alerts WHERE number = %s AND raised_at IS NOT NULL",
            [number],
        )
        return Alert(**row) if row else None

    def list_alerts(
        self,
        codes: Collection[AlertCode] = tuple(AlertCode),
        state: AlertState = "open",
        before: int | None = None,
        limit: int | None = None,
    ) -> list[Alert]:
        """Return the raised alerts of `codes` in `state` below number `before`, newest first."""
        rows = self._database.fetch_all(
            f"""SELECT {_COLUMNS_SQL} FROM alerts
                WHERE {_build_state_condition(state)} AND code = ANY(%s)
                  AND number < coalesce(%s, number + 1)
                ORDER BY number DESC LIMIT %s""",
            [[*codes], before, limit],
        )
        return [Alert(**row) for row in rows]

    def count_alerts(self, state: AlertState = "open") -> dict[AlertCode, int]:
        """Return the number of raised alerts in `state` for every code."""
        rows = self._database.fetch_all(
            f"SELECT code, count(*) FROM alerts WHERE {_build_state_condition(state)} GROUP BY code"
        )
        return dict.fromkeys(AlertCode, 0) | {AlertCode(row["code"]): row["count"] for row in rows}

    def create_silence(
        self,
        code: AlertCode | None,
        subject: str | None,
        duration: timedelta,
        created_by: str,
        reason: str,
    ) -> Silence:
        with self._database.connection() as connection:
            (row,) = connection.execute(
                """INSERT INTO alert_silences (code, subject, until, created_by, reason)
                   VALUES (%s, %s, %s, %s, %s) RETURNING *""",
                [code, subject, self._clock() + duration, created_by, reason],
            )
        return Silence(**row)

    def delete_silence(self, number: int) -> None:
        self._database.fetch_all("DELETE FROM alert_silences WHERE number = %s", [number])

    def list_silences(self) -> list[Silence]:
        """Return the silences in effect, in the order in which they end."""
        return [Silence(**row) for row in self._database.fetch_all(_SILENCES_SQL, [self._clock()])]

    def delete_expired_records(self) -> None:
        now = self._clock()
        self._database.fetch_all(
            "DELETE FROM alerts WHERE cleared_at < %s", [now - ALERT_RETENTION]
        )
        self._database.fetch_all("DELETE FROM alert_silences WHERE until < %s", [now])

    @contextmanager
    def _open_transaction(self) -> Iterator["_AlertTransaction"]:
        with self._database.transaction() as connection:
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [OUTBOX_LOCK_ID])
            yield _AlertTransaction(connection, self._clock())


def _build_state_condition(state: AlertState) -> str:
    return f"raised_at IS NOT NULL AND cleared_at IS {'NULL' if state == 'open' else 'NOT NULL'}"


class _AlertTransaction:
    """The state transitions of alerts at the instant `now`."""

    def __init__(self, connection: Connection, now: datetime) -> None:
        self._connection = connection
        self.now = now

    def select_open(self, condition_sql: str, *parameters: object) -> list[Alert]:
        """Return the matching alerts that are not cleared, including those not yet raised."""
        cursor = self._connection.execute(
            f"""SELECT {_COLUMNS_SQL} FROM alerts
                WHERE cleared_at IS NULL AND {condition_sql} ORDER BY number""",
            parameters,
        )
        return [Alert(**row) for row in cursor]

    def count_raised(self, condition: AlertCondition, after: datetime | None = None) -> int:
        (row,) = self._connection.execute(
            """SELECT count(*) FROM alerts WHERE code = %s AND key = %s
               AND raised_at > coalesce(%s::timestamptz, '-infinity')""",
            [condition.code, condition.key, after],
        )
        return int(row["count"])

    def insert_alert(self, condition: AlertCondition) -> Alert:
        (row,) = self._connection.execute(
            f"""INSERT INTO alerts (code, key, condition, since) VALUES (%s, %s, %s, %s)
                RETURNING {_COLUMNS_SQL}""",
            [
                condition.code,
                condition.key,
                condition.model_dump_json(),
                condition.since or self.now,
            ],
        )
        return Alert(**row)

    def update_alert(self, alert: Alert, **columns: object) -> Alert:
        assignments = sql.SQL(", ").join(
            sql.SQL("{} = %s").format(sql.Identifier(name)) for name in columns
        )
        (row,) = self._connection.execute(
            sql.SQL("UPDATE alerts SET {} WHERE number = %s RETURNING {}").format(
                assignments, sql.SQL(_COLUMNS_SQL)
            ),
            [*columns.values(), alert.number],
        )
        return Alert(**row)

    def apply_condition(self, alert: Alert, condition: AlertCondition | None) -> None:
        """Advance `alert`, given its current `condition`, or None if that no longer holds."""
        if condition:
            if alert.absent_since or condition != alert.condition:
                alert = self.update_alert(
                    alert, condition=condition.model_dump_json(), absent_since=None
                )
            raise_delay = timedelta(seconds=alert.policy.raise_delay_seconds)
            if not alert.raised_at and (not raise_delay or self.now - alert.since >= raise_delay):
                self.raise_alert(alert)
        elif not alert.raised_at:
            self._connection.execute("DELETE FROM alerts WHERE number = %s", [alert.number])
        elif self.now - (alert.absent_since or self.now) >= alert.clear_delay:
            self.clear_alert(alert)
        elif not alert.absent_since:
            self.update_alert(alert, absent_since=self.now)

    def raise_alert(self, alert: Alert) -> None:
        recent_count = self.count_raised(alert.condition, self.now - FLAP_WINDOW) + 1
        is_flapping = bool(alert.policy.clear_delay_seconds) and recent_count >= FLAP_THRESHOLD
        self.announce_alert(self.update_alert(alert, raised_at=self.now, is_flapping=is_flapping))
        logger.warning("Alert %s is raised: %s", alert.number, alert.condition.text)

    def announce_alert(self, alert: Alert) -> None:
        silences = (Silence(**row) for row in self._connection.execute(_SILENCES_SQL, [self.now]))
        if not any(silence.is_matching(alert.condition) for silence in silences):
            announced = self.update_alert(alert, is_announced=True)
            insert_notification(self._connection, build_alert_notification(announced, self.now))

    def clear_alert(self, alert: Alert) -> None:
        cleared = self.update_alert(alert, cleared_at=self.now)
        if cleared.is_announced:
            insert_notification(self._connection, build_alert_notification(cleared, self.now))
        logger.info("Alert %s is cleared: %s", alert.number, alert.condition.text)
