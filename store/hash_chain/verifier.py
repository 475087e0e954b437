"""Verifies stored events against the ledger, trusting only a public key."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from eventsourcing.persistence import StoredEvent
from pydantic import ValidationError

from domain.errors import UnavailableError
from domain.messages import Message, make_message
from domain.plans.change_request import OPEN_STATES
from store.events import (
    LEDGER_ID,
    ChangeCommitted,
    Event,
    PlanDrafted,
    PlanEnded,
    RequestUpdated,
    compute_digest,
    deserialize_event,
)
from store.hash_chain.checkpoints import Checkpoint
from store.hash_chain.signing import compute_member_hash, has_valid_signature, is_signed_successor

MAX_VERIFICATION_FINDINGS = 50
MemberEvent = tuple[Any, int, str]
"""An event's originator id, version and hash."""


@dataclass(frozen=True)
class VerificationFinding:
    """One integrity violation. `change` is None if it belongs to no change."""

    change: int | None
    message: Message


@dataclass
class VerificationReport:
    """Counts, and the first `MAX_VERIFICATION_FINDINGS` findings, at most one per change."""

    changes: int = 0
    events: int = 0
    findings: list[VerificationFinding] = field(default_factory=list)

    @property
    def is_valid(self) -> bool:
        return not self.findings

    def add_finding(self, change: int | None, description: Message) -> None:
        is_duplicate = change is not None and any(
            finding.change == change for finding in self.findings
        )
        if not is_duplicate and len(self.findings) < MAX_VERIFICATION_FINDINGS:
            message = (
                make_message("Change {number}: {what}", number=change, what=description)
                if change
                else description
            )
            self.findings.append(VerificationFinding(change, message))


