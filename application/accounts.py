"""Reads and changes of accounts and API tokens."""

from typing import TypeVar
from uuid import UUID, uuid4

from application.access_change import AccessChange
from application.authorization import authorize
from domain.access.permissions import Actor, Permission
from domain.changes.change import Change, ChangeSource
from domain.changes.decision import decide_commands
from domain.changes.edits import (
    make_create_command,
)
from domain.errors import ConflictError, NotFoundError
from domain.messages import make_message
from domain.model.accounts import Account, Principal
from domain.model.field_declarations import FieldValues
from domain.model.kinds import SETTINGS_ID, Settings
from domain.model.markers import Risk
from store.committer import CommitRequest, Committer
from store.password_hashing import hash_password
from store.sessions import SessionStore
from store.state import StoreState
from store.state_cache import StateCache

PrincipalT = TypeVar("PrincipalT", bound=Principal)


class AccountService:
    """Manages accounts and tokens. Changes commit immediately and are never reverted.

    Under an approval policy they raise `ApprovalRequiredError`, except for one's own password.
    `ChangeRequestService.submit_access_change` submits them instead.
    """

    def __init__(
        self, committer: Committer, state_cache: StateCache, session_store: SessionStore
    ) -> None:
        self._committer = committer
        self._state_cache = state_cache
        self._session_store = session_store

    def list_principals(self, actor: Actor, model: type[PrincipalT]) -> list[PrincipalT]:
        """Return every account or token of type `model`, sorted by name."""
        authorize(actor, Permission.ADMINISTER)
        principals = self._state_cache.cached_state.configuration.all(model)
        return sorted(principals, key=lambda principal: principal.name)

    def get_principal(self, actor: Actor, model: type[PrincipalT], id: UUID) -> PrincipalT:
        authorize(actor, Permission.ADMINISTER)
        return self._state_cache.cached_state.configuration.get(model, id)

    def lookup_principal(self, actor: Actor, model: type[PrincipalT], name: str) -> PrincipalT:
        """Return the principal of type `model` that has `name`, or raise `NotFoundError`."""
        authorize(actor, Permission.ADMINISTER)
        configuration = self._state_cache.cached_state.configuration
        principal = configuration.find_by_unique_key("principal", name.strip())
        if not isinstance(principal, model):
            raise NotFoundError(
                make_message("Nobody is called {name}. Try `switchbook accounts list`.", name=name)
            )
        return principal

    def initialize_store(
        self, actor: Actor, admin_name: str, password: str, time_zone: str, country: str
    ) -> Change | None:
        """Commit the first change of a store: its settings and its first admin.

        Raises:
            ConflictError: the store already has a change.
        """
        commands = (
            make_create_command(Settings, SETTINGS_ID, time_zone=time_zone, country=country),
            make_create_command(Account, uuid4(), name=admin_name, role="admin"),
        )
        change = AccessChange(commands, hash_password(password))
        return self._commit_change(actor, ChangeSource(kind="cli"), change, is_first_change=True)

    def create_account(
        self, actor: Actor, source: ChangeSource, fields: FieldValues, password: str
    ) -> UUID:
        """Return the new account's id. Its owner must change `password`, which the admin knows."""
        change = AccessChange.create_account(fields, password)
        self._commit_change(actor, source, change)
        return change.principal_id

    def update_account(
        self, actor: Actor, source: ChangeSource, account: Account, fields: FieldValues
    ) -> None:
        """Update `fields` of `account`, which invalidates its sessions."""
        self._commit_change(actor, source, AccessChange.update_account(account, fields))

    def delete_principal(self, actor: Actor, source: ChangeSource, principal: Principal) -> None:
        self._commit_change(actor, source, AccessChange.delete_principal(principal))

    def set_password(
        self, actor: Actor, source: ChangeSource, account: Account, password: str
    ) -> None:
        """Set the password of `account`, which invalidates its sessions.

        For `actor`'s own account, the caller must have verified the current password. Any other
        account requires an admin, and its owner must then change the password.
        """
        is_own_account = actor.id == account.id
        change = AccessChange.set_password(account, password, must_change=not is_own_account)
        self._commit_change(actor, source, change, is_own_account=is_own_account)

    def reset_password(
        self, actor: Actor, source: ChangeSource, account: Account, password: str
    ) -> None:
        """Set the password of `account` as an admin, and clear its failed sign-in attempts."""
        authorize(actor, Permission.ADMINISTER)
        self.set_password(actor, source, account, password)
        self._session_store.clear_attempts(account.name)

    def create_token(
        self, actor: Actor, source: ChangeSource, fields: FieldValues
    ) -> tuple[UUID, str]:
        """Return the new token's id and secret. Only a hash of the secret is stored."""
        change = AccessChange.create_token(fields)
        self._commit_change(actor, source, change)
        assert change.token is not None
        return change.principal_id, change.token

    def _commit_change(
        self,
        actor: Actor,
        source: ChangeSource,
        change: AccessChange,
        *,
        is_own_account: bool = False,
        is_first_change: bool = False,
    ) -> Change | None:
        proposal = change.build_proposal(source)

        def build_commit_request(state: StoreState, actor: Actor) -> CommitRequest:
            if not is_own_account:
                authorize(actor, Permission.ADMINISTER)
            if is_first_change and state.number:
                raise ConflictError(
                    make_message("There is already a store here. Nothing was changed.")
                )
            change.reject_secrets(actor)
            decision = decide_commands(state.configuration, proposal.commands, proposal.internal)
            return CommitRequest(decision, proposal.build_metadata(Risk.HIGH), change.credentials)

        return self._committer.commit_change(actor, build_commit_request)
