"""The state that Asterisk should hold, updated in time proportional to the size of each change."""

from collections.abc import Callable, Iterable
from uuid import UUID

from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Group, Timetable, Trunk
from projections.asterisk import pjsip
from projections.asterisk.dialplan_renderer import render_dialplan
from projections.asterisk.generated_files import (
    DIALPLAN_FILE,
    PJSIP_FILE,
    QUEUES_FILE,
    ConfigBlocks,
    GeneratedFile,
)
from projections.asterisk.pjsip_trunks import render_trunk_block
from projections.asterisk.queue_renderer import render_queues

MAX_CALLER_NAME_BYTES = 79
"""Asterisk truncates a caller's name to this length, even within a UTF-8 character."""


class DesiredState:
    """The AstDB keys, PJSIP endpoints, dialplan and queues rendered from a configuration.

    `stale_keys` and `stale_endpoints` hold the names that changed since the synchronizer last
    cleared them.
    """

    def __init__(self, get_secret: Callable[[UUID], str]) -> None:
        self._get_secret = get_secret
        self.configuration = Configuration()
        self.keys: dict[str, str] = {}
        self.endpoints: dict[str, str] = {}
        self.stale_keys: set[str] = set()
        self.stale_endpoints: set[str] = set()
        self.dialplan = render_dialplan(self.configuration)
        self.queues: ConfigBlocks = {}

    def apply_configuration(
        self, after: Configuration, number: int, changed_ids: Iterable[UUID] | None
    ) -> None:
        """Update the state to `after`, the configuration at change `number`.

        Only what depends on `changed_ids` is rendered again. If it is None, everything is.
        """
        before = self.configuration
        entity_ids = {*before.objects, *after.objects} if changed_ids is None else set(changed_ids)
        for entity_id in list(entity_ids):
            old_group = before.find(Group, entity_id)
            new_group = after.find(Group, entity_id)
            if (
                old_group
                and new_group
                and _get_inherited_settings(old_group) != _get_inherited_settings(new_group)
            ):
                entity_ids.update(device.id for device in after.iter_referrers(entity_id, Device))
        old_keys, old_endpoints = self._render_keys_and_endpoints(before, entity_ids)
        new_keys, new_endpoints = self._render_keys_and_endpoints(after, entity_ids)
        if any(
            not (before.find(Device, entity_id) or after.find(Device, entity_id))
            for entity_id in entity_ids
        ):
            self.dialplan = render_dialplan(after)
            self.queues = render_queues(after)
        elif any(after.count_referrers(entity_id) for entity_id in entity_ids):
            self.dialplan = render_dialplan(after)
        self.stale_keys |= _replace_entries(self.keys, old_keys, new_keys | {"change": str(number)})
        self.stale_endpoints |= _replace_entries(self.endpoints, old_endpoints, new_endpoints)
        self.configuration = after

    def get_blocks(self, file: GeneratedFile) -> ConfigBlocks:
        if file is PJSIP_FILE:
            return pjsip.TEMPLATE_BLOCKS | dict(sorted(self.endpoints.items()))
        return {DIALPLAN_FILE: self.dialplan, QUEUES_FILE: self.queues}[file]

    def get_time_zones(self) -> set[str]:
        return {timetable.time_zone for timetable in self.configuration.all(Timetable)}

    def _render_keys_and_endpoints(
        self, configuration: Configuration, entity_ids: Iterable[UUID]
    ) -> tuple[dict[str, str], dict[str, str]]:
        keys: dict[str, str] = {}
        endpoints: dict[str, str] = {}
        for entity in map(configuration.objects.get, entity_ids):
            if not isinstance(entity, Trunk | Device | Agent):
                continue
            password = self._get_secret(entity.credential) if entity.credential else None
            if isinstance(entity, Trunk):
                endpoints[pjsip.get_trunk_name(entity)] = render_trunk_block(entity, password)
                continue
            assert password
            username = entity.sip_username
            if isinstance(entity, Device):
                group = configuration.get(Group, entity.group)
                endpoints[username] = pjsip.render_device_block(entity, group, password)
                kind_field = group.id.hex
                caller_name = format_caller_name(group.name, entity.name)
                if entity.caller_id:
                    keys[f"caller_id/{username}"] = f"number,{entity.caller_id}"
            else:
                endpoints[username] = pjsip.render_agent_block(entity, password)
                kind_field = f"{entity.outbound:d}"
                if entity.outbound:
                    keys[f"call_limit/{username}"] = f"calls,{entity.max_outside_calls}"
                caller_name = _truncate_utf8(entity.name, MAX_CALLER_NAME_BYTES)
            keys[f"number/{entity.number}"] = f"phone,{username}"
            keys[f"phone/{username}"] = (
                f"{entity.kind},{entity.id.hex},{entity.number},{entity.enabled:d},{kind_field},"
                f"{get_credential_id(entity)},{caller_name}"
            )
        return keys, endpoints


def get_credential_id(phone: Device | Agent) -> str:
    """Return a short value that changes with the password of `phone`."""
    return phone.credential.hex[:12] if phone.credential else ""


def extract_credential_id(value: str | None) -> list[str]:
    """Return the field of a phone key's `value` that changes with the password, or `[]`."""
    return (value or "").split(",")[5:6]


def format_caller_name(site: str, device: str) -> str:
    """Join `site` and `device` within `MAX_CALLER_NAME_BYTES`, truncating the longer first."""
    available_bytes = MAX_CALLER_NAME_BYTES - 1
    site = _truncate_utf8(site, max(available_bytes // 2, available_bytes - len(device.encode())))
    return f"{site} {_truncate_utf8(device, available_bytes - len(site.encode()))}"


def _truncate_utf8(text: str, max_bytes: int) -> str:
    return text.encode()[:max_bytes].decode(errors="ignore").strip()


def _get_inherited_settings(group: Group) -> object:
    return group.name, group.dtmf_mode, group.codecs, group.allowed_networks


def _replace_entries(entries: dict[str, str], old: dict[str, str], new: dict[str, str]) -> set[str]:
    """Replace `old` with `new` in `entries`, and return the names whose value changed."""
    changed = {name for name in old.keys() | new.keys() if entries.get(name) != new.get(name)}
    for name in old.keys() - new.keys():
        del entries[name]
    entries.update(new)
    return changed
