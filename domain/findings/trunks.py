"""Findings for calls that have no enabled trunk, and emergency calls that have no caller ID."""

from collections.abc import Iterator

from domain.findings.finding import Finding
from domain.messages import format_truncated_list, make_message
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Group, OutboundRule, Partner
from domain.routing.paths import list_enabled_trunks


def check_outgoing_trunks(configuration: Configuration) -> Iterator[Finding]:
    """Yield the findings about the trunks of emergency calls, rules and partners."""
    yield from _check_disabled_trunks(configuration)
    yield from _check_emergency_caller_ids(configuration)


def _check_disabled_trunks(configuration: Configuration) -> Iterator[Finding]:
    settings = configuration.settings
    fix = make_message("Enable one of the trunks, or add a fallback trunk.")
    trunk_ids = settings.emergency_trunk_ids
    if trunk_ids and not list_enabled_trunks(configuration, trunk_ids):
        text = make_message(
            "Every emergency trunk is disabled, so calls do not reach the emergency services."
        )
        yield Finding("error", "emergency_trunks_disabled", settings, text, fix)
    users: list[Partner | OutboundRule] = [
        *configuration.all(Partner),
        *(rule for rule in configuration.all(OutboundRule) if rule.enabled),
    ]
    for user in users:
        if not list_enabled_trunks(configuration, user.trunk_ids):
            text = make_message("The {object} has no enabled trunk.", object=user.display_name)
            yield Finding("warning", "trunks_disabled", user, text, fix)


def _check_emergency_caller_ids(configuration: Configuration) -> Iterator[Finding]:
    """Disabled phones count too, because they can still dial emergency numbers."""
    trunks = [
        trunk
        for trunk in list_enabled_trunks(configuration, configuration.settings.emergency_trunk_ids)
        if not trunk.caller_id
    ]
    if not trunks:
        return
    for group in configuration.all(Group):
        devices = () if group.caller_id else configuration.iter_referrers(group.id, Device)
        if any(not device.caller_id for device in devices):
            text = make_message(
                "Emergency calls from {group} have no caller ID on {trunks}.",
                group=group.display_name,
                trunks=format_truncated_list([trunk.display_name for trunk in trunks]),
            )
            fix = make_message("Give the group a caller ID that is registered to its address.")
            yield Finding("error", "no_emergency_caller_id", group, text, fix)
    for trunk in trunks if configuration.tables[Agent.kind] else ():
        text = make_message(
            "Agents' emergency calls have no caller ID on {trunk}.", trunk=trunk.display_name
        )
        fix = make_message("Give the trunk a caller ID.")
        yield Finding("error", "no_emergency_caller_id", trunk, text, fix)
