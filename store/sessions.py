"""Authenticates passwords, session cookies and API tokens."""

import hmac
import logging
import secrets
import threading
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256
from ipaddress import IPv6Address, IPv6Network
from typing import Any
from uuid import UUID, uuid4

from cryptography.exceptions import InvalidTag

from domain.access.permissions import Actor
from domain.errors import ForbiddenError, RateLimitError, UnauthenticatedError
from domain.messages import make_message
from domain.model.accounts import Account, Token
from store.clock import Clock
from store.database import Database
from store.event_store import HEAD_DIGEST_SQL
from store.password_hashing import get_password_hasher, hash_token, normalize_password
from store.principals import make_unauthenticated_error, refresh_actor_role
from store.secret_search import TOKEN_PREFIX
from store.secret_store import SecretStore
from store.session_passwords import SessionActor, decrypt_password, encrypt_password
from store.state_cache import StateCache

logger = logging.getLogger(__name__)

SESSION_LIFETIME = timedelta(hours=12)
MAX_SESSIONS_PER_ACCOUNT = 1000
LOGIN_ATTEMPT_WINDOW = timedelta(minutes=5)
MAX_ATTEMPTS_PER_NAME = 10
MAX_ATTEMPTS_PER_ADDRESS = 100


@dataclass(frozen=True)
class Session:
    """The result of authentication."""

    actor: Actor
    must_change_password: bool = False

    def get_active_actor(self) -> Actor:
        """Return the actor, or raise `ForbiddenError` if a password change is pending."""
        if self.must_change_password:
            raise ForbiddenError(
                make_message("Change your password first."), must_change_password=True
            )
        return self.actor


def compute_csrf_token(cookie: str) -> str:
    """Return the CSRF token of `cookie`. Scripts cannot derive it: the cookie is HttpOnly."""
    return hmac.new(cookie.encode(), b"csrf", sha256).hexdigest()


def _hash_text(text: str) -> bytes:
    return sha256(text.encode()).digest()


def _hash_account_name(name: str) -> bytes:
    return _hash_text(name.strip().casefold())


def _build_log_fields(name: str | None, address: str, country: str | None) -> dict[str, object]:
    """The filter in deploy/fail2ban depends on these fields and their order."""
    return {"account": name, "address": address, **({"country": country} if country else {})}


def _get_client_network(address: str) -> str:
    """Return the rate-limit key of `address`: its /64 for IPv6, as one host often owns a /64."""
    try:
        parsed = IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))


