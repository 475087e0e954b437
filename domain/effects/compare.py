"""The entry point of the effects analysis, which the package docstring outlines."""

from datetime import datetime
from itertools import chain

from domain.changes.decision import Decision
from domain.effects.agent_calls import find_agent_call_diffs
from domain.effects.change_scope import ChangeScope
from domain.effects.descriptions import describe_effect_line
from domain.effects.device_calls import find_device_call_diffs
from domain.effects.effect import Effect, ExampleCall
from domain.effects.effect_lines import EffectLine, merge_call_class_diffs
from domain.effects.handling import find_handling_effects
from domain.effects.route_diff import Danger
from domain.effects.trunk_calls import find_trunk_call_diffs
from domain.messages import make_message
from domain.model.kinds import Phone


def compute_effects(decision: Decision, now: datetime) -> tuple[Effect, ...]:
    """Return the effects of `decision`, dangerous ones first.

    The result is empty only if no call from `now` on is routed, recorded or handled differently.
    """
    scope = ChangeScope(decision)
    if not scope.edits:
        return ()
    route_effects = (_build_effect(scope, line) for line in lines_of(scope, now))
    effects = (*route_effects, *find_handling_effects(scope, now))
    return tuple(sorted(effects, key=lambda effect: effect.danger is None))


def lines_of(scope: ChangeScope, now: datetime) -> list[EffectLine]:
    """Return the exact call classes behind each effect that is a difference in `route`."""
    finders = find_device_call_diffs, find_trunk_call_diffs, find_agent_call_diffs
    return merge_call_class_diffs(
        chain.from_iterable(find_diffs(scope, now) for find_diffs in finders)
    )


def _build_effect(scope: ChangeScope, line: EffectLine) -> Effect:
    call = line.reported[0].example
    caller = scope.before.objects.get(call.caller) or scope.after.objects[call.caller]
    example = ExampleCall(
        caller=caller.number if isinstance(caller, Phone) else str(caller.id),
        dialled=call.dialled,
        at=call.at,
        caller_number=call.caller_number,
    )
    return Effect(
        text=describe_effect_line(scope, line),
        example=None if line.danger is Danger.UNDECIDED else example,
        danger=make_message(line.danger.value) if line.danger else None,
        key=line.key,
    )
