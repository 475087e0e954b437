"""The parts of the overview page that scan every entity, cached across requests."""

from collections.abc import Callable
from typing import Any, TypeVar

from application.authorization import authorize
from application.findings import FindingQueries
from domain.access.permissions import Actor, Permission
from domain.findings import Finding
from domain.model.kinds import Device, Group
from projections.asterisk.board import LiveStatusBoard, SiteStatus
from store.clock import Clock
from store.state_cache import StateCache

MAX_NAMED_PASSWORDS = 10
"""Above this, one count replaces the password findings, so that they do not hide the others."""
_FINDINGS_TTL_SECONDS = 600
_SITES_TTL_SECONDS = 5

CachedValue = TypeVar("CachedValue")


class OverviewCache:
    """Caches the findings and site statuses until their inputs change or their TTL expires."""

    def __init__(
        self,
        state_cache: StateCache,
        findings: FindingQueries,
        board: LiveStatusBoard,
        clock: Clock,
    ) -> None:
        self._state_cache = state_cache
        self._findings = findings
        self._board = board
        self._clock = clock
        self._entries: dict[str, tuple[object, Any]] = {}

    def get_findings(self, actor: Actor) -> list[Finding]:
        """Return the findings, cached per role because their detail depends on it."""
        authorize(actor, Permission.READ_CONFIGURATION)
        return self._get_or_compute(
            f"findings:{actor.role}",
            _FINDINGS_TTL_SECONDS,
            self._state_cache.cached_state.digest,
            lambda: self._findings.collect_findings(actor, MAX_NAMED_PASSWORDS),
        )

    def get_site_statuses(self, actor: Actor) -> list[SiteStatus]:
        """Return each group's status. Device edits and registrations appear after the TTL."""
        authorize(actor, Permission.READ_DIRECTORY)
        configuration = self._state_cache.cached_state.configuration
        version = configuration.tables[Group.kind], len(configuration.tables[Device.kind])
        return self._get_or_compute(
            "sites",
            _SITES_TTL_SECONDS,
            version,
            lambda: self._board.list_site_statuses(configuration),
        )

    def _get_or_compute(
        self, name: str, ttl_seconds: int, version: object, compute: Callable[[], CachedValue]
    ) -> CachedValue:
        """Return the cached value of `name`, recomputed if it has expired or `version` differs."""
        key = version, self._clock().timestamp() // ttl_seconds
        entry = self._entries.get(name)
        if entry is None or entry[0] != key:
            entry = self._entries[name] = key, compute()
        value: CachedValue = entry[1]
        return value
