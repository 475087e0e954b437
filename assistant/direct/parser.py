"""Parses a command's tokens from left to right. Invalid input gets suggestions, never a guess."""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from uuid import UUID

from application.authorization import authorize, is_authorized
from assistant.ports import AssistantPorts
from domain.access.permissions import Actor, Permission
from domain.changes.change import ChangeSource
from domain.errors import InvalidInputError, NotFoundError
from domain.messages import Message, make_message
from domain.model.configuration import Configuration, EntityT
from domain.model.entity import Entity
from domain.model.kinds import PBX_KINDS, Settings
from domain.model.values import normalize_text

KINDS_BY_PLURAL = {model.plural_noun.replace(" ", "_"): model for model in PBX_KINDS.values()}
KINDS_BY_KEYWORD = PBX_KINDS | KINDS_BY_PLURAL
NAMED_KINDS = [kind for kind in PBX_KINDS if kind != Settings.kind]

_MAX_KINDS_IN_ERROR = 3
_PUNCTUATION_TRANSLATION = str.maketrans("“”\xa0\u3000", '""  ')


class CommandSyntaxError(InvalidInputError):
    """The tokens do not match the command's syntax, so its usage is shown with the error."""


def tokenize_line(text: str, quote: str = '"') -> list[str]:
    """Split `text` into tokens. Only `quote` quotes and nothing escapes, so O'Brien is a token."""
    lexer = shlex.shlex(text.translate(_PUNCTUATION_TRANSLATION), posix=True)
    lexer.whitespace_split = True
    lexer.quotes = quote
    lexer.escape = lexer.commenters = ""
    try:
        return list(lexer)
    except ValueError:
        raise InvalidInputError(make_message("A quotation mark is not closed.")) from None


def quote_token(token: str) -> str:
    return f'"{token}"' if " " in token else token


def normalize_keyword(token: str) -> str:
    return token.lower().replace("-", "_")


def append_suggestions(message: Message, token: str, choices: Iterable[str]) -> Message:
    """Return `message` with the `choices` that resemble `token`, or `message` itself if none do."""
    choices_by_key = {normalize_text(choice): choice for choice in choices}
    key = normalize_text(token)
    prefix_matches = sorted(choice for choice in choices_by_key if key and choice.startswith(key))
    if matches := prefix_matches[:3] or get_close_matches(key, choices_by_key, cutoff=0.7):
        suggestions = tuple(quote_token(choices_by_key[choice]) for choice in matches)
        return make_message("{message} Did you mean {words}?", message=message, words=suggestions)
    return message


def parse_choice(token: str, choices: Collection[str]) -> str:
    """Return `token` as one of the keywords in `choices`, or raise `CommandSyntaxError`."""
    if normalize_keyword(token) in choices:
        return normalize_keyword(token)
    base_message = make_message("{word} is not understood here.", word=quote_token(token))
    message = append_suggestions(base_message, token, choices)
    if message is base_message:
        message = make_message(
            "{message} Use one of: {choices}.", message=base_message, choices=tuple(choices)
        )
    raise CommandSyntaxError(message)


@dataclass
class LineParser:
    """The unconsumed `tokens` of one command, and entity lookups authorized for `actor`."""

    ports: AssistantPorts
    actor: Actor
    source: ChangeSource
    tokens: list[str]

    @property
    def configuration(self) -> Configuration:
        return self.ports.get_latest_configuration()

    def take_token(self) -> str:
        if not self.tokens:
            raise CommandSyntaxError(make_message("The command is not complete."))
        return self.tokens.pop(0)

    def accept_keyword(self, *expected: str) -> bool:
        """Consume the next token if it is one of `expected`, and return whether it was."""
        is_match = bool(self.tokens) and normalize_keyword(self.tokens[0]) in expected
        if is_match:
            del self.tokens[0]
        return is_match

    def take_until(self, *terminators: str) -> list[str]:
        """Consume and return the tokens before the first of `terminators`, or all tokens."""
        tokens = []
        while self.tokens and normalize_keyword(self.tokens[0]) not in terminators:
            tokens.append(self.take_token())
        return tokens

    def take_remainder(self) -> str:
        """Consume the remaining tokens, at least one, and return them joined by spaces."""
        return " ".join([self.take_token(), *self.take_until()])

    def parse_kind(self) -> type[Entity]:
        keyword = self.peek_keyword()
        token = self.take_token()
        return KINDS_BY_KEYWORD.get(keyword) or PBX_KINDS[parse_choice(token, PBX_KINDS)]

    def peek_keyword(self) -> str:
        """Return the next token as a keyword, first joining a kind such as "inbound route"."""
        if (two_token_keyword := normalize_keyword("_".join(self.tokens[:2]))) in KINDS_BY_KEYWORD:
            self.tokens[:2] = [two_token_keyword]
        return normalize_keyword(self.tokens[0]) if self.tokens else ""

    def parse_options(self, names: Collection[str]) -> dict[str, str]:
        """Consume the remaining tokens as `name value` or `name=value`, each name in `names`."""
        options: dict[str, str] = {}
        while self.tokens:
            token, equals, value = self.take_token().partition("=")
            name = parse_choice(token, names)
            if name in options:
                raise CommandSyntaxError(make_message("{name} is given twice.", name=name))
            if not (equals or self.tokens):
                raise CommandSyntaxError(make_message("Give a value after {name}.", name=name))
            options[name] = value if equals else self.take_token()
        return options

    def find_entity(self, model: type[EntityT], identifier: str) -> EntityT:
        entity = self.find_in_kinds([model.kind], identifier)
        assert isinstance(entity, model)
        return entity

    def find_in_kinds(self, kinds: Collection[str], identifier: str) -> Entity:
        """Return the entity of one of `kinds` whose id, number or name is `identifier`.

        Raises:
            ForbiddenError: the actor may not read one of `kinds`.
            NotFoundError: no entity matches. The message suggests similar names.
        """
        for kind in kinds:
            authorize(self.actor, Permission.READ_CONFIGURATION, kind)
        try:
            return self.configuration.resolve_identifier(kinds, identifier)
        except NotFoundError as error:
            message = error.message
            if len(kinds) > _MAX_KINDS_IN_ERROR:
                message = make_message("Nothing is called {name}.", name=identifier)
            tables = self.configuration.tables
            titles = {str(entity.title) for kind in kinds for entity in tables[kind].values()}
            raise NotFoundError(append_suggestions(message, identifier, titles)) from None

    def get_entity_name(self, id: UUID) -> str | Message:
        """Return the entity's title, or an ellipsis if the actor may not read its kind."""
        entity = self.configuration.find_including_deleted(id)
        return (
            entity.title
            if entity and is_authorized(self.actor, Permission.READ_CONFIGURATION, entity.kind)
            else "…"
        )

    def find_any_entity(self, identifier: str) -> Entity:
        return self.find_in_kinds(filter_readable_kinds(self.actor, NAMED_KINDS), identifier)


def filter_readable_kinds(actor: Actor, kinds: Iterable[str]) -> list[str]:
    return [kind for kind in kinds if is_authorized(actor, Permission.READ_CONFIGURATION, kind)]
