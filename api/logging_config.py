"""Configures logging to stderr: one record per line, as text or JSON, with secrets redacted.

Code logs through the standard library, with fields in `extra`.
"""

import logging

import structlog
from structlog.typing import EventDict, Processor

from api.container import Container
from store.secret_search import SecretSearch
from store.system_log import redact_log_text

_APPLICATION_PACKAGES = (
    "domain",
    "migrations",
    "store",
    "projections",
    "application",
    "assistant",
    "api",
)


def configure_logging(container: Container) -> None:
    """Log Switchbook at INFO, and libraries at WARNING: their INFO records quote URLs."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        create_formatter(container.settings.log_format, container.store.secret_store.cached_search)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in _APPLICATION_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
    # The pool warns of every connection that it replaces, and an outage is reported anyway.
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


def create_formatter(log_format: str, secrets: SecretSearch) -> logging.Formatter:
    """Return a formatter that redacts `secrets` and the passwords in URLs."""

    def redact_value(value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        return redact_log_text(str(value), secrets)

    def redact_record(_logger: object, _level: str, record: EventDict) -> EventDict:
        redacted = {name: redact_value(value) for name, value in record.items()}
        if log_format == "text" and "exception" in redacted:
            # Otherwise, text in an exception's message could pose as a record to fail2ban.
            lines = str(redacted["exception"]).splitlines()
            redacted["exception"] = "\n".join(f"| {line}" for line in lines)
        return redacted | {"event": " ".join(str(redacted["event"]).split())}

    renderer: Processor = structlog.processors.JSONRenderer(ensure_ascii=False)
    if log_format == "text":
        renderer = structlog.dev.ConsoleRenderer(
            colors=False, exception_formatter=structlog.dev.plain_traceback
        )
    return structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=[
            structlog.processors.TimeStamper("iso"),
            structlog.stdlib.add_log_level,
            structlog.stdlib.add_logger_name,
            structlog.stdlib.ExtraAdder(),
        ],
        processors=[
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            structlog.processors.format_exc_info,
            redact_record,
            renderer,
        ],
    )
