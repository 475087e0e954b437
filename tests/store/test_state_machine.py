"""Random commands, plans, applies, reverts and restarts on a real store."""

from collections import Counter
from contextlib import ExitStack, suppress

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from api.container import open_container
from domain.changes.edits import Command
from domain.errors import ConflictError, InvalidInputError, NotFoundError, PlanExpiredError
from domain.model.kinds import Agent, Device, Group, Queue
from store.snapshot import save_snapshot
from store.state import StoreState
from tests.support.store_harness import HOST_ACTOR, OffsetClock, StoreHarness

EXPECTED_ERRORS = (InvalidInputError, ConflictError, NotFoundError, PlanExpiredError)
NAMES = st.sampled_from(["Gate", "정문", "Lee,Ann", "${EPOCH}"])
NUMBERS = st.sampled_from(["1001", "2001", "600", "119", *map(str, range(3000, 3012))])


def sample_entity_ids(configuration, *models):
    entities = [entity for model in models for entity in configuration.all(model)]
    entities.sort(
        key=lambda entity: (getattr(entity, "number", entity.name), entity.revision, entity.memo)
    )
    return st.sampled_from([str(entity.id) for entity in entities]) if entities else st.nothing()


@st.composite
def generate_command(draw, configuration):
    def sample_ids(*models):
        return sample_entity_ids(configuration, *models)

    required, optional = {
        Device: ({"number": NUMBERS, "group": sample_ids(Group)}, {"enabled": st.booleans()}),
        Agent: ({"number": NUMBERS}, {"enabled": st.booleans()}),
        Group: ({"queue": sample_ids(Queue)}, {"recording": st.booleans()}),
        Queue: (
            {"number": NUMBERS},
            {
                "members": st.lists(sample_ids(Agent) | sample_ids(Queue), max_size=2),
                "overflow": sample_ids(Queue, Agent) | st.none(),
            },
        ),
    }[model := draw(st.sampled_from([Device, Agent, Group, Queue]))]
    required["name"] = NAMES
    op = draw(st.sampled_from(["create", "update", "update", "delete"]))
    if op == "create":
        fields = draw(st.fixed_dictionaries(required, optional=optional))
        # The memo gives objects an order that does not depend on their random ids.
        return Command(op=op, kind=model.kind, fields=fields | {"memo": str(draw(st.uuids()))})
    choices = required | optional
    changed_fields = draw(st.sets(st.sampled_from(sorted(choices)), min_size=1, max_size=2))
    fields = (
        {name: draw(choices[name]) for name in sorted(changed_fields)} if op == "update" else {}
    )
    return Command(op=op, kind=model.kind, id=draw(sample_ids(model)), fields=fields)


def dump_entities(configuration):
    return {id: entity.dump_fields() for id, entity in configuration.objects.items()}


def get_differences(edit):
    """Return the members that `edit` adds or removes, and the values of its other fields."""
    members = {*edit.before.get("members", ())} ^ {*edit.after.get("members", ())}
    return members | {(name, value) for name, value in edit.after.items() if name != "members"}


