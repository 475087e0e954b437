"""Decides whether later changes make a plan stale, or merge with its edits."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from uuid import UUID

from domain.changes.edits import Command, Edit
from domain.changes.merging import is_mergeable, rebase_edit
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.plans.plan_scope import PlanScope
from domain.plans.proposal import Proposal


@dataclass(frozen=True)
class PlanDependencies:
    """What a plan assumes of the configuration. It is much smaller than the plan."""

    revisions: dict[UUID, int | None]
    """The revision of each entity that the plan edits, at the time of drafting."""
    scope: PlanScope | None
    mergeable_edits: tuple[Edit, ...]

    @classmethod
    def from_proposal(cls, proposal: Proposal, edits: tuple[Edit, ...]) -> "PlanDependencies":
        """A revert or a restore promises exact earlier values, so its edits are never merged."""
        is_undo = proposal.reverts or proposal.restore_target is not None
        return cls(
            {command.id: command.revision for command in proposal.commands if command.id},
            proposal.scope,
            () if is_undo else tuple(filter(is_mergeable, edits)),
        )

    def list_changed_entities(self, configuration: Configuration) -> list[Entity]:
        """Return the entities, deleted ones included, whose revision differs from `revisions`."""
        return [
            entity
            for id, revision in self.revisions.items()
            if (entity := configuration.find_including_deleted(id)) and entity.revision != revision
        ]

    def rebase_edits(self, configuration: Configuration) -> dict[UUID, Edit]:
        """Return, by entity id, the edits that merge with later changes to their entities."""
        return {
            edit.id: rebased_edit
            for edit in self.mergeable_edits
            if (entity := configuration.objects.get(edit.id))
            and entity.revision >= edit.revision
            and (rebased_edit := rebase_edit(edit, entity))
        }

    def is_scope_stale(self, configuration: Configuration) -> bool:
        """Return True if the scope has a later edit, other than of a rebased edit's entity."""
        if self.scope is None:
            return False
        merged_counts: Counter[str] = Counter()
        for id, edit in self.rebase_edits(configuration).items():
            merged_counts[edit.kind] += edit.revision - 1 - (self.revisions[id] or 0)
        return self.scope.is_stale(configuration, merged_counts)

    def is_stale(self, configuration: Configuration) -> bool:
        changed_ids = {entity.id for entity in self.list_changed_entities(configuration)}
        has_conflicts = bool(changed_ids - self.rebase_edits(configuration).keys())
        return has_conflicts or self.is_scope_stale(configuration)


def rebase_command(command: Command, rebased_edits: Mapping[UUID, Edit]) -> Command:
    """Return the command that produces its entity's edit in `rebased_edits`, or else `command`."""
    if command.id and (edit := rebased_edits.get(command.id)):
        return command.model_copy(update={"revision": edit.revision - 1, "fields": edit.after})
    return command
