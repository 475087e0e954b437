"""Translatable messages, held as a template and values until they are rendered."""

from collections.abc import Sequence
from gettext import NullTranslations
from typing import TypeAlias

from domain.frozen_model import FrozenModel

ENGLISH_TRANSLATIONS = NullTranslations()


class Message(FrozenModel):
    """A gettext template with its values. Only the template is translated and interpreted."""

    template: str
    plural: str | None = None
    values: dict[str, "MessageValue"] = {}  # noqa: RUF012

    def render(self, translations: NullTranslations = ENGLISH_TRANSLATIONS) -> str:
        if self.plural is None:
            template = translations.gettext(self.template)
        else:
            count = self.values["count"]
            assert isinstance(count, int)
            template = translations.ngettext(self.template, self.plural, count)
        return template.format_map(
            {name: _render_value(value, translations) for name, value in self.values.items()}
        )

    def __str__(self) -> str:
        return self.render()


MessageValue: TypeAlias = str | int | Message | tuple[str | Message, ...]


def _render_value(value: MessageValue, translations: NullTranslations) -> str | int:
    if isinstance(value, tuple):
        return ", ".join(str(_render_value(item, translations)) for item in value)
    return value.render(translations) if isinstance(value, Message) else value


def make_message(template: str, /, **values: MessageValue) -> Message:
    """Return a translatable message. A tuple value renders as a comma-separated list."""
    return Message(template=template, values=values)


def make_plural_message(
    singular: str, plural: str, count: int, /, **values: MessageValue
) -> Message:
    """Return a translatable message whose form depends on `count`, available as `{count}`."""
    return Message(template=singular, plural=plural, values={"count": count, **values})


def make_literal_message(text: str) -> Message:
    """Return a message that renders `text` untranslated."""
    return Message(template="{words}", values={"words": text})


def gettext_noop(text: str) -> str:
    """Mark `text` for extraction and return it. `make_message(text)` translates it later."""
    return text


def format_truncated_list(
    items: Sequence[str | Message], max_items: int = 3
) -> tuple[str | Message, ...]:
    """Return the first `max_items` of `items`, and an ellipsis if any were omitted."""
    return (*items[:max_items], "…") if len(items) > max_items else tuple(items)
