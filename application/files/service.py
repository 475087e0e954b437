"""Authorized imports and exports of phone spreadsheets and the YAML configuration file."""

from collections.abc import Iterator
from dataclasses import dataclass

from application.authorization import authorize
from application.files import yaml_text
from application.files.command_batch import CommandBatch
from application.files.config_conflicts import FileConflict, FileConflictError, FileConflictFinder
from application.files.config_export import render_configuration_file
from application.files.config_import import build_configuration_commands, get_file_scope
from application.files.export_markers import parse_export_id
from application.files.phone_export import build_phone_rows, list_phones
from application.files.phone_import import PhoneImporter
from application.files.phone_table import (
    PASSWORD_COLUMN,
    get_heading_fields,
    get_phone_columns,
    select_phone_table,
)
from application.files.reference_index import ReferenceIndex
from application.history.queries import HistoryQueries
from application.plans.sanitization import sanitize_proposal
from application.plans.service import PlanService
from application.undo.warnings import truncate_warnings
from domain.access.permissions import Actor, Permission
from domain.changes.change import ChangeNote, ChangeSource, ConfigFileSource
from domain.changes.decision import decide_commands
from domain.errors import InvalidInputError, LimitExceededError
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.kinds import PBX_KINDS, Device, Group, Phone, Queue
from domain.plans.plan import Plan
from domain.plans.plan_scope import PlanScope
from domain.plans.proposal import MAX_COMMANDS_PER_PLAN, Proposal
from migrations.spreadsheets.encoding import decode_text
from migrations.spreadsheets.limits import MEGABYTE
from migrations.spreadsheets.reader import read_tables
from migrations.spreadsheets.writer import TableFormat, write_table
from store.state import StoreState
from store.store import Store

MAX_UPLOAD_BYTES = 16 * MEGABYTE


