"""Causes real alerts during the soak, and checks that none is lost or doubled."""

import re
from collections import Counter
from contextlib import closing, suppress
from datetime import timedelta

import httpx2

from domain.errors import UnavailableError
from tests.support.servers import wait_until
from tests.support.sip_phone import SipPhone
from tests.support.store_harness import StoreHarness

DELIVERY_TIMEOUT_SECONDS = 120
_EMAIL_PATTERN = re.compile(r"^Alert (\d+)( is cleared)?:", re.MULTILINE)


class AlertWorkload:
    """The device Gate dials 119 before each fault, and ignores pings once it has been online."""

    def __init__(self, deployment, stack):
        self._deployment, self._container = deployment, deployment.container
        self._fetch_all, self.call_count = self._container.database.fetch_all, 0
        self._gate = gate = StoreHarness(self._container).gate
        password = self._container.store.secret_store.get_secret(gate.credential)
        phone = SipPhone(deployment.asterisk.sip_port, gate.sip_username, password)
        self._phone = stack.enter_context(closing(phone))
        assert phone.register() == 200
        wait_until(lambda: self._container.endpoint_periods.find_latest_period(gate.id))
        phone.answers_pings = False

    def place_emergency_call(self):
        """Also acknowledge the earlier calls, so that the next fault meets raises and clears."""
        self._acknowledge_calls()
        call = self._phone.dial("119")
        call.wait_for_final_status()
        call.hang_up()
        self.call_count += 1

    def wait_until_calls_are_stored(self):
        """Asterisk commits AstDB once a second, so a kill can lose a call that is newer."""

        def count_stored_calls():
            with suppress(UnavailableError):
                return len(
                    self._fetch_all(
                        """SELECT node || ' ' || call_id FROM pbx_emergency_calls
                           UNION SELECT key FROM alerts WHERE code = 'emergency_call'"""
                    )
                )
            return 0

        wait_until(lambda: count_stored_calls() >= self.call_count, DELIVERY_TIMEOUT_SECONDS)

    def wait_until_delivered(self):
        def is_delivered():
            self._acknowledge_calls()
            return not self._fetch_all(
                """SELECT FROM pbx_emergency_calls UNION ALL SELECT FROM notification_deliveries
                   UNION ALL SELECT FROM alerts
                   WHERE code = 'emergency_call' AND cleared_at IS NULL"""
            )

        self.wait_until_calls_are_stored()
        wait_until(is_delivered, DELIVERY_TIMEOUT_SECONDS)

    def check_alerts(self, kill_count):
        """Yield the violations. A message may be repeated only by a kill during its send."""
        repository, now = self._container.alert_repository, self._container.store.clock()
        alerts = repository.list_alerts() + repository.list_alerts(state="cleared")
        call_alert_count = sum(alert.condition.code == "emergency_call" for alert in alerts)
        if call_alert_count != self.call_count:
            yield f"{self.call_count} emergency calls raised {call_alert_count} alerts"

        period = self._container.endpoint_periods.find_latest_period(self._gate.id)
        is_due = period.state != "online" and now - period.started_at > timedelta(minutes=1)
        outage_alerts = [alert for alert in alerts if alert.condition.code == "device_offline"]
        if len(outage_alerts) < is_due or any(alert.cleared_at for alert in outage_alerts):
            yield f"One continuous outage raised {outage_alerts}"

        pending = self._fetch_all(
            "SELECT alert FROM notification_deliveries JOIN notifications ON id = notification"
        )
        unsettled_numbers = {row["alert"] for row in pending}
        expected = {(alert.number, False) for alert in alerts}
        expected |= {(alert.number, True) for alert in alerts if alert.cleared_at}
        for name, (counts, message_repeat_count) in self._count_received().items():
            if {number for number, _ in counts.keys() ^ expected} - unsettled_numbers:
                yield f"{name} received {sorted(counts)}, expected {sorted(expected)}"
            if message_repeat_count > kill_count:
                yield f"{name} received repeats after {kill_count} kills: {counts}"

    def count_repeats(self):
        return sum(repeat_count for _, repeat_count in self._count_received().values())

    def _count_received(self):
        """Return, for each receiver, the count of each (number, is_cleared), and the repeats."""
        webhook_messages = [
            [(event["data"]["number"], event["type"] == "alert.cleared")]
            for event in self._deployment.receiver.accepted
            if event["type"].startswith("alert.")
        ]
        emails = [
            [(int(number), bool(cleared)) for number, cleared in _EMAIL_PATTERN.findall(body)]
            for body in self._deployment.smtp.bodies
        ]
        results = {}
        for name, messages in (("The webhook", webhook_messages), ("The SMTP server", emails)):
            counts, repeat_count = Counter(), 0
            for message in messages:
                repeat_count += any(counts[transition] for transition in message)
                counts.update(message)
            results[name] = (counts, repeat_count)
        return results

    def _acknowledge_calls(self):
        client, address = self._deployment.client, self._deployment.servers[0].address
        with suppress(httpx2.TransportError, httpx2.HTTPStatusError):
            for alert in client.get(f"{address}/api/alerts").raise_for_status().json()["items"]:
                if alert["code"] == "emergency_call":
                    client.post(f"{address}/api/alerts/{alert['number']}/acknowledge")
