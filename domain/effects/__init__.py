"""Computes the exact difference that a change makes to `route`, for all callers, numbers and times.

Calls cannot be enumerated, so they are partitioned into equivalence classes:

1. `change_scope` finds the entities whose routing the edits can affect.
2. `device_calls`, `agent_calls` and `trunk_calls` partition callers, numbers and times into
   classes whose members are routed alike, both before and after the change.
3. `route_diff` routes one sample call of each class on both configurations.
4. `effect_lines` merges classes with equal differences, and `descriptions` formats them.

`handling` adds the changes that keep a call's path but alter how it rings or connects.

Invariant: a call's route differs if and only if the call is in a reported or implied class. If
outbound patterns are too complex to compare, the effect is `Danger.UNDECIDED` instead. A new input
to `route` must be added to the scope and to the class keys, or effects are missed.
"""

from domain.effects.compare import compute_effects
from domain.effects.effect import Effect, ExampleCall

__all__ = ["Effect", "ExampleCall", "compute_effects"]
