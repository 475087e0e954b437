"""The state that a plan depends on besides the entities that it edits."""

from collections import Counter
from collections.abc import Iterable, Mapping

from domain.frozen_model import FrozenModel
from domain.model.configuration import Configuration
from domain.model.field_declarations import FieldValues


class UndoRequest(FrozenModel):
    """The arguments of an undo, so that it can be drafted again on a later state."""

    numbers: tuple[int, ...] = ()
    filter: FieldValues | None = None
    skip_conflicts: bool = False
    with_later: bool = False
    drafted_on: int
    """The last change at drafting. A later one that matches `filter` makes the plan stale."""
    pending_trials: tuple[int, ...] = ()
    """The open trials whose values the undo restores. The plan is stale once one has ended."""


class PlanScope(FrozenModel):
    """A plan's additional dependencies. Its field names are part of the stored format."""

    edit_counts: dict[str, int] = {}  # noqa: RUF012
    """For each kind that the plan covers in full, the number of edits of its objects so far."""
    undo: UndoRequest | None = None

    @classmethod
    def from_kinds(cls, kinds: Iterable[str], configuration: Configuration) -> "PlanScope":
        """Return the scope of a plan that determines every object of `kinds`, edited or not."""
        return cls(edit_counts=_count_edits(kinds, configuration))

    def is_stale(self, configuration: Configuration, merged_counts: Mapping[str, int]) -> bool:
        """Return True if a covered kind has more edits since drafting than in `merged_counts`."""
        counts = {
            kind: count + merged_counts.get(kind, 0) for kind, count in self.edit_counts.items()
        }
        return bool(counts) and counts != _count_edits(counts, configuration)


def _count_edits(kinds: Iterable[str], configuration: Configuration) -> dict[str, int]:
    """Return the total number of edits so far for each of `kinds`.

    Each edit increments one revision, and a deleted entity keeps its revision.
    """
    deleted_revisions: Counter[str] = Counter()
    for entity in configuration.deleted.values():
        deleted_revisions[entity.kind] += entity.revision
    return {
        kind: deleted_revisions[kind]
        + sum(entity.revision for entity in configuration.tables[kind].values())
        for kind in kinds
    }
