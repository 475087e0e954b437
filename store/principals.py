"""Checks an actor against the current accounts and tokens."""

from uuid import UUID

from domain.access.permissions import Actor
from domain.errors import UnauthenticatedError
from domain.messages import make_message
from domain.model.accounts import Account, Principal
from domain.model.configuration import Configuration
from store.event_store import EventStore
from store.events import LEDGER_ID, ChangeCommitted


def make_unauthenticated_error() -> UnauthenticatedError:
    return UnauthenticatedError(make_message("Sign in, or send a valid token."))


def refresh_actor_role(actor: Actor, configuration: Configuration) -> Actor:
    """Return `actor` with its role in `configuration`, which may be newer than the request.

    Raises:
        UnauthenticatedError: the account or token was deleted or disabled.
    """
    if actor.id is None:
        return actor
    principal = configuration.find(Principal, actor.id)
    if principal is None or (isinstance(principal, Account) and not principal.enabled):
        raise make_unauthenticated_error()
    return (
        actor if principal.role == actor.role else actor.model_copy(update={"role": principal.role})
    )


def list_linked_accounts(
    event_store: EventStore, configuration: Configuration, actor: Actor
) -> list[UUID]:
    """Return the accounts whose owner is known to be able to act as `actor`.

    For a token that is whoever created it, who saw its secret. For the command line it is the
    account with the name of the operating system's user.
    """
    while actor.via == "token" and actor.id:
        actor = _load_creator(event_store, actor.id)
    if actor.via != "host":
        return [actor.id] if actor.id else []
    account = configuration.find_by_unique_key("principal", actor.name.partition(" as ")[0])
    return [account.id] if account else []


def _load_creator(event_store: EventStore, id: UUID) -> Actor:
    """Return the actor of the change that created object `id`."""
    (row,) = event_store.database.fetch_all(
        """SELECT ledger.state FROM switchbook_events AS creation, LATERAL (
               SELECT state FROM switchbook_events
               WHERE notification_id > creation.notification_id AND originator_id = %s
               ORDER BY notification_id LIMIT 1
           ) AS ledger WHERE creation.originator_id = %s AND creation.originator_version = 1""",
        [LEDGER_ID, id],
    )
    return ChangeCommitted.model_validate_json(row["state"]).heading.actor
