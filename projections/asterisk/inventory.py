"""The phones, trunks, queues and groups on a PBX, read from its generated files or from AstDB."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from uuid import UUID

from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device
from projections.asterisk.ami import AmiClient
from projections.asterisk.astdb_keys import AstDbKeys
from projections.asterisk.generated_files import DIALPLAN_FILE, PJSIP_FILE, QUEUES_FILE
from store.reader import StoreReader

_PHONE_AUTH_PATTERN = re.compile(
    r"^\[(?!switchbook)([^\]\n]+)\]\ntype=auth\nusername=.*\npassword=(.*)$", re.MULTILINE
)
_OBJECT_ID_PATTERN = re.compile(
    r"^(?:\[switchbook-(?:trunk-)?|exten => g)([0-9a-f]{32})", re.MULTILINE
)
_PHONE_KEY_VALUE_PATTERN = re.compile(r"(?:device|agent),([0-9a-f]{32}),")


@dataclass(frozen=True)
class FileInventory:
    """The objects found in a PBX's generated files."""

    passwords: Mapping[str, str] = field(repr=False)
    """Each phone's SIP password, by username."""
    object_ids: frozenset[UUID]
    """Trunks, queues and groups."""


@dataclass(frozen=True)
class AstDbInventory:
    """The phones found in a PBX's AstDB, and the change that last wrote it."""

    phone_ids: Mapping[str, UUID]
    """By SIP username."""
    change_number: int


def read_file_inventory(directory: Path) -> FileInventory:
    """Read the files in `directory`. Unlike `GeneratedFile.parse`, this accepts edited files."""
    text = "\n".join(file.read(directory) for file in (PJSIP_FILE, QUEUES_FILE, DIALPLAN_FILE))
    return FileInventory(
        {
            username: password.replace("\\;", ";")
            for username, password in _PHONE_AUTH_PATTERN.findall(text)
        },
        frozenset(map(UUID, _OBJECT_ID_PATTERN.findall(text))),
    )


def read_astdb_inventory(ami: AmiClient) -> AstDbInventory:
    keys = AstDbKeys(ami).current_values
    phone_ids = {
        name.removeprefix("phone/"): UUID(match[1])
        for name, value in keys.items()
        if name.startswith("phone/") and (match := _PHONE_KEY_VALUE_PATTERN.match(value))
    }
    number = keys.get("change", "")
    return AstDbInventory(phone_ids, int(number) if number.isdecimal() else 0)


def get_passwords(store: StoreReader, configuration: Configuration) -> dict[str, str]:
    """Return each phone's SIP password, by username."""
    return {
        phone.sip_username: store.secret_store.get_secret(phone.credential)
        for phone in (*configuration.all(Device), *configuration.all(Agent))
        if phone.credential
    }


def find_unknown_phones(
    store: StoreReader, configuration: Configuration, inventory: FileInventory
) -> list[str]:
    """Return the usernames that never had their password in `store`'s log.

    The history counts, because a phone may have been deleted while no follower was running.
    """
    if not inventory.passwords:
        return []
    unknown = inventory.passwords.items() - get_passwords(store, configuration).items()
    usernames = {username for username, _ in unknown}
    phones: dict[UUID, dict[str, object]] = {}
    for entry in store.event_store.iter_entries() if unknown else ():
        for edit in entry.change.edits:
            if edit.kind in (Device.kind, Agent.kind):
                phone = phones[edit.id] = {**phones.get(edit.id, {}), **(edit.after or {})}
                username = str(phone.get("sip_username"))
                if username in usernames and (credential := phone.get("credential")):
                    unknown.discard(
                        (username, store.secret_store.get_secret(UUID(str(credential))))
                    )
    return sorted(username for username, _ in unknown)
