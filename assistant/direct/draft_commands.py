"""The direct commands that draft. Each returns the content of a plan; none applies it."""

from application import scheduling
from assistant.direct.field_parsing import parse_fields
from assistant.direct.parser import CommandSyntaxError, LineParser, normalize_keyword
from assistant.tools import command_builders
from assistant.tools.command_builders import HolidayOptions
from assistant.tools.definition import validate_arguments
from assistant.tools.read_tools import ChangeNumber
from domain.changes.edits import Command
from domain.messages import make_message
from domain.model.entity import Entity
from domain.model.field_declarations import get_field_declarations
from domain.model.kinds import Agent, Device, Group, Partner, Queue, Settings, Timetable
from domain.model.periods import DatedPeriod, Override
from domain.plans.proposal import Proposal
from domain.revert.inverse import RevertBlockedError
from domain.validation import parse_value


def set_fields(parser: LineParser) -> list[Command]:
    model = parser.parse_kind()
    entity = (
        parser.configuration.settings
        if model is Settings
        else parser.find_entity(model, parser.take_token())
    )
    if not parser.tokens:
        raise CommandSyntaxError(
            make_message(
                "Specify the fields to change: {fields}.",
                fields=tuple(get_field_declarations(model)),
            )
        )
    fields = parse_fields(parser, model, parser.parse_options(get_field_declarations(model)))
    return [command_builders.build_update_command(parser.configuration, entity, fields)]


def create_entity(parser: LineParser) -> list[Command]:
    model = parser.parse_kind()
    field_names = get_field_declarations(model)
    if normalize_keyword(parser.peek_keyword().partition("=")[0]) not in field_names:
        parser.tokens[:0] = ["name", parser.take_token()]
    fields = parse_fields(parser, model, parser.parse_options(field_names))
    return [command_builders.build_create_command(parser.configuration, model, fields)]


def delete_entities(parser: LineParser) -> list[Command]:
    model = parser.parse_kind()
    identifiers = [parser.take_token(), *parser.take_until()]
    ids = dict.fromkeys(parser.find_entity(model, identifier).id for identifier in identifiers)
    return [Command(op="delete", kind=model.kind, id=id) for id in ids]


def move_devices(parser: LineParser) -> list[Command]:
    moves_groups = parser.accept_keyword("group")
    parser.accept_keyword("device", "devices")
    entities = _parse_entity_list(parser, Group if moves_groups else Device, "to")
    parser.accept_keyword("group")
    target = parser.find_entity(Group, parser.take_remainder())
    if moves_groups:
        entities = [
            device
            for group in entities
            for device in parser.configuration.iter_referrers(group.id, Device)
        ]
    return command_builders.build_move_commands(entities, target)


def add_queue_members(parser: LineParser) -> list[Command]:
    return _change_queue_members(parser, "to")


def remove_queue_members(parser: LineParser) -> list[Command]:
    return _change_queue_members(parser, "from")


def _change_queue_members(parser: LineParser, preposition: str) -> list[Command]:
    parser.accept_keyword("agent", "agents")
    agents = _parse_entity_list(parser, Agent, preposition)
    parser.accept_keyword("queue")
    queue = parser.find_entity(Queue, parser.take_remainder())
    return [command_builders.build_membership_command(queue, agents, add=preposition == "to")]


def _parse_entity_list(parser: LineParser, model: type[Entity], terminator: str) -> list[Entity]:
    """Consume one or more identifiers and the `terminator` keyword after them."""
    identifiers = [parser.take_token(), *parser.take_until(terminator)]
    parser.take_token()
    return [parser.find_entity(model, identifier.rstrip(",")) for identifier in identifiers]


def add_override(parser: LineParser) -> list[Command]:
    group = parser.find_entity(Group, parser.take_token())
    fields = parse_fields(parser, Override, parser.parse_options(get_field_declarations(Override)))
    override = validate_arguments(Override, fields)
    now = parser.ports.clock()
    return [scheduling.build_override_command(parser.configuration, group, override, now)]


def add_tonight_override(parser: LineParser) -> list[Command]:
    group = parser.find_entity(Group, parser.take_token())
    destination = parser.take_token()
    is_queue = normalize_keyword(destination) == "queue"
    partner_id = None if is_queue else parser.find_entity(Partner, destination).id
    hours = parser.parse_options(("start", "end"))
    override = scheduling.TonightOverride((group.id,), partner_id, **hours)
    return scheduling.build_tonight_commands(parser.configuration, override, parser.ports.clock())


def add_dated_period(parser: LineParser) -> list[Command]:
    timetable = parser.find_entity(Timetable, parser.take_token())
    fields = parser.parse_options(get_field_declarations(DatedPeriod))
    period = validate_arguments(DatedPeriod, fields)
    return [scheduling.build_dated_period_command(timetable, period)]


def add_holidays(parser: LineParser) -> list[Command]:
    timetable = parser.find_entity(Timetable, parser.take_token())
    options = validate_arguments(HolidayOptions, parser.parse_options(HolidayOptions.model_fields))
    holiday_fill = options.to_holiday_fill(timetable.id, parser.ports.language)
    return [
        scheduling.build_holidays_command(parser.configuration, holiday_fill, parser.ports.clock())
    ]


def undo_changes(parser: LineParser) -> Proposal:
    parser.accept_keyword("change", "changes")
    tokens = [parser.take_token(), *parser.take_until("skip", "with_later")]
    numbers = [parse_value(ChangeNumber, token.rstrip(","), "change") for token in tokens]
    skip_conflicts = parser.accept_keyword("skip")
    with_later = parser.accept_keyword("with_later")
    if parser.tokens:
        raise CommandSyntaxError(
            make_message("{word} is not understood here.", word=parser.take_token())
        )
    try:
        return parser.ports.undo.propose_revert(
            parser.actor, parser.source, numbers, skip_conflicts, with_later=with_later
        )
    except RevertBlockedError as error:
        raise CommandSyntaxError(error.message) from None
