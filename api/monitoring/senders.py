"""Builds the notification destinations that the settings name."""

import re
import threading
from collections.abc import Iterator
from urllib.parse import unquote

from api.languages import load_translations
from api.settings import EnvironmentSettings
from application.alerts.delivery import NotificationSender
from projections.asterisk.nodes import NodeRegistry
from store.reader import StoreReader

_URL_SEPARATOR_PATTERN = re.compile(r"[\s,]*\s[\s,]*|,+(?=\w+://)")
"""A comma also separates the recipients within one URL."""
_URL_PASSWORD_PATTERN = re.compile(r"://[^:/@]*:([^/?]+)@|[?&](?:pass|token|apikey)=([^&]+)")
_URL_COMPONENT_SEPARATOR_PATTERN = re.compile(r"[:/?&=@,#]")
_URL_TOKEN_PATTERN = re.compile(r"(?=.*(?:\d|[a-z][A-Z]))[\w%+-]{15,}")
"""Chat services put a token in the host or path. Host names and words must not match."""


def list_notify_urls(settings: EnvironmentSettings) -> list[str]:
    text = settings.notify_urls.get_secret_value() if settings.notify_urls else ""
    return list(dict.fromkeys(filter(None, _URL_SEPARATOR_PATTERN.split(text))))


def iter_notify_secrets(settings: EnvironmentSettings) -> Iterator[str]:
    """Yield each notification URL, and the passwords and tokens in it, encoded and decoded."""
    for url in list_notify_urls(settings):
        yield url
        passwords = (match[1] or match[2] for match in _URL_PASSWORD_PATTERN.finditer(url))
        tokens = filter(_URL_TOKEN_PATTERN.fullmatch, _URL_COMPONENT_SEPARATOR_PATTERN.split(url))
        for secret in (*passwords, *tokens):
            yield from (secret, unquote(secret))


def create_senders(
    settings: EnvironmentSettings,
    store: StoreReader,
    nodes: NodeRegistry,
    stop_event: threading.Event,
) -> list[NotificationSender]:
    """Return a sender for each destination. Their slow imports happen only if they are used.

    Raises:
        InvalidInputError: a destination's setting is invalid.
    """
    senders: list[NotificationSender] = []
    if urls := list_notify_urls(settings):
        from api.monitoring.apprise_sender import create_apprise_senders

        translations = load_translations(settings.notify_language)
        for position, url in enumerate(urls, 1):
            for sender in create_apprise_senders(url, position, store, translations):
                if any(other.id == sender.id for other in senders):
                    sender.id += f"-{sender.name}"  # The URLs differ only in a secret.
                senders.append(sender)
    if settings.webhook_url:
        from api.monitoring.webhook_client import WebhookClient
        from api.monitoring.webhook_sender import WebhookSender

        senders.append(WebhookSender(WebhookClient(settings, stop_event), store, nodes))
    return senders
