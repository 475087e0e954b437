"""Decides the change that ends an unkept trial: what it reverts, and what it leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from application.history.past import PastConfigurationQueries
from application.history.queries import HistoryQueries
from application.plans.sanitization import sanitize_proposal
from application.undo.rule_conflicts import check_rule_conflicts
from application.undo.service import UndoService
from application.undo.warnings import truncate_warnings
from domain.access.permissions import SYSTEM_ACTOR, Actor
from domain.changes.change import (
    TRIAL_FAILED,
    TRIAL_REVERTED,
    TRIAL_SUPERSEDED,
    ChangeMetadata,
    ChangeNote,
    ChangeSource,
)
from domain.changes.decision import Decision
from domain.changes.edits import Edit, compute_edit
from domain.effects import compute_effects
from domain.errors import ConflictError, InvalidInputError, LimitExceededError, NotFoundError
from domain.messages import Message, make_message
from domain.model.kinds import Phone
from domain.model.markers import Risk
from domain.plans.proposal import Assessment, Proposal, assess_proposal
from domain.revert.inverse import (
    MAX_LISTED_CONFLICTS,
    ConflictingChange,
    EditsByObject,
    Inverse,
    build_commands,
    invert_changes,
)
from store.committer import CommitRequest
from store.state import StoreState
from store.store import Store

_SYSTEM_SOURCE = ChangeSource(kind="system")
_RETRY_AFTER_KEY = "retry_after"
"""In a failure's details: the open trials whose end may unblock the revert."""


@dataclass(frozen=True)
class _UnrevertedPart:
    """A part of a trial that is not reverted. It is a failure if it is still in effect."""

    message: Message
    is_failure: bool = True
    conflict: ConflictingChange | None = None


def list_due_trials(state: StoreState, now: datetime) -> list[int]:
    """Return the trials past their deadline, and the failed ones whose blocking trial has ended."""
    return [number for number, until in state.trials.items() if until <= now] + [
        number
        for number, note in state.failed_trials.items()
        if not state.open_trials.issuperset(note.details.get(_RETRY_AFTER_KEY, ()))
    ]


