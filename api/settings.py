"""The settings, read from environment variables."""

import socket
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from domain.errors import FieldError, InvalidInputError
from domain.validation import convert_validation_errors

StringList = Annotated[
    tuple[str, ...],
    NoDecode,
    BeforeValidator(
        lambda value: value.replace(",", " ").split() if isinstance(value, str) else value
    ),
]


class EnvironmentSettings(BaseSettings):
    """Each field is read from `SWITCHBOOK_<NAME>`, unless it has a validation alias."""

    model_config = SettingsConfigDict(
        env_prefix="SWITCHBOOK_", env_ignore_empty=True, frozen=True, validate_by_name=True
    )

    data: Path = Field(default_factory=lambda: Path.home() / ".local/share/switchbook")
    database_url: SecretStr | None = None

    asterisk_dir: Path | None = None
    ami_url: SecretStr | None = None
    node: str = Field(default_factory=socket.gethostname)
    cdr_dir: Path | None = None
    asterisk_log: Path | None = None
    recordings_dir: Path | None = None
    retention_days: int | None = Field(None, ge=1)

    backup_dir: Path | None = None
    backup_generations: int = Field(7, ge=1)
    backup_max_age_hours: int = Field(26, ge=0, le=24 * 366)
    disk_min_free_percent: int = Field(10, ge=0, le=100)

    gemini_api_key: SecretStr | None = Field(None, validation_alias="GEMINI_API_KEY")
    gemini_base_url: str = "https://generativelanguage.googleapis.com"
    ai_models: StringList = Field(("gemini-3.8-flash", "gemini-4-argon"), min_length=1)
    ai_max_risk: int = Field(3, ge=1, le=3)
    ai_daily_tokens: int = Field(2_000_000, ge=0)

    geoip_database: Path | None = None
    trusted_proxies: StringList = ("127.0.0.1",)
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    notify_urls: SecretStr | None = None
    notify_language: Literal["en", "ko"] = "en"
    log_format: Literal["text", "json"] = "text"


def read_settings() -> EnvironmentSettings:
    """Return the settings, or raise `InvalidInputError` naming each invalid variable."""
    try:
        return EnvironmentSettings()
    except ValidationError as error:
        field_errors = [
            FieldError(message=field_error.message, field=f"SWITCHBOOK_{field_error.field}".upper())
            for field_error in convert_validation_errors(error.errors())
        ]
        raise InvalidInputError.from_field_errors(field_errors) from None
