"""Sends notifications to e-mail and chat services through Apprise, as plain text."""

import re
from collections.abc import Sequence
from gettext import NullTranslations
from hashlib import sha256
from zoneinfo import ZoneInfo

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat

from domain.alerts.notification import Notification
from domain.errors import InvalidInputError, UnavailableError
from domain.messages import make_message, make_plural_message
from store.reader import StoreReader

SEND_TIMEOUT_SECONDS = 30
_MAX_TITLE_LENGTH = 150
_MAX_BODY_LENGTH = 2000
_CHAT_MARKUP_PATTERN = re.compile(r"<(?=[!@#]|\w+:)|(?<!\w)@(?=\w)|\](?=\()")
"""Chat services interpret mentions and labelled links even in plain text."""
_ZERO_WIDTH_SPACE = "\u200b"


def create_apprise_senders(
    url: str, position: int, store: StoreReader, translations: NullTranslations
) -> list["AppriseSender"]:
    """Return a sender for each of the `targets` that `url` sends a separate message to.

    Apprise reports one result for all of them, so a retry for one would repeat it to the others.

    Raises:
        InvalidInputError: `url` is invalid. The message names `position`, since `url` is secret.
    """
    service = _parse_service(url, position)
    targets = getattr(service, "targets", None)
    if not (isinstance(targets, list) and len(service) == len(targets) > 1):
        return [AppriseSender(service, str(position), store, translations)]
    senders = []
    for number, target in enumerate(targets, 1):
        service = _parse_service(url, position)
        service.targets = [target]  # type: ignore[attr-defined]
        senders.append(AppriseSender(service, f"{position}.{number}", store, translations))
    return senders


def _parse_service(url: str, position: int) -> NotifyBase:
    asset = AppriseAsset(
        app_id="Switchbook",
        app_desc="Switchbook",
        async_mode=False,
        interpret_emojis=False,
        service_timeout=SEND_TIMEOUT_SECONDS,
    )
    service = Apprise.instantiate(url, asset)
    if service is None:
        raise InvalidInputError(
            make_message(
                "URL {position} of SWITCHBOOK_NOTIFY_URLS is not an Apprise URL, such as "
                "mailtos://user:password@example.com?to=ops@example.com.",
                position=position,
            )
        )
    return service


class AppriseSender:
    """One destination in `SWITCHBOOK_NOTIFY_URLS`. Users identify it by `position`."""

    max_batch_size = 50

    def __init__(
        self, service: NotifyBase, position: str, store: StoreReader, translations: NullTranslations
    ) -> None:
        self._apprise = Apprise(service, service.asset)
        self._store = store
        self._translations = translations
        # Without its secrets, so that correcting a password keeps the destination's backlog.
        masked_url: str = service.url(privacy=True)  # type: ignore[no-untyped-call]
        self._is_email = masked_url.startswith("mailto")
        self.id = sha256(masked_url.encode()).hexdigest()
        self.name = f"{position}. {service.service_name}"

    def send_notifications(self, notifications: Sequence[Notification]) -> None:
        """Send `notifications` as one message, or raise `UnavailableError`."""
        title = notifications[0].title
        if len(notifications) > 1:
            title = make_plural_message(
                "{count} notification", "{count} notifications", len(notifications)
            )
        severities = {notification.severity for notification in notifications}
        single_line_title = " ".join(_replace_controls(title.render(self._translations)).split())
        result = self._apprise.notify(
            self._escape_markup("\n\n".join(map(self._render_body, notifications))),
            self._escape_markup(f"[Switchbook] {single_line_title}"[:_MAX_TITLE_LENGTH]),
            "failure" if "failure" in severities else min(severities),
            body_format=NotifyFormat.TEXT,
        )
        if not result:
            # Apprise's own log lines are not quoted: they can contain parts of the URL.
            raise UnavailableError(
                make_message(
                    "The notification was not accepted. Check the URL and the service; "
                    "the server's log has the cause."
                )
            )

    def _render_body(self, notification: Notification) -> str:
        settings = self._store.state_cache.cached_state.configuration.settings
        alert = notification.alert
        timestamp = (alert.cleared_at or alert.since) if alert else notification.at
        text = notification.body.render(self._translations)[:_MAX_BODY_LENGTH]
        local_time = timestamp.astimezone(ZoneInfo(settings.time_zone))
        return f"{_replace_controls(text)}\n{local_time:%Y-%m-%d %H:%M:%S %Z}"

    def _escape_markup(self, text: str) -> str:
        if self._is_email:
            return text
        return _CHAT_MARKUP_PATTERN.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def _replace_controls(text: str) -> str:
    return "".join(
        character if character.isprintable() or character == "\n" else " " for character in text
    )
