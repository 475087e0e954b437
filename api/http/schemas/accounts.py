"""Request bodies for accounts, tokens and passwords."""

from domain.frozen_model import FrozenModel
from domain.model.accounts import Role


class CreateTokenRequest(FrozenModel):
    """The name and role of a new API token."""

    name: str
    role: Role


class CreateAccountRequest(CreateTokenRequest):
    """The name, role and initial password of a new account."""

    password: str


class UpdateAccountRequest(FrozenModel):
    """The account fields to update. An omitted field is unchanged."""

    name: str | None = None
    role: Role | None = None
    enabled: bool | None = None


class SetPasswordRequest(FrozenModel):
    """The new password of an account, phone or trunk."""

    password: str
