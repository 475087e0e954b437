"""Compares each history query with a linear scan of one seeded random log."""

import random
from contextlib import suppress
from datetime import timedelta
from itertools import pairwise
from uuid import uuid4

import pytest

from api.container import open_container
from application.audit.verification import rebuild_projections, verify_store
from domain.changes.change import ChangeSource
from domain.changes.edits import (
    apply_edits,
    make_create_command,
    make_delete_command,
    make_update_command,
)
from domain.errors import ConflictError, NotFoundError
from domain.model.kinds import PBX_KINDS, Device
from projections.history import projection
from projections.history.search import ChangeFilter
from projections.plans.projection import PlanProjection
from tests.support.store_harness import HOST_ACTOR, OffsetClock, StoreHarness

CONVERSATION_ID = uuid4()
SOURCES = [
    ChangeSource(kind="web"),
    ChangeSource(kind="assistant", model="small", conversation=CONVERSATION_ID),
    ChangeSource(kind="assistant", model="large", conversation=uuid4()),
]


@pytest.fixture(scope="module")
def random_history(create_store):
    """Yield (container, changes, states). The clock sometimes steps back, as with clock skew."""
    rng, clock = random.Random(4), OffsetClock()
    with open_container(create_store(), clock=clock) as container:
        states = {2: container.state.configuration}
        for step in range(70):
            harness = StoreHarness(
                container, HOST_ACTOR.model_copy(update={"name": rng.choice(["Ann", "Bo"])})
            )
            clock.advance(minutes=rng.choice([1, 1, 1, 1, -2]))
            devices = sorted(harness.configuration.all(Device), key=lambda device: device.number)
            create_command = make_create_command(
                Device, name="New", number=str(3000 + step), group=harness.north.id
            )
            field = {rng.choice(["name", "memo"]): str(step)}
            choices = [
                create_command,
                make_update_command(harness.north, memo=str(step)),
                make_update_command(rng.choice(devices), **field),
            ]
            choices += [make_delete_command(devices[-1])] * (len(devices) > 2)
            if step % 5 == 4:
                with suppress(ConflictError):
                    harness.revert_changes(
                        container.history.get_change(HOST_ACTOR, harness.head - rng.randrange(3))
                    )
            else:
                harness.apply_plan(
                    harness.draft_plan(rng.choice(choices), source=rng.choice(SOURCES))
                )
            states[harness.head] = harness.configuration
        yield (
            container,
            [entry.change for entry in container.store.event_store.iter_entries()],
            states,
        )


def is_filter_match(change, filter_fields):
    return all(
        {
            "source": lambda operand: change.source.kind == operand,
            "model": lambda operand: change.source.model == operand,
            "conversation": lambda operand: change.source.conversation == operand,
            "actor": lambda operand: change.actor.name.lower() == operand.lower(),
            "object": lambda operand: any(edit.id == operand for edit in change.edits),
            "risk": lambda operand: change.risk == operand,
            "since": lambda operand: change.at >= operand,
            "until": lambda operand: change.at < operand,
        }[name](value)
        for name, value in filter_fields.items()
    )


def test_filtered_pagination_returns_matching_changes_and_total(random_history):
    container, changes, _ = random_history
    rng, nonempty_count = random.Random(1), 0
    options = {
        "source": ["web", "assistant"],
        "model": ["small", "none"],
        "conversation": [CONVERSATION_ID],
        "actor": ["ann", "BO"],
        "object": [StoreHarness(container).north.id, StoreHarness(container).gate.id],
        "risk": [1, 2, 3],
        "since": [change.at for change in changes],
        "until": [change.at for change in changes],
    }
    for _ in range(150):
        names = rng.sample(list(options), rng.randrange(4))
        filter_fields = {name: rng.choice(options[name]) for name in names}
        expected = [
            change.number for change in reversed(changes) if is_filter_match(change, filter_fields)
        ]
        numbers, after = [], 2**40
        while after:
            page = container.history.list_changes(
                HOST_ACTOR, ChangeFilter(**filter_fields), int(after), 15
            )
            numbers, after = numbers + [change.number for change in page.items], page.next
            assert page.total == len(expected), filter_fields
        assert numbers == expected, filter_fields
        nonempty_count += bool(expected)
    assert nonempty_count > 80


