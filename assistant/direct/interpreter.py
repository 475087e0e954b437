"""Executes one direct command. A command that changes something drafts a plan."""

from application.authorization import authorize
from assistant.conversation_models import MODE_SWITCH_COMMANDS, PLAN_DRAFTED_MESSAGE, Answer
from assistant.direct.parser import (
    KINDS_BY_KEYWORD,
    CommandSyntaxError,
    LineParser,
    append_suggestions,
    tokenize_line,
)
from assistant.direct.registry import (
    COMMAND_ALIASES,
    DIRECT_COMMANDS,
    DirectCommand,
    format_usage,
    get_allowed_commands,
)
from assistant.ports import AssistantPorts
from domain.access.permissions import Actor
from domain.changes.change import ChangeSource
from domain.errors import InvalidInputError, SwitchbookError
from domain.messages import make_message
from domain.model.kinds import PBX_KINDS
from domain.plans.proposal import Proposal

_MAX_FIELD_ERRORS = 10


def execute_line(ports: AssistantPorts, actor: Actor, source: ChangeSource, text: str) -> Answer:
    """Run the command `text`. An error is returned as an answer with outcome "failure"."""
    command = None
    try:
        parser = LineParser(ports, actor, source, tokenize_line(text))
        command = _parse_command(parser)
        if command.permission:
            authorize(actor, command.permission)
        result = command.run(parser)
        return (
            _draft_plan(parser, result)
            if isinstance(result, Proposal)
            else Answer(lines=(*result,))
        )
    except SwitchbookError as error:
        other_errors = (
            field_error.qualified_message for field_error in error.field_errors[1:_MAX_FIELD_ERRORS]
        )
        usage = (
            format_usage(command)[1:] if command and isinstance(error, CommandSyntaxError) else ()
        )
        return Answer(outcome="failure", lines=(error.message, *other_errors, *usage))


def _parse_command(parser: LineParser) -> DirectCommand:
    """Return the command of the line. One that starts with a kind implies `show` or `set`."""
    if parser.peek_keyword() in KINDS_BY_KEYWORD:
        has_no_fields = len(parser.tokens) <= (1 if parser.peek_keyword() == "settings" else 2)
        return DIRECT_COMMANDS[
            "show" if has_no_fields or parser.peek_keyword() not in PBX_KINDS else "set"
        ]
    keyword = parser.peek_keyword()
    token = parser.take_token()
    if command := DIRECT_COMMANDS.get(COMMAND_ALIASES.get(keyword, keyword)):
        return command
    message = make_message("There is no command {word}.", word=token)
    raise InvalidInputError(
        make_message(
            "{message} Type help, or start with /assistant to ask in your own words.",
            message=append_suggestions(
                message,
                token,
                [*get_allowed_commands(parser.actor), *PBX_KINDS, *MODE_SWITCH_COMMANDS],
            ),
        )
    )


def _draft_plan(parser: LineParser, proposal: Proposal) -> Answer:
    if not parser.ports.preview_plan(parser.actor, proposal).edits:
        return Answer(lines=(make_message("Everything already is as you ask."),))
    plan = parser.ports.draft_plan(parser.actor, proposal)
    return Answer(outcome="plan", lines=(PLAN_DRAFTED_MESSAGE,), plan=plan.id)