class StoreStateMachine(RuleBasedStateMachine):
    expected_errors = EXPECTED_ERRORS

    def __init__(self, settings, outcome_counts):
        super().__init__()
        self.store_settings, self.outcome_counts, self.clock, self.exit_stack = (
            settings,
            outcome_counts,
            OffsetClock(),
            ExitStack(),
        )
        self.plans, self.changes = [], []
        self.restart_store(snapshot=False)

    def teardown(self):
        self.exit_stack.close()

    def draw_commands(self, data):
        return data.draw(
            st.lists(generate_command(self.harness.configuration), min_size=1, max_size=2)
        )

    def attempt_write(self, name, write):
        """Call `write`; if it commits nothing, assert that the configuration is unchanged."""
        before = self.harness.configuration
        try:
            change = write()
        except self.expected_errors:
            change = None
        self.outcome_counts[name, bool(change)] += 1
        if change:
            self.changes.append(change)
        else:
            assert self.harness.configuration == before
        return change

    @rule(snapshot=st.booleans())
    def restart_store(self, snapshot):
        if snapshot:
            save_snapshot(self.harness.store.event_store, self.harness.container.state)
        self.exit_stack.close()
        self.harness = StoreHarness(
            self.exit_stack.enter_context(open_container(self.store_settings, clock=self.clock))
        )

    @rule(data=st.data())
    def commit_edit(self, data):
        commands = self.draw_commands(data)
        self.attempt_write("edit", lambda: self.harness.commit_commands(*commands))

    @rule(data=st.data())
    def add_plan(self, data):
        commands = self.draw_commands(data)
        with suppress(*self.expected_errors):
            self.plans.append(self.harness.draft_plan(*commands))

    @precondition(lambda self: self.plans)
    @rule(age=st.integers(0, 2), minutes=st.sampled_from([0, 0, 0, 6]))
    def apply_pending_plan(self, age, minutes):
        plan = self.plans[-1 - age % len(self.plans)]
        self.clock.advance(minutes=minutes)
        if change := self.attempt_write("apply", lambda: self.harness.apply_plan(plan)):
            for edit, planned_edit in zip(change.edits, plan.edits, strict=True):
                if edit.revision == planned_edit.revision:
                    assert edit == planned_edit
                else:
                    assert "members" in planned_edit.after
                    assert get_differences(edit) <= get_differences(planned_edit)

    @precondition(lambda self: self.changes)
    @rule(age=st.integers(0, 5))
    def revert_earlier_change(self, age):
        self.attempt_write(
            "revert",
            lambda: self.harness.revert_changes(self.changes[-1 - age % len(self.changes)]),
        )

    @rule(data=st.data())
    def check_revert_restores_entities(self, data):
        before, commands = dump_entities(self.harness.configuration), self.draw_commands(data)
        if change := self.attempt_write(
            "identity", lambda: self.harness.commit_commands(*commands)
        ):
            self.changes.append(self.harness.revert_changes(change))
            assert dump_entities(self.harness.configuration) == before

    @invariant()
    def check_replay_matches_cache_and_plans_apply_once(self):
        entries = list(self.harness.store.event_store.iter_entries())
        assert (
            StoreState().replay_entries(entries)
            == self.harness.store.state_cache.get_current_state()
        )
        applied_plan_ids = [
            entry.change.source.plan for entry in entries if entry.change.source.plan
        ]
        assert len(applied_plan_ids) == len(set(applied_plan_ids))

    @invariant()
    def check_device_list_is_current(self):
        configuration = self.harness.configuration
        listed_devices = self.harness.container.configuration.list_entities(
            HOST_ACTOR, Device.kind
        ).items
        assert listed_devices == sorted(
            configuration.all(Device), key=lambda device: int(device.number)
        )

    @invariant()
    def check_configuration_rules(self):
        configuration = self.harness.configuration
        numbers = [
            entity.number for model in (Device, Agent, Queue) for entity in configuration.all(model)
        ]
        numbers += configuration.settings.emergency_numbers
        assert len(numbers) == len(set(numbers))
        assert all(configuration.find(Group, device.group) for device in configuration.all(Device))
        assert all(configuration.find(Queue, group.queue) for group in configuration.all(Group))
        for queue in configuration.all(Queue):
            assert all(configuration.find(Agent, member) for member in queue.members)
            overflow_target = queue
            for _ in numbers:
                if isinstance(overflow_target, Queue):
                    overflow_target = (
                        overflow_target.overflow and configuration.objects[overflow_target.overflow]
                    )
            assert not isinstance(overflow_target, Queue)


def test_random_operations_preserve_store_invariants(create_store):
    outcome_counts = Counter()

    run_state_machine_as_test(
        lambda: StoreStateMachine(create_store(), outcome_counts),
        settings=hypothesis.settings(max_examples=25, stateful_step_count=40),
    )

    for step in ("edit", "apply", "revert", "identity"):
        assert outcome_counts[step, True] >= 5 and outcome_counts[step, False] >= 5, outcome_counts