def test_past_configuration_matches_state_after_each_change(random_history):
    container, _, states = random_history

    for number, expected in states.items():
        assert container.past.get_configuration(HOST_ACTOR, number).tables == expected.tables


def test_timestamp_resolves_to_last_change_at_or_before_it(random_history):
    container, changes, _ = random_history

    for change in changes:
        expected = max(other.number for other in changes if other.at <= change.at)
        assert container.past.resolve_change_number(HOST_ACTOR, change.at) == expected
    with pytest.raises(NotFoundError, match="history begins after"):
        container.past.resolve_change_number(HOST_ACTOR, changes[0].at - timedelta(days=1))


def test_diff_transforms_configuration_in_both_directions(random_history):
    container, _, states = random_history

    def dump_entities(configuration):
        return {
            id: entity.dump_fields()
            for id, entity in configuration.objects.items()
            if entity.kind in PBX_KINDS
        }

    for since, until in pairwise(random.Random(2).sample(list(states), 12)):
        edits = container.past.compute_diff(HOST_ACTOR, since, until).edits
        assert dump_entities(apply_edits(states[since], edits)) == dump_entities(states[until])


def test_blame_returns_last_change_of_each_field(random_history):
    container, changes, _ = random_history

    for as_of in (30, len(changes)):
        expected = {}
        for change in changes[:as_of]:
            for edit in change.edits:
                expected.setdefault(edit.id, {}).update(
                    dict.fromkeys(edit.changed_fields, change.number)
                )
        for id, fields in expected.items():
            set_by = container.past.get_blame(HOST_ACTOR, id, as_of).set_by
            assert {name: change.number for name, change in set_by.items()} == fields


def test_edit_status_matches_current_field_value(random_history):
    container, changes, _ = random_history
    current_objects, seen_states = container.state.configuration.objects, set()

    for change in changes:
        for edit_status in container.history.list_edit_statuses(HOST_ACTOR, change.number).items:
            for name, field_status in edit_status.fields.items():
                seen_states.add(field_status.state)
                if field_status.state == "in_effect":
                    current_fields = (
                        current_objects[edit_status.edit.id].dump_fields()
                        if edit_status.edit.id in current_objects
                        else {}
                    )
                    assert current_fields.get(name) == edit_status.edit.after.get(name)
                else:
                    later_change = changes[field_status.by - 1]
                    assert (
                        name in later_change.edits[0].changed_fields
                        and later_change.number > change.number
                    )
                    assert (change.number in later_change.reverts) == (
                        field_status.state == "reverted"
                    )
    assert seen_states == {"in_effect", "superseded", "reverted"}


def test_rebuild_yields_same_rows_with_different_batch_size(random_history, monkeypatch):
    container, changes, _ = random_history
    table_names = [*projection.HistoryTables.tables, *PlanProjection.tables]

    def dump_tables():
        return {
            name: sorted(map(repr, container.database.fetch_all(f"TABLE {name}")))
            for name in table_names
        }

    container.history_projection.catch_up()
    container.plan_projection.process_new_events()
    before = dump_tables()
    container.database.fetch_all(f"TRUNCATE snapshot, {', '.join(table_names)}")
    monkeypatch.setattr(projection, "EVENT_BATCH_SIZE", 7)

    assert rebuild_projections(container.database) == len(changes)
    assert dump_tables() == before
    assert verify_store(container.database, container.store.keys.public_key).findings == []


def test_truncated_projection_is_rebuilt_before_read(harness):
    history, database = harness.container.history, harness.container.database
    harness.update_entity(harness.gate, name="East Gate")
    before = history.list_changes(HOST_ACTOR, ChangeFilter(source="api"))

    tables = harness.container.history_projection.tables
    database.fetch_all(f"TRUNCATE projection_positions, {', '.join(tables)}")

    assert history.list_changes(HOST_ACTOR, ChangeFilter(source="api")) == before
