"""The alert condition `disk_low`, which each host reports for its own file systems."""

import shutil
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from domain.alerts.alert import Alert, AlertCode, AlertCondition
from domain.messages import make_message
from store.alerts.repository import AlertRepository
from store.clock import Clock

DISK_CHECK_INTERVAL_SECONDS = 30
CLEAR_MARGIN_PERCENT = 2
"""An alert clears only this far above the threshold, so that a disk near it does not flap."""
READING_LIFETIME = timedelta(days=1)
"""Any process clears an alert whose disk no process has measured for this long."""


class DiskCheck:
    """Reports each file system of `directories` that has less than `min_free_percent` free."""

    def __init__(
        self,
        alerts: AlertRepository,
        clock: Clock,
        node: str,
        directories: Sequence[Path],
        min_free_percent: int,
    ) -> None:
        self._alerts = alerts
        self._clock = clock
        self._node = node
        self._directories = directories
        self._min_free_percent = min_free_percent

    def check_disks(self) -> None:
        """Alerts are matched by device, since a host's processes may have different directories."""
        open_alerts = self._alerts.list_alerts([AlertCode.DISK_LOW])
        own_conditions = (each.condition for each in open_alerts if each.condition.id == self._node)
        paths = (Path(str(condition.details["path"])) for condition in own_conditions)
        alerted_paths = {_find_device(path): path for path in paths}
        reported_keys = set()
        for device, directory, used_bytes, free_bytes in self._iter_disk_usage():
            path = alerted_paths.get(device, directory)
            key = f"{self._node} {path}"
            reported_keys.add(key)
            threshold = self._min_free_percent
            if threshold and device in alerted_paths:
                threshold += CLEAR_MARGIN_PERCENT
            # As in `df`, the blocks that are reserved for root count as neither used nor free.
            free_percent = 100 * free_bytes // max(used_bytes + free_bytes, 1)
            if free_percent < threshold:
                condition = self._build_condition(key, path, free_bytes, free_percent)
                self._alerts.raise_condition(condition)
            elif device in alerted_paths:
                self._alerts.clear_condition(AlertCode.DISK_LOW, key)
        for alert in open_alerts:
            if alert.condition.key not in reported_keys and self._is_abandoned(alert):
                self._alerts.clear_condition(AlertCode.DISK_LOW, alert.condition.key)

    def _iter_disk_usage(self) -> Iterator[tuple[int, Path, int, int]]:
        """Yield each file system's device, its first directory, and its used and free bytes."""
        seen_devices = set()
        for directory in self._directories:
            try:
                device, usage = directory.stat().st_dev, shutil.disk_usage(directory)
            except OSError:
                continue  # Whatever uses a missing directory reports that.
            if usage.total and device not in seen_devices:
                seen_devices.add(device)
                yield device, directory, usage.used, usage.free

    def _build_condition(
        self, key: str, directory: Path, free_bytes: int, free_percent: int
    ) -> AlertCondition:
        text = make_message(
            "The disk of {path} on {node} has {gigabytes} GB free ({percent}%).",
            path=str(directory),
            node=self._node,
            gigabytes=f"{free_bytes / 1e9:.1f}",
            percent=free_percent,
        )
        return AlertCondition(
            code=AlertCode.DISK_LOW,
            key=key,
            kind="node",
            id=self._node,
            text=text,
            details={
                "path": str(directory),
                "free_bytes": free_bytes,
                "measured_at": self._clock().isoformat(),
            },
        )

    def _is_abandoned(self, alert: Alert) -> bool:
        measured_at = datetime.fromisoformat(str(alert.condition.details["measured_at"]))
        return self._clock() - measured_at > READING_LIFETIME


def _find_device(path: Path) -> int | None:
    try:
        return path.stat().st_dev
    except OSError:
        return None
