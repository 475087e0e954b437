"""Proves route assertions for all callers, numbers and future times, or finds a counterexample.

1. `claims` specifies what an assertion demands of one call.
2. `call_sampler` yields one call of each class that an assertion covers. The classes are those of
   `domain.effects`, intersected with the assertion's number pattern and timetable.
3. `proof_scope` limits that to the calls that a change can affect.
4. `prover` routes each sample call with `route`, and `enforcement` refuses a change.

Invariant: every committed configuration satisfies its assertions from its commit on. The proof is
by induction, since a call that a change routes as before, and that was covered, still satisfies
them. A new input to `route` must be added to the sampler and the scope.
"""
