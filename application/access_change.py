"""Builds the commands and secrets of a change of an account or token."""

import secrets
from dataclasses import dataclass, field
from typing import Self
from uuid import UUID, uuid4

from domain.access.permissions import Actor
from domain.changes.change import ChangeSource
from domain.changes.edits import Command, make_delete_command, make_update_command
from domain.errors import InvalidInputError
from domain.model.accounts import Account, Principal, Token
from domain.model.field_declarations import FieldValues
from domain.model.markers import Risk
from domain.plans.proposal import Proposal
from store.password_hashing import hash_password, hash_token
from store.secret_search import SECRET_IN_TEXT_MESSAGE, TOKEN_PREFIX, SecretSearch
from store.session_passwords import include_session_password


@dataclass(frozen=True)
class AccessChange:
    """A change of one account or token, to commit at once or to submit for approval."""

    commands: tuple[Command, ...]
    """The last one is for the account or token."""
    credential_hash: str | None = field(default=None, repr=False)
    must_change_password: bool | None = None
    token: str | None = field(default=None, repr=False)
    """A new token's secret. It works only once the change is committed."""
    credential_id: UUID = field(default_factory=uuid4)

    @classmethod
    def create_account(cls, fields: FieldValues, password: str) -> Self:
        """Its owner must change `password`, which the admin knows."""
        command = Command(op="create", kind=Account.kind, id=uuid4(), fields=fields)
        return cls((command,), hash_password(password), must_change_password=True)

    @classmethod
    def update_account(cls, account: Account, fields: FieldValues) -> Self:
        return cls((make_update_command(account, **fields),))

    @classmethod
    def delete_principal(cls, principal: Principal) -> Self:
        return cls((make_delete_command(principal),))

    @classmethod
    def set_password(cls, account: Account, password: str, *, must_change: bool = True) -> Self:
        return cls((make_update_command(account),), hash_password(password), must_change)

    @classmethod
    def create_token(cls, fields: FieldValues) -> Self:
        id = uuid4()
        token = f"{TOKEN_PREFIX}{id.hex}_{secrets.token_urlsafe(32)}"
        command = Command(op="create", kind=Token.kind, id=id, fields=fields)
        return cls((command,), hash_token(token), token=token)

    @property
    def principal_id(self) -> UUID:
        id = self.commands[-1].id
        assert id is not None
        return id

    @property
    def credentials(self) -> dict[UUID, str]:
        """The password's or token's hash, by the reference that the event holds."""
        return {self.credential_id: self.credential_hash} if self.credential_hash else {}

    def build_proposal(self, source: ChangeSource) -> Proposal:
        internal: FieldValues = {}
        if self.must_change_password is not None:
            internal["must_change_password"] = self.must_change_password
        if self.credential_hash:
            internal["credential"] = str(self.credential_id)
        return Proposal(
            commands=self.commands,
            source=source,
            least_risk=Risk.HIGH,
            internal={self.principal_id: internal},
        )

    def reject_secrets(self, actor: Actor) -> None:
        """Raise `InvalidInputError` if a name or memo has an API token or `actor`'s password."""
        search = include_session_password(SecretSearch(), actor)
        for command in self.commands:
            for field_name in ("name", "memo"):
                if search.find_secrets(command.fields.get(field_name)):
                    raise InvalidInputError(SECRET_IN_TEXT_MESSAGE, field=field_name)