class TrialExpiry:
    """Builds the commit request that ends a due trial."""

    def __init__(
        self,
        store: Store,
        history: HistoryQueries,
        past: PastConfigurationQueries,
        undo: UndoService,
    ) -> None:
        self._store = store
        self._history = history
        self._past = past
        self._undo = undo

    def build_expiry_commit(self, number: int, state: StoreState, actor: Actor) -> CommitRequest:
        """Revert every part of trial `number` that no later change has overridden or blocked.

        The request is a no-op if the trial is not due, as when another server has just ended it.
        """
        decision = Decision.make_noop(state.configuration)
        now = self._store.clock()
        if number not in list_due_trials(state, now):
            return CommitRequest(decision, ChangeMetadata(source=_SYSTEM_SOURCE, risk=Risk.LOW))
        self._history.authorize_and_catch_up(actor)
        logged_edits = self._undo.load_logged_edits(state, {number})
        inverse = invert_changes(state.configuration, {number}, logged_edits)
        unreverted_parts = [
            *_iter_overridden_parts(number, inverse, logged_edits),
            *_iter_replaced_passwords(number, logged_edits),
        ]
        unreverted_parts += self._exclude_blocked_parts(number, state, inverse)
        reverts: tuple[int, ...] = ()
        if commands := build_commands(state.configuration, inverse.desired):
            undone_numbers = tuple(sorted(set().union(*inverse.undone.values())))
            proposal = Proposal(commands=commands, source=_SYSTEM_SOURCE, reverts=undone_numbers)
            try:
                sanitized_proposal = sanitize_proposal(
                    proposal, {}, state.configuration, self._store.secret_store
                ).proposal
                assessment = assess_proposal(state.configuration, sanitized_proposal, now)
                self._reject_new_dangers(number, assessment, now)
                decision = assessment.decision
                reverts = undone_numbers
            except (ConflictError, InvalidInputError, NotFoundError, LimitExceededError) as error:
                unreverted_parts.append(_UnrevertedPart(error.message))
        note = _build_note(number, state, bool(decision.edits), unreverted_parts)
        reason = make_message("Nobody kept change {number} before its trial ended.", number=number)
        metadata = ChangeMetadata(
            source=_SYSTEM_SOURCE,
            risk=Risk.LOW if note and note.topic != TRIAL_FAILED and not reverts else Risk.HIGH,
            reason=str(reason) if reverts else "",
            reverts=reverts,
            note=note,
            ends_trial=number,
        )
        return CommitRequest(decision, metadata)

    def _exclude_blocked_parts(
        self, number: int, state: StoreState, inverse: Inverse
    ) -> list[_UnrevertedPart]:
        """Remove from `inverse` each field or object whose revert would break a rule."""
        overridden_count = len(inverse.conflicts)
        unreverted_parts = []
        while inverse.desired:
            try:
                check_rule_conflicts(
                    self._store.database, state, {number}, inverse, skip_conflicts=True
                )
                break
            except ConflictError as error:
                unreverted_parts.append(_UnrevertedPart(error.message))
                commands = build_commands(state.configuration, inverse.desired)
                ids = {
                    commands[field_error.index].id
                    for field_error in error.field_errors
                    if field_error.index is not None
                }
                for id in [id for id in inverse.desired if id in ids or not ids]:
                    del inverse.desired[id], inverse.undone[id]
        blocked = inverse.conflicts[overridden_count:]
        return [
            *(_UnrevertedPart(conflict.message, conflict=conflict) for conflict in blocked),
            *unreverted_parts,
        ]

    def _reject_new_dangers(self, number: int, revert: Assessment, now: datetime) -> None:
        """Raise `ConflictError` if later changes have added a danger to `revert`.

        The actor who started the trial accepted only the revert's effects at that time.
        """
        if not any(effect.danger for effect in revert.effects):
            return
        original = self._build_original_revert(number, revert.decision.edits)
        decisions = original, _restrict_to_reverted_phones(original, revert.decision.edits)
        accepted_keys = {
            effect.key for decision in decisions for effect in compute_effects(decision, now)
        }
        for effect in revert.effects:
            if effect.danger and effect.key not in accepted_keys:
                message = make_message(
                    "Later changes have altered what reverting it does: {effect}. {danger}",
                    effect=effect.text,
                    danger=effect.danger,
                )
                raise ConflictError(message)

    def _build_original_revert(self, number: int, edits: Sequence[Edit]) -> Decision:
        """Return the revert of change `number` as it would have been directly after that change.

        Where `edits` also undo an earlier trial of the same field, so does the result.
        """
        before = self._past.get_configuration(SYSTEM_ACTOR, number)
        after = self._past.get_configuration(SYSTEM_ACTOR, number - 1)
        restored = [
            entity.from_stored(
                entity.dump_fields() | edit.after, id=entity.id, revision=entity.revision
            )
            for edit in edits
            if edit.op == "update" and (entity := after.objects.get(edit.id))
        ]
        after = after.with_entities(
            entity
            for entity in restored
            if all(target in after.objects for _, target, _ in entity.iter_references())
        )
        ids = (edit.id for edit in self._history.load_changes([number])[0].edits)
        net_edits = (compute_edit(before.objects.get(id), after.objects.get(id)) for id in ids)
        return Decision(before, after, tuple(filter(None, net_edits)))


def _restrict_to_reverted_phones(original: Decision, edits: Sequence[Edit]) -> Decision:
    """Return `original` without its updates and deletions of phones that `edits` do not revert.

    An effect's key covers all of its phones, so the revert of fewer phones has another key.
    """
    before, after = original.before, original.after
    fields_by_id = {edit.id: edit.changed_fields for edit in edits}
    retained = []
    for edit in original.edits:
        phone = before.objects.get(edit.id)
        reverted = after.objects.get(edit.id)
        if not isinstance(phone, Phone) or (edit.id in fields_by_id and not reverted):
            continue
        names = fields_by_id.get(edit.id, frozenset())
        fields = phone.dump_fields() | {
            name: edit.after[name] for name in names & edit.after.keys()
        }
        phone = phone.from_stored(fields, id=phone.id, revision=phone.revision)
        if all(target in after.objects for _, target, _ in phone.iter_references()):
            retained.append(phone)
    after = after.with_entities(retained)
    ids = (edit.id for edit in original.edits)
    net_edits = (compute_edit(before.objects.get(id), after.objects.get(id)) for id in ids)
    return Decision(before, after, tuple(filter(None, net_edits)))


