"""Findings for settings, codecs and queues that leave calls unanswered."""

from collections.abc import Iterator

from domain.findings.finding import Finding
from domain.messages import format_truncated_list, make_message
from domain.model.configuration import Configuration
from domain.model.countries import find_omitted_emergency_numbers
from domain.model.field_declarations import get_field_declarations
from domain.model.kinds import PBX_KINDS, Queue
from domain.model.values import AUDIO_CODECS, get_audio_codecs
from domain.routing.paths import build_queue_path, can_answer


def check_unanswered_calls(configuration: Configuration) -> Iterator[Finding]:
    """Yield the findings for calls that can go unanswered regardless of the time."""
    yield from _check_emergency_settings(configuration)
    yield from _check_emergency_numbers(configuration)
    yield from _check_audio_codecs(configuration)
    yield from _check_queues(configuration)


def _check_emergency_settings(configuration: Configuration) -> Iterator[Finding]:
    settings = configuration.settings
    if not settings.emergency_numbers:
        text = make_message(
            "There are no emergency numbers, so rules and limits apply to every call."
        )
        fix = make_message("List the country's emergency numbers in the settings.")
        yield Finding("error", "no_emergency_numbers", settings, text, fix)
    elif not settings.emergency_trunk_ids:
        text = make_message(
            "No emergency trunk is set, so calls to {numbers} do not reach the emergency services.",
            numbers=format_truncated_list(settings.emergency_numbers),
        )
        fix = make_message("Choose an emergency trunk in the settings.")
        yield Finding("error", "no_emergency_trunk", settings, text, fix)


def _check_emergency_numbers(configuration: Configuration) -> Iterator[Finding]:
    settings = configuration.settings
    if omitted := find_omitted_emergency_numbers(settings.country, settings.emergency_numbers):
        text = make_message("The emergency numbers lack the country's {numbers}.", numbers=omitted)
        fix = make_message(
            "Add them in the settings, or empty the list to use the country's numbers."
        )
        yield Finding("warning", "omitted_emergency_numbers", settings, text, fix)
    for number in settings.emergency_numbers:
        if owner := configuration.find_other_owner(("number", number), settings.id):
            text = make_message(
                "The {object} has the emergency number {number}, so no phone can dial it.",
                object=owner.display_name,
                number=number,
            )
            fix = make_message("Give it another number.")
            yield Finding("error", "emergency_number_in_use", owner, text, fix)


def _check_audio_codecs(configuration: Configuration) -> Iterator[Finding]:
    for model in PBX_KINDS.values():
        for entity in configuration.all(model) if "codecs" in get_field_declarations(model) else ():
            if not get_audio_codecs(vars(entity)["codecs"]):
                text = make_message(
                    "The {object} has no audio codec, so its calls fail.",
                    object=entity.display_name,
                )
                fix = make_message("Add one of these codecs: {choices}.", choices=AUDIO_CODECS)
                yield Finding("error", "no_audio_codec", entity, text, fix)


def _check_queues(configuration: Configuration) -> Iterator[Finding]:
    queues_without_overflow = []
    for queue in configuration.all(Queue):
        if not can_answer(configuration, queue):
            text = make_message("The {queue} has no enabled member.", queue=queue.display_name)
            fix = make_message("Add an agent to it, or enable one of its members.")
            yield Finding("warning", "empty_queue", queue, text, fix)
        elif len(build_queue_path(configuration, queue.id)) == 1:
            queues_without_overflow.append(queue.name)
    if queues_without_overflow and not configuration.settings.last_resort:
        text = make_message(
            "A caller who waits too long has nowhere else to go from: {queues}.",
            queues=format_truncated_list(sorted(queues_without_overflow)),
        )
        fix = make_message("Choose a last resort in the settings, or give each queue an overflow.")
        yield Finding("note", "no_last_resort", configuration.settings, text, fix)
