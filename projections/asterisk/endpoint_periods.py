"""The history of each phone's and trunk's state, as consecutive periods."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from domain.alerts.outages import EndpointState
from domain.frozen_model import FrozenModel
from store.database import Database

PERIOD_RETENTION = timedelta(days=400)
HEARTBEAT_INTERVAL = timedelta(seconds=15)
_MAX_HEARTBEAT_GAP = timedelta(minutes=1)
_AVAILABILITY_SQL = """
    WITH monitored AS (
        SELECT greatest(started_at, %(start)s) AS started_at, least(ended_at, %(end)s) AS ended_at
        FROM monitored_periods WHERE started_at < %(end)s AND ended_at > %(start)s
    ), periods AS (
        SELECT site, entity, state <> 'online' AS is_outage, sum(date_part('epoch',
                   least(period.ended_at, monitored.ended_at)
                   - greatest(period.started_at, monitored.started_at))) AS seconds
        FROM endpoint_periods period JOIN monitored ON period.started_at < monitored.ended_at
             AND coalesce(period.ended_at, 'infinity') > monitored.started_at
        WHERE kind = 'device' GROUP BY number
    )
    SELECT site, count(DISTINCT entity) AS device_count, sum(seconds) AS monitored_seconds,
           count(*) FILTER (WHERE is_outage) AS outage_count,
           coalesce(sum(seconds) FILTER (WHERE is_outage), 0) AS downtime_seconds,
           coalesce(max(seconds) FILTER (WHERE is_outage), 0) AS longest_outage_seconds
    FROM periods GROUP BY site"""


class EndpointStatus(NamedTuple):
    """What a period records. A new `state` or `site` starts a new period."""

    state: EndpointState
    site: UUID | None
    address: str


class EndpointPeriod(FrozenModel):
    """A period in which a phone or trunk had one state. `ended_at` is None while it lasts."""

    state: EndpointState
    address: str
    started_at: datetime
    ended_at: datetime | None


@dataclass(frozen=True)
class OpenOutage:
    """An outage in progress."""

    entity: UUID
    state: EndpointState
    started_at: datetime


@dataclass(frozen=True)
class SiteTotals:
    """Sums over a site's devices, of the time in which a PBX was observed."""

    site: UUID
    device_count: int
    monitored_seconds: float
    outage_count: int
    downtime_seconds: float
    longest_outage_seconds: float


class EndpointPeriodStore:
    """Reads and writes the periods. Callers serialize the writes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def load_statuses(self, kind: str) -> dict[UUID, EndpointStatus]:
        rows = self._database.fetch_all(
            """SELECT entity, state, site, address FROM endpoint_periods
               WHERE kind = %s AND ended_at IS NULL""",
            [kind],
            binary=True,
        )
        return {row.pop("entity"): EndpointStatus(**row) for row in rows}

    def save_statuses(
        self,
        kind: str,
        previous: Mapping[UUID, EndpointStatus],
        current: Mapping[UUID, EndpointStatus],
        now: datetime,
    ) -> None:
        """Store the differences. An entity that is not in `current` is no longer tracked."""
        if previous == current:
            return
        continued = {id for id in current if id in previous and previous[id][:2] == current[id][:2]}
        with self._database.transaction() as connection, connection.cursor() as cursor:
            cursor.execute(
                """UPDATE endpoint_periods SET ended_at = greatest(%s, started_at)
                   WHERE kind = %s AND entity = ANY(%s) AND ended_at IS NULL""",
                [now, kind, [*previous.keys() - continued]],
            )
            cursor.executemany(
                "UPDATE endpoint_periods SET address = %s WHERE entity = %s AND ended_at IS NULL",
                [(current[id].address, id) for id in continued if current[id] != previous[id]],
            )
            with cursor.copy(
                "COPY endpoint_periods (entity, kind, state, site, address, started_at) FROM STDIN"
            ) as copy:
                for id in current.keys() - continued:
                    copy.write_row([id, kind, *current[id], now])

    def record_heartbeat(self, now: datetime) -> None:
        """Extend the monitored period to `now`, or start another after a gap."""
        last = self._database.fetch_one(
            "SELECT * FROM monitored_periods ORDER BY started_at DESC LIMIT 1"
        )
        if last and now - last["ended_at"] < HEARTBEAT_INTERVAL:
            return
        is_continuous = last and now - last["ended_at"] <= _MAX_HEARTBEAT_GAP
        self._database.fetch_all(
            """INSERT INTO monitored_periods VALUES (%s, %s)
               ON CONFLICT (started_at) DO UPDATE SET ended_at = excluded.ended_at""",
            [last["started_at"] if last and is_continuous else now, now],
        )

    def list_open_outages(self, kind: str) -> list[OpenOutage]:
        rows = self._database.fetch_all(
            """SELECT entity, state, started_at FROM endpoint_periods
               WHERE kind = %s AND ended_at IS NULL AND state <> 'online'""",
            [kind],
        )
        return [OpenOutage(**row) for row in rows]

    def has_online_device(self, site: UUID) -> bool:
        return bool(
            self._database.fetch_all(
                """SELECT FROM endpoint_periods WHERE kind = 'device' AND ended_at IS NULL
                   AND site = %s AND state = 'online' LIMIT 1""",
                [site],
            )
        )

    def find_latest_period(self, id: UUID) -> EndpointPeriod | None:
        row = self._database.fetch_one(
            """SELECT state, started_at, ended_at, address FROM endpoint_periods
               WHERE entity = %s ORDER BY number DESC LIMIT 1""",
            [id],
        )
        return EndpointPeriod(**row) if row else None

    def find_last_online_time(self, id: UUID) -> datetime | None:
        (row,) = self._database.fetch_all(
            """SELECT max(coalesce(ended_at, greatest(started_at, observed_at))) AS at
               FROM endpoint_periods,
                    (SELECT max(ended_at) AS observed_at FROM monitored_periods) monitored
               WHERE entity = %s AND state = 'online'""",
            [id],
        )
        last_online_time: datetime | None = row["at"]
        return last_online_time

    def list_outages(self, id: UUID, limit: int) -> list[EndpointPeriod]:
        """Return the latest `limit` outages of `id`, newest first."""
        rows = self._database.fetch_all(
            """SELECT state, started_at, ended_at, address FROM endpoint_periods
               WHERE entity = %s AND state <> 'online' ORDER BY number DESC LIMIT %s""",
            [id, limit],
        )
        return [EndpointPeriod(**row) for row in rows]

    def sum_by_site(self, start: datetime, end: datetime) -> list[SiteTotals]:
        rows = self._database.fetch_all(_AVAILABILITY_SQL, {"start": start, "end": end})
        return [SiteTotals(**row) for row in rows]

    def delete_expired_records(self, now: datetime) -> None:
        for table in ("endpoint_periods", "monitored_periods"):
            self._database.fetch_all(
                f"DELETE FROM {table} WHERE ended_at < %s", [now - PERIOD_RETENTION]
            )
