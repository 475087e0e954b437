"""Use cases of alerts: list, acknowledge and silence them, and test their delivery."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated
from uuid import UUID, uuid4

from pydantic import Field

from application.alerts.delivery import NotificationSender
from application.authorization import authorize, is_authorized
from domain.access.permissions import Actor, Permission
from domain.alerts.alert import ALERT_POLICIES, Alert, AlertCode, AlertState, Silence
from domain.alerts.notification import Notification
from domain.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message
from domain.model.values import SingleLineText
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from store.alerts.outbox import DestinationStatus, NotificationOutbox
from store.alerts.repository import AlertRepository
from store.reader import StoreReader
from store.session_passwords import include_session_password

logger = logging.getLogger(__name__)

MAX_SILENCE_MINUTES = 30 * 24 * 60
MAX_SILENCES = 1000
_MAX_SUMMARIZED_ALERTS = 3


class SilenceRequest(FrozenModel):
    """Silences the alerts of `code` about `subject`. An omitted one matches any."""

    minutes: int = Field(ge=1, le=MAX_SILENCE_MINUTES)
    code: AlertCode | None = None
    subject: Annotated[SingleLineText, Field(min_length=1)] | None = None
    """An object's id, number or name, or an open alert's `id`. A group covers its devices."""
    reason: SingleLineText = ""


@dataclass(frozen=True)
class ListedAlert:
    """An alert, with the end of the last silence that covers it."""

    alert: Alert
    silenced_until: datetime | None


@dataclass(frozen=True)
class AlertSummary:
    """What every page shows."""

    open_count: int
    unhandled: list[Alert]
    """The first few that are neither acknowledged nor silenced. Emergency calls come first."""


@dataclass(frozen=True)
class DeliveryResult:
    """The outcome of a test notification at one destination."""

    name: str
    error: Message | None


class AlertService:
    """A role sees only the alerts whose subject it may read. Nothing here is in the log."""

    def __init__(
        self,
        store: StoreReader,
        alerts: AlertRepository,
        outbox: NotificationOutbox,
        create_senders: Callable[[], Sequence[NotificationSender]],
    ) -> None:
        self._store = store
        self._alerts = alerts
        self._outbox = outbox
        self._create_senders = create_senders

    def list_alerts(
        self,
        actor: Actor,
        state: AlertState = "open",
        after: int | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
    ) -> Page[ListedAlert]:
        """Return a page of the alerts in `state`, newest first."""
        codes = _list_readable_codes(actor)
        alerts = self._alerts.list_alerts(codes, state, after, limit + 1)
        if not (alerts or after):
            return Page([], 0, None)
        counts = self._alerts.count_alerts(state)
        silences = self._alerts.list_silences()
        return Page(
            [_attach_silence(alert, silences) for alert in alerts[:limit]],
            sum(counts[code] for code in codes),
            str(alerts[limit - 1].number) if alerts[limit:] else None,
        )

    def summarize_alerts(self, actor: Actor) -> AlertSummary:
        page = self.list_alerts(actor)
        unhandled = [
            listed.alert
            for listed in page.items
            if not (listed.alert.acknowledged_at or listed.silenced_until)
        ]
        unhandled.sort(key=lambda alert: alert.condition.code is not AlertCode.EMERGENCY_CALL)
        return AlertSummary(page.total, unhandled[:_MAX_SUMMARIZED_ALERTS])

    def acknowledge_alert(self, actor: Actor, number: int) -> ListedAlert:
        """Record that `actor` is handling alert `number`. An event's alert is cleared by this.

        Repeating it, or acknowledging a cleared alert, changes nothing.

        Raises:
            NotFoundError: there is no such alert that `actor` may read.
        """
        authorize(actor, Permission.MANAGE_ALERTS)
        self._get_alert(actor, number)
        self._alerts.acknowledge_alert(number, actor.name)
        logger.info("%s acknowledged alert %s", actor.name, number)
        return _attach_silence(self._get_alert(actor, number), self._alerts.list_silences())

    def list_silences(self, actor: Actor) -> list[Silence]:
        """Return the silences in effect whose code and subject `actor` may read."""
        codes = (None, *_list_readable_codes(actor))
        return [
            silence
            for silence in self._alerts.list_silences()
            if silence.code in codes and self._can_read_subject(actor, silence.subject)
        ]

    def create_silence(self, actor: Actor, request: SilenceRequest) -> Silence:
        """Postpone the notifications that `request` matches. The alerts stay visible.

        Raises:
            ForbiddenError: the silence would cover alerts that `actor` may not read.
            InvalidInputError: the code cannot be silenced, or there are too many silences.
            NotFoundError: `request.subject` names nothing.
        """
        _authorize_silence(actor, request.code)
        if request.code and not ALERT_POLICIES[request.code].can_be_silenced:
            raise InvalidInputError(
                make_message("Alerts of code {code} cannot be silenced.", code=request.code.value),
                field="code",
            )
        if len(self._alerts.list_silences()) >= MAX_SILENCES:
            raise InvalidInputError(
                make_message("There are already {limit} silences. End some.", limit=MAX_SILENCES)
            )
        secrets = include_session_password(self._store.secret_store.get_search(), actor)
        silence = self._alerts.create_silence(
            request.code,
            request.subject and self._resolve_subject(actor, request.subject),
            timedelta(minutes=request.minutes),
            actor.name,
            secrets.redact_text(request.reason),
        )
        logger.info(
            "%s silenced %s alerts of %s until %s",
            actor.name,
            silence.code or "all",
            silence.subject or "every subject",
            silence.until,
        )
        return silence

    def end_silence(self, actor: Actor, number: int) -> None:
        """End silence `number`, so that the alerts which are still open are sent.

        Raises:
            ForbiddenError: the silence covers alerts that `actor` may not read.
            NotFoundError: no such silence is in effect.
        """
        authorize(actor, Permission.MANAGE_ALERTS)
        silences = {silence.number: silence for silence in self.list_silences(actor)}
        if number not in silences:
            raise NotFoundError(make_message("There is no silence {number}.", number=number))
        _authorize_silence(actor, silences[number].code)
        self._alerts.delete_silence(number)
        logger.info("%s ended silence %s", actor.name, number)

    def list_destinations(self, actor: Actor) -> list[DestinationStatus]:
        authorize(actor, Permission.ADMINISTER)
        return self._outbox.list_destinations()

    def send_test_notification(self, actor: Actor) -> list[DeliveryResult]:
        """Send a notification to each of this process's destinations now, without a retry.

        Raises:
            ConflictError: this process has no destination.
        """
        authorize(actor, Permission.ADMINISTER)
        senders = self._create_senders()
        if not senders:
            raise ConflictError(
                make_message("Alerts are not sent anywhere. Set SWITCHBOOK_NOTIFY_URLS.")
            )
        notification = Notification(
            type="notification.test",
            key=uuid4().hex,
            at=self._store.clock(),
            title=make_message("Test notification"),
            body=make_message("{name} sent this test. Alerts will arrive here.", name=actor.name),
            data={"actor": actor.name},
        )
        return [_try_sending(sender, notification) for sender in senders]

    def _get_alert(self, actor: Actor, number: int) -> Alert:
        alert = self._alerts.find_alert(number)
        if alert is None or alert.condition.code not in _list_readable_codes(actor):
            raise NotFoundError(make_message("There is no alert {number}.", number=number))
        return alert

    def _can_read_subject(self, actor: Actor, subject: str | None) -> bool:
        try:
            id = UUID(subject or "")
        except ValueError:  # Every subject, or one that is no entity, such as a node.
            return True
        entity = self._store.state_cache.cached_state.configuration.find_including_deleted(id)
        return entity is None or is_authorized(actor, Permission.READ_CONFIGURATION, entity.kind)

    def _resolve_subject(self, actor: Actor, subject: str) -> str:
        open_alerts = self._alerts.list_alerts(_list_readable_codes(actor))
        if any(alert.condition.id == subject for alert in open_alerts):
            return subject
        kinds = [
            kind
            for kind in ("device", "group", "agent", "queue", "trunk")
            if is_authorized(actor, Permission.READ_CONFIGURATION, kind)
        ]
        configuration = self._store.state_cache.cached_state.configuration
        return str(configuration.resolve_identifier(kinds, subject).id)


def _list_readable_codes(actor: Actor) -> list[AlertCode]:
    authorize(actor, Permission.READ_DIRECTORY)
    return [
        code
        for code, policy in ALERT_POLICIES.items()
        if is_authorized(actor, policy.read_permission)
    ]


def can_silence(actor: Actor, code: AlertCode | None) -> bool:
    """Return True if `actor` may create and end a silence of `code`, or of every code if None."""
    return all(is_authorized(actor, permission) for permission in _list_silence_permissions(code))


def _authorize_silence(actor: Actor, code: AlertCode | None) -> None:
    for permission in _list_silence_permissions(code):
        authorize(actor, permission)


def _list_silence_permissions(code: AlertCode | None) -> list[Permission]:
    policies = [ALERT_POLICIES[code]] if code else ALERT_POLICIES.values()
    return [Permission.MANAGE_ALERTS, *(policy.read_permission for policy in policies)]


def _attach_silence(alert: Alert, silences: Sequence[Silence]) -> ListedAlert:
    ends = (silence.until for silence in silences if silence.is_matching(alert.condition))
    return ListedAlert(alert, None if alert.cleared_at else max(ends, default=None))


def _try_sending(sender: NotificationSender, notification: Notification) -> DeliveryResult:
    try:
        sender.send_notifications([notification])
    except UnavailableError as error:
        return DeliveryResult(sender.name, error.message)
    return DeliveryResult(sender.name, None)
