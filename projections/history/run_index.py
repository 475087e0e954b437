"""An index that makes the cost of a filtered page and its total independent of the log's size.

A run is a sequence of changes with the same source, model, actor and risk, whose timestamps never
decrease. A change's rank is its ordinal in its run, per object, so a count is a subtraction.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

from domain.changes.change import Change
from domain.model.entity import NIL_ID
from projections.base import copy_rows
from store.database import Connection

ANY_OBJECT = NIL_ID
"""The object id under which every change is ranked."""


def add_to_runs(connection: Connection, changes: Sequence[Change]) -> list[int]:
    """Index `changes`, and return the run of each.

    A timestamp earlier than a run's last, from clock skew between servers, starts another run.
    """
    last_times: dict[object, dict[int, datetime]] = defaultdict(dict)
    for row in connection.execute(
        "SELECT * FROM history_runs WHERE actor = ANY(%s) ORDER BY run",
        [list({change.actor.name.casefold() for change in changes})],
    ):
        key = row["source"], row["model"], row["actor"], row["risk"]
        last_times[key][row["run"]] = row["last_at"]
    runs = []
    extended_runs = {}
    for change in changes:
        key = change.source.kind, change.source.model, change.actor.name.casefold(), +change.risk
        run = next((run for run, at in last_times[key].items() if at <= change.at), change.number)
        last_times[key][run] = change.at
        extended_runs[run] = (run, *key, change.at)
        runs.append(run)
    connection.cursor().executemany(
        """INSERT INTO history_runs VALUES (%s, %s, %s, %s, %s, %s)
           ON CONFLICT (run) DO UPDATE SET last_at = excluded.last_at""",
        extended_runs.values(),
    )
    _add_ranks(connection, changes, runs)
    return runs


def _add_ranks(connection: Connection, changes: Sequence[Change], runs: Sequence[int]) -> None:
    entries = [
        (id, run, change)
        for change, run in zip(changes, runs, strict=True)
        for id in {ANY_OBJECT, *(edit.id for edit in change.edits)}
    ]
    pairs = {(id, run) for id, run, _ in entries}
    last_ranks = connection.execute(
        """SELECT id, run_id, rank FROM unnest(%b::uuid[], %b::bigint[]) AS pair (id, run_id),
           LATERAL (
               SELECT rank FROM history_ranks WHERE object = id AND run = run_id
               ORDER BY number DESC LIMIT 1
           ) AS last""",
        [[id for id, _ in pairs], [run for _, run in pairs]],
    )
    ranks = Counter({(row["id"], row["run_id"]): row["rank"] for row in last_ranks})
    rows = []
    for id, run, change in entries:
        ranks[id, run] += 1
        rows.append((id, run, change.number, change.at, ranks[id, run]))
    copy_rows(connection, "history_ranks", rows)
