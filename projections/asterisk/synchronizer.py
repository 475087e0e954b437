"""Applies the desired state to one Asterisk, ordered so that no call sees a partial change."""

from functools import reduce
from pathlib import Path

from domain.errors import UnavailableError
from domain.messages import Message, format_truncated_list, make_message
from domain.model.kinds import Group, Trunk
from projections.asterisk import readback
from projections.asterisk.ami import AmiClient
from projections.asterisk.desired_state import DesiredState
from projections.asterisk.generated_files import (
    DIALPLAN_FILE,
    PJSIP_FILE,
    QUEUES_FILE,
    ConfigBlocks,
    GeneratedFile,
    RenderedFile,
)
from projections.asterisk.modules import describe_missing_codecs, describe_missing_modules
from projections.asterisk.observed_state import ObservedState
from projections.asterisk.pjsip import TRUNK_PREFIX, get_block_option
from projections.asterisk.queue_activity import restore_pauses
from projections.asterisk.queue_renderer import (
    HINT_CONTEXT,
    merge_hints,
    merge_queue_blocks,
    parse_memberships,
)
from projections.asterisk.registrations import end_forbidden_registrations
from projections.asterisk.superseded_contexts import find_superseded_contexts, has_channels
from projections.asterisk.trunk_transports import find_transport_problems


def _join_sentences(first: Message, second: Message) -> Message:
    return Message(template="{first} {second}", values={"first": first, "second": second})


