"""Finds the effects that leave a call's path unchanged: queue members, timeouts and media."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from domain.changes.edits import Edit
from domain.effects.change_scope import ChangeScope
from domain.effects.descriptions import format_entity_names
from domain.effects.effect import Effect, ExampleCall, compute_effect_key
from domain.effects.handling_dangers import CALLER_ID_DANGER, HANDLING_RULES
from domain.messages import make_message
from domain.model.configuration import KINDS, Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import get_field_declarations
from domain.model.kinds import Agent, Device, Group, Queue, Settings
from domain.routing.caller_id import get_site_caller_id


def find_handling_effects(scope: ChangeScope, now: datetime) -> Iterator[Effect]:
    """Yield the membership effects, then one effect for each kind, field set and danger."""
    for id in sorted(scope.affected_queue_ids):
        old, new = scope.find_before_and_after(Queue, id)
        if old and new:
            yield from _find_membership_effects(scope, old, new, now)
    grouped_entities: dict[tuple[str, tuple[str, ...], str | None], list[Entity]] = defaultdict(
        list
    )
    for edit in scope.edits:
        if edit.op == "update" and (fields := _classify_changes(scope, edit)):
            entity = scope.after.objects[edit.id]
            if isinstance(entity, Device | Agent | Queue | Settings) or scope.after.count_referrers(
                edit.id
            ):
                danger = next(filter(None, fields.values()), None)
                grouped_entities[edit.kind, tuple(sorted(fields)), danger].append(entity)
    for (kind, changed_fields, danger), entities in grouped_entities.items():
        model = KINDS[kind]
        labels = {
            name: field.label
            for name, field in (
                get_field_declarations(Group) | get_field_declarations(model)
            ).items()
        }
        field_labels = tuple(
            labels.get(name) or make_message("Password") for name in changed_fields
        )
        if model is Settings:
            text = make_message("Calls are handled differently: {fields}", fields=field_labels)
        else:
            text = make_message(
                "Calls that involve {noun} {names} are handled differently: {fields}",
                noun=make_message(model.noun if len(entities) == 1 else model.plural_noun),
                names=format_entity_names(entities),
                fields=field_labels,
            )
        # Only a moved device's danger depends on state that the plan's edits do not determine.
        is_move = kind == Device.kind and not HANDLING_RULES[Group.kind].keys().isdisjoint(
            changed_fields
        )
        ids = sorted(entity.id for entity in entities)
        key = (
            compute_effect_key(changed_fields, ids, danger)
            if danger and is_move
            else compute_effect_key(changed_fields, ids)
        )
        yield Effect(
            text=text, example=None, danger=make_message(danger) if danger else None, key=key
        )


def _classify_changes(scope: ChangeScope, edit: Edit) -> dict[str, str | None]:
    """Return each handling field that `edit` changes, with its danger or None."""
    dangers = {
        name: rule(edit.before[name], edit.after[name])
        for name, rule in HANDLING_RULES.get(edit.kind, {}).items()
        if name in edit.after
    }
    old, new = scope.find_before_and_after(Device, edit.id)
    if old and new and old.group != new.group:
        old_group, new_group = scope.before.get(Group, old.group), scope.after.get(Group, new.group)
        for name, rule in HANDLING_RULES[Group.kind].items():
            if name != "caller_id" and getattr(old_group, name) != getattr(new_group, name):
                dangers[name] = rule(getattr(old_group, name), getattr(new_group, name))
        new_caller_id = get_site_caller_id(scope.after, new)
        if get_site_caller_id(scope.before, old) != new_caller_id:
            # A moved device should send its new site's caller ID, so only losing one is a danger.
            dangers.setdefault("caller_id", None if new_caller_id else CALLER_ID_DANGER)
    return dangers


def _list_enabled_members(configuration: Configuration, queue: Queue) -> list[UUID]:
    return [id for id in queue.members if configuration.get(Agent, id).enabled]


def _find_membership_effects(
    scope: ChangeScope, old: Queue, new: Queue, now: datetime
) -> Iterator[Effect]:
    before, after = (
        _list_enabled_members(scope.before, old),
        _list_enabled_members(scope.after, new),
    )
    added, removed = sorted({*after} - {*before}), sorted({*before} - {*after})
    changes = []
    if added:
        changes.append(
            make_message(
                "now rings {names}",
                names=format_entity_names(scope.after.objects[id] for id in added),
            )
        )
    if removed:
        removed_names = format_entity_names(scope.before.objects[id] for id in removed)
        changes.append(make_message("no longer rings {names}", names=removed_names))
    if not changes and before != after and new.strategy in ("linear", "rrmemory"):
        changes.append(make_message("rings its members in another order"))
    if changes:
        yield Effect(
            text=make_message("Queue {name} {news}", name=new.name, news=tuple(changes)),
            example=_make_example_queue_call(scope, old, new, before, after, now),
            key=compute_effect_key(new.id, added, removed),
        )


def _make_example_queue_call(
    scope: ChangeScope, old: Queue, new: Queue, before: list[UUID], after: list[UUID], now: datetime
) -> ExampleCall:
    """Return a call to the queue from one of its enabled members, who can always dial it."""
    retained_ids = [id for id in before if id in after]
    side, queue, members = (scope.before, old, before) if before else (scope.after, new, after)
    caller = (retained_ids or members)[0]
    agent = scope.before.find(Agent, caller) or side.get(Agent, caller)
    return ExampleCall(caller=agent.number, dialled=queue.number, at=now)
