"""The edit history of one field of one entity, used to decide whether an edit can be reverted.

An edit can be reverted only if no later edit of the field is still in force. A later edit is not in
force if it lies in a cancelled range (edits followed by a revert that restored the value before
them), or belongs to a trial that ended without being kept. `FieldHistory` finds the cancelled
ranges once, then scans backwards with a cursor that skips them.

Invariant: the cursor only moves backwards, so callers must rewind newest change first.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from domain.changes.change import TrialState
from domain.changes.edits import Edit
from domain.messages import Message, make_message

_ABSENT = object()


@dataclass(frozen=True)
class LoggedEdit:
    """An edit with the number of its change. `reverts` is sorted in ascending order."""

    change: int
    reverts: tuple[int, ...]
    edit: Edit
    trial_state: TrialState | None = None
    trial_ended_by: int | None = None

    @property
    def is_permanent(self) -> bool:
        """Whether the change was applied without a trial, or was kept."""
        return self.trial_state in (None, "kept")

    @property
    def is_on_trial(self) -> bool:
        return self.trial_state in ("running", "failed")

    def is_revert_of(self, change: int) -> bool:
        index = bisect_left(self.reverts, change)
        return self.reverts[index : index + 1] == (change,)


@dataclass(frozen=True)
class FieldStatus:
    """The status of the value that a change set. `by` is the change that replaced it."""

    state: Literal["in_effect", "superseded", "reverted"]
    by: int | None = None

    @property
    def text(self) -> Message:
        if self.by is None:
            return make_message("in effect")
        if self.state == "reverted":
            return make_message("reverted by {number}", number=self.by)
        return make_message("superseded by {number}", number=self.by)


class FieldHistory:
    """The edits of one field, oldest first. A create or delete edits every field."""

    def __init__(self, field: str, logged_edits: list[LoggedEdit]) -> None:
        self._edits = logged_edits
        self._cursor = len(logged_edits)
        self._cancels_from: dict[int, int] = {}
        """Maps the index of a revert to the first index of the range that it cancels."""
        reverted_indexes = {}
        for index, logged_edit in enumerate(logged_edits):
            if logged_edit.reverts and (indexes := self._find_reverted_indexes(index)):
                reverted_indexes[index] = indexes
                original_value = logged_edits[indexes[-1]].edit.before.get(field, _ABSENT)
                # A revert on trial may yet be undone, so it does not cancel anything.
                if (
                    original_value == logged_edit.edit.after.get(field, _ABSENT)
                    and not logged_edit.is_on_trial
                ):
                    self._cancels_from[index] = indexes[-1]
        self.expired_edits: list[LoggedEdit] = []
        """The edits of unkept trials that were skipped while rewinding."""
        self.reverted_by: dict[int, int] = {}
        """Maps a change to the change that reverted it, unless that was itself reverted."""
        for index in reversed(reverted_indexes):
            if logged_edits[index].change not in self.reverted_by:
                for reverted_index in reverted_indexes[index]:
                    self.reverted_by.setdefault(
                        logged_edits[reverted_index].change, logged_edits[index].change
                    )

    def rewind_to_change(self, change: int) -> list[LoggedEdit]:
        """Move the cursor to just before `change`, and return the blocking edits, newest first.

        Each call resumes at the cursor, so reverting many changes takes one pass.
        """
        blocking_edits: list[LoggedEdit] = []
        last_index = self._cursor
        while (logged_edit := self._edits[self._cursor - 1]).change != change:
            self._cursor -= 1
            start = self._cancels_from.get(self._cursor)
            if (
                start is not None
                and self._edits[start].change > change
                and logged_edit.is_permanent
            ):
                self._cursor = start
                continue
            is_expired = self._is_expired(self._cursor, last_index)
            (self.expired_edits if is_expired else blocking_edits).append(logged_edit)
            last_index = self._cursor
        self._cursor -= 1
        return blocking_edits

    def rewind_expired_trials(self) -> tuple[LoggedEdit | None, LoggedEdit | None]:
        """Scan back from the cursor past the edits of trials that ended unkept.

        A trial that ends while a later edit overrides its value has nothing to revert. Reverting
        the later edit must not restore that value.

        Returns:
            The oldest edit skipped, whose `before` holds the value to restore, and the edit that
                set that value. Either is None if the history has no such edit.
        """
        oldest_expired = None
        last_index = self._cursor
        index = self._cursor - 1
        while index >= 0:
            logged_edit = self._edits[index]
            if index in self._cancels_from and logged_edit.trial_state is None:
                index = self._cancels_from[index]
            elif logged_edit.edit.op == "update" and self._is_expired(index, last_index):
                self.expired_edits.append(logged_edit)
                oldest_expired, last_index = logged_edit, index
            else:
                return oldest_expired, logged_edit
            index -= 1
        return oldest_expired, None

    def _is_expired(self, index: int, last_index: int) -> bool:
        """Return True if the edit at `index` belongs to a trial that ended unkept.

        Return False if an edit up to `last_index` reverted it, or restored its value afterwards.
        """
        logged_edit = self._edits[index]
        if logged_edit.is_permanent or logged_edit.is_on_trial:
            return False
        assert logged_edit.trial_ended_by is not None
        later_edits = self._edits[index + 1 : last_index + 1]
        return not any(
            later_edit.reverts and later_edit.change >= logged_edit.trial_ended_by
            for later_edit in later_edits
        )

    def get_status(self, change: int) -> FieldStatus:
        """Return the status of the value that `change` set. This may move the cursor."""
        if change in self.reverted_by:
            return FieldStatus("reverted", self.reverted_by[change])
        blocking_edits = self.rewind_to_change(change)
        return (
            FieldStatus("superseded", blocking_edits[-1].change)
            if blocking_edits
            else FieldStatus("in_effect")
        )

    def _find_reverted_indexes(self, index: int) -> list[int]:
        """Return the indexes of the consecutive edits that the one at `index` reverts.

        They are ordered newest first. Cancelled ranges between them are skipped.
        """
        revert = self._edits[index]
        indexes = []
        while (index := index - 1) >= 0 and self._edits[index].change >= revert.reverts[0]:
            if revert.is_revert_of(self._edits[index].change):
                indexes.append(index)
            elif index in self._cancels_from:
                index = self._cancels_from[index]
            else:
                break
        return indexes


def build_field_histories(logged_edits: Iterable[LoggedEdit]) -> dict[str, FieldHistory]:
    """Return the history of each field, given one entity's `logged_edits`, oldest first."""
    by_field = defaultdict(list)
    for logged_edit in logged_edits:
        for field in logged_edit.edit.after or logged_edit.edit.before:
            by_field[field].append(logged_edit)
    return {field: FieldHistory(field, field_edits) for field, field_edits in by_field.items()}