class PbxSynchronizer:
    """Moves a PBX from `observed` to `desired`. After a failure, start from a new observation."""

    def __init__(
        self, ami: AmiClient, directory: Path, desired: DesiredState, observed: ObservedState
    ) -> None:
        self._ami = ami
        self._directory = directory
        self._desired = desired
        self._keys = observed.keys
        self._loaded_files = observed.loaded_files
        self._missing_modules = observed.missing_modules
        self._missing_codecs = observed.missing_codecs
        self._verified_time_zones: set[str] = set()
        self._unresolved_hosts: list[str] = []
        self._transport_problems: list[Message] = []
        self._is_first_sync = True

    @property
    def degradation_warning(self) -> Message | None:
        """What does not work on this PBX without blocking changes, or None."""
        configuration = self._desired.configuration
        entities: list[Group | Trunk] = [*configuration.all(Group), *configuration.all(Trunk)]
        problems = [
            make_message(
                "Asterisk cannot resolve {hosts}, so it refuses calls from there. "
                "Check the trunk's host.",
                hosts=format_truncated_list(self._unresolved_hosts),
            )
            if self._unresolved_hosts
            else None,
            *self._transport_problems,
            describe_missing_codecs(
                self._missing_codecs, ((entity.name, entity.codecs) for entity in entities)
            ),
            describe_missing_modules(self._missing_modules) if self._missing_modules else None,
        ]
        messages = [problem for problem in problems if problem]
        return reduce(_join_sentences, messages) if messages else None

    def apply_desired_state(self) -> None:
        """Apply the desired state, make-before-break, and return once read-back confirms it.

        Raises:
            UnavailableError: Asterisk is unreachable, lacks a time zone or rejected an object.
        """
        desired = self._desired
        loaded_files = self._loaded_files
        key_changes = self._keys.compute_changes(
            desired.keys, None if self._is_first_sync else desired.stale_keys
        )
        stale_endpoints = desired.stale_endpoints
        if unknown_zones := readback.find_unknown_time_zones(
            self._ami, desired.get_time_zones() - self._verified_time_zones
        ):
            raise UnavailableError(
                make_message(
                    "The PBX lacks the time zone {zone}. Update its tzdata.", zone=unknown_zones[0]
                )
            )
        dialplan_blocks = {**desired.dialplan, **self._get_draining_contexts()}
        dialplan = None
        if (
            not loaded_files[DIALPLAN_FILE].version
            or loaded_files[DIALPLAN_FILE].blocks != dialplan_blocks
        ):
            dialplan = DIALPLAN_FILE.render(dialplan_blocks)

        # Make: add what the new routing needs, and keep what the old routing still uses.
        self._keys.stage_changes(key_changes)
        if not loaded_files[PJSIP_FILE].version or any(
            name.startswith(TRUNK_PREFIX) for name in stale_endpoints
        ):
            removed_trunks = {
                name: block
                for name, block in loaded_files[PJSIP_FILE].blocks.items()
                if name.startswith(TRUNK_PREFIX) and name not in desired.endpoints
            }
            self._write_and_load(PJSIP_FILE, {**desired.get_blocks(PJSIP_FILE), **removed_trunks})
        was_dialplan_loaded = bool(loaded_files[DIALPLAN_FILE].version)
        if dialplan and loaded_files[QUEUES_FILE].blocks != desired.queues:
            if was_dialplan_loaded:
                self._load_new_hints()
            self._write_and_load(
                QUEUES_FILE, merge_queue_blocks(loaded_files[QUEUES_FILE].blocks, desired.queues)
            )

        self._keys.activate_staged_keys(
            dialplan.version if dialplan else loaded_files[DIALPLAN_FILE].version
        )
        if dialplan:
            self._write_and_load(DIALPLAN_FILE, dialplan_blocks, dialplan)

        if not was_dialplan_loaded:
            # Its hints may have been missing, so the members must subscribe again.
            loaded_files[QUEUES_FILE].version = ""

        # Break: add and remove phones only now, when their keys already route their calls.
        self._write_and_load(
            QUEUES_FILE, dict(sorted({**self._get_draining_queues(), **desired.queues}.items()))
        )
        if stale_endpoints or self._is_first_sync:
            self._write_and_load(PJSIP_FILE, desired.get_blocks(PJSIP_FILE))
            self._raise_if_rejected(
                PJSIP_FILE,
                readback.find_mismatched_endpoints(self._ami, desired.endpoints, stale_endpoints),
            )
            networks = {
                name: permit.split(",")
                for name in stale_endpoints
                if (permit := get_block_option(desired.endpoints.get(name, ""), "permit"))
            }
            end_forbidden_registrations(self._ami, networks)
            trunks = list(desired.configuration.all(Trunk))
            self._unresolved_hosts = readback.find_unresolved_hosts(self._ami, trunks)
            usages = [(trunk.name, trunk.transport) for trunk in trunks if trunk.enabled]
            self._transport_problems = list(find_transport_problems(self._ami, usages))
        self._keys.commit_changes(key_changes)
        if self._is_first_sync:
            restore_pauses(self._ami)
        desired.stale_keys = set()
        desired.stale_endpoints = set()
        self._verified_time_zones = desired.get_time_zones()
        self._is_first_sync = False

    def retry_host_resolution(self) -> None:
        """Reload PJSIP if a host is unresolved, since only a reload repeats the DNS lookup.

        The lookup may be slow, so it is not part of `apply_desired_state`.
        """
        if self._unresolved_hosts:
            self._loaded_files[PJSIP_FILE].version = ""
            self._write_and_load(PJSIP_FILE, self._loaded_files[PJSIP_FILE].blocks)

    def _load_new_hints(self) -> None:
        """Add hints to the running dialplan. A member that loads before its hint never rings."""
        blocks = self._loaded_files[DIALPLAN_FILE].blocks
        hints = merge_hints(blocks.get(HINT_CONTEXT, ""), self._desired.dialplan[HINT_CONTEXT])
        self._write_and_load(DIALPLAN_FILE, {**blocks, HINT_CONTEXT: hints})

    def _get_draining_contexts(self) -> ConfigBlocks:
        """Return the superseded contexts, unless no call is in them or can still enter them.

        They are released only by the first sync after an observation, such as a drift check, that
        found the current logic already running.
        """
        loaded_file = self._loaded_files[DIALPLAN_FILE]
        contexts = find_superseded_contexts(loaded_file.blocks, self._desired.dialplan)
        can_release = (
            contexts
            and self._is_first_sync
            and loaded_file.version
            and self._desired.dialplan.keys() <= loaded_file.blocks.keys()
            and not has_channels(self._ami, contexts.keys())
        )
        return {} if can_release else contexts

    def _get_draining_queues(self) -> ConfigBlocks:
        """Return the deleted queues that still have callers. They stay until a later sync."""
        return {
            name: block
            for name, block in self._loaded_files[QUEUES_FILE].blocks.items()
            if name not in self._desired.queues and readback.has_callers(self._ami, name)
        }

    def _write_and_load(
        self, file: GeneratedFile, blocks: ConfigBlocks, rendered: RenderedFile | None = None
    ) -> None:
        loaded_file = self._loaded_files[file]
        if not loaded_file.version or blocks != loaded_file.blocks:
            rendered = rendered or file.render(blocks)
            file.write(self._directory, rendered.text)
            if rendered.version != loaded_file.version:
                self._reload_and_verify(file, blocks, rendered.version)
            loaded_file.version = rendered.version
        loaded_file.blocks = blocks

    def _reload_and_verify(self, file: GeneratedFile, blocks: ConfigBlocks, version: str) -> None:
        self._ami.reload_module(file.module, self._ami.timeout * (1 + len(blocks) / 1000))
        if readback.read_running_version(self._ami, file) != version:
            raise UnavailableError(
                make_message(
                    "Asterisk reloaded, but is not running {file}. Run `switchbook pbx check`.",
                    file=file.name,
                )
            )
        if file is QUEUES_FILE:
            self._raise_if_rejected(file, readback.find_mismatched_queues(self._ami, blocks))
            if parse_memberships(blocks) - parse_memberships(self._loaded_files[file].blocks):
                restore_pauses(self._ami)

    def _raise_if_rejected(self, file: GeneratedFile, rejected_names: list[str]) -> None:
        if rejected_names:
            raise UnavailableError(
                make_message(
                    "Asterisk did not accept {names} in {file}. See its log.",
                    names=format_truncated_list(rejected_names),
                    file=file.name,
                )
            )
