"""Finds the country of an IP address in a MaxMind-format database that the admin supplies."""

import logging
import threading
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import TYPE_CHECKING

from domain.model.network_addresses import parse_host_address

if TYPE_CHECKING:
    from maxminddb import Reader

logger = logging.getLogger(__name__)


class CountryLookup:
    """Reopens the database when its file changes. A bad file is logged, and never raises."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._reader: Reader | None = None
        self._file_state: tuple[int, int, int] | None = None
        self._last_error = ""

    def find_country(self, address: str | None) -> str | None:
        """Return the ISO code for `address`, which may have a port, or None if it is unknown."""
        if not (self._path and address and (host := parse_host_address(address))):
            return None
        from maxminddb import InvalidDatabaseError

        with self._lock:
            try:
                return self._read_country(self._path, host)
            except (OSError, ValueError, InvalidDatabaseError) as error:
                if str(error) != self._last_error:
                    logger.error("SWITCHBOOK_GEOIP_DATABASE cannot be read: %s", error)
                self._last_error = str(error)
                return None

    def _read_country(self, path: Path, host: IPv4Address | IPv6Address) -> str | None:
        from maxminddb import MODE_MEMORY, open_database

        status = path.stat()
        if (file_state := (status.st_ino, status.st_size, status.st_mtime_ns)) != self._file_state:
            self._file_state = file_state
            # A memory-mapped file would crash the process if it were overwritten in place.
            self._reader = open_database(path, MODE_MEMORY)
        if not self._reader or host.version > self._reader.metadata().ip_version:
            return None
        match self._reader.get(host):
            case (
                {"country": {"iso_code": str(code)}}
                | {"registered_country": {"iso_code": str(code)}}
                | {"country_code": str(code)}
            ):
                return code.upper()
        return None
