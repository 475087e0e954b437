"""Resolves a number, name or id on the command line to an object, deleted or not."""

from contextlib import suppress
from uuid import UUID

from domain.errors import InvalidInputError, NotFoundError
from domain.messages import format_truncated_list, make_message
from domain.model.configuration import KINDS, Configuration
from domain.model.kinds import SETTINGS_ID
from domain.model.values import normalize_text


def resolve_object_id(configuration: Configuration, identifier: str) -> UUID:
    """Return the id of the object, of any kind, whose number, name or id is `identifier`.

    Deleted objects are searched only if no existing object matches.

    Raises:
        NotFoundError: no object matches.
        InvalidInputError: several objects match.
    """
    with suppress(NotFoundError):
        return configuration.resolve_identifier(KINDS, identifier).id
    if identifier == "settings":
        return SETTINGS_ID
    deleted_ids = sorted(
        id
        for id, entity in configuration.deleted.items()
        if normalize_text(identifier)
        in (str(id), getattr(entity, "number", None), normalize_text(str(entity.title)))
    )
    if not deleted_ids:
        raise NotFoundError(
            make_message(
                "Nothing is called {name}. Give a number, a name or an id.", name=identifier
            )
        )
    if len(deleted_ids) > 1:
        message = make_message(
            "More than one deleted object was called {name}. Use one of: {choices}.",
            name=identifier,
            choices=format_truncated_list([str(id) for id in deleted_ids], 5),
        )
        raise InvalidInputError(message)
    return deleted_ids[0]


def resolve_party_id(configuration: Configuration, kind: str, identifier: str) -> UUID:
    """Resolve `identifier` to an object of `kind`. A deleted one counts: it still has calls."""
    try:
        return configuration.resolve_identifier([kind], identifier).id
    except NotFoundError:
        deleted_entity = configuration.deleted.get(resolve_object_id(configuration, identifier))
        if deleted_entity and deleted_entity.kind == kind:
            return deleted_entity.id
        raise
