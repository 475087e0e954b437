"""The JSON response models of traces, edit statuses, blame, diffs, trials and listed plans."""

from dataclasses import dataclass
from datetime import datetime
from gettext import NullTranslations
from uuid import UUID

from pydantic import BaseModel

from api.views.common import (
    ActorView,
    ChangeView,
    EditView,
    PlanView,
    ViewBuilder,
    build_actor_view,
    build_edit_views,
    serialize_entity,
)
from application.audit.service import ChangeTrace
from application.history.past import Blame, ConfigurationDiff
from application.history.queries import EditStatus
from domain.changes import cards
from domain.changes.change import ChangeSource, TrialState
from domain.messages import make_message
from domain.model.field_declarations import FieldValues
from domain.model.markers import Risk
from domain.plans.plan import PlanOutcome, PlanState
from projections.history.trials import Trial
from projections.plans.projection import ListedPlan
from store.hash_chain.verifier import VerificationReport


class TrialView(BaseModel):
    """`failed`: the change could not be reverted and is still in effect. `why` has the cause."""

    change: int
    until: datetime
    state: TrialState
    ended_by: int | None
    why: str | None


class PlanOutcomeView(BaseModel):
    """How a plan ended. `typed` is the confirmation phrase, and `why` the error, if any."""

    at: datetime
    actor: ActorView
    change: int | None
    typed: str | None
    why: str | None


class TraceView(ChangeView):
    """`plan` is the card as shown. It and `applied` need the right to read that plan."""

    plan: PlanView | None
    applied: PlanOutcomeView | None
    trial: TrialView | None
    live_at: datetime | None


class FieldStatusView(BaseModel):
    """Whether a field's edit is in effect, or was superseded or reverted by change `by`."""

    state: str
    by: int | None
    text: str


class EditStatusView(EditView):
    """An edit, with the status of each of its fields."""

    standing: dict[str, FieldStatusView]


class FieldBlameView(BaseModel):
    """The change that set a field."""

    change: int
    at: datetime
    actor: ActorView
    source: ChangeSource
    reason: str


class BlameView(BaseModel):
    """An object, with the change that set each of its fields."""

    kind: str
    deleted: bool
    object: FieldValues
    set_by: dict[str, FieldBlameView]


class DiffView(BaseModel):
    """The net edits between the configurations after changes `since` and `until`."""

    since: int
    until: int
    changes: list[EditView]


class ListedPlanView(BaseModel):
    """A plan without its card."""

    id: UUID
    state: PlanState
    risk: Risk
    summary: str
    change_count: int
    owner: ActorView
    source: ChangeSource
    reason: str
    drafted_at: datetime
    expires_at: datetime
    ending: PlanOutcomeView | None


class VerificationFindingView(BaseModel):
    """One integrity violation, and the change that it concerns, if known."""

    change: int | None
    detail: str


class VerificationReportView(BaseModel):
    """The result of verifying the log. `whole` is true if there are no findings."""

    whole: bool
    changes: int
    events: int
    findings: list[VerificationFindingView]


def get_public_field_name(name: str) -> str:
    """Return the name under which users see the stored field `name`."""
    return "password" if name == "credential" else name


def build_diff_view(diff: ConfigurationDiff) -> DiffView:
    return DiffView(since=diff.since, until=diff.until, changes=build_edit_views(diff.edits))


def build_verification_report_view(
    report: VerificationReport, translations: NullTranslations
) -> VerificationReportView:
    findings = [
        VerificationFindingView(change=finding.change, detail=finding.message.render(translations))
        for finding in report.findings
    ]
    return VerificationReportView(
        whole=report.is_valid, changes=report.changes, events=report.events, findings=findings
    )


@dataclass(frozen=True)
class HistoryViewBuilder:
    """Builds the history's response models."""

    views: ViewBuilder

    def build_trace_view(self, trace: ChangeTrace) -> TraceView:
        plan = trace.plan
        return TraceView(
            **dict(self.views.build_change_view(trace.change, trace.live)),
            plan=self.views.build_plan_view(plan) if plan else None,
            applied=self._build_outcome_view(plan.ending if plan else None),
            trial=self.build_trial_view(trace.trial) if trace.trial else None,
            live_at=trace.live_at,
        )

    def build_trial_view(self, trial: Trial) -> TrialView:
        return TrialView(**vars(trial) | {"why": self.views.render_message(trial.why)})

    def build_edit_status_view(self, edit_status: EditStatus) -> EditStatusView:
        fields = {
            get_public_field_name(name): FieldStatusView(
                state=status.state, by=status.by, text=status.text.render(self.views.translations)
            )
            for name, status in edit_status.fields.items()
        }
        return EditStatusView(**dict(build_edit_views([edit_status.edit])[0]), standing=fields)

    def build_blame_view(self, blame: Blame) -> BlameView:
        set_by = {
            get_public_field_name(name): FieldBlameView(
                change=change.number,
                at=change.at,
                actor=build_actor_view(change.actor),
                source=change.source,
                reason=change.reason,
            )
            for name, change in blame.set_by.items()
        }
        entity = blame.entity
        return BlameView(
            kind=entity.kind, deleted=blame.deleted, object=serialize_entity(entity), set_by=set_by
        )

    def build_listed_plan_view(self, plan: ListedPlan) -> ListedPlanView:
        first_edit = plan.first_edit
        counts = plan.operation_counts
        summary = (
            cards.summarize_change(first_edit, counts)
            if first_edit
            else make_message("Nothing changes.")
        )
        rendered_fields = {
            "summary": summary.render(self.views.translations),
            "change_count": plan.edit_count,
            "owner": build_actor_view(plan.owner),
            "ending": self._build_outcome_view(plan.ending),
        }
        return ListedPlanView.model_validate(dict(plan) | rendered_fields)

    def _build_outcome_view(self, outcome: PlanOutcome | None) -> PlanOutcomeView | None:
        if outcome is None:
            return None
        rendered_fields = {
            "actor": build_actor_view(outcome.actor),
            "why": self.views.render_message(outcome.why),
        }
        return PlanOutcomeView.model_validate(dict(outcome) | rendered_fields)
