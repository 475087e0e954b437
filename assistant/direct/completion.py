"""Completes a direct command, offering only commands and entities that the actor may access."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from assistant.conversation_models import MODE_SWITCH_COMMANDS
from assistant.direct.field_parsing import get_choices
from assistant.direct.parser import (
    KINDS_BY_KEYWORD,
    KINDS_BY_PLURAL,
    filter_readable_kinds,
    normalize_keyword,
    quote_token,
    tokenize_line,
)
from assistant.direct.registry import COMMAND_ALIASES, get_allowed_commands
from assistant.ports import AssistantPorts
from domain.access.permissions import Actor
from domain.model.entity import Entity
from domain.model.field_declarations import get_field_declarations
from domain.model.json_schema import build_fields_schema
from domain.model.kinds import PBX_KINDS, Phone, Settings
from domain.model.values import normalize_text

_MAX_COMPLETIONS = 30
_COMPLETED_TOKENS_PATTERN = re.compile(r'(?:"[^"]*"\s|[^\s"]*\s)*+')
_PHONE_KINDS = ("device", "agent")


@dataclass(frozen=True)
class Completion:
    """Each of `words` can replace the line from `start` on."""

    start: int
    words: list[str]


@dataclass(frozen=True)
class _Candidates:
    """The keywords, and the kinds of entity, that are valid as the next token."""

    keywords: Iterable[str] = ()
    object_kinds: Iterable[str] = ()


def complete_line(ports: AssistantPorts, actor: Actor, text: str) -> Completion:
    """Return the completions of the last, possibly empty, token of `text`."""
    completed_tokens = _COMPLETED_TOKENS_PATTERN.match(text)
    start = completed_tokens.end() if completed_tokens else 0
    prefix = normalize_text(text[start:].replace('"', ""))
    candidates = _get_candidates(actor, tokenize_line(text[:start]))
    completions = [keyword for keyword in candidates.keywords if keyword.startswith(prefix)]
    for kind in filter_readable_kinds(actor, candidates.object_kinds):
        for entity in ports.configuration_queries.list_entities(
            actor, kind, prefix, limit=_MAX_COMPLETIONS
        ).items:
            # Phones often share a name, and never a number.
            completions.append(
                entity.number if isinstance(entity, Phone) else quote_token(str(entity.title))
            )
    return Completion(start, list(dict.fromkeys(completions))[:_MAX_COMPLETIONS])


def _get_candidates(actor: Actor, tokens: list[str]) -> _Candidates:
    commands = get_allowed_commands(actor)
    kinds = filter_readable_kinds(actor, PBX_KINDS)
    if not tokens:
        return _Candidates([*commands, *kinds, *MODE_SWITCH_COMMANDS])
    keyword = normalize_keyword(tokens[0])
    command_name = COMMAND_ALIASES.get(keyword, keyword)
    command_name, arguments = (
        ("set", tokens) if command_name in KINDS_BY_KEYWORD else (command_name, tokens[1:])
    )
    if command_name not in commands:
        return _Candidates()
    if command_name == "help":
        return _Candidates([] if arguments else [*commands, *kinds])
    if command_name not in ("show", "set", "create", "delete", "history"):
        syntax_form = commands[command_name].syntax_forms[0].replace("[", "").replace("]", "")
        return _get_syntax_candidates(syntax_form.split()[1:], arguments)
    if not arguments:
        plurals = [plural for plural, model in KINDS_BY_PLURAL.items() if model.kind in kinds]
        return _Candidates(
            [*plurals, *kinds, "outbound", "plans", "change"] if command_name == "show" else kinds
        )
    model = KINDS_BY_KEYWORD.get(normalize_keyword(arguments[0]))
    if model is None:
        return _Candidates()
    if model is not Settings and (len(arguments) == 1 or command_name == "delete"):
        return _Candidates(object_kinds=[] if command_name == "create" else [model.kind])
    field_tokens = arguments[1 if model is Settings else 2 :]
    return (
        _get_field_candidates(model, field_tokens)
        if command_name in ("set", "create")
        else _Candidates()
    )


def _get_field_candidates(model: type[Entity], field_tokens: list[str]) -> _Candidates:
    """Return the candidates after `field_tokens`, in which field names and values alternate."""
    fields = get_field_declarations(model)
    if len(field_tokens) % 2 == 0:
        return _Candidates([name for name in fields if name not in field_tokens[::2]])
    if field := fields.get(normalize_keyword(field_tokens[-1])):
        return _Candidates(
            get_choices(build_fields_schema(model)["properties"][field.name]),
            field.referenced_kinds,
        )
    return _Candidates()


def _get_syntax_candidates(syntax_tokens: list[str], tokens: list[str]) -> _Candidates:
    """Return the candidates after `tokens` according to `syntax_tokens`.

    A form has positional values, of which one may repeat, and then keywords with one value each.
    """
    keywords = [token for token in syntax_tokens[:-1] if token.isalpha() and token.islower()]
    if tokens and tokens[-1] in keywords:
        return _Candidates(
            object_kinds=_get_placeholder_kinds(syntax_tokens[syntax_tokens.index(tokens[-1]) + 1])
        )
    if len(tokens) < len(syntax_tokens) and all(
        token.isupper() for token in syntax_tokens[: len(tokens) + 1]
    ):
        return _Candidates(object_kinds=_get_placeholder_kinds(syntax_tokens[len(tokens)]))
    unused_keywords = [token for token in keywords if token not in tokens]
    return _Candidates(
        unused_keywords,
        _get_placeholder_kinds(syntax_tokens[0])
        if "…" in syntax_tokens and unused_keywords
        else (),
    )


def _get_placeholder_kinds(placeholder: str) -> Iterable[str]:
    if placeholder == "PHONE":
        return _PHONE_KINDS
    return [placeholder.lower()] if placeholder.lower() in PBX_KINDS else []
