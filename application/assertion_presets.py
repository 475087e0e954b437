"""Drafts the usual route assertions."""

from gettext import NullTranslations

from application.authorization import authorize
from application.configuration import ConfigurationQueries
from application.plans.service import PlanService
from application.undo.warnings import truncate_warnings
from domain.access.permissions import Actor, Permission
from domain.assertions.presets import AssertionPreset, build_preset_commands
from domain.changes.change import ChangeSource
from domain.errors import ConflictError
from domain.messages import make_message
from domain.plans.plan import Plan
from domain.plans.proposal import Proposal
from store.clock import Clock


class AssertionPresetService:
    """Turns a preset into a plan."""

    def __init__(
        self, configuration_queries: ConfigurationQueries, plans: PlanService, clock: Clock
    ) -> None:
        self._configuration_queries = configuration_queries
        self._plans = plans
        self._clock = clock

    def draft_preset(
        self,
        actor: Actor,
        source: ChangeSource,
        preset: AssertionPreset,
        translations: NullTranslations,
    ) -> Plan:
        """Draft the missing assertions of `preset` that hold. The card warns of the false ones.

        Raises:
            ConflictError: there is none to add.
        """
        authorize(actor, Permission.DRAFT)
        configuration = self._configuration_queries.get_configuration(actor)
        commands, warnings = build_preset_commands(
            configuration, preset, self._clock(), translations
        )
        if not commands:
            raise ConflictError(
                warnings[0] if warnings else make_message("There is no such assertion left to add.")
            )
        proposal = Proposal(
            commands=tuple(commands), source=source, warnings=truncate_warnings(warnings)
        )
        return self._plans.draft_plan(actor, proposal)
