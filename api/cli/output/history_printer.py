"""Prints changes, plans, trials, diffs, blame and past objects."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import BaseModel
from typer import echo

from api.cli.output.plan_printer import format_card_row, print_plan
from api.cli.shell import print_message, render_message
from api.views.common import ChangeView, build_page_view
from api.views.history import ListedPlanView, TrialView, get_public_field_name
from application.audit.service import ChangeTrace
from application.history.past import Blame, ConfigurationDiff
from application.history.queries import EditStatus
from domain.changes import cards
from domain.changes.change import Change
from domain.changes.edits import Edit
from domain.changes.field_formatting import format_field_value
from domain.messages import Message, make_message, make_plural_message
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import get_field_declarations
from domain.revert.field_history import FieldStatus
from projections.pagination import Page

ItemT = TypeVar("ItemT")
ViewT = TypeVar("ViewT", bound=BaseModel)


def print_page(
    page: Page[ItemT],
    build_view: Callable[[ItemT], ViewT],
    format_line: Callable[[ViewT], str],
    as_json: bool,
) -> None:
    """Print `page` as JSON, or as one line per item and a hint for the next page."""
    page_view = build_page_view(page, build_view)
    if as_json:
        echo(page_view.model_dump_json())
        return
    for item in page_view.items:
        echo(format_line(item))
    if page.next:
        print_message(
            make_message(
                "{total} in all. For more: --after {next}", total=page.total, next=page.next
            )
        )
    elif not page.items:
        print_message(make_message("Nothing matches."))


def print_entity_list(entities: Sequence[Entity]) -> None:
    for entity in entities:
        echo(f"{entity.id}  {getattr(entity, 'number', ''):<8}  {entity.title}")


@dataclass(frozen=True)
class HistoryPrinter:
    """Formats the history with the object names and the time zone of `configuration`."""

    configuration: Configuration

    def format_change_line(self, change: ChangeView) -> str:
        prefix = self._format_change_prefix(change)
        revert_marker = " ↩" if change.reverts else ""
        line = f"{prefix}{change.risk:d}  {change.summary}{revert_marker}"
        if change.review and change.review.override_reason:
            line += f"  [{render_message(make_message('Emergency override'))}]"
        return line

    def format_plan_line(self, plan: ListedPlanView) -> str:
        actor_label = f"{plan.owner.name} ({plan.source.kind})"
        rejection_suffix = f" ({plan.ending.why})" if plan.ending and plan.ending.why else ""
        summary = plan.summary + rejection_suffix
        timestamp = self._format_time(plan.drafted_at)
        return f"{plan.id}  {timestamp}  {actor_label:<24} {plan.state:<9}  {summary}"

    def format_trial_line(self, trial: TrialView) -> str:
        until = self._format_time(trial.until)
        return f"{trial.change:>6}  {until}  {trial.state}  {trial.why or ''}".rstrip()

    def print_edit(
        self, edit: Edit, field_statuses: Mapping[str, FieldStatus] | None = None
    ) -> None:
        notes = {
            get_public_field_name(name): status.text
            for name, status in (field_statuses or {}).items()
        }
        print_message(cards.describe_edit(edit))
        for row in cards.build_card_rows(edit, self._get_entity_name):
            note = f"  [{render_message(notes[row.field])}]" if row.field in notes else ""
            echo(f"  {format_card_row(row)}{note}")

    def print_diff(self, diff: ConfigurationDiff) -> None:
        for edit in diff.edits:
            self.print_edit(edit)
        if not diff.edits:
            print_message(make_message("Nothing differs."))

    def print_entity(self, entity: Entity, notes: Mapping[str, str] | None = None) -> None:
        """Print one line per field, each prefixed with the field's entry in `notes`."""
        print_message(entity.display_name)
        values = entity.dump_fields()
        lines = {}
        for name, field in get_field_declarations(type(entity)).items():
            value = format_field_value(field, values[name], self._get_entity_name)
            lines[name] = f"{render_message(field.label)}: {render_message(value)}"
        if notes and values.get("credential"):
            label = render_message(make_message("Password"))
            lines["credential"] = f"{label}: {render_message(make_message('(hidden)'))}"
        for name, line in lines.items():
            echo(f"  {notes.get(name, '') if notes else ''}{line}")

    def print_blame(self, blame: Blame) -> None:
        notes = {name: self._format_change_prefix(change) for name, change in blame.set_by.items()}
        self.print_entity(blame.entity, notes)
        if blame.deleted:
            print_message(
                make_message(
                    "It was deleted by change {number}.", number=blame.set_by["name"].number
                )
            )

    def print_trace(self, trace: ChangeTrace, edit_statuses: Page[EditStatus]) -> None:
        change = trace.change
        source = change.source
        trial = trace.trial
        outcome = trace.plan.ending if trace.plan else None
        actor = change.actor
        review = change.review
        trace_fields: Sequence[tuple[Message, object]] = (
            (make_message("Change"), change.number),
            (make_message("Time"), self._format_time(change.at)),
            (make_message("By"), f"{actor.name} ({actor.role}, {actor.via})"),
            (make_message("Source"), source.kind),
            (make_message("Risk"), int(change.risk)),
            (make_message("Reason"), _quote_text(change.reason)),
            (
                make_message("Approved by"),
                review and review.approved_by and review.approved_by.name,
            ),
            (make_message("Emergency override"), review and _quote_text(review.override_reason)),
            (make_message("Reverts"), ", ".join(map(str, change.reverts))),
            (make_message("Note"), change.note and render_message(change.note.text)),
            (make_message("Request"), _quote_text(source.request)),
            (make_message("Tools"), ", ".join(source.tools)),
            (make_message("Model"), source.model),
            (make_message("Prompt version"), source.prompt_version),
            (make_message("Conversation"), source.conversation),
            (make_message("Phrase typed"), outcome and _quote_text(outcome.typed)),
            (make_message("Trial"), trial and f"{trial.state}, {self._format_time(trial.until)}"),
            (make_message("Trial failed"), trial and trial.why and render_message(trial.why)),
            (
                make_message("Live"),
                self._format_time(trace.live_at)
                if trace.live_at
                else render_message(make_message("not yet")),
            ),
        )
        for name, value in trace_fields:
            if value:
                echo(f"{render_message(name)}: {value}")
        echo()
        for status in edit_statuses.items:
            self.print_edit(status.edit, status.fields)
        if omitted_count := edit_statuses.total - len(edit_statuses.items):
            print_message(
                make_plural_message("and {count} more", "and {count} more", omitted_count)
            )
        if trace.plan:
            echo()
            print_message(make_message("The card as it was shown:"))
            print_plan(trace.plan)

    def _format_change_prefix(self, change: Change | ChangeView) -> str:
        actor_label = f"{change.actor.name} ({change.source.kind})"
        return f"{change.number:>6}  {self._format_time(change.at)}  {actor_label:<24} "

    def _get_entity_name(self, id: UUID) -> str | Message | None:
        return entity.title if (entity := self.configuration.find_including_deleted(id)) else None

    def _format_time(self, timestamp: datetime) -> str:
        time_zone = ZoneInfo(self.configuration.settings.time_zone)
        return f"{timestamp.astimezone(time_zone):%Y-%m-%d %H:%M:%S}"


def _quote_text(text: str | None) -> str | None:
    """Quote user text, so that a line break in it cannot forge another line of the trace."""
    return json.dumps(text, ensure_ascii=False) if text else None
