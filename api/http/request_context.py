"""The context of an authenticated request: its actor, container and language."""

from collections.abc import Iterable
from dataclasses import dataclass
from gettext import NullTranslations
from typing import Annotated, Literal

from fastapi import Query, Request

from api.container import Container
from api.languages import load_translations, negotiate_language
from api.views.common import ChangeView, NoChangeView, ViewBuilder
from domain.access.permissions import Actor
from domain.changes.change import Change, ChangeSource
from domain.changes.edits import Command
from domain.plans.proposal import Proposal

CONTAINER_SCOPE_KEY = "switchbook.container"
LANGUAGE_COOKIE = "switchbook_language"

WaitQuery = Annotated[
    Literal["live"] | None,
    Query(description="Respond only when the PBX has it, or with `live: false` after 30 s."),
]


def get_container(request: Request) -> Container:
    container: Container = request.scope[CONTAINER_SCOPE_KEY]
    return container


def get_client_address(request: Request) -> str:
    return request.client.host if request.client else ""


def get_language_code(request: Request) -> str:
    """Return the language from the language cookie, else from `Accept-Language`."""
    cookie_language = request.cookies.get(LANGUAGE_COOKIE)
    return negotiate_language(cookie_language or request.headers.get("accept-language", ""))


def get_request_translations(request: Request) -> NullTranslations:
    return load_translations(get_language_code(request))


@dataclass(frozen=True)
class RequestContext:
    """What a route or page needs to serve one authenticated request."""

    request: Request
    container: Container
    actor: Actor

    @property
    def source(self) -> ChangeSource:
        return ChangeSource(kind="api" if self.request.scope["path"].startswith("/api/") else "web")

    @property
    def translations(self) -> NullTranslations:
        return get_request_translations(self.request)

    @property
    def views(self) -> ViewBuilder:
        return self.container.create_view_builder(self.translations)

    def build_proposal(self, commands: Iterable[Command], reason: str = "") -> Proposal:
        return Proposal(commands=tuple(commands), source=self.source, reason=reason)

    def wait_until_live(self, change: Change | None, wait: WaitQuery) -> bool:
        """Wait for the PBX to have `change`, and return whether it does. False without `wait`."""
        number = change.number if change else None
        return bool(wait) and self.container.pbx.wait_until_live(self.actor, number)

    def build_commit_view(
        self, change: Change | None, wait: WaitQuery
    ) -> ChangeView | NoChangeView:
        live = self.wait_until_live(change, wait)
        if change is None:
            return NoChangeView(source=self.source, live=live)
        return self.views.build_change_view(change, live)
