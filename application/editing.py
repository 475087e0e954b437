"""Creates, updates and deletes entities, either immediately or as a plan."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from sys import maxsize
from uuid import UUID, uuid4

from application.changes import ChangeService
from application.configuration import ConfigurationQueries
from application.plans.service import PlanService
from domain.access.permissions import Actor
from domain.changes.change import Change, ChangeSource
from domain.changes.edits import Command, make_delete_command, make_update_command
from domain.errors import ForbiddenError, PreconditionRequiredError
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues
from domain.model.markers import Risk
from domain.plans.plan import Plan
from domain.plans.proposal import Proposal
from store.state_cache import StateCache


@dataclass(frozen=True)
class EditOptions:
    """The metadata of an edit, and the highest risk that may be committed without a plan."""

    source: ChangeSource
    reason: str = ""
    max_risk: Risk = Risk.LOW

    def build_proposal(self, commands: Iterable[Command]) -> Proposal:
        return Proposal(commands=tuple(commands), source=self.source, reason=self.reason)


@dataclass(frozen=True)
class EntitySearch:
    """Selects every entity that `ConfigurationQueries.list_entities` matches, on all pages."""

    search: str = ""
    referenced_id: UUID | None = None


EntitySelection = tuple[UUID, ...] | EntitySearch


@dataclass(frozen=True)
class CommittedEntity:
    """An entity after a write. `change` is None if the write changed nothing."""

    entity: Entity
    change: Change | None


class EditingService:
    """Builds the commands of entity edits. Drafting or committing them authorizes the actor.

    The methods that commit raise `PreconditionRequiredError` above `EditOptions.max_risk`, and
    `StaleRevisionError` if `revision` is not the stored one.
    """

    def __init__(
        self,
        configuration_queries: ConfigurationQueries,
        plans: PlanService,
        changes: ChangeService,
        state_cache: StateCache,
    ) -> None:
        self._configuration_queries = configuration_queries
        self._plans = plans
        self._changes = changes
        self._state_cache = state_cache

    def create_entity(
        self, actor: Actor, kind: str, id: UUID, fields: FieldValues, options: EditOptions
    ) -> CommittedEntity:
        command = Command(op="create", kind=kind, id=id, fields=fields)
        return self._build_committed_entity(id, self._commit_command(actor, command, options))

    def update_entity(
        self,
        actor: Actor,
        kind: str,
        id: UUID,
        revision: int,
        fields: FieldValues,
        options: EditOptions,
    ) -> CommittedEntity:
        command = Command(op="update", kind=kind, id=id, revision=revision, fields=fields)
        return self._build_committed_entity(id, self._commit_command(actor, command, options))

    def delete_entity(
        self, actor: Actor, kind: str, id: UUID, revision: int, options: EditOptions
    ) -> Change | None:
        command = Command(op="delete", kind=kind, id=id, revision=revision)
        return self._commit_command(actor, command, options)

    def set_password(
        self, actor: Actor, kind: str, id: UUID, password: str, options: EditOptions
    ) -> Change | None:
        """Commit the SIP `password` of a phone or trunk."""
        command = Command(op="update", kind=kind, id=id)
        return self._commit_command(actor, command, options, {id: password})

    def commit_or_draft_update(
        self,
        actor: Actor,
        entity: Entity,
        fields: FieldValues,
        options: EditOptions,
        password: str | None = None,
    ) -> Change | Plan | None:
        """Commit the update, or return a plan if it needs review. Return None if nothing changes.

        It needs review if its risk exceeds `options.max_risk` or the actor's role, or if it has
        warnings about an open trial or change request. A SIP `password` always needs review.
        """
        proposal = options.build_proposal([make_update_command(entity, **fields)])
        if password:
            return self._plans.draft_plan(actor, proposal, {entity.id: password})
        if (
            self._plans.has_pending_changes()
            and self._plans.preview_plan(actor, proposal).proposal.warnings
        ):
            return self._plans.draft_plan(actor, proposal)
        try:
            return self._changes.commit_proposal(actor, proposal, max_risk=options.max_risk)
        except (PreconditionRequiredError, ForbiddenError):
            return self._plans.draft_plan(actor, proposal)

    def draft_create(
        self,
        actor: Actor,
        kind: str,
        fields: FieldValues,
        options: EditOptions,
        password: str | None = None,
    ) -> Plan:
        """Draft the plan that creates an entity, with its SIP `password` if one is given."""
        id = uuid4()
        proposal = options.build_proposal([Command(op="create", kind=kind, id=id, fields=fields)])
        return self._plans.draft_plan(actor, proposal, {id: password} if password else None)

    def draft_update(
        self,
        actor: Actor,
        kind: str,
        selection: EntitySelection,
        fields: FieldValues,
        options: EditOptions,
    ) -> Plan:
        """Draft the plan that sets `fields` on every entity in `selection`."""
        entities = self._select_entities(actor, kind, selection)
        commands = (make_update_command(entity, **fields) for entity in entities)
        return self._plans.draft_plan(actor, options.build_proposal(commands))

    def draft_delete(
        self, actor: Actor, kind: str, selection: EntitySelection, options: EditOptions
    ) -> Plan:
        commands = map(make_delete_command, self._select_entities(actor, kind, selection))
        return self._plans.draft_plan(actor, options.build_proposal(commands))

    def draft_password(
        self, actor: Actor, kind: str, id: UUID, password: str, options: EditOptions
    ) -> Plan:
        """Draft the plan that sets the SIP `password` of a phone or trunk."""
        command = make_update_command(self._configuration_queries.get_entity(actor, kind, id))
        return self._plans.draft_plan(actor, options.build_proposal([command]), {id: password})

    def _select_entities(self, actor: Actor, kind: str, selection: EntitySelection) -> list[Entity]:
        if isinstance(selection, EntitySearch):
            return self._configuration_queries.list_entities(
                actor, kind, selection.search, selection.referenced_id, limit=maxsize
            ).items
        return self._configuration_queries.get_entities(actor, kind, selection)

    def _commit_command(
        self,
        actor: Actor,
        command: Command,
        options: EditOptions,
        passwords: Mapping[UUID, str] | None = None,
    ) -> Change | None:
        proposal = options.build_proposal([command])
        return self._changes.commit_proposal(actor, proposal, passwords, options.max_risk)

    def _build_committed_entity(self, id: UUID, change: Change | None) -> CommittedEntity:
        # A concurrent change may already have deleted the entity.
        entity = self._state_cache.cached_state.configuration.find_including_deleted(id)
        assert entity
        return CommittedEntity(entity, change)
