"""Accounts and API tokens. They are aggregates, so their changes are in the log."""

from typing import Annotated, Literal

from pydantic import Field

from domain.messages import gettext_noop
from domain.model.entity import CredentialedEntity, Entity
from domain.model.markers import Risk, Unique
from domain.model.values import Name

Role = Literal["admin", "operator", "supervisor", "auditor"]


class Principal(CredentialedEntity):
    """An identity that can authenticate, with its role."""

    min_risk = Risk.HIGH

    name: Annotated[Name, Unique("principal")] = Field(title=gettext_noop("Name"))
    role: Role = Field(title=gettext_noop("Role"))


class Account(Principal):
    """A person. Any change to an account ends its sessions."""

    kind = "account"
    noun = gettext_noop("account")
    plural_noun = gettext_noop("accounts")

    enabled: bool = Field(True, title=gettext_noop("Enabled"))
    must_change_password: bool = False


class Token(Principal):
    """A script. Deleting a token revokes it."""

    kind = "token"
    noun = gettext_noop("token")
    plural_noun = gettext_noop("tokens")


ACCESS_KINDS: dict[str, type[Entity]] = {model.kind: model for model in (Account, Token)}
