"""Prepares a proposal for storage: assigns ids, and replaces secrets with references."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from uuid import UUID, uuid4

from domain.access.permissions import SYSTEM_ACTOR, Actor
from domain.changes.edits import Command
from domain.changes.sip_passwords import check_phone_passwords
from domain.errors import MAX_FIELD_ERRORS, FieldError, InvalidInputError, LimitExceededError
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import list_leaf_values, select_fields
from domain.model.kinds import PBX_KINDS, SETTINGS_ID, Phone, Trunk
from domain.model.markers import FREE_TEXT_CLASSES, Privacy, Risk
from domain.model.values import MultilineText, SipPassword
from domain.plans.proposal import MAX_COMMANDS_PER_PLAN, Proposal
from domain.validation import parse_value
from store.secret_search import SECRET_IN_TEXT_MESSAGE, SecretSearch
from store.secret_store import SecretStore
from store.session_passwords import include_session_password

_SEARCHED_CLASSES = (*FREE_TEXT_CLASSES, Privacy.USERNAME, Privacy.HOST)


@dataclass(frozen=True)
class SanitizedProposal:
    """A proposal that contains no secret, and the new secrets that it references."""

    proposal: Proposal
    secrets: dict[UUID, str]
    """Save these only after the proposal has passed assessment."""


def sanitize_proposal(
    proposal: Proposal,
    passwords: Mapping[UUID, str],
    configuration: Configuration,
    secret_store: SecretStore,
    actor: Actor = SYSTEM_ACTOR,
) -> SanitizedProposal:
    """Validate `proposal`, assign ids to new objects, and generate the passwords of new phones.

    `passwords` are SIP passwords by object id; each object needs a command, even an empty one.
    Free text is searched for stored secrets and for `actor`'s account password: a match is an
    error in a field, and is redacted in the reason, the request and an import's warnings.

    Raises:
        LimitExceededError: there are more than `MAX_COMMANDS_PER_PLAN` commands.
        InvalidInputError: a command or password is invalid, or a field contains a secret.
    """
    if len(proposal.commands) > MAX_COMMANDS_PER_PLAN:
        raise LimitExceededError(
            make_message(
                "commands must have at most {maximum} items, got {count}. "
                "Split them into several plans.",
                maximum=MAX_COMMANDS_PER_PLAN,
                count=len(proposal.commands),
            )
        )
    commands = tuple(_assign_id(command) for command in proposal.commands)
    command_errors = (
        field_error.model_copy(update={"index": index})
        for index, command in enumerate(commands)
        for field_error in _validate_command(command, passwords)
    )
    field_errors = list(islice(command_errors, MAX_FIELD_ERRORS + 1))
    # An imported password belongs to an installed phone, so it is kept and `check` reports it.
    if passwords and not field_errors and proposal.source.kind != "import":
        field_errors += check_phone_passwords(commands, passwords, configuration)
    incoming_secrets = SecretSearch(passwords.values())
    # A revert only restores text that the log already has.
    author = SYSTEM_ACTOR if proposal.reverts else actor
    field_errors += _find_secrets_in_text(
        commands, configuration, secret_store, incoming_secrets, author
    )
    if field_errors:
        raise InvalidInputError.from_field_errors(field_errors)

    changed_passwords = {
        id: password
        for id, password in passwords.items()
        if password != _get_password(configuration.objects.get(id), secret_store)
    }
    internal = dict(proposal.internal)
    new_secrets = {}
    for command in commands:
        assert command.id is not None
        is_new = command.op == "create" and command.id not in internal
        deleted_credential = getattr(configuration.deleted.get(command.id), "credential", None)
        if is_new and deleted_credential and proposal.reverts:
            internal[command.id] = {"credential": str(deleted_credential)}
        elif command.id in changed_passwords or (
            is_new and issubclass(PBX_KINDS[command.kind], Phone)
        ):
            reference = uuid4()
            new_secrets[reference] = changed_passwords.get(command.id) or secrets.token_hex(12)
            internal[command.id] = {"credential": str(reference)}

    def redact_text(text: str) -> str:
        return text and include_session_password(secret_store.get_search(), actor).redact_text(text)

    request = proposal.source.request
    warnings = proposal.warnings
    if proposal.source.kind == "import":  # Its warnings quote the file.
        search = include_session_password(secret_store.get_search(), actor)
        warnings = tuple(map(search.redact_values, warnings))
    updates = {
        "commands": commands,
        "internal": internal,
        "least_risk": Risk.HIGH if changed_passwords else proposal.least_risk,
        "reason": incoming_secrets.redact_text(
            redact_text(parse_value(MultilineText, proposal.reason, "reason"))
        ),
        "source": proposal.source.model_copy(update={"request": request and redact_text(request)}),
        "warnings": warnings,
    }
    return SanitizedProposal(proposal.model_copy(update=updates), new_secrets)


def _get_password(entity: Entity | None, secret_store: SecretStore) -> str | None:
    reference = getattr(entity, "credential", None)
    return secret_store.get_secret(reference) if reference else None


def _assign_id(command: Command) -> Command:
    if command.id is None and command.kind == "settings":
        return command.model_copy(update={"id": SETTINGS_ID})
    if command.id is None and command.op == "create":
        return command.model_copy(update={"id": uuid4()})
    return command


def _validate_command(command: Command, passwords: Mapping[UUID, str]) -> list[FieldError]:
    if command.kind not in PBX_KINDS:
        return [
            FieldError(
                message=make_message("Use one of {choices}.", choices=tuple(PBX_KINDS)),
                field="kind",
            )
        ]
    if command.id is None:
        return [FieldError(message=make_message("This is required."), field="id")]
    if command.op == "delete" and command.fields:
        return [
            FieldError(
                message=make_message("A delete takes no fields. Leave them out."), field="fields"
            )
        ]
    if command.id not in passwords:
        return []
    if not issubclass(PBX_KINDS[command.kind], Phone | Trunk):
        return [
            FieldError(
                message=make_message("Only phones and trunks have passwords."), field="password"
            )
        ]
    try:
        parse_value(SipPassword, passwords[command.id], "password")
    except InvalidInputError as error:
        return list(error.field_errors)
    return []


def _find_secrets_in_text(
    commands: tuple[Command, ...],
    configuration: Configuration,
    secret_store: SecretStore,
    incoming_secrets: SecretSearch,
    actor: Actor,
) -> list[FieldError]:
    """Return an error for each new field value that contains a secret.

    A value that the object already has is accepted: rejecting it would block its removal.
    """
    get_stored_search = cache(secret_store.get_search)
    password_search = include_session_password(SecretSearch(), actor)

    @cache
    def get_active_passwords() -> set[str | None]:
        return {_get_password(entity, secret_store) for entity in configuration.objects.values()}

    def contains_secret(privacy: Privacy, text: object) -> bool:
        if password_search.find_secrets(text):
            return True
        if privacy is Privacy.USERNAME:
            # Installed phones often have a username that is, or contains, their own password.
            return (
                bool(get_stored_search().find_secrets(text))
                and isinstance(text, str)
                and text in get_active_passwords()
            )
        return privacy in FREE_TEXT_CLASSES and bool(
            get_stored_search().find_secrets(text) or incoming_secrets.find_secrets(text)
        )

    # The rows of an import often repeat one long memo.
    contains_secret_cached = cache(contains_secret)

    def is_new_value(command: Command, name: str) -> bool:
        entity = command.id and configuration.find_including_deleted(command.id)
        return not entity or entity.dump_fields().get(name) != command.fields[name]

    def find_leaking_fields(command: Command) -> set[str]:
        fields = select_fields(PBX_KINDS[command.kind], *_SEARCHED_CLASSES)
        return {
            field.root_name
            for field, text in list_leaf_values(command.fields, fields)
            if text
            and (contains_secret_cached if isinstance(text, str) else contains_secret)(
                field.privacy, text
            )
        }

    return [
        FieldError(message=SECRET_IN_TEXT_MESSAGE, field=name, index=index)
        for index, command in enumerate(commands)
        if command.kind in PBX_KINDS
        for name in sorted(find_leaking_fields(command))
        if is_new_value(command, name)
    ]
