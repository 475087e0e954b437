"""The in-memory state of the store, and its replay from log entries."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from domain.changes.change import TRIAL_FAILED, ChangeNote
from domain.changes.edits import Edit, apply_edits
from domain.errors import UnavailableError
from domain.messages import make_message
from domain.model.configuration import Configuration
from store.event_store import LogEntry


@dataclass(frozen=True)
class StoreState:
    """The configuration and trials after change `number`. Immutable."""

    number: int = 0
    digest: str = ""
    position: int = 0
    configuration: Configuration = field(default_factory=Configuration)
    trials: Mapping[int, datetime] = field(default_factory=dict)
    """The changes on trial, and when each reverts."""
    failed_trials: Mapping[int, ChangeNote] = field(default_factory=dict)
    """The trials that failed to revert and are not yet resolved, with the note that says why."""

    @property
    def open_trials(self) -> set[int]:
        """The changes on trial that are still in effect: running or failed."""
        return {*self.trials, *self.failed_trials}

    def apply_entry(self, entry: LogEntry, configuration: Configuration) -> "StoreState":
        """Return the state after `entry`. `configuration` is taken as is; no edit is applied."""
        change = entry.change
        trials = self.trials
        failed_trials = self.failed_trials
        if trials or failed_trials:
            ended_numbers = (change.ends_trial, *change.reverts)
            trials = {
                number: deadline
                for number, deadline in trials.items()
                if number not in ended_numbers
            }
            failed_trials = {
                number: note
                for number, note in failed_trials.items()
                if number not in ended_numbers
            }
        if change.ends_trial and change.note and change.note.topic == TRIAL_FAILED:
            failed_trials = {**failed_trials, change.ends_trial: change.note}
        if change.trial_until:
            trials = {**trials, change.number: change.trial_until}
        return StoreState(
            change.number, entry.digest, entry.position, configuration, trials, failed_trials
        )

    def replay_entries(self, entries: Iterable[LogEntry]) -> "StoreState":
        """Return the state after `entries`.

        Raises:
            LogDivergedError: an entry does not follow the one before it.
        """
        state = self

        def iter_edits() -> Iterator[Edit]:
            nonlocal state
            for entry in entries:
                if entry.previous_digest != state.digest:
                    raise LogDivergedError(entry.change.number)
                state = state.apply_entry(entry, state.configuration)
                yield from entry.change.edits

        configuration = apply_edits(self.configuration, iter_edits())
        return replace(state, configuration=configuration)


class LogDivergedError(Exception):
    """The log does not continue from this state, as after a failover that lost its tail."""


def make_corrupt_log_error() -> UnavailableError:
    return UnavailableError(make_message("The log is damaged. Run `switchbook audit verify`."))
