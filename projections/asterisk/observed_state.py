"""Reads a PBX's files, modules and AstDB keys, and detects drift from the log."""

from dataclasses import dataclass
from pathlib import Path

from domain.messages import Message, format_truncated_list, make_message, make_plural_message
from projections.asterisk import readback
from projections.asterisk.ami import AmiClient
from projections.asterisk.astdb_keys import AstDbKeys
from projections.asterisk.desired_state import DesiredState
from projections.asterisk.generated_files import (
    DIALPLAN_FILE,
    GENERATED_FILES,
    QUEUES_FILE,
    ConfigBlocks,
    GeneratedFile,
)
from projections.asterisk.modules import find_missing_codecs, find_missing_modules, load_modules


@dataclass
class LoadedFile:
    """A file as Asterisk has loaded it. If `version` is empty, it must be written and reloaded."""

    blocks: ConfigBlocks
    version: str = ""


class ObservedState:
    """A snapshot of one PBX. Constructing it also loads any missing modules.

    While the PBX is behind the log, a difference counts as `drift` only if no change explains it.
    """

    def __init__(
        self, ami: AmiClient, directory: Path, desired: DesiredState, last_live_change: int | None
    ) -> None:
        self._ami = ami
        self._directory = directory
        self._desired = desired
        self._is_current = str(last_live_change) == desired.keys["change"]
        self.drift: list[Message] = []
        initially_missing = find_missing_modules(ami)
        self.missing_modules = load_modules(ami, initially_missing)
        self.missing_codecs = find_missing_codecs(ami)
        self.loaded_files = {file: self._inspect_file(file) for file in GENERATED_FILES}
        self.keys = AstDbKeys(ami)
        mismatched_keys = self.keys.compute_changes(desired.keys, None)
        if mismatched_keys and (self._is_current or not self.keys.current_values):
            self.drift.append(
                make_plural_message(
                    "{count} AstDB key was missing or wrong: {keys}.",
                    "{count} AstDB keys were missing or wrong: {keys}.",
                    len(mismatched_keys),
                    keys=format_truncated_list(sorted(mismatched_keys)),
                )
            )
        if not last_live_change:
            self.drift.clear()
        if newly_loaded := tuple(
            module for module in initially_missing if module not in self.missing_modules
        ):
            self.drift.append(
                make_message("Not loaded: {modules}. Add to modules.conf.", modules=newly_loaded)
            )

    def _inspect_file(self, file: GeneratedFile) -> LoadedFile:
        text = file.read(self._directory)
        blocks = self._desired.get_blocks(file)
        rendered = file.render(blocks)
        matches_desired = text == rendered.text
        if not matches_desired:
            blocks = file.parse_blocks(text)
            rendered = file.render(blocks)
        if not text:
            self.drift.append(make_message("{file} was missing.", file=file.name))
        elif text != rendered.text:
            self.drift.append(make_message("{file} had been edited.", file=file.name))
        elif not file.is_private(self._directory):
            self.drift.append(make_message("{file} was open to other users.", file=file.name))
        elif self._is_running(file, blocks, rendered.version, matches_desired):
            return LoadedFile(blocks, rendered.version)
        elif self._is_current:
            self.drift.append(make_message("Asterisk was not running {file}.", file=file.name))
        return LoadedFile(blocks)

    def _is_running(
        self, file: GeneratedFile, blocks: ConfigBlocks, version: str, matches_desired: bool
    ) -> bool:
        if readback.read_running_version(self._ami, file) != version:
            return False
        if file is DIALPLAN_FILE:
            return readback.is_dialplan_loaded(self._ami, blocks)
        if file is QUEUES_FILE:
            return not readback.find_mismatched_queues(self._ami, blocks)
        unconfirmed_endpoints = self._desired.stale_endpoints if matches_desired else ()
        return not readback.find_mismatched_endpoints(self._ami, blocks, unconfirmed_endpoints)
