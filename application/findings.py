"""Checks the configuration for probable mistakes, including guessable SIP passwords."""

from application.authorization import authorize, is_authorized
from domain.access.permissions import Actor, Permission
from domain.findings import Finding, check_configuration
from domain.findings.passwords import build_password_findings
from store.clock import Clock
from store.password_audit import PasswordAudit
from store.secret_store import SecretStore
from store.state_cache import StateCache


class FindingQueries:
    """Runs the configuration checks on the cached state."""

    def __init__(self, state_cache: StateCache, secret_store: SecretStore, clock: Clock) -> None:
        self._state_cache = state_cache
        self._clock = clock
        self.password_audit = PasswordAudit(state_cache, secret_store)

    def collect_findings(
        self, actor: Actor, max_named_passwords: int | None = None
    ) -> list[Finding]:
        """Return every finding, the most severe first.

        Above `max_named_passwords` guessable passwords, one count replaces their findings. Naming
        a phone nearly reveals its password, so an `actor` who may not export passwords always gets
        the count.
        """
        authorize(actor, Permission.READ_CONFIGURATION)
        configuration = self._state_cache.cached_state.configuration
        owners = self.password_audit.find_guessable_owners()
        max_named = max_named_passwords if is_authorized(actor, Permission.ADMINISTER) else 0
        password_findings = build_password_findings(configuration, owners, max_named)
        return check_configuration(configuration, self._clock(), password_findings)
