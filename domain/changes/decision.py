"""Validates commands and computes their edits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from pydantic import ValidationError

from domain.changes.edits import Command, Edit, compute_edit
from domain.changes.rules import find_rule_violations
from domain.errors import (
    MAX_FIELD_ERRORS,
    FieldError,
    InvalidInputError,
    NotFoundError,
    StaleRevisionError,
)
from domain.messages import make_message
from domain.model.configuration import KINDS, Configuration, describe_missing_object
from domain.model.entity import NIL_ID, Entity
from domain.model.field_declarations import FieldValues, get_field_declarations
from domain.model.kinds import SETTINGS_ID, Settings
from domain.validation import InvalidValueError, convert_validation_errors


@dataclass(frozen=True)
class Decision:
    """The edits that valid commands produce, with the configurations before and after."""

    before: Configuration
    after: Configuration
    edits: tuple[Edit, ...]

    @classmethod
    def make_noop(cls, configuration: Configuration) -> "Decision":
        return cls(configuration, configuration, ())


def decide_commands(
    configuration: Configuration,
    commands: Sequence[Command],
    internal: Mapping[UUID, FieldValues] | None = None,
) -> Decision:
    """Return the result of applying `commands`, each of which has an id, to `configuration`.

    Rules are checked on the final state, so two numbers can swap. A no-op has no edits.
    `internal` holds the fields that only the server may set, by object id.

    Raises:
        InvalidInputError: a command or the final state is invalid. It lists every field error.
        NotFoundError: a command updates or deletes a missing object.
        StaleRevisionError: a command's revision is not the object's.
    """
    transitions: dict[UUID, tuple[Entity | None, Entity | None]] = {}
    command_indexes: dict[UUID, int] = {}
    field_errors: list[FieldError] = []
    defaults_source = configuration
    for index, command in enumerate(commands):
        id = command.id
        assert id is not None
        old = configuration.objects.get(id)
        last_stored = old or configuration.deleted.get(id)
        _, current = transitions.get(id, (old, old))
        internal_fields = internal.get(id, {}) if internal else {}
        command_indexes[id] = index
        try:
            _validate_command(command, id, old, current, last_stored)
            new = _execute_command(
                command,
                last_stored.revision + 1 if last_stored else 1,
                current,
                defaults_source,
                internal_fields,
            )
            transitions[id] = old, new
            if command.kind == Settings.kind and new:
                # Later commands take their defaults from these settings.
                defaults_source = configuration.with_entities([new])
        except ValidationError as error:
            field_errors += convert_validation_errors(error.errors(), index, KINDS[command.kind])
        except InvalidValueError as error:
            field_errors.append(FieldError(message=error.message, index=index))
        except InvalidInputError as error:
            field_errors += [
                field_error.model_copy(update={"index": index})
                for field_error in error.field_errors
            ]
        except NotFoundError:
            if not field_errors:
                raise
        if len(field_errors) > MAX_FIELD_ERRORS:
            raise InvalidInputError.from_field_errors(field_errors)

    edits: list[Edit] = []
    stored: list[Entity] = []
    deleted: list[Entity] = []
    for old, new in transitions.values():
        if edit := compute_edit(old, new):
            edits.append(edit)
            if new:
                stored.append(new)
            elif old:
                deleted.append(old.model_copy(update={"revision": edit.revision}))
    after = configuration.with_entities(stored, deleted)
    invalid_ids = command_indexes.keys() - transitions.keys() if field_errors else set()
    for id, field_error in find_rule_violations(after, edits, invalid_ids):
        field_errors.append(field_error.model_copy(update={"index": command_indexes[id]}))
        if len(field_errors) > MAX_FIELD_ERRORS:
            break
    if field_errors:
        raise InvalidInputError.from_field_errors(
            sorted(field_errors, key=lambda field_error: field_error.index or 0)
        )
    return Decision(configuration, after, tuple(edits))


def _validate_command(
    command: Command,
    id: UUID,
    old: Entity | None,
    current: Entity | None,
    last_stored: Entity | None,
) -> None:
    """Check `command`'s revision, id and field names.

    `old` is the object before the change, `current` is after the preceding commands, and
    `last_stored` is `old` or, for a deleted object, its final state.
    """
    model = KINDS[command.kind]
    if last_stored and command.revision not in (None, last_stored.revision):
        raise _make_stale_revision_error(last_stored)
    if command.op == "create":
        is_id_in_use = current or old or (last_stored and last_stored.kind != command.kind)
        if is_id_in_use or id == NIL_ID or (model is Settings) != (id == SETTINGS_ID):
            raise make_duplicate_id_error()
    elif not isinstance(current, model):
        raise NotFoundError(describe_missing_object(make_message(model.noun), id))
    if command.op == "delete" and model is Settings:
        raise InvalidInputError(make_message("The settings cannot be deleted."), field="op")
    if unknown_names := command.fields.keys() - get_field_declarations(model).keys():
        message = make_message(
            "There is no such field. Use: {fields}.", fields=tuple(get_field_declarations(model))
        )
        names = sorted(unknown_names)[: MAX_FIELD_ERRORS + 1]
        raise InvalidInputError.from_field_errors(
            [FieldError(message=message, field=name) for name in names]
        )


def _execute_command(
    command: Command,
    revision: int,
    current: Entity | None,
    configuration: Configuration,
    internal: FieldValues,
) -> Entity | None:
    if command.op == "delete":
        return None
    model = KINDS[command.kind]
    identity = {"id": command.id, "revision": revision}
    fields = {
        **(current.dump_fields() if current else {}),
        **model.derive_defaults(command.fields, current, configuration),
        **command.fields,
        **internal,
    }
    entity = model.model_validate(fields | identity)
    localized = entity.resolve_time_zones(configuration)
    # `resolve_time_zones` does not validate, and the log must hold only values that load again.
    return (
        entity if localized is entity else model.model_validate(localized.dump_fields() | identity)
    )


def make_duplicate_id_error() -> InvalidInputError:
    return InvalidInputError(
        make_message("This id is taken. Leave it out to get a new one."), field="id"
    )


def _make_stale_revision_error(entity: Entity) -> StaleRevisionError:
    return StaleRevisionError(
        make_message(
            "Someone has changed {object} since; it is now at revision {revision}. "
            "Look at it again, then draft again.",
            object=entity.display_name,
            revision=entity.revision,
        ),
        object=str(entity.id),
        revision=entity.revision,
    )
