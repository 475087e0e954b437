"""The usual route assertions, generated for the objects of a configuration."""

from collections.abc import Iterator
from datetime import datetime
from enum import Enum
from gettext import NullTranslations
from operator import attrgetter
from uuid import uuid4

from domain.assertions.prover import AssertionProver
from domain.changes.edits import Command, make_create_command
from domain.messages import Message, gettext_noop, make_message
from domain.model.configuration import Configuration
from domain.model.field_declarations import FieldValues
from domain.model.kinds import Group, OutboundPrefix, RouteAssertion
from domain.model.values import MAX_NAME_LENGTH

_get_claim = attrgetter("subject", "dialled", "timetable", "expect", "target")


class AssertionPreset(Enum):
    """A family of assertions: one for each group, emergency number or deny prefix."""

    ANSWERED = "answered"
    EMERGENCY = "emergency"
    DENIED = "denied"
    UNRECORDED = "unrecorded"


PRESET_LABELS = {
    AssertionPreset.ANSWERED: gettext_noop("Every group reaches a person"),
    AssertionPreset.EMERGENCY: gettext_noop("Emergency calls reach the emergency trunk"),
    AssertionPreset.DENIED: gettext_noop("Denied prefixes cannot be dialled"),
    AssertionPreset.UNRECORDED: gettext_noop("Unrecorded groups stay unrecorded"),
}


def build_preset_commands(
    configuration: Configuration,
    preset: AssertionPreset,
    now: datetime,
    translations: NullTranslations,
) -> tuple[list[Command], list[Message]]:
    """Return a command for each missing assertion that holds, and a warning for each false one.

    The assertions are named in the language of `translations`.
    """
    prover = AssertionProver(configuration, now)
    stored_claims = set(map(_get_claim, configuration.all(RouteAssertion)))
    commands, warnings = [], []
    for title, fields in _iter_preset_fields(configuration, preset):
        name = title.render(translations)[:MAX_NAME_LENGTH]
        assertion = RouteAssertion(id=uuid4(), revision=0, name=name, **fields)
        if _get_claim(assertion) in stored_claims:
            continue
        if failure := prover.find_failure(assertion):
            warnings.append(
                make_message(
                    "The {assertion} does not hold, so it is left out. {why}",
                    assertion=assertion.display_name,
                    why=failure.text,
                )
            )
        else:
            commands.append(make_create_command(RouteAssertion, name=name, **fields))
    return commands, warnings


def _iter_preset_fields(
    configuration: Configuration, preset: AssertionPreset
) -> Iterator[tuple[Message, FieldValues]]:
    settings = configuration.settings
    groups = sorted(configuration.all(Group), key=attrgetter("name", "id"))
    match preset:
        case AssertionPreset.ANSWERED:
            for group in groups:
                title = make_message("{group} reaches a person", group=group.name)
                yield title, {"subject": group.id, "expect": "answered_by_person"}
        case AssertionPreset.UNRECORDED:
            for group in groups:
                if not group.recording:
                    title = make_message("{group} is never recorded", group=group.name)
                    yield title, {"subject": group.id, "expect": "not_recorded"}
        case AssertionPreset.EMERGENCY if settings.emergency_trunk_ids:
            trunk_id = settings.emergency_trunk_ids[0]
            for number in settings.emergency_numbers:
                title = make_message("{number} reaches the emergency trunk", number=number)
                yield title, {"dialled": number, "expect": "reaches", "target": trunk_id}
        case AssertionPreset.DENIED:
            for entry in sorted(configuration.all(OutboundPrefix), key=attrgetter("prefix")):
                if entry.action == "deny" and entry.prefix:
                    title = make_message("Nobody can dial {prefix}…", prefix=entry.prefix)
                    yield title, {"dialled": f"_{entry.prefix}.", "expect": "rejected"}
