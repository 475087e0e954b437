"""Refuses a change that breaks a route assertion."""

from datetime import datetime
from operator import attrgetter

from domain.assertions.proof_scope import build_proof_scope
from domain.assertions.prover import AssertionProver, ProofFailure
from domain.changes.decision import Decision
from domain.effects.change_scope import ChangeScope
from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.kinds import RouteAssertion


class AssertionViolationError(InvalidInputError):
    """A change would leave `assertion` false. `details` has its ID and the counterexample."""

    def __init__(self, assertion: RouteAssertion, failure: ProofFailure, is_edited: bool) -> None:
        name, why = assertion.display_name, failure.text
        example = failure.counterexample
        super().__init__(
            make_message("The {assertion} does not hold. {why}", assertion=name, why=why)
            if is_edited
            else make_message("This would break {assertion}. {why}", assertion=name, why=why),
            assertion=str(assertion.id),
            counterexample=example and example.model_dump(mode="json"),
        )


def check_route_assertions(decision: Decision, now: datetime) -> None:
    """Raise `AssertionViolationError` unless the assertions hold from `now` on after `decision`.

    An unedited assertion that was already false, as after an update of the time zone database,
    blocks nothing: `switchbook check` reports it. Checking a decision again, at the same or a
    later time, is free.
    """
    after = decision.after
    if not after.tables[RouteAssertion.kind]:
        return
    proof_times = after.get_derived(_make_proof_times)
    if any(at <= now for at in proof_times) or not (scope := ChangeScope(decision)).edits:
        return
    proof_scope = build_proof_scope(scope)
    edited_ids = set(scope.get_edited_ids(RouteAssertion))
    full_prover = AssertionProver(after, now)
    scoped_prover = AssertionProver(after, now, proof_scope)
    previous_prover = AssertionProver(decision.before, now)
    is_proved = True
    for assertion in sorted(after.all(RouteAssertion), key=attrgetter("name", "id")):
        prover = full_prover if assertion.id in proof_scope.assertion_ids else scoped_prover
        if failure := prover.find_failure(assertion):
            is_edited = assertion.id in edited_ids
            previous_failure = None if is_edited else previous_prover.find_failure(assertion)
            if not (previous_failure and previous_failure.counterexample):
                raise AssertionViolationError(assertion, failure, is_edited)
            is_proved = False
    if is_proved:
        proof_times.append(now)


def _make_proof_times(_: Configuration) -> list[datetime]:
    """Return the list of the times from which the change to a configuration has been proved."""
    return []
