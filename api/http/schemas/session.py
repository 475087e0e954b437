"""Request and response bodies for signing in and changing one's own password."""

from pydantic import BaseModel

from domain.frozen_model import FrozenModel
from domain.model.accounts import Role


class SignInRequest(FrozenModel):
    """The credentials of an account."""

    username: str
    password: str


class ChangePasswordRequest(FrozenModel):
    """The current and the new password of the session's account."""

    old_password: str
    password: str


class SessionView(BaseModel):
    """A new session, with the CSRF token that its writes require."""

    csrf_token: str
    username: str
    role: Role
    must_change_password: bool