class HashChainVerifier:
    """Consumes every event in log order. It records each violation and continues."""

    def __init__(self, public_key: bytes) -> None:
        self.report = VerificationReport()
        self._public_key = public_key
        self._digests: list[bytes | None] = []
        """Indexed by change number - 1. None for a missing or invalid ledger event."""
        self._pending_members: list[MemberEvent] = []
        self._drafts: dict[object, tuple[str, bool]] = {}
        """The hash of each open plan's draft, and whether it is well formed."""
        self._request_actions: dict[object, list[MemberEvent]] = {}
        """The actions so far of each open change request."""

    def add_event(self, stored: StoredEvent) -> None:
        self.report.events += 1
        id = stored.originator_id
        version = stored.originator_version
        if id == LEDGER_ID or stored.topic == ChangeCommitted.TOPIC:
            self._verify_ledger_event(stored)
        elif stored.topic == PlanDrafted.TOPIC and version == 1 and id not in self._drafts:
            self._drafts[id] = compute_member_hash(stored), _parse_event(stored) is not None
        elif stored.topic == RequestUpdated.TOPIC:
            self._verify_request_action(stored)
        elif not self._consume_unapplied_plan_end(stored):
            self._pending_members.append((id, version, compute_member_hash(stored)))

    def report_at_next_change(self, description: Message) -> None:
        """Add a finding for the change after the last one that was read."""
        self.report.add_finding(len(self._digests) + 1, description)

    def finish_verification(self, checkpoints: Sequence[Checkpoint]) -> VerificationReport:
        """Check the unmatched events and `checkpoints`, and return the report."""
        self.report.changes = len(self._digests)
        if self._pending_members:
            self.report_at_next_change(
                make_message("there are events for it, but no ledger event lists them.")
            )
        if not self._digests:
            self.report_at_next_change(make_message("it is missing; the log is empty."))
        for plan_id, (_, is_well_formed) in self._drafts.items():
            if not is_well_formed:
                self.report.add_finding(
                    None, make_message("The draft of plan {id} was edited.", id=str(plan_id))
                )
        for checkpoint in checkpoints:
            self._verify_checkpoint(checkpoint)
        return self.report

    def _verify_request_action(self, stored: StoredEvent) -> None:
        """Check that `stored` is signed, and follows its request's draft or last action."""
        id = stored.originator_id
        member = (id, stored.originator_version, compute_member_hash(stored))
        actions = self._request_actions.setdefault(id, [])
        previous_hash = actions[-1][2] if actions else self._drafts.get(id, ("",))[0]
        if not is_signed_successor(stored, previous_hash, self._public_key):
            self.report.add_finding(
                None,
                make_message(
                    "Change request {id}: event {version} or the one before it was edited, "
                    "inserted or removed.",
                    id=str(id),
                    version=stored.originator_version,
                ),
            )
        event = _parse_event(stored)
        state = event.action.next_state if isinstance(event, RequestUpdated) else None
        if state == "applied":
            self._pending_members.append(member)
        elif state is None or state in OPEN_STATES:
            actions.append(member)
        else:
            del self._request_actions[id]
            self._drafts.pop(id, None)

    def _consume_unapplied_plan_end(self, stored: StoredEvent) -> bool:
        """Return True, and close the draft, if `stored` ends a plan without applying it."""
        event = _parse_event(stored) if stored.topic == PlanEnded.TOPIC else None
        if not isinstance(event, PlanEnded) or event.ending.state == "applied":
            return False
        if event.originator_version != 2 or not self._drafts.get(event.originator_id, (0, 0))[1]:
            return False
        del self._drafts[event.originator_id]
        return True

    def _verify_ledger_event(self, stored: StoredEvent) -> None:
        actual_members, self._pending_members = self._pending_members, []
        expected_number = len(self._digests) + 1
        is_signed = has_valid_signature(stored, self._public_key)
        event = _parse_event(stored) if is_signed else None
        if not isinstance(event, ChangeCommitted) or stored.originator_id != LEDGER_ID:
            self.report_at_next_change(
                make_message("the id, version or topic of its ledger event was changed.")
                if is_signed
                else make_message("its ledger event was edited, or was not signed with this key.")
            )
            self._digests.append(None)
            return
        number = event.originator_version
        if number != expected_number:
            self.report.add_finding(
                min(number, expected_number), make_message("it is missing or out of order.")
            )
        if number >= expected_number:
            self._digests += [None] * (number - expected_number)
            previous_digest = self._digests[-1] if self._digests else b""
            if previous_digest is not None and previous_digest.hex() != event.previous:
                self.report.add_finding(
                    number, make_message("it does not follow the change before it.")
                )
            self._digests.append(bytes.fromhex(compute_digest(stored)))
        if mismatch := self._find_member_mismatch(event, actual_members):
            self.report.add_finding(number, mismatch)

    def _find_member_mismatch(
        self, event: ChangeCommitted, actual_members: list[MemberEvent]
    ) -> Message | None:
        expected_members = list(event.members)
        if expected_members and expected_members[0][:2] == (event.heading.source.plan, 1):
            plan_id, _, expected_hash = expected_members.pop(0)
            if self._drafts.pop(plan_id, ("",))[0] != expected_hash:
                return make_message(
                    "the draft of its plan ({id}) was edited or removed.", id=str(plan_id)
                )
            actual_members = [*self._request_actions.pop(plan_id, ()), *actual_members]
        if actual_members == expected_members:
            return None
        actual_set = set(actual_members)
        actual_keys = {member[:2] for member in actual_members}
        if missing := next(
            (member for member in expected_members if member not in actual_set), None
        ):
            if missing[:2] in actual_keys:
                return make_message("its event {event} was edited.", event=_format_member(missing))
            return make_message(
                "its event {event} is missing or out of place.", event=_format_member(missing)
            )
        if unexpected := actual_set.difference(expected_members):
            return make_message(
                "event {event} was inserted; no change lists it.",
                event=_format_member(unexpected.pop()),
            )
        return make_message("its events were reordered or repeated.")

    def _verify_checkpoint(self, checkpoint: Checkpoint) -> None:
        number = checkpoint.number
        if not checkpoint.is_signed(self._public_key):
            self.report.add_finding(
                None, make_message("The checkpoint was edited, or is not signed by this key.")
            )
        elif number > len(self._digests):
            self.report_at_next_change(
                make_message(
                    "the log was cut here; the checkpoint reaches change {last}.", last=number
                )
            )
        elif self._digests[number - 1] != bytes.fromhex(checkpoint.digest):
            self.report.add_finding(
                number, make_message("it is not the change that the checkpoint recorded.")
            )


def _parse_event(stored: StoredEvent) -> Event | None:
    """Return the event, or None unless its bytes match the row's topic, id and version."""
    try:
        event = deserialize_event(stored)
    except (ValidationError, UnavailableError):
        return None
    row_key = stored.originator_id, stored.originator_version
    return event if (event.originator_id, event.originator_version) == row_key else None


def _format_member(member: MemberEvent) -> str:
    return f"{member[0]}/{member[1]}"
