"""The table of direct commands, with the syntax, description and permission of each."""

from collections.abc import Callable
from dataclasses import dataclass

from application.authorization import is_authorized
from assistant.direct import call_commands, draft_commands, query_commands
from assistant.direct.field_parsing import get_choices
from assistant.direct.parser import KINDS_BY_KEYWORD, LineParser, parse_choice
from domain.access.permissions import Actor, Permission
from domain.changes.edits import Command
from domain.messages import Message, make_literal_message, make_message
from domain.model.field_declarations import get_field_declarations
from domain.model.json_schema import build_fields_schema
from domain.model.kinds import PBX_KINDS
from domain.plans.proposal import Proposal


@dataclass(frozen=True)
class DirectCommand:
    """A command whose `run` returns lines to show, or a proposal to draft."""

    description: Message
    permission: Permission | None
    run: Callable[[LineParser], list[Message] | Proposal]
    syntax_forms: tuple[str, ...]
    """Upper-case tokens are placeholders. Completion and help are both derived from the forms."""


def _define_draft_command(
    description: Message, build_commands: Callable[[LineParser], list[Command]], *syntax_forms: str
) -> DirectCommand:
    def build_proposal(parser: LineParser) -> Proposal:
        return Proposal(commands=tuple(build_commands(parser)), source=parser.source)

    return DirectCommand(description, Permission.DRAFT, build_proposal, syntax_forms)


def get_allowed_commands(actor: Actor) -> dict[str, DirectCommand]:
    return {
        name: command
        for name, command in DIRECT_COMMANDS.items()
        if not command.permission or is_authorized(actor, command.permission)
    }


def format_usage(command: DirectCommand) -> list[Message]:
    return [
        command.description,
        *(make_literal_message(f"  {syntax_form}") for syntax_form in command.syntax_forms),
    ]


def _show_help(parser: LineParser) -> list[Message]:
    if parser.peek_keyword() in KINDS_BY_KEYWORD:
        model = parser.parse_kind()
        schemas = build_fields_schema(model)["properties"]
        return [
            make_message("{field}: {label}", field=name, label=field.label)
            if not (choices := get_choices(schemas[name]) or field.referenced_kinds)
            else make_message(
                "{field}: {label} ({choices})", field=name, label=field.label, choices=choices
            )
            for name, field in get_field_declarations(model).items()
        ]
    if parser.tokens:
        return format_usage(DIRECT_COMMANDS[parse_choice(parser.take_token(), DIRECT_COMMANDS)])
    return [
        *(
            line
            for command in get_allowed_commands(parser.actor).values()
            for line in format_usage(command)
        ),
        make_message("Kinds: {kinds}.", kinds=tuple(PBX_KINDS)),
        make_message('An object is given by its number or name. Put quotes around "two words".'),
        make_message(
            "/assistant TEXT asks the model once. /assistant switches to it, until /direct."
        ),
    ]


_CALL_FILTER_SYNTAX = (
    "[since TIME] [until TIME] [outcome missed] [number N] "
    "[device DEVICE] [group GROUP] [queue QUEUE] [agent AGENT]"
)
DIRECT_COMMANDS = {
    "show": DirectCommand(
        make_message("Show objects."),
        None,
        query_commands.show_objects,
        (
            "show KINDS [WORDS] [in OBJECT] [page N]",
            "show [KIND] OBJECT",
            "show settings | outbound | plans | change N",
        ),
    ),
    "set": _define_draft_command(
        make_message("Change fields. none clears a reference or a list."),
        draft_commands.set_fields,
        "[set] KIND OBJECT FIELD VALUE …",
        'group "North Gate" recording off',
        'timetable Nights weekly "mon-fri 18:00-09:00, sat,sun 00:00-24:00"',
    ),
    "create": _define_draft_command(
        make_message("Create an object."),
        draft_commands.create_entity,
        "create KIND NAME FIELD VALUE …",
    ),
    "delete": _define_draft_command(
        make_message("Delete objects."), draft_commands.delete_entities, "delete KIND OBJECT …"
    ),
    "move": _define_draft_command(
        make_message("Move devices to another group."),
        draft_commands.move_devices,
        "move DEVICE … to GROUP",
        "move group GROUP to GROUP",
    ),
    "add": _define_draft_command(
        make_message("Add agents to a queue."),
        draft_commands.add_queue_members,
        "add AGENT … to QUEUE",
    ),
    "remove": _define_draft_command(
        make_message("Take agents out of a queue."),
        draft_commands.remove_queue_members,
        "remove AGENT … from QUEUE",
    ),
    "tonight": _define_draft_command(
        make_message("Hand a group over for one night, or keep it with its queue."),
        draft_commands.add_tonight_override,
        "tonight GROUP PARTNER [start 18:00] [end 09:00]",
        "tonight GROUP queue",
    ),
    "override": _define_draft_command(
        make_message("Hand a group over for any period, or keep it with its queue."),
        draft_commands.add_override,
        "override GROUP start 2027-03-05T15:00 end 2027-03-08T07:00 [partner PARTNER]",
    ),
    "dated": _define_draft_command(
        make_message("Add a day or a period to a timetable."),
        draft_commands.add_dated_period,
        "dated TIMETABLE start 2027-05-05 [end TIME] [name NAME] [active off]",
    ),
    "holidays": _define_draft_command(
        make_message("Fill a timetable with public holidays."),
        draft_commands.add_holidays,
        "holidays TIMETABLE [country KR] [subdivision CODE] [years 2]",
    ),
    "route": DirectCommand(
        make_message("Explain where a call would go."),
        Permission.READ_CONFIGURATION,
        query_commands.show_route,
        ("route PHONE [NUMBER] [at 2027-03-05T22:00]", "route TRUNK NUMBER [caller NUMBER]"),
    ),
    "history": DirectCommand(
        make_message("List changes, newest first."),
        Permission.READ_HISTORY,
        query_commands.list_changes,
        ("history [OBJECT] [source assistant] [actor NAME] [since TIME] [until TIME] [before N]",),
    ),
    "undo": DirectCommand(
        make_message(
            "Revert changes. In a conflict, skip what clashes or revert the later changes too."
        ),
        Permission.DRAFT,
        draft_commands.undo_changes,
        ("undo N … [skip] [with_later]",),
    ),
    "calls": DirectCommand(
        make_message("Count calls, and list the latest."),
        Permission.READ_CALLS,
        call_commands.list_calls,
        (f"calls {_CALL_FILTER_SYNTAX}",),
    ),
    "stats": DirectCommand(
        make_message("Total calls by hour, day, month, week_hour, group, queue, agent or pbx."),
        Permission.READ_CALLS,
        call_commands.show_statistics,
        (f"stats [by day] {_CALL_FILTER_SYNTAX}",),
    ),
    "help": DirectCommand(
        make_message("Explain a command, or list a kind's fields."),
        None,
        _show_help,
        ("help [TOPIC]",),
    ),
}
COMMAND_ALIASES = {"list": "show", "revert": "undo", "update": "set", "?": "help", "/help": "help"}