@dataclass(frozen=True)
class Upload:
    """An uploaded file. Without `encoding`, the encoding of text is detected."""

    data: bytes
    encoding: str | None = None
    reason: str = ""

    def __post_init__(self) -> None:
        if len(self.data) > MAX_UPLOAD_BYTES:
            raise LimitExceededError(
                make_message("Use a file of at most {most} MB.", most=MAX_UPLOAD_BYTES // MEGABYTE)
            )


class FileService:
    """Drafts plans from files and exports files. Only a credential export writes a change."""

    def __init__(self, store: Store, plans: PlanService, history: HistoryQueries) -> None:
        self._store = store
        self._history = history
        self._state_cache = store.state_cache
        self._secret_store = store.secret_store
        self._committer = store.committer
        self._plans = plans

    def draft_phone_import(
        self, actor: Actor, model: type[Phone], upload: Upload, sheet: str | None = None
    ) -> Plan:
        """Draft the plan that creates or updates one phone per row of `upload`.

        Raises:
            ForbiddenError: the file contains passwords and `actor` is not an admin.
            InvalidInputError: rows are invalid. Each field error's `index` is its row number.
        """
        authorize(actor, Permission.DRAFT)
        tables = read_tables(
            upload.data, get_heading_fields(model), MAX_COMMANDS_PER_PLAN, upload.encoding
        )
        table = select_phone_table(model, tables, sheet)
        configuration = self._get_configuration()
        redact_secrets = self._secret_store.get_search().redact_text
        importer = PhoneImporter(model, table, configuration, self._get_password, redact_secrets)
        if importer.has_passwords:
            # Required even if they equal the stored ones: an empty plan would confirm a guess.
            authorize(actor, Permission.ADMINISTER)
        return self._draft_plan(actor, importer.build_commands(), configuration, upload.reason)

    def export_phones(
        self,
        actor: Actor,
        model: type[Phone],
        format: TableFormat,
        parent_identifier: str | None = None,
    ) -> Iterator[bytes]:
        """Return the spreadsheet in chunks. `parent_identifier` selects a group or a queue."""
        authorize(actor, Permission.READ_CONFIGURATION, model.kind)
        configuration = self._get_configuration()
        columns = get_phone_columns(model)
        phones = list_phones(
            configuration, model, _lookup_group_or_queue(configuration, model, parent_identifier)
        )
        return write_table(format, columns, build_phone_rows(configuration, model, phones, columns))

    def export_credentials(
        self,
        actor: Actor,
        source: ChangeSource,
        model: type[Phone],
        format: TableFormat,
        parent_identifier: str | None,
    ) -> Iterator[bytes]:
        """Return SIP credentials in chunks. The export is logged before any password is read."""
        authorize(actor, Permission.ADMINISTER)
        configuration = self._get_configuration()
        columns = ("number", "name", "sip_username")
        group_or_queue = _lookup_group_or_queue(configuration, model, parent_identifier)
        phones = list_phones(configuration, model, group_or_queue)
        self._committer.commit_note(
            actor, source, _build_export_note(model, group_or_queue, phones)
        )
        rows = zip(build_phone_rows(configuration, model, phones, columns), phones, strict=True)
        rows_with_passwords = ([*row, self._get_password(phone)] for row, phone in rows)
        return write_table(format, [*columns, PASSWORD_COLUMN], rows_with_passwords)

    def draft_configuration_import(
        self, actor: Actor, upload: Upload, overwrite: bool = False
    ) -> Plan:
        """Draft the plan that makes the store match the YAML file in `upload`.

        With `overwrite`, each conflict is a warning on the plan's card instead of an error.

        Raises:
            InvalidInputError: the file is a truncated export, or entries are invalid. Each field
                error's `index` is its line number.
            FileConflictError: the file would overwrite what another source has set since the file
                was last exported or applied.
        """
        authorize(actor, Permission.DRAFT)
        text = decode_text(upload.data, upload.encoding)
        export_id = parse_export_id(text)
        document = yaml_text.load_yaml(text)
        state = self._history.authorize_and_catch_up(actor)
        configuration = state.configuration
        references = ReferenceIndex(self._secret_store.get_search().redact_text)
        batch = build_configuration_commands(document, configuration, references)
        scope = get_file_scope(document, configuration)
        file = ConfigFileSource(
            export=export_id, kinds=tuple(scope.edit_counts), drafted_on=state.number
        )
        conflicts = self._find_conflicts(batch, state, file)
        if conflicts and not overwrite:
            raise FileConflictError(conflicts)
        batch.warnings += truncate_warnings(
            [make_message("Overwritten: {why}", why=conflict.message) for conflict in conflicts]
        )
        return self._draft_plan(actor, batch, configuration, upload.reason, scope, file)

    def export_configuration(self, actor: Actor) -> bytes:
        """Return the YAML file, and record the current change as that file's baseline."""
        authorize(actor, Permission.READ_CONFIGURATION)
        state = self._state_cache.get_current_state()
        text = render_configuration_file(state.configuration)
        file = ConfigFileSource(
            export=parse_export_id(text), kinds=tuple(PBX_KINDS), drafted_on=state.number
        )
        self._store.config_baselines.save_baseline(file, is_applied=False)
        return text.encode()

    def _find_conflicts(
        self, batch: CommandBatch, state: StoreState, file: ConfigFileSource
    ) -> list[FileConflict]:
        """Return no conflicts for an invalid `batch`, whose errors drafting reports."""
        configuration = state.configuration
        can_conflict = configuration.deleted or any(
            command.op != "create" for command in batch.commands
        )
        if batch.field_errors or not can_conflict:
            return []
        try:
            edits = decide_commands(configuration, batch.commands).edits
        except InvalidInputError:
            return []
        return FileConflictFinder(self._store, state, file).find_conflicts(edits)

    def _get_configuration(self) -> Configuration:
        return self._state_cache.get_current_state().configuration

    def _get_password(self, phone: Phone) -> str:
        return self._secret_store.get_secret(phone.credential) if phone.credential else ""

    def _draft_plan(
        self,
        actor: Actor,
        batch: CommandBatch,
        configuration: Configuration,
        reason: str,
        scope: PlanScope | None = None,
        config_file: ConfigFileSource | None = None,
    ) -> Plan:
        """Draft `batch`, or raise one error that lists all of its invalid positions."""
        proposal = Proposal(
            commands=tuple(batch.commands),
            source=ChangeSource(kind="import", config_file=config_file),
            reason=reason,
            warnings=tuple(batch.warnings),
            scope=scope,
        )
        if not batch.field_errors:
            try:
                return self._plans.draft_plan(actor, proposal, batch.passwords)
            except InvalidInputError as error:
                batch.add_command_errors(error)
        # Drafting stops at the first stage that fails, so run each stage to collect every error.
        for validate_stage in (
            lambda: sanitize_proposal(
                proposal, batch.passwords, configuration, self._secret_store, actor
            ),
            lambda: decide_commands(configuration, proposal.commands),
        ):
            try:
                validate_stage()
            except InvalidInputError as error:
                batch.add_command_errors(error)
        raise batch.build_error()


def _lookup_group_or_queue(
    configuration: Configuration, model: type[Phone], identifier: str | None
) -> Entity | None:
    kind = Group.kind if model is Device else Queue.kind
    return None if identifier is None else configuration.resolve_identifier([kind], identifier)


def _build_export_note(
    model: type[Phone], group_or_queue: Entity | None, phones: list[Phone]
) -> ChangeNote:
    text = make_message(
        "Exported the SIP credentials of {nouns} ({count}) in {holder}",
        nouns=make_message(model.plural_noun),
        count=len(phones),
        holder=group_or_queue.display_name if group_or_queue else make_message("the whole PBX"),
    )
    details = {
        "kind": model.kind,
        "within": group_or_queue and str(group_or_queue.id),
        "numbers": [phone.number for phone in phones],
    }
    return ChangeNote(topic="credentials.exported", text=text, details=details)
