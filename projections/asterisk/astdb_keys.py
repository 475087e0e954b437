"""Writes the phones' keys to AstDB so that all the keys of a change take effect atomically.

Keys are staged under `next`, which the dialplan reads first once `switch` equals its own version.
They are then copied to `now`.
"""

from collections.abc import Iterable, Mapping

from domain.errors import UnavailableError
from domain.messages import make_message
from projections.asterisk.ami import AmiClient, make_astdb_write_action
from projections.asterisk.desired_state import extract_credential_id
from projections.asterisk.queue_activity import delete_pauses
from projections.asterisk.registrations import end_registrations

_ASTDB_FAMILY = "switchbook"

KeyChanges = Mapping[str, str | None]


class AstDbKeys:
    """One PBX's keys, read once on construction and then updated by `commit_changes`."""

    def __init__(self, ami: AmiClient) -> None:
        self._ami = ami
        entries = ami.get_astdb_tree(_ASTDB_FAMILY)
        self.current_values = _select_by_prefix("now/", entries)
        self._staged_names = set(_select_by_prefix("next/", entries))

    def compute_changes(
        self, desired: Mapping[str, str], names: Iterable[str] | None
    ) -> KeyChanges:
        """Return the `desired` value of each of `names` that differs, with None for a deletion.

        If `names` is None, every key is compared.
        """
        names = self.current_values.keys() | desired.keys() if names is None else names
        return {
            name: desired.get(name)
            for name in names
            if desired.get(name) != self.current_values.get(name)
        }

    def stage_changes(self, changes: KeyChanges) -> None:
        """Write `changes` under `next`. Nothing uses a new key yet, so it goes to `now`."""
        staged_names = {
            name for name in changes if name in self.current_values or name in self._staged_names
        }
        self._ami.send_actions(
            [
                make_astdb_write_action(f"{_ASTDB_FAMILY}/next/{name}", None)
                for name in self._staged_names - staged_names
            ]
        )
        self._staged_names = staged_names
        self._ami.execute_actions(
            [
                make_astdb_write_action(
                    f"{_ASTDB_FAMILY}/{'next' if name in staged_names else 'now'}/{name}",
                    value or "gone",
                )
                for name, value in changes.items()
            ]
        )

    def activate_staged_keys(self, dialplan_version: str) -> None:
        """Make the staged keys take effect once the dialplan has `dialplan_version`."""
        self._ami.execute_actions(
            [make_astdb_write_action(f"{_ASTDB_FAMILY}/switch", dialplan_version)]
        )

    def commit_changes(self, changes: KeyChanges) -> None:
        """Copy the staged keys to `now`, clear the staging area and read `changes` back.

        Raises:
            UnavailableError: AstDB does not hold a value that was written.
        """
        self._end_stale_registrations(changes)
        # Deleting a missing key returns an error, so these are verified by read-back instead.
        self._ami.send_actions(
            [
                *(
                    make_astdb_write_action(f"{_ASTDB_FAMILY}/now/{name}", changes[name])
                    for name in self._staged_names
                ),
                make_astdb_write_action(f"{_ASTDB_FAMILY}/switch", None),
                *(
                    make_astdb_write_action(f"{_ASTDB_FAMILY}/next/{name}", None)
                    for name in self._staged_names
                ),
            ]
        )
        self._staged_names = set()
        actual_values = self._ami.get_astdb_values(
            f"{_ASTDB_FAMILY}/now/{name}" for name in changes
        )
        for (name, value), actual_value in zip(changes.items(), actual_values, strict=True):
            if actual_value != value:
                raise UnavailableError(
                    make_message("Asterisk did not store the key {key}. See its log.", key=name)
                )
            if value is None:
                del self.current_values[name]
            else:
                self.current_values[name] = value

    def _end_stale_registrations(self, changes: KeyChanges) -> None:
        """Asterisk keeps a registration after its password changes or its endpoint is deleted."""
        revoked = {
            name.removeprefix("phone/"): value
            for name, value in changes.items()
            if (old_credential_id := extract_credential_id(self.current_values.get(name)))
            and old_credential_id != extract_credential_id(value)
        }
        if revoked:
            end_registrations(self._ami, revoked.keys())
            delete_pauses(self._ami, {name for name, value in revoked.items() if value is None})


def _select_by_prefix(prefix: str, entries: Mapping[str, str]) -> dict[str, str]:
    return {
        key.removeprefix(prefix): value for key, value in entries.items() if key.startswith(prefix)
    }