class SessionStore:
    """Creates, validates and deletes sessions, and rate-limits password attempts."""

    def __init__(
        self, database: Database, state_cache: StateCache, secret_store: SecretStore, clock: Clock
    ) -> None:
        self._database = database
        self._state_cache = state_cache
        self._secret_store = secret_store
        self._clock = clock
        self._hash_semaphore = threading.Semaphore(2)  # Each Argon2 run takes 64 MB.

    def create_session(
        self, name: str, password: str, address: str, country: str | None = None
    ) -> str:
        """Check the credentials as `check_password` does, and return a new session's cookie."""
        account = self.check_password(name, password, address, country)
        now = self._clock()
        cookie = secrets.token_urlsafe(32)
        encrypted_password = encrypt_password(normalize_password(password), cookie)
        self._database.fetch_all(
            """WITH ended AS (
                   DELETE FROM sign_ins WHERE expires_at < %s OR id IN (
                       SELECT id FROM sign_ins WHERE account = %s ORDER BY expires_at DESC OFFSET %s
                   )
               )
               INSERT INTO sign_ins VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING""",
            [
                now,
                account.id,
                MAX_SESSIONS_PER_ACCOUNT - 1,
                uuid4(),
                _hash_text(cookie),
                account.id,
                account.revision,
                now + SESSION_LIFETIME,
                encrypted_password,
            ],
        )
        logger.info("Signed in", extra=_build_log_fields(account.name, address, country))
        return cookie

    def check_password(
        self, name: str, password: str, address: str, country: str | None = None
    ) -> Account:
        """Return the enabled account that has `name` and `password`.

        Attempts are limited per client `address`, so that a remote client cannot lock an admin out.

        Raises:
            UnauthenticatedError: `name` or `password` is wrong, or the account is disabled.
            RateLimitError: `address` has made too many failed attempts.
        """
        name_hash = _hash_account_name(name)
        network = _get_client_network(address)
        password = normalize_password(password)
        self._count_attempt(name_hash, network)
        configuration = self._state_cache.get_current_state().configuration
        account = configuration.find_by_unique_key("principal", name.strip())
        with self._hash_semaphore:
            if isinstance(account, Account) and account.enabled and account.credential:
                if get_password_hasher().verify(
                    password, self._secret_store.get_secret(account.credential)
                ):
                    self._database.fetch_all(
                        "DELETE FROM sign_in_attempts WHERE address = %s AND name_hash = %s",
                        [network, name_hash],
                    )
                    return account
            else:
                # An unknown name must take as long as a wrong password.
                get_password_hasher().hash(password)
        # An unknown name is not logged: it may be a password typed into the wrong field.
        logged_name = account.name if isinstance(account, Account) else None
        logger.warning(
            "Wrong name or password", extra=_build_log_fields(logged_name, address, country)
        )
        raise UnauthenticatedError(make_message("The name or the password is wrong."))

    def clear_attempts(self, name: str) -> None:
        """Reset the rate limit of `name`, whose attempts before a password reset likely hit it."""
        self._database.fetch_all(
            "DELETE FROM sign_in_attempts WHERE name_hash = %s", [_hash_account_name(name)]
        )

    def delete_session(self, actor: Actor) -> None:
        self._database.fetch_all("DELETE FROM sign_ins WHERE id::text = %s", [actor.sign_in])

    def authenticate_cookie(self, cookie: str) -> Session:
        """Return the session of `cookie`, or raise `UnauthenticatedError`."""
        row, account = self._load_session("cookie_hash", _hash_text(cookie))
        try:
            password = decrypt_password(row["encrypted_password"], cookie)
        except InvalidTag:
            raise make_unauthenticated_error() from None
        actor = SessionActor(
            id=account.id,
            name=account.name,
            role=account.role,
            via="session",
            sign_in=str(row["id"]),
            password=password,
        )
        return Session(actor, account.must_change_password)

    def authenticate_token(self, presented_token: str) -> Session:
        """Return a session for `presented_token`, or raise `UnauthenticatedError`."""
        try:
            id = UUID(presented_token.removeprefix(TOKEN_PREFIX)[:32])
        except ValueError:
            raise make_unauthenticated_error() from None
        token = self._state_cache.get_current_state().configuration.find(Token, id)
        if not (token and token.credential):
            raise make_unauthenticated_error()
        if not hmac.compare_digest(
            hash_token(presented_token), self._secret_store.get_secret(token.credential)
        ):
            raise make_unauthenticated_error()
        return Session(Actor(id=id, name=token.name, role=token.role, via="token", sign_in=str(id)))

    def refresh_actor(self, actor: Actor) -> Actor:
        """Revalidate `actor` during long-running work, and return it with its current role.

        Raises:
            UnauthenticatedError: the session has ended, or the token was revoked.
        """
        if actor.via != "session":
            return refresh_actor_role(actor, self._state_cache.get_current_state().configuration)
        # Any change to the account ends the session, so a valid session's actor is unchanged.
        _, account = self._load_session("id", actor.sign_in)
        return Session(actor, account.must_change_password).get_active_actor()

    def _load_session(self, column: str, value: bytes | str) -> tuple[dict[str, Any], Account]:
        row = self._database.fetch_one(
            f"SELECT *, {HEAD_DIGEST_SQL} FROM sign_ins WHERE {column} = %s", [value]
        )
        if row is None or row["expires_at"] <= self._clock():
            raise make_unauthenticated_error()
        account = self._state_cache.get_state_at_head(row["head"]).configuration.find(
            Account, row["account"]
        )
        if account is None or account.revision != row["account_revision"]:
            raise make_unauthenticated_error()
        return row, account

    def _count_attempt(self, name_hash: bytes, network: str) -> None:
        """Record an attempt, or raise `RateLimitError`. The lock serializes all servers."""
        now = self._clock()
        with self._database.transaction() as connection:
            connection.execute("LOCK TABLE sign_in_attempts IN EXCLUSIVE MODE")
            inserted_count = connection.execute(
                """WITH old AS (DELETE FROM sign_in_attempts WHERE at <= %(since)s)
                   INSERT INTO sign_in_attempts SELECT %(network)s, %(name)s, %(now)s
                   FROM sign_in_attempts WHERE address = %(network)s AND at > %(since)s
                   HAVING count(*) < %(per_address)s
                      AND count(*) FILTER (WHERE name_hash = %(name)s) < %(per_name)s""",
                {
                    "now": now,
                    "since": now - LOGIN_ATTEMPT_WINDOW,
                    "name": name_hash,
                    "network": network,
                    "per_name": MAX_ATTEMPTS_PER_NAME,
                    "per_address": MAX_ATTEMPTS_PER_ADDRESS,
                },
            ).rowcount
        if not inserted_count:
            raise RateLimitError(make_message("Too many wrong passwords. Try again in 5 minutes."))
