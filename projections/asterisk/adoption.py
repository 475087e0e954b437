"""Previews what a PBX would lose if this store adopted it."""

from dataclasses import dataclass
from pathlib import Path

from domain.messages import Message, make_plural_message
from projections.asterisk.ami import AmiClient
from projections.asterisk.inventory import get_passwords, read_astdb_inventory, read_file_inventory
from store.reader import StoreReader


@dataclass(frozen=True)
class AdoptionPreview:
    """The differences between a PBX's current configuration and this store's."""

    removed_usernames: tuple[str, ...]
    changed_password_usernames: tuple[str, ...]
    added_phone_count: int
    removed_object_count: int
    """Groups, queues and trunks."""

    @property
    def confirmation(self) -> Message:
        """The phrase to type. It includes the phone count, so it stops matching if that changes."""
        return make_plural_message(
            "adopt and disconnect {count} phone",
            "adopt and disconnect {count} phones",
            len(self.removed_usernames) + len(self.changed_password_usernames),
        )


def preview_adoption(store: StoreReader, directory: Path, ami: AmiClient | None) -> AdoptionPreview:
    """Compare `store` with the files in `directory` and, if `ami` is given, with AstDB."""
    configuration = store.state_cache.get_current_state().configuration
    inventory = read_file_inventory(directory)
    passwords = get_passwords(store, configuration)
    usernames = {*inventory.passwords, *(read_astdb_inventory(ami).phone_ids if ami else ())}
    return AdoptionPreview(
        removed_usernames=tuple(sorted(usernames - passwords.keys())),
        changed_password_usernames=tuple(
            username
            for username in sorted(usernames & passwords.keys())
            if inventory.passwords.get(username) != passwords[username]
        ),
        added_phone_count=len(passwords.keys() - usernames),
        removed_object_count=sum(
            object_id not in configuration.objects for object_id in inventory.object_ids
        ),
    )
