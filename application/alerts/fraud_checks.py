"""The alert conditions of toll fraud."""

from collections import Counter
from collections.abc import Iterator
from uuid import UUID

from domain.alerts import fraud
from domain.alerts.alert import AlertCode, AlertCondition
from domain.model.kinds import Agent, Phone
from projections.asterisk.active_calls import ActiveCallStore
from store.alerts.repository import AlertRepository
from store.reader import StoreReader


class FraudChecks:
    """Evaluates what the followers recorded of calls and SIP authentication."""

    def __init__(self, store: StoreReader, calls: ActiveCallStore, alerts: AlertRepository) -> None:
        self._store = store
        self._calls = calls
        self._alerts = alerts

    def check_outbound_limits(self) -> None:
        """Clear the alert of each agent below the limit. A follower raises it at a refusal."""
        alerts = self._alerts.list_alerts([AlertCode.OUTBOUND_LIMIT])
        if not alerts or (calls := self._calls.list_calls()) is None:
            return
        configuration = self._store.state_cache.get_current_state().configuration
        call_counts = Counter(channel.dialled_by for call in calls for channel in call.channels)
        self._alerts.reconcile_conditions(
            [AlertCode.OUTBOUND_LIMIT],
            [
                alert.condition
                for alert in alerts
                if (agent := configuration.find(Agent, UUID(alert.condition.id)))
                and call_counts[agent.id] >= agent.max_outside_calls
            ],
        )

    def check_sip_authentication(self) -> None:
        self._alerts.reconcile_conditions(
            [AlertCode.SIP_AUTH_FAILURES, AlertCode.UNUSUAL_REGISTRATION],
            [*self._iter_failure_conditions(), *self._iter_country_conditions()],
        )

    def _iter_failure_conditions(self) -> Iterator[AlertCondition]:
        rows = self._store.database.fetch_all(
            """SELECT username, address, country, failure_count FROM (
                   SELECT username, address, max(country) AS country,
                          sum(failure_count) AS failure_count,
                          greatest(sum(sum(failure_count)) OVER (PARTITION BY username),
                                   sum(sum(failure_count)) OVER (PARTITION BY address)) AS total
                   FROM sip_auth_failures WHERE minute >= %s GROUP BY username, address
               ) sources WHERE total >= %s
               ORDER BY username = '', failure_count DESC, address, username""",
            [self._store.clock() - fraud.AUTH_FAILURE_WINDOW, fraud.AUTH_FAILURE_THRESHOLD],
        )
        for is_known in (True, False):
            failures = [
                fraud.AuthFailures(**row) for row in rows if bool(row["username"]) == is_known
            ]
            if failures:
                yield fraud.build_auth_failure_condition(failures)

    def _iter_country_conditions(self) -> Iterator[AlertCondition]:
        rows = self._store.database.fetch_all(
            "SELECT * FROM sip_unusual_sources WHERE at >= %s",
            [self._store.clock() - fraud.UNUSUAL_SOURCE_LIFETIME],
        )
        for row in rows:
            configuration = self._store.state_cache.get_current_state().configuration
            phone = configuration.objects.get(row["phone"])
            if (
                isinstance(phone, Phone)
                and phone.credential == row["credential"]
                and not fraud.is_country_expected(configuration.settings, row["country"])
            ):
                yield fraud.build_unusual_registration_condition(
                    phone, row["address"], row["country"]
                )
