"""Combines a turn's proposals into one plan, so that splitting a change cannot lower its risk."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from assistant.ports import AssistantPorts
from assistant.privacy.masking import NumberMask
from assistant.privacy.number_warnings import build_untyped_number_warnings
from assistant.tools.definition import ToolProposal
from assistant.tools.serialization import READABLE_KINDS
from domain.access.permissions import Actor
from domain.assertions.enforcement import AssertionViolationError
from domain.changes import cards
from domain.changes.change import ChangeSource
from domain.changes.edits import Command, Edit, apply_edits
from domain.errors import ForbiddenError, InvalidInputError, StaleRevisionError, SwitchbookError
from domain.messages import Message, format_truncated_list, make_message, make_plural_message
from domain.model.configuration import Configuration
from domain.model.field_declarations import FieldValues
from domain.model.kinds import OutboundPrefix, Phone
from domain.plans.plan import Plan
from domain.plans.proposal import Proposal
from domain.plans.risk import MIN_HIGH_RISK_EDITS

_MAX_LISTED_EDITS = 25


class HiddenFromModelError(SwitchbookError):
    """An error that ends the turn and is shown only to the user.

    A deny prefix is rejected if it matches a partner's number. A model that received each such
    error could try prefix after prefix until it had reconstructed the number.
    """


class TurnDraft:
    """A previewed plan. Only `save_plan` stores it, so a turn that fails or asks leaves none."""

    def __init__(
        self, ports: AssistantPorts, source: ChangeSource, agreed_scope: frozenset[str]
    ) -> None:
        self._ports = ports
        self._source = source
        self._agreed_scope = agreed_scope
        self._preview: Plan | None = None
        self._before: Configuration | None = None
        self._after: Configuration | None = None
        self.forbidden_reason: Message | None = None
        """Once part of a change is forbidden, the rest is not drafted without it."""

    @property
    def configuration(self) -> Configuration:
        return self._after or self._ports.get_latest_configuration()

    @property
    def edits(self) -> tuple[Edit, ...]:
        return self._preview.edits if self._preview and not self.forbidden_reason else ()

    @property
    def unconfirmed_scope(self) -> frozenset[str]:
        """The scope keys of a large change that the user has not been shown; otherwise empty."""
        counts = Counter(map(_make_scope_key, self.edits))
        keys = frozenset(
            f"{key} {index}" for key, count in counts.items() for index in range(count)
        )
        return (
            keys
            if len(self.edits) >= MIN_HIGH_RISK_EDITS and not keys <= self._agreed_scope
            else frozenset()
        )

    def add_proposals(self, actor: Actor, proposals: Sequence[ToolProposal]) -> None:
        """Add all of `proposals`, or raise `SwitchbookError` and add none."""
        if self.forbidden_reason:
            raise ForbiddenError(self.forbidden_reason)
        self._preview = self._preview_plan(actor, proposals)
        self._before = self._ports.get_latest_configuration()
        if self._preview.list_stale_entities(self._before):
            self._preview = self._before = self._after = None
            raise StaleRevisionError(
                make_message("Someone has just changed one of these objects. Propose it all again.")
            )
        self._after = apply_edits(self._before, self._preview.edits)

    def get_status(self) -> FieldValues:
        """Return the status for the model. It omits effects, which could reveal a masked number."""
        if self.forbidden_reason:
            return {"error": str(self.forbidden_reason)}
        plan = self._preview
        if not (plan and self.edits):
            return {"status": "Everything already is as asked. There is no plan."}
        if self.unconfirmed_scope:
            status = "Not drafted. Ask the user about this scope; if they agree, propose it again."
            descriptions = [
                str(self._describe_edit(edit)) for edit in self.edits[:_MAX_LISTED_EDITS]
            ]
            return {"status": status, "count": len(self.edits), "objects": descriptions}
        return {
            "status": "In this turn's plan. Nothing changes unless the user applies its card.",
            "count": len(self.edits),
            "risk": int(plan.risk),
        }

    def make_scope_notice(self) -> Message:
        return make_plural_message(
            "This would change {count} object: {objects}. Nothing is drafted until you reply.",
            "This would change {count} objects: {objects}. Nothing is drafted until you reply.",
            len(self.edits),
            objects=format_truncated_list(
                [self._describe_edit(edit) for edit in self.edits[: _MAX_LISTED_EDITS + 1]],
                _MAX_LISTED_EDITS,
            ),
        )

    def save_plan(
        self,
        actor: Actor,
        tool_names: Iterable[str],
        mask: NumberMask,
        get_user_messages: Callable[[], Iterable[str]],
    ) -> Plan:
        """Store the preview as a plan, warning of external numbers that the user did not type."""
        assert self._preview
        proposal = self._preview.proposal
        number_warnings = build_untyped_number_warnings(self.edits, mask, get_user_messages)
        updates = {
            "source": self._source.model_copy(update={"tools": tuple(tool_names)}),
            "warnings": (*proposal.warnings, *number_warnings),
            "internal": {},  # The passwords generated for a preview are not stored.
        }
        return self._ports.draft_plan(actor, proposal.model_copy(update=updates))

    def _describe_edit(self, edit: Edit) -> Message:
        """Describe `edit` by the entity's current name, adding a phone's number: names repeat."""
        stored_entity = self._ports.get_latest_configuration().find_including_deleted(edit.id)
        entity = stored_entity or self.configuration.find_including_deleted(edit.id)
        description = cards.describe_edit(
            edit.model_copy(update={"name": edit.before.get("name", edit.name)})
        )
        if isinstance(entity, Phone):
            return make_message("{what} ({number})", what=description, number=entity.number)
        return description

    def _preview_plan(self, actor: Actor, proposals: Sequence[ToolProposal]) -> Plan:
        proposal = None
        try:
            proposal = self._build_proposal(actor, proposals)
            return self._ports.preview_plan(actor, proposal)
        except ForbiddenError as error:
            self.forbidden_reason = error.message
            raise
        except InvalidInputError as error:
            kinds = {command.kind for command in proposal.commands} if proposal else set()
            is_about_number = isinstance(error, AssertionViolationError) or any(
                field_error.field in ("number", "prefix") for field_error in error.field_errors
            )
            if OutboundPrefix.kind in kinds and is_about_number:
                raise HiddenFromModelError(error.message) from error
            raise

    def _pin_revision(self, command: Command) -> Command:
        """Pin `command` to the stored revision on which the drafted entity is based."""
        configuration = self._before or self._ports.get_latest_configuration()
        entity = configuration.find_including_deleted(command.id) if command.id else None
        return command.model_copy(update={"revision": entity.revision if entity else None})

    def _build_proposal(self, actor: Actor, proposals: Sequence[ToolProposal]) -> Proposal:
        """Return the previewed proposal extended by `proposals`."""
        previous = self._preview.proposal if self._preview else None
        commands = list(previous.commands if previous and not previous.reverts else ())
        reverts = set(previous.reverts if previous else ())
        for tool_proposal in proposals:
            commands += map(self._pin_revision, tool_proposal.commands)
            reverts.update(tool_proposal.reverts)
        if not reverts:
            return Proposal(commands=tuple(commands), source=self._source)
        if commands:
            # A revert's confirmation phrase names only the revert, so it must have no other edit.
            raise InvalidInputError(
                make_message("A revert is a plan of its own. Ask for the rest separately.")
            )
        proposal = self._ports.undo.propose_revert(actor, self._source, reverts)
        if any(command.kind not in READABLE_KINDS for command in proposal.commands):
            raise ForbiddenError(
                make_message("The assistant cannot change trunks or settings. Use direct mode.")
            )
        return proposal


def _make_scope_key(edit: Edit) -> str:
    """Identify `edit` across turns. A created entity gets a new id in each, so use its name."""
    return f"{edit.op} {edit.kind} {edit.name if edit.op == 'create' else edit.id}"
