"""Reads the trials that the history projection records."""

from dataclasses import dataclass
from datetime import datetime

from domain.changes.change import TrialState
from domain.messages import Message
from projections.history.changes import load_changes
from projections.history.search import build_equality_conditions
from projections.pagination import MAX_CURSOR, Page
from store.database import Database


@dataclass(frozen=True)
class Trial:
    """The trial of one change. `failed` means that part of the change is still in effect.

    `why` describes what the revert left, in any state.
    """

    change: int
    until: datetime
    state: TrialState
    ended_by: int | None
    why: Message | None


def search_trials(
    database: Database, state: TrialState | None, after: int | None, limit: int
) -> Page[Trial]:
    """Return a page of trials, newest first, optionally only those in `state`."""
    parameters = {"state": state} if state else {}
    condition = build_equality_conditions(parameters, "state")
    trials = _select_trials(
        database,
        f"{condition} AND change < %(after)s",
        limit + 1,
        after=after or MAX_CURSOR,
        **parameters,
    )
    next_cursor = str(trials[limit - 1].change) if len(trials) > limit else None
    return Page(trials[:limit], count_trials(database, state), next_cursor)


def count_trials(database: Database, state: TrialState | None) -> int:
    """Return the number of trials in `state`, or of all trials."""
    parameters = {"state": state} if state else {}
    condition = build_equality_conditions(parameters, "state")
    (row,) = database.fetch_all(
        f"SELECT count(*) FROM history_trials WHERE {condition}", parameters
    )
    return int(row["count"])


def load_trial(database: Database, number: int) -> Trial | None:
    """Return the trial of change `number`, or None if it was never on trial."""
    return next(iter(_select_trials(database, "change = %(number)s", 1, number=number)), None)


def _select_trials(
    database: Database, condition: str, limit: int, **parameters: object
) -> list[Trial]:
    rows = database.fetch_all(
        f"SELECT * FROM history_trials WHERE {condition} ORDER BY change DESC LIMIT %(limit)s",
        parameters | {"limit": limit},
    )
    ending_numbers = [row["ended_by"] for row in rows if row["state"] not in ("running", "kept")]
    notes = {
        change.ends_trial: change.note.text
        for change in load_changes(database, ending_numbers, max_edits=0)
        if change.note
    }
    return [Trial(**row, why=notes.get(row["change"])) for row in rows]
