"""Authentication: signing in and out, and changing one's own password."""

from dataclasses import dataclass, field

from application.accounts import AccountService
from domain.access.permissions import Actor
from domain.changes.change import ChangeSource
from domain.errors import ForbiddenError, InvalidInputError, UnauthenticatedError
from domain.messages import make_message
from domain.model.accounts import Account
from store.geoip import CountryLookup
from store.sessions import Session, SessionStore
from store.state_cache import StateCache


@dataclass(frozen=True)
class NewSession:
    """A session that was just created, and the cookie value that authenticates it."""

    session: Session
    cookie: str = field(repr=False)


class SessionService:
    """Creates, authenticates and deletes sessions."""

    def __init__(
        self,
        session_store: SessionStore,
        accounts: AccountService,
        state_cache: StateCache,
        countries: CountryLookup,
    ) -> None:
        self._session_store = session_store
        self._accounts = accounts
        self._state_cache = state_cache
        self._countries = countries

    def authenticate_cookie(self, cookie: str) -> Session:
        """Return the session of `cookie`, or raise `UnauthenticatedError`."""
        return self._session_store.authenticate_cookie(cookie)

    def authenticate_token(self, token: str) -> Session:
        """Return the session of the API `token`, or raise `UnauthenticatedError`."""
        return self._session_store.authenticate_token(token)

    def sign_in(self, username: str, password: str, client_address: str) -> NewSession:
        """Verify `password` and create a session.

        Raises:
            UnauthenticatedError: `username` or `password` is wrong, or the account is disabled.
            RateLimitError: `client_address` has made too many failed attempts.
        """
        country = self._countries.find_country(client_address)
        cookie = self._session_store.create_session(username, password, client_address, country)
        return NewSession(self._session_store.authenticate_cookie(cookie), cookie)

    def sign_out(self, actor: Actor) -> None:
        self._session_store.delete_session(actor)

    def is_password_change_required(self, actor: Actor) -> bool:
        account = self._state_cache.cached_state.configuration.find(Account, actor.id)
        return bool(account and account.must_change_password)

    def change_password(
        self,
        actor: Actor,
        source: ChangeSource,
        old_password: str,
        new_password: str,
        client_address: str,
    ) -> NewSession:
        """Change `actor`'s password, and replace all of the account's sessions with a new one.

        Raises:
            ForbiddenError: `actor` was not authenticated by a session.
            InvalidInputError: `old_password` is wrong, or `new_password` is equal to it or invalid.
            RateLimitError: `client_address` has made too many failed attempts.
        """
        if actor.via != "session":
            raise ForbiddenError(make_message("A token has no password."))
        country = self._countries.find_country(client_address)
        try:
            account = self._session_store.check_password(
                actor.name, old_password, client_address, country
            )
        except UnauthenticatedError:
            raise InvalidInputError(
                make_message("This is not your current password."), field="old_password"
            ) from None
        if new_password == old_password:
            raise InvalidInputError(
                make_message("Choose a password that differs from the old one."), field="password"
            )
        self._accounts.set_password(actor, source, account, new_password)
        return self.sign_in(actor.name, new_password, client_address)