def _iter_overridden_parts(
    number: int, inverse: Inverse, logged_edits: EditsByObject
) -> Iterator[_UnrevertedPart]:
    """Yield the parts that later changes overrode.

    An overridden value is no longer in effect. An object that the trial created is, unless deleted.
    """
    for conflict in inverse.conflicts:
        object_edits = logged_edits[conflict.object]
        is_created = any(
            logged_edit.change == number and logged_edit.edit.op == "create"
            for logged_edit in object_edits
        )
        is_deleted = object_edits[-1].edit.op == "delete" and object_edits[-1].is_permanent
        yield _UnrevertedPart(
            conflict.message, is_failure=is_created and not is_deleted, conflict=conflict
        )


def _iter_replaced_passwords(number: int, logged_edits: EditsByObject) -> Iterator[_UnrevertedPart]:
    """Yield the passwords that the trial replaced, which earlier releases allowed."""
    for edit in (
        logged_edit.edit
        for object_edits in logged_edits.values()
        for logged_edit in object_edits
        if logged_edit.change == number
    ):
        if edit.op == "update" and "credential" in edit.after:
            message = make_message(
                "The replaced password of {name} does not come back.", name=edit.name
            )
            yield _UnrevertedPart(message)


def _build_note(
    number: int, state: StoreState, has_edits: bool, unreverted_parts: Sequence[_UnrevertedPart]
) -> ChangeNote | None:
    """Return the note that describes `unreverted_parts`, or None for a complete revert."""
    if has_edits and not unreverted_parts:
        return None
    failures = [part for part in unreverted_parts if part.is_failure]
    explanation = _join_sentences(
        [part.message for part in sorted(unreverted_parts, key=lambda part: not part.is_failure)]
    )
    conflicts = [part.conflict for part in unreverted_parts if part.conflict]
    details: dict[str, object] = {
        "change": number,
        "conflicts": [
            conflict.model_dump(mode="json") | {"message": str(conflict.message)}
            for conflict in conflicts[:MAX_LISTED_CONFLICTS]
        ],
    }
    if failures:
        # Without a conflict the cause is unknown, so it may be any later trial.
        later_trials = {trial for trial in state.open_trials if trial > number}
        causes = {conflict.later for conflict in conflicts}
        if any(failure.conflict is None for failure in failures):
            causes |= later_trials
        details[_RETRY_AFTER_KEY] = sorted(causes & (state.open_trials - {number}))
    if failures and has_edits:
        topic = TRIAL_FAILED
        text = make_message(
            "The trial of change {number} ended, but part of it was NOT reverted. {why}",
            number=number,
            why=explanation,
        )
    elif failures:
        topic = TRIAL_FAILED
        text = make_message(
            "The trial of change {number} ended, but it was NOT reverted. {why}",
            number=number,
            why=explanation,
        )
    elif has_edits:
        topic = TRIAL_REVERTED
        text = make_message(
            "The trial of change {number} was reverted, except where it was overridden. {why}",
            number=number,
            why=explanation,
        )
    else:
        topic = TRIAL_SUPERSEDED if unreverted_parts else TRIAL_REVERTED
        text = make_message(
            "The trial of change {number} ended with nothing left to revert. {why}",
            number=number,
            why=explanation,
        )
    return ChangeNote(topic=topic, text=text, details=details)


def _join_sentences(sentences: list[Message]) -> Message:
    if not sentences:
        return make_message("The original values are already in effect.")
    joined, *remaining = truncate_warnings(sentences)
    for sentence in remaining:
        joined = make_message("{cause} {why}", cause=joined, why=sentence)
    return joined
