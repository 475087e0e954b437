"""Queries of how reachable phones and trunks are now, and how available each site has been."""

import math
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Literal
from uuid import UUID
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from application.authorization import authorize
from domain.access.permissions import Actor, Permission
from domain.alerts.outages import EndpointState
from domain.errors import InvalidInputError, NotFoundError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.model.configuration import describe_missing_object
from domain.model.kinds import Group, Phone, Trunk
from migrations.spreadsheets.writer import TableFormat, write_table
from projections.asterisk.endpoint_periods import EndpointPeriod, EndpointPeriodStore, SiteTotals
from projections.asterisk.nodes import NodeRegistry
from store.geoip import CountryLookup
from store.reader import StoreReader

MAX_LISTED_OUTAGES = 20
_MONTH_PATTERN = re.compile(r"2[0-9]{3}-(0[1-9]|1[0-2])")


class EndpointHealth(FrozenModel):
    """The state of a phone or trunk. It is `unknown` while no PBX is connected."""

    state: EndpointState | Literal["disabled", "never_seen", "unknown"]
    since: datetime | None
    last_seen_at: datetime | None
    address: str | None
    country: str | None
    outages: list[EndpointPeriod]
    """The latest ones, newest first."""


class SiteAvailability(FrozenModel):
    """One site's month. Durations are summed over its devices, while a PBX was observed."""

    id: UUID
    site: str
    device_count: int
    availability_percent: float | None
    """None if no device was monitored."""
    outage_count: int
    downtime_seconds: int
    longest_outage_seconds: int
    monitored_seconds: int


class AvailabilityReport(FrozenModel):
    """Every site in one calendar month of the settings' time zone, the least available first."""

    month: str
    sites: list[SiteAvailability]

    def write_table(self, format: TableFormat) -> Iterator[bytes]:
        columns = [name for name in SiteAvailability.model_fields if name != "id"]
        rows = ([self.month, *(getattr(site, name) for name in columns)] for site in self.sites)
        return write_table(format, ["month", *columns], rows)


class AvailabilityQueries:
    """Reads the periods that the alert monitor records."""

    def __init__(
        self,
        store: StoreReader,
        nodes: NodeRegistry,
        periods: EndpointPeriodStore,
        countries: CountryLookup,
    ) -> None:
        self._store = store
        self._nodes = nodes
        self._periods = periods
        self._countries = countries

    def get_endpoint_health(self, actor: Actor, id: UUID) -> EndpointHealth:
        """Return the state and recent outages of the device, agent or trunk `id`.

        Raises:
            NotFoundError: `id` is none of those.
        """
        authorize(actor, Permission.READ_DIRECTORY)
        entity = self._store.state_cache.cached_state.configuration.objects.get(id)
        if not isinstance(entity, Phone | Trunk):
            raise NotFoundError(describe_missing_object(make_message("phone or trunk"), id))
        authorize(actor, Permission.READ_CONFIGURATION, entity.kind)
        latest = self._periods.find_latest_period(id)
        nodes = self._nodes.list_nodes(self._store.event_store, self._store.clock())
        health = EndpointHealth(
            state="unknown",
            since=None,
            last_seen_at=self._periods.find_last_online_time(id),
            address=latest.address if latest else None,
            country=self._countries.find_country(latest.address) if latest else None,
            outages=self._periods.list_outages(id, MAX_LISTED_OUTAGES),
        )
        if not entity.enabled:
            return health.model_copy(update={"state": "disabled"})
        if not any(node.connected for node in nodes) or (latest and latest.ended_at):
            return health
        if latest is None:
            return health.model_copy(update={"state": "never_seen"})
        return health.model_copy(update={"state": latest.state, "since": latest.started_at})

    def build_report(self, actor: Actor, month: str | None = None) -> AvailabilityReport:
        """Return the report of `month`, such as "2027-01", or of the current month.

        Raises:
            InvalidInputError: `month` is malformed.
        """
        authorize(actor, Permission.READ_DIRECTORY)
        configuration = self._store.state_cache.cached_state.configuration
        zone = ZoneInfo(configuration.settings.time_zone)
        month = month or f"{self._store.clock().astimezone(zone):%Y-%m}"
        if not _MONTH_PATTERN.fullmatch(month):
            raise InvalidInputError(make_message("Write the month as 2027-01."), field="month")
        start = datetime.strptime(month, "%Y-%m").replace(tzinfo=zone)
        totals = {
            group.id: SiteTotals(group.id, 0, 0, 0, 0, 0) for group in configuration.all(Group)
        }
        for site_totals in self._periods.sum_by_site(start, start + relativedelta(months=1)):
            totals[site_totals.site] = site_totals
        sites = [
            _build_site_availability(group, site_totals)
            for id, site_totals in totals.items()
            if isinstance(group := configuration.find_including_deleted(id), Group)
        ]
        sites.sort(
            key=lambda site: (
                site.availability_percent is None,
                site.availability_percent,
                site.site,
            )
        )
        return AvailabilityReport(month=month, sites=sites)


def _build_site_availability(group: Group, totals: SiteTotals) -> SiteAvailability:
    percent = None
    if totals.monitored_seconds:
        # Rounded down, so that a month with an outage never shows as 100.
        percent = (
            math.floor(100_000 * (1 - totals.downtime_seconds / totals.monitored_seconds)) / 1000
        )
    return SiteAvailability(
        id=group.id,
        site=group.name,
        device_count=totals.device_count,
        availability_percent=percent,
        outage_count=totals.outage_count,
        downtime_seconds=round(totals.downtime_seconds),
        longest_outage_seconds=round(totals.longest_outage_seconds),
        monitored_seconds=round(totals.monitored_seconds),
    )
