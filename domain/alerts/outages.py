"""Groups the outages of devices into alerts: one for a device, or one for a whole site."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID

from domain.alerts.alert import Alert, AlertCode, AlertCondition
from domain.messages import format_truncated_list, make_message, make_plural_message
from domain.model.configuration import Configuration
from domain.model.kinds import Device, Group

EndpointState = Literal["online", "unreachable", "unregistered"]

DEVICE_RAISE_DELAY = timedelta(seconds=40)
"""Longer than the ping interval, so every device that failed at the same time has been noticed."""
SITE_OUTAGE_WINDOW = timedelta(minutes=2)
"""A device joins its site's alert if it fails this close to one of that alert's devices."""
MIN_SITE_OUTAGE_SIZE = 3


@dataclass(frozen=True)
class DeviceOutage:
    """A device that has been seen before, and is not reachable now."""

    device: Device
    since: datetime


def group_device_outages(
    configuration: Configuration,
    outages: Iterable[DeviceOutage],
    open_alerts: Iterable[Alert],
    has_online_device: Callable[[UUID], bool],
    now: datetime,
) -> Iterator[AlertCondition]:
    """Yield the `device_offline` conditions. A device stays in the open alert that it is in.

    A device that fails long after the others gets a new alert, so an old one never hides it.
    """
    outages_by_site: dict[UUID, list[DeviceOutage]] = defaultdict(list)
    for outage in sorted(outages, key=lambda outage: (outage.since, outage.device.number)):
        outages_by_site[outage.device.group].append(outage)
    alerts_by_site: dict[UUID | None, list[Alert]] = defaultdict(list)
    for alert in open_alerts:
        alerts_by_site[alert.condition.group].append(alert)

    for site_id, unassigned in outages_by_site.items():
        site = configuration.get(Group, site_id)
        alerts = sorted(alerts_by_site[site_id], key=lambda alert: alert.condition.kind)
        for alert in alerts:
            members = _select_members(alert, unassigned)
            member_ids = {member.device.id for member in members}
            unassigned = [outage for outage in unassigned if outage.device.id not in member_ids]
            if members and alert.condition.kind == Device.kind:
                yield _build_device_condition(site, members[0])
            elif members:
                yield _build_site_condition(site, alert.condition.key, members)
        due = [outage for outage in unassigned if now - outage.since >= DEVICE_RAISE_DELAY]
        if not due:
            continue
        count = len(unassigned)
        if count >= MIN_SITE_OUTAGE_SIZE or (count > 1 and not has_online_device(site_id)):
            # The key is reused where possible, so that a site that flaps is recognized.
            key = str(site_id)
            if any(alert.condition.key == key for alert in alerts):
                key += f" {due[0].device.id} {due[0].since.timestamp()}"
            yield _build_site_condition(site, key, unassigned)
        else:
            yield from (_build_device_condition(site, outage) for outage in due)


def _select_members(alert: Alert, outages: Sequence[DeviceOutage]) -> list[DeviceOutage]:
    """Return those of `outages`, which are sorted by start, that belong to `alert`."""
    device_ids = alert.condition.details["devices"]
    assert isinstance(device_ids, list)
    listed_ids = set(map(str, device_ids))
    members = [outage for outage in outages if str(outage.device.id) in listed_ids]
    if alert.condition.kind == Device.kind:
        return members
    if not members:
        return list(outages) if alert.is_flapping else []
    earliest, latest = members[0].since - SITE_OUTAGE_WINDOW, members[-1].since + SITE_OUTAGE_WINDOW
    return [outage for outage in outages if earliest <= outage.since <= latest]


def _build_device_condition(site: Group, outage: DeviceOutage) -> AlertCondition:
    device = outage.device
    return AlertCondition(
        code=AlertCode.DEVICE_OFFLINE,
        key=str(device.id),
        kind=Device.kind,
        id=str(device.id),
        text=make_message(
            "{name} ({number}) at {site} is offline.",
            name=device.name,
            number=device.number,
            site=format_location(site, device),
        ),
        since=outage.since,
        group=site.id,
        details={"devices": [str(device.id)]},
    )


def _build_site_condition(site: Group, key: str, outages: Sequence[DeviceOutage]) -> AlertCondition:
    devices = [outage.device for outage in outages]
    return AlertCondition(
        code=AlertCode.DEVICE_OFFLINE,
        key=key,
        kind=Group.kind,
        id=str(site.id),
        text=make_plural_message(
            "{count} device at {site} is offline: {devices}",
            "{count} devices at {site} are offline: {devices}",
            len(devices),
            site=site.name,
            devices=format_truncated_list([f"{each.name} ({each.number})" for each in devices], 5),
        ),
        since=outages[0].since,
        group=site.id,
        details={"devices": [str(device.id) for device in devices]},
    )


def format_location(site: Group, device: Device) -> str:
    return ", ".join(filter(None, (site.name, device.location)))
