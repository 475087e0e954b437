"""Detects a directory whose file system is configured but not mounted."""

import re
from pathlib import Path

CONFIGURED_MOUNTS_FILE = Path("/etc/fstab")
_ACTIVE_MOUNTS_FILE = Path("/proc/self/mounts")


def find_inactive_mount_point(directory: Path) -> Path | None:
    """Return the mount point in /etc/fstab that should contain `directory` but is not mounted."""
    directory = directory.resolve()
    active_mount_points = {Path("/"), *_read_mount_points(_ACTIVE_MOUNTS_FILE)}
    for mount_point in _read_mount_points(CONFIGURED_MOUNTS_FILE):
        if directory.is_relative_to(mount_point) and mount_point not in active_mount_points:
            return mount_point
    return None


def _read_mount_points(table_path: Path) -> list[Path]:
    """Return the second column of `table_path`, where a space is written as an octal escape."""
    try:
        lines = table_path.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return []
    rows = (line.split() for line in lines if not line.lstrip().startswith("#"))
    return [
        Path(re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), row[1]))
        for row in rows
        if len(row) > 1 and row[1].startswith("/")
    ]
