"""Records a PBX's failed SIP authentications, and successful ones from unexpected countries.

AMI's security events carry the packet's source address in a header of its own, which a sender's
text cannot forge. They cover calls as well as registrations.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from domain.alerts.fraud import AUTH_FAILURE_WINDOW, UNUSUAL_SOURCE_LIFETIME, is_country_expected
from domain.errors import UnavailableError
from domain.model.kinds import Phone
from domain.model.network_addresses import parse_host_address
from projections.asterisk.ami import AmiClient, AmiMessage
from store.background import run_periodically
from store.geoip import CountryLookup
from store.reader import StoreReader

_BATCH_SECONDS = 0.5
_MAX_SOURCES_PER_BATCH = 50
"""Bounds the table during a flood from many addresses. The busiest are kept."""


@contextmanager
def run_security_observer(
    store: StoreReader, ami_url: str, countries: CountryLookup
) -> Iterator[None]:
    """Run a `SecurityObserver` in a background thread until the context exits."""
    ami = AmiClient(ami_url)
    with run_periodically("pbx security", SecurityObserver(store, ami, countries).poll_pbx, 0.25):
        try:
            yield
        finally:
            ami.abort()


class SecurityObserver:
    """Stores one PBX's security events in batches."""

    def __init__(self, store: StoreReader, ami: AmiClient, countries: CountryLookup) -> None:
        self._store = store
        self._ami = ami
        self._countries = countries

    def poll_pbx(self) -> None:
        try:
            if not self._ami.is_open:
                self._ami.open()
                self._ami.execute_actions([{"Action": "Events", "EventMask": "security"}])
            self._save_events(self._ami.read_events(_BATCH_SECONDS))
        except UnavailableError:
            # The follower reports a PBX or a database that is down.
            self._ami.close()

    def _save_events(self, events: list[AmiMessage]) -> None:
        configuration = self._store.state_cache.cached_state.configuration
        failure_counts: Counter[tuple[str, str]] = Counter()
        successes: dict[tuple[str, str], Phone] = {}
        for event in events:
            # For example, IPV4/UDP/192.0.2.7/5060.
            _, _, address, *_ = (*event.get("RemoteAddress", "").split("/"), "", "")
            if event.get("Service") != "PJSIP" or not (host := parse_host_address(address)):
                continue
            entity = configuration.find_by_unique_key("sip_username", event.get("AccountID", ""))
            phone = entity if isinstance(entity, Phone) else None
            source = (phone.sip_username if phone else "", str(host))
            if event["Event"] == "ChallengeResponseFailed":
                failure_counts[source] += 1
            elif event["Event"] == "SuccessfulAuth" and phone:
                failure_counts.pop(source, None)
                successes[source] = phone
        if not (failure_counts or successes):
            return
        now = self._store.clock()
        with self._store.database.transaction() as connection, connection.cursor() as cursor:
            cursor.execute(
                "DELETE FROM sip_auth_failures WHERE minute < %s", [now - AUTH_FAILURE_WINDOW]
            )
            cursor.execute(
                "DELETE FROM sip_unusual_sources WHERE at < %s", [now - UNUSUAL_SOURCE_LIFETIME]
            )
            cursor.executemany(
                "DELETE FROM sip_auth_failures WHERE username = %s AND address = %s", [*successes]
            )
            cursor.executemany(
                """INSERT INTO sip_auth_failures AS old
                   VALUES (%s, %s, date_trunc('minute', %s), %s, %s)
                   ON CONFLICT (username, address, minute)
                   DO UPDATE SET failure_count = old.failure_count + excluded.failure_count""",
                [
                    (username, address, now, self._countries.find_country(address), count)
                    for (username, address), count in failure_counts.most_common(
                        _MAX_SOURCES_PER_BATCH
                    )
                ],
            )
            cursor.executemany(
                """INSERT INTO sip_unusual_sources VALUES (%s, %s, %s, %s, %s)
                   ON CONFLICT (phone, country) DO UPDATE
                   SET credential = excluded.credential, address = excluded.address,
                       at = excluded.at""",
                [
                    (phone.id, country, phone.credential, address, now)
                    for (_, address), phone in successes.items()
                    if (country := self._countries.find_country(address))
                    and not is_country_expected(configuration.settings, country)
                ],
            )
