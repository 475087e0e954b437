"""Follows the log, and queues one notification for each action on a change request."""

from datetime import timedelta
from zoneinfo import ZoneInfo

from domain.alerts.alert import AlertCode, AlertCondition
from domain.alerts.notification import Notification
from domain.messages import Message, gettext_noop, make_message
from domain.plans.change_request import ActionType, ChangeRequest
from domain.plans.plan import summarize_plan
from projections.base import Projection
from store.alerts.outbox import insert_notification
from store.alerts.repository import AlertRepository
from store.database import Connection
from store.events import RequestUpdated
from store.store import Store

ALERT_LIFETIME = timedelta(days=7)
"""How long the alert of an override or of a stale request stays open unless acknowledged."""
_MAX_LISTED_EFFECTS = 5

_TITLES: dict[ActionType, str] = {
    "submitted": gettext_noop("{author} asks for a review: {summary}"),
    "scheduled": gettext_noop("{author} scheduled a change: {summary}"),
    "commented": gettext_noop("{actor} commented on the request by {author}: {summary}"),
    "approved": gettext_noop("{actor} approved the request by {author}: {summary}"),
    "released": gettext_noop("{actor} approved the overdue request by {author}: {summary}"),
    "overridden": gettext_noop("{actor} overrode the approval of {author}'s request: {summary}"),
    "rejected": gettext_noop("{actor} rejected the request by {author}: {summary}"),
    "withdrawn": gettext_noop("{author} withdrew a request: {summary}"),
    "applied": gettext_noop("The request by {author} was applied: {summary}"),
    "overdue": gettext_noop("The request by {author} missed its time: {summary}"),
    "stale": gettext_noop("The request by {author} is stale and will not be applied: {summary}"),
    "expired": gettext_noop("The request by {author} has expired: {summary}"),
}
_FAILURE_TYPES = ("overridden", "rejected", "overdue", "stale", "expired")


class RequestNotifier(Projection):
    """Its position commits with the notifications, so a restart loses and repeats none."""

    name = "request notifications"
    tables = {}  # noqa: RUF012

    def __init__(self, store: Store, alerts: AlertRepository) -> None:
        super().__init__(store.event_store)
        self._store = store
        self._alerts = alerts

    def _project_batch(self, connection: Connection, after: int, through: int) -> int:
        for stored in self._event_store.iter_events(after, [RequestUpdated.TOPIC]):
            if stored.id > through:
                break
            event = RequestUpdated.model_validate_json(stored.state)
            latest = self._store.requests.load_stream(event.originator_id).request
            request = ChangeRequest(latest.plan, latest.actions[: event.originator_version - 1])
            self._update_alerts(request)
            insert_notification(connection, self._build_notification(request))
        return through

    def _update_alerts(self, request: ChangeRequest) -> None:
        """Raise or clear the alerts that the last action of `request` implies."""
        action = request.actions[-1]
        override = request.find_action("overridden")
        if action.type == "overdue":
            self._alerts.raise_condition(
                _build_condition(AlertCode.REQUEST_OVERDUE, request, _build_title(request))
            )
        elif action.next_state and request.find_action("overdue"):
            self._alerts.clear_condition(AlertCode.REQUEST_OVERDUE, str(request.id))
        if action.type == "stale" and request.schedule.scheduled_at:
            condition = _build_condition(AlertCode.REQUEST_STALE, request, _build_title(request))
            self._alerts.raise_event(condition, ALERT_LIFETIME)
        if override and action.change:
            text = make_message(
                "{name} applied change {number} without a second person. Reason: {reason}",
                name=override.actor.name,
                number=action.change,
                reason=override.comment,
            )
            self._alerts.raise_event(
                _build_condition(AlertCode.APPROVAL_OVERRIDDEN, request, text),
                ALERT_LIFETIME,
            )

    def _build_notification(self, request: ChangeRequest) -> Notification:
        action = request.actions[-1]
        title = _build_title(request)
        scheduled_at = request.schedule.scheduled_at
        lines: list[str | Message] = [title]
        if detail := action.why or action.comment:
            lines.append(detail)
        if action.submission:
            lines += [effect.text for effect in request.plan.effects[:_MAX_LISTED_EFFECTS]]
        if scheduled_at:
            zone = ZoneInfo(self._store.state_cache.cached_state.configuration.settings.time_zone)
            local_time = f"{scheduled_at.astimezone(zone):%Y-%m-%d %H:%M %Z}"
            lines.append(make_message("Scheduled for {time}", time=local_time))
        body = make_message(
            "Change request {id}, risk {risk}", id=str(request.id), risk=int(request.plan.risk)
        )
        for line in reversed(lines):
            body = Message(template="{first}\n{rest}", values={"first": line, "rest": body})
        is_repeated_type = any(earlier.type == action.type for earlier in request.actions[:-1])
        return Notification(
            type=f"change_request.{action.type}",
            # Notifications with one key are delivered in order, but once per type.
            key=f"{request.id} {len(request.actions)}" if is_repeated_type else str(request.id),
            at=action.at,
            title=title,
            body=body,
            severity="failure" if action.type in _FAILURE_TYPES else "info",
            data={
                "id": str(request.id),
                "state": request.state,
                "author": request.author.name,
                "actor": action.actor.name,
                "risk": int(request.plan.risk),
                "summary": str(summarize_plan(request.plan)),
                "comment": action.comment,
                "why": str(action.why) if action.why else None,
                "scheduled_at": scheduled_at.isoformat() if scheduled_at else None,
                "change": action.change,
            },
        )


def _build_title(request: ChangeRequest) -> Message:
    action = request.actions[-1]
    return make_message(
        _TITLES[action.type],
        actor=action.actor.name,
        author=request.author.name,
        summary=summarize_plan(request.plan),
    )


def _build_condition(code: AlertCode, request: ChangeRequest, text: Message) -> AlertCondition:
    id = str(request.id)
    return AlertCondition(code=code, key=id, kind="change_request", id=id, text=text)
