"""Builds the commands that make the store match a configuration file."""

from uuid import UUID

from pydantic import ValidationError

from application.files.command_batch import CommandBatch
from application.files.config_entries import ConfigFileEntry, match_section_entries
from application.files.config_schema import (
    SECTIONS,
    get_field_defaults,
    get_referenced_kinds,
    map_references,
)
from application.files.reference_index import ReferenceIndex
from application.files.yaml_text import LocatedMapping
from domain.changes.edits import Command, make_delete_command
from domain.errors import InvalidInputError
from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.field_declarations import FieldValues, get_field_declarations
from domain.model.kinds import Settings, Trunk
from domain.plans.plan_scope import PlanScope
from domain.validation import InvalidValueError

_NO_LINE = 0
_FIELDS_PRESERVED_IF_OMITTED = ("sip_username", "time_zone", "country", "emergency_numbers")
"""Omitting one of these must not reset a phone's login, the time zone or emergency routing."""


def build_configuration_commands(
    document: object, configuration: Configuration, references: ReferenceIndex
) -> CommandBatch:
    """Return the commands that make `configuration` match the sections in `document`.

    Kinds without a section are unchanged. `references` must be empty, and is filled here.
    """
    sections = _parse_sections(document)
    batch = CommandBatch(_describe_line)
    used_ids: set[UUID] = set()
    entries: list[ConfigFileEntry] = []
    for section, model in SECTIONS.items():
        if section in sections:
            entries += match_section_entries(
                model, sections[section], configuration, used_ids, batch
            )
        elif configuration.tables[model.kind]:
            references.add_stored_entities(configuration, [model.kind])
            warning = make_message(
                "The file has no {section}, so they are left alone.", section=section
            )
            batch.warnings.append(warning)
    for entry in entries:
        if entry.model.kind in get_referenced_kinds():
            references.add_entity(
                entry.model.kind, entry.id, entry.mapping, getattr(entry.stored, "name", "")
            )

    for entry in entries:
        _add_upsert_command(
            entry, _resolve_references(entry, references, batch), configuration, batch
        )
    listed_ids = {entry.id for entry in entries}
    for section in sorted(sections):
        for entity in sorted(
            configuration.all(SECTIONS[section]), key=lambda entity: entity.id.int
        ):
            if entity.id not in listed_ids:
                batch.add_command(_NO_LINE, make_delete_command(entity))
    return batch


def get_file_scope(document: object, configuration: Configuration) -> PlanScope:
    """Return the scope of `document`: every entity of each kind that has a section."""
    kinds = (SECTIONS[section].kind for section in _parse_sections(document))
    return PlanScope.from_kinds(kinds, configuration)


def _describe_line(line: int) -> Message:
    return (
        make_message("what the file leaves out")
        if line == _NO_LINE
        else make_message("line {line}", line=line)
    )


def _parse_sections(document: object) -> FieldValues:
    if not (
        isinstance(document, LocatedMapping) and document and document.keys() <= SECTIONS.keys()
    ):
        message = make_message(
            "A configuration file has one or more of these sections, and no other: {sections}.",
            sections=tuple(SECTIONS),
        )
        raise InvalidInputError(message)
    sections: FieldValues = {
        name: [] if value is None else value for name, value in document.items()
    }
    for name, value in sections.items():
        entries = [value] if SECTIONS[name] is Settings else value
        if not (
            isinstance(entries, list)
            and all(isinstance(entry, LocatedMapping) for entry in entries)
        ):
            message = make_message(
                "Write {section} as `switchbook config export` does.", section=name
            )
            raise InvalidInputError(message, field=name)
    return sections


def _resolve_references(
    entry: ConfigFileEntry, references: ReferenceIndex, batch: CommandBatch
) -> FieldValues:
    """Return the entry's fields with references as ids. Unresolved ones are errors in `batch`."""
    unresolved_fields = set()

    def resolve_id(field: str, kinds: tuple[str, ...], reference: str) -> str | None:
        try:
            return str(references.resolve_reference(kinds, reference.strip()))
        except InvalidValueError as error:
            batch.add_field_error(entry.mapping.line, field, error.message)
            unresolved_fields.add(field)
            return None

    # In {memo: Level 1, east}, "east" is a field without a value. Keep it for validation.
    # A null means the default, unless the field can be null and has another default, or none.
    defaults = get_field_defaults(entry.model)
    empty_fields = {
        name
        for name, field in get_field_declarations(entry.model).items()
        if entry.mapping.get(name) is None
        and not (field.null_label or (field.is_nullable and defaults.get(name) is not None))
    }
    provided_fields = {
        name: value
        for name, value in entry.mapping.items()
        if name != "id" and name not in empty_fields
    }
    fields = map_references(entry.model, provided_fields, resolve_id)
    return {name: value for name, value in fields.items() if name not in unresolved_fields}


def _add_upsert_command(
    entry: ConfigFileEntry,
    entry_fields: FieldValues,
    configuration: Configuration,
    batch: CommandBatch,
) -> None:
    model = entry.model
    stored = entry.stored
    line = entry.mapping.line
    if stored is None:
        batch.add_command(
            line, Command(op="create", kind=model.kind, id=entry.id, fields=entry_fields)
        )
        if model is Trunk and entry_fields.get("username"):
            warning = make_message("Set the password of the new trunk on line {line}.", line=line)
            batch.warnings.append(warning)
        return
    creation_defaults = model.derive_defaults(entry_fields, None, configuration)
    defaults = {
        name: value
        for name, value in (get_field_defaults(model) | creation_defaults).items()
        if name not in _FIELDS_PRESERVED_IF_OMITTED
    }
    before = stored.dump_fields()
    fields = defaults | entry_fields
    try:
        desired = model.model_validate(
            before | fields | {"id": stored.id, "revision": stored.revision}
        )
        after = desired.resolve_time_zones(configuration).dump_fields()
    except (ValidationError, InvalidValueError):
        pass  # Drafting reports the field errors.
    else:
        changed_names = {
            name for name in fields if name not in before or before[name] != after[name]
        }
        if not changed_names:
            return
        # An explicit value overrides a derived default, so it is sent even if unchanged.
        names_to_send = changed_names.union(
            model.derive_defaults(entry_fields, stored, configuration)
        )
        fields = {name: value for name, value in fields.items() if name in names_to_send}
    command = Command(
        op="update", kind=model.kind, id=stored.id, revision=stored.revision, fields=fields
    )
    batch.add_command(line, command)
