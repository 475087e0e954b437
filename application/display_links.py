"""Display links: secret URLs that show the wallboard, and nothing else, until they are revoked."""

import secrets
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

from application.authorization import authorize
from domain.access.permissions import Actor, Permission
from domain.changes.change import ChangeNote, ChangeSource
from domain.errors import InvalidInputError, NotFoundError, UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.kinds import Phone
from domain.model.values import Name
from projections.asterisk.board import LiveStatusBoard, Wallboard
from projections.asterisk.queue_activity import WaitingCaller
from store.password_hashing import hash_token
from store.secret_search import SECRET_IN_TEXT_MESSAGE, TOKEN_PREFIX
from store.session_passwords import include_session_password
from store.store import Store

LAST_USE_RESOLUTION = timedelta(minutes=1)
"""A display polls every second, and its use is recorded only this often."""
_COLUMNS_SQL = "id, name, created_at, created_by, last_used_at"


class DisplayLinkRequest(FrozenModel):
    """The name of a new display link, such as the room of its screen."""

    name: Name


class DisplayLink(FrozenModel):
    """A link, without its token."""

    id: UUID
    name: str
    created_at: datetime
    created_by: str
    last_used_at: datetime | None


class DisplayContent(NamedTuple):
    """All that a link reveals. `now` is in the site's time zone.

    A caller who is not one of the store's phones has an empty name and number.
    """

    wallboard: Wallboard
    now: datetime


def get_display_path(token: str) -> str:
    return f"/display/{token}"


class DisplayLinkService:
    """A link is not a principal, so no other route can accept its token.

    Creating and revoking one are notes in the log. Only a hash of the token is stored.
    """

    def __init__(self, store: Store, board: LiveStatusBoard) -> None:
        self._store = store
        self._board = board

    def list_links(self, actor: Actor) -> list[DisplayLink]:
        authorize(actor, Permission.ADMINISTER)
        query = f"SELECT {_COLUMNS_SQL} FROM display_links ORDER BY name"
        return [DisplayLink(**row) for row in self._store.database.fetch_all(query)]

    def lookup_link(self, actor: Actor, name: str) -> DisplayLink:
        """Return the link that has `name`, or raise `NotFoundError`."""
        for link in self.list_links(actor):
            if link.name == name.strip():
                return link
        raise NotFoundError(make_message("There is no display link {name}.", name=name))

    def create_link(
        self, actor: Actor, source: ChangeSource, request: DisplayLinkRequest
    ) -> tuple[DisplayLink, str]:
        """Return the new link and its token.

        Raises:
            InvalidInputError: the name is in use, or contains a secret.
        """
        authorize(actor, Permission.ADMINISTER)
        name = request.name
        search = include_session_password(self._store.secret_store.get_search(), actor)
        if search.find_secrets(name):
            raise InvalidInputError(SECRET_IN_TEXT_MESSAGE, field="name")
        id = uuid4()
        # In the form of an API token, it is redacted wherever one is.
        token = f"{TOKEN_PREFIX}{id.hex}_{secrets.token_urlsafe(32)}"
        with self._store.database.transaction() as connection:
            row = connection.execute(
                f"""INSERT INTO display_links VALUES (%s, %s, %s, %s, %s)
                    ON CONFLICT DO NOTHING RETURNING {_COLUMNS_SQL}""",
                [id, name, hash_token(token), self._store.clock(), actor.name],
            ).fetchone()
            if row is None:
                message = make_message("There is already a display link {name}.", name=name)
                raise InvalidInputError(message, field="name")
            text = make_message("Created the display link {name}.", name=name)
            note = ChangeNote(topic="display_link.create", text=text, details={"link": str(id)})
            self._store.committer.commit_note(actor, source, note)
        return DisplayLink(**row), token

    def revoke_link(self, actor: Actor, source: ChangeSource, id: UUID) -> None:
        """Delete the link `id`, or raise `NotFoundError`."""
        authorize(actor, Permission.ADMINISTER)
        with self._store.database.transaction() as connection:
            query = "DELETE FROM display_links WHERE id = %s RETURNING name"
            row = connection.execute(query, [id]).fetchone()
            if row is None:
                raise NotFoundError(make_message("There is no display link {name}.", name=str(id)))
            text = make_message("Revoked the display link {name}.", name=row["name"])
            note = ChangeNote(topic="display_link.revoke", text=text, details={"link": str(id)})
            self._store.committer.commit_note(actor, source, note)

    def get_display_content(self, token: str) -> DisplayContent:
        """Return what `token` shows, or raise `NotFoundError` if it is unknown or revoked."""
        database, now = self._store.database, self._store.clock()
        row = database.fetch_one(
            "SELECT id, last_used_at FROM display_links WHERE token_hash = %s", [hash_token(token)]
        )
        if row is None:
            raise NotFoundError(
                make_message("This display link is not valid. Ask an admin for a new one.")
            )
        if not row["last_used_at"] or now - row["last_used_at"] >= LAST_USE_RESOLUTION:
            query = "UPDATE display_links SET last_used_at = %s WHERE id = %s"
            with suppress(UnavailableError):  # A full disk must not blank the display.
                database.fetch_all(query, [now, row["id"]])
        configuration = self._store.state_cache.get_current_state().configuration
        local_time = now.astimezone(ZoneInfo(configuration.settings.time_zone))
        wallboard = _hide_outside_callers(self._board.get_wallboard(configuration), configuration)
        return DisplayContent(wallboard, local_time)


def _hide_outside_callers(wallboard: Wallboard, configuration: Configuration) -> Wallboard:
    def sanitize_caller(caller: WaitingCaller) -> WaitingCaller:
        # An outside caller may send any number and name, so only the stored ones are shown.
        phone = configuration.find_by_unique_key("number", caller.number)
        number, name = (phone.number, phone.name) if isinstance(phone, Phone) else ("", "")
        return WaitingCaller(number=number, name=name, since=caller.since)

    queues = tuple(
        queue.model_copy(update={"waiting": tuple(map(sanitize_caller, queue.waiting))})
        for queue in wallboard.queues
    )
    return wallboard.model_copy(update={"queues": queues})
