"""The per-request state and helpers that templates access as `ui`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import urlencode
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic_core import to_json

from api.http.request_context import RequestContext
from api.http.routing import get_collection_path
from api.http.session_cookie import SESSION_COOKIE
from api.web.form_controls import get_form_controls
from api.web.formatting import get_choice_label
from application.alerts.service import AlertSummary
from application.authorization import is_authorized
from domain.access.approval_policy import is_approval_required
from domain.access.permissions import Permission
from domain.alerts.alert import AlertCondition
from domain.changes import cards
from domain.changes.edits import Edit
from domain.changes.field_formatting import format_field_value
from domain.messages import Message, make_message
from domain.model.configuration import KINDS
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues, get_field_declarations
from domain.model.kinds import PBX_KINDS, Partner, Phone, Settings
from domain.model.markers import Risk
from domain.plans.change_request import Schedule
from projections.asterisk.nodes import Node
from projections.calls.live_pbx import parse_endpoint_name, parse_trunk_id
from projections.calls.queries.models import Call, CallLeg
from store.sessions import compute_csrf_token

PANEL_COOKIE = "switchbook_panel"
_UUID_PATTERN = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def get_page_path(subject: Entity | type[Entity]) -> str:
    """Return the path of an entity's page, or of a kind's list page."""
    if subject.kind not in PBX_KINDS:
        return "/accounts"
    if isinstance(subject, type):
        return get_collection_path(subject)
    return get_collection_path(type(subject)) + (
        "" if isinstance(subject, Settings) else f"/{subject.id}"
    )


def _apply_choice_labels(row: cards.CardRow) -> cards.CardRow:
    before, after = (side and get_choice_label(str(side)) for side in (row.before, row.after))
    return replace(row, before=before, after=after)


class TemplateContext:
    """One state snapshot for a page, with formatting that hides what `actor` may not read."""

    kinds = KINDS

    def __init__(self, context: RequestContext) -> None:
        self._container = context.container
        self.actor = context.actor
        self.state = context.container.configuration.get_display_state(context.actor)
        self.configuration = self.state.configuration
        self.zone = ZoneInfo(self.configuration.settings.time_zone)
        self.now = context.views.now.astimezone(self.zone)
        self.path = context.request.url.path
        self.query = context.request.query_params
        self.csrf_token = compute_csrf_token(context.request.cookies.get(SESSION_COOKIE, ""))
        self.panel_state = context.request.cookies.get(PANEL_COOKIE, "")

    @cached_property
    def live_through(self) -> int:
        """The last change that is live on every node, or 0."""
        return min(
            (node.live_change for node in self.nodes if node.live_change is not None), default=0
        )

    @cached_property
    def nodes(self) -> list[Node]:
        return self._container.pbx.list_nodes(self.actor)

    @cached_property
    def inbox_count(self) -> int:
        """The number of change requests that `actor` can approve."""
        can_review = is_authorized(self.actor, Permission.DRAFT)
        return self._container.request_queries.count_inbox(self.actor) if can_review else 0

    @cached_property
    def alert_summary(self) -> AlertSummary:
        return self._container.alerts.summarize_alerts(self.actor)

    @property
    def has_pending_purge(self) -> bool:
        is_admin = is_authorized(self.actor, Permission.ADMINISTER)
        return is_admin and bool(self._container.purges.list_pending_purges(self.actor))

    @property
    def is_pbx_connected(self) -> bool:
        return any(node.connected for node in self.nodes)

    @property
    def state_version(self) -> str:
        """A value that changes with the log's head, the PBX's progress and the open alerts."""
        alerts = self.alert_summary
        return (
            f"{self.state.digest[:16]} {self.live_through} {self.is_pbx_connected} "
            f"{alerts.open_count} {sum(alert.number for alert in alerts.unhandled)}"
        )

    def is_approval_required(self, risk: Risk) -> bool:
        return is_approval_required(self.configuration, risk)

    def get_request_schedule(self, id: UUID) -> Schedule:
        return self._container.request_queries.get_request(self.actor, id).schedule

    def explain_not_live(self, number: int) -> Message | None:
        return self._container.pbx.explain_not_live(self.actor, number)

    def get_online_usernames(self, phones: Iterable[Entity]) -> set[str] | None:
        """Return the registered SIP usernames of `phones`, or None without phones or a PBX."""
        usernames = [phone.sip_username for phone in phones if isinstance(phone, Phone)]
        if not (usernames and self.is_pbx_connected):
            return None
        return self._container.pbx.get_online_usernames(self.actor, usernames)

    def has_permission(self, permission: str) -> bool:
        return is_authorized(self.actor, Permission[permission])

    def can_read(self, kind: str) -> bool:
        return is_authorized(self.actor, Permission.READ_CONFIGURATION, kind)

    def build_url(self, path: str = "", **changes: object) -> str:
        """Return `path` or the current path, with the current query updated by `changes`."""
        query = {name: value for name, value in {**self.query, **changes}.items() if value}
        return f"{path or self.path}?{urlencode(query)}".removesuffix("?")

    def format_time(self, timestamp: datetime | None, seconds: bool = False) -> str:
        time_format = "%Y-%m-%d %H:%M:%S" if seconds else "%Y-%m-%d %H:%M"
        return timestamp.astimezone(self.zone).strftime(time_format) if timestamp else ""

    def format_datetime_input(self, timestamp: datetime | str | None) -> str:
        """Format `timestamp` for a datetime-local input: in the site's zone, with no offset."""
        if not timestamp:
            return ""
        parsed = datetime.fromisoformat(str(timestamp))
        local_time = (parsed.astimezone(self.zone) if parsed.tzinfo else parsed).replace(
            tzinfo=None
        )
        return local_time.isoformat(timespec="seconds" if local_time.second else "minutes")

    def get_entity_name(self, id: UUID | str) -> str | Message:
        entity = self.configuration.find_including_deleted(UUID(str(id)))
        return (
            (self._get_visible_title(entity) or make_message("(hidden)"))
            if entity
            else make_message("(unknown)")
        )

    def _get_visible_title(self, entity: Entity) -> str | Message | None:
        """Return the title unless it is hidden. The history shows every name, even an account's."""
        is_visible = self.can_read(entity.kind) or is_authorized(
            self.actor, Permission.READ_HISTORY
        )
        return entity.title if is_visible else None

    def format_tool_arguments(self, arguments: FieldValues) -> str:
        """Format a tool call's `arguments`, replacing ids with entity names."""
        text = ", ".join(f"{name}={to_json(value).decode()}" for name, value in arguments.items())
        return _UUID_PATTERN.sub(lambda match: str(self.get_entity_name(match[0])), text)

    def get_party_name(self, record: Call | CallLeg, number: str | None) -> str | Message | None:
        """Return the name of the device, agent or partner of `record` that has `number`."""
        parties = filter(None, (record.device, record.agent))
        candidates = [self.configuration.find_including_deleted(party.id) for party in parties]
        # An imported call has no group, and must not be matched with current partners.
        candidates += self.configuration.all(Partner) if record.group else ()
        return next(
            (
                self._get_visible_title(entity)
                for entity in candidates
                if entity and getattr(entity, "number", "") == number
            ),
            None,
        )

    def get_channel_peer_name(self, channel: str | None) -> str | Message | None:
        """Return the name of the phone or trunk of a `channel` such as PJSIP/2001-0000002a."""
        trunk_id = parse_trunk_id(channel)
        entity = (
            self.configuration.find_including_deleted(trunk_id)
            if trunk_id
            else self.configuration.find_by_unique_key(
                "sip_username", parse_endpoint_name(channel) or ""
            )
        )
        return self._get_visible_title(entity) if entity else None

    def get_entity_path(self, id: UUID | str) -> str | None:
        """Return the path of the entity's page, or None if it is deleted or not readable."""
        entity = self.configuration.objects.get(UUID(str(id)))
        return get_page_path(entity) if entity and self.can_read(entity.kind) else None

    def get_alert_path(self, condition: AlertCondition) -> str | None:
        """Return the path of the page of an alert's subject, or None if it has none."""
        if condition.kind == "change":
            return f"/history/{condition.id}"
        return self.get_entity_path(condition.id) if condition.kind in PBX_KINDS else None

    def get_subject_name(self, subject: str) -> str | Message:
        """Return the name of a silence's `subject`: an entity's id, or a name such as a node's."""
        return self.get_entity_name(subject) if _UUID_PATTERN.fullmatch(subject) else subject

    def build_card_rows(
        self, edit: Edit, names: Mapping[UUID, str] | None = None
    ) -> list[cards.CardRow]:
        """Return the card rows of `edit`, with choice values labelled as in the form."""
        rows = cards.build_card_rows(
            edit, lambda id: (names or {}).get(id) or self.get_entity_name(id)
        )
        choice_fields = {
            control.name
            for control in get_form_controls(KINDS[edit.kind])
            if control.widget == "choice"
        }
        return [_apply_choice_labels(row) if row.field in choice_fields else row for row in rows]

    def format_field_value(self, kind: str, field: str, value: Any) -> Message:
        return format_field_value(
            get_field_declarations(KINDS[kind])[field], value, self.get_entity_name
        )
