"""Random overlapping trials, compared with a model: a field has its newest surviving write."""

import random
from dataclasses import dataclass
from datetime import timedelta

import pytest

from domain.changes.edits import make_update_command
from domain.errors import ConflictError
from domain.revert.inverse import RevertBlockedError
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

FIELDS = [("gate", "location"), ("gate", "memo"), ("kim", "memo")]
STEP_COUNT = 40


@dataclass
class FieldWrite:
    change: object
    values: dict
    deadline: int | None
    can_undo: bool = True


class TrialModel:
    def __init__(self, harness, seed):
        self.harness, self.random, self.minute = harness, random.Random(seed), 0
        self.original_values, self.writes = self.read_values(), []

    def read_values(self):
        return {key: getattr(getattr(self.harness, key[0]), key[1]) for key in FIELDS}

    def get_expected_values(self):
        return self.original_values | {
            key: value for write in self.writes for key, value in write.values.items()
        }

    def list_running_trials(self):
        return [write for write in self.writes if write.deadline is not None]

    def apply_values(self, values, minutes=None):
        commands = [
            make_update_command(getattr(self.harness, name), **{field: value})
            for (name, field), value in values.items()
        ]
        trial_duration = minutes and timedelta(minutes=minutes)
        change = self.harness.apply_plan(
            self.harness.draft_plan(*commands), trial_duration=trial_duration
        )
        self.writes.append(FieldWrite(change, values, minutes and self.minute + minutes))

    def choose_fields(self):
        return self.random.sample(FIELDS, self.random.randint(1, 2))

    def start_trial(self):
        """Values repeat, so that a trial may set a field back to an earlier value."""
        current_values = self.get_expected_values()
        values = {
            key: self.random.choice(
                sorted({"x", "y", self.original_values[key]} - {current_values[key]})
            )
            for key in self.choose_fields()
        }
        self.apply_values(values, 60 * self.random.randint(1, 5))

    def edit_permanently(self):
        self.apply_values(dict.fromkeys(self.choose_fields(), f"permanent {self.harness.head}"))

    def keep_trial(self):
        if running_trials := self.list_running_trials():
            write = self.random.choice(running_trials)
            self.harness.container.trials.keep_change(HOST_ACTOR, API_SOURCE, write.change.number)
            write.deadline, write.can_undo = None, False

    def undo_change(self):
        if not (candidates := [write for write in self.writes[-3:] if write.can_undo]):
            return
        write = self.random.choice(candidates)
        index, values_before = self.writes.index(write), self.get_expected_values()
        if any(write.values.keys() & later.values.keys() for later in self.writes[index + 1 :]):
            with pytest.raises(RevertBlockedError):
                self.harness.revert_changes(write.change)
            return
        del self.writes[index]
        if self.get_expected_values() != values_before:
            self.harness.revert_changes(write.change)
            return
        self.writes.insert(index, write)
        with pytest.raises(ConflictError, match="nothing to revert"):
            self.harness.revert_changes(write.change)

    def advance_clock(self):
        self.minute += 60
        self.harness.store.clock.advance(minutes=60)
        self.harness.container.trials.revert_due_trials()
        self.writes = [
            write for write in self.writes if write.deadline is None or write.deadline > self.minute
        ]

    def check_store(self):
        assert self.read_values() == self.get_expected_values()
        assert {*self.harness.container.state.trials} == {
            write.change.number for write in self.list_running_trials()
        }
        assert not self.harness.container.state.failed_trials


@pytest.mark.parametrize("seed", range(4))
def test_field_has_newest_write_not_reverted_or_expired(harness, seed):
    model = TrialModel(harness, seed)
    weights = {
        model.start_trial: 6,
        model.advance_clock: 4,
        model.undo_change: 3,
        model.edit_permanently: 1,
        model.keep_trial: 1,
    }

    for action in model.random.choices(list(weights), list(weights.values()), k=STEP_COUNT):
        action()
        model.check_store()
    while model.list_running_trials():
        model.advance_clock()
        model.check_store()
