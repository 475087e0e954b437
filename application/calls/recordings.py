"""Resolves a recording to its audio file, and logs each playback."""

import threading
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from application.authorization import authorize
from domain.access.permissions import Actor, Permission
from domain.changes.change import ChangeNote, ChangeSource
from domain.errors import NotFoundError
from domain.messages import make_message
from projections.calls.recordings.storage import (
    AUDIO_MEDIA_TYPES,
    RecordingStorage,
)
from store.store import Store

PLAYBACK_AUDIT_WINDOW = timedelta(minutes=1)
"""A player sends several range requests for one playback, which is logged once."""

_RECORDING_CALL_SQL = """
    SELECT id FROM calls WHERE (pbx, call_key) = (%(pbx)s, %(call_key)s)
        AND started_at BETWEEN %(started_at)s - interval '1 day' AND %(started_at)s
    ORDER BY started_at DESC LIMIT 1"""


class AudioFile(NamedTuple):
    """A recording's file on this host."""

    path: Path
    media_type: str


class RecordingPlayer:
    """Authorizes and logs the playback of recordings."""

    def __init__(self, store: Store, storage: RecordingStorage) -> None:
        self._store = store
        self._storage = storage
        self._logged_playbacks: dict[tuple[str, int], datetime] = {}
        self._log_lock = threading.Lock()

    def play_recording(self, actor: Actor, source: ChangeSource, id: int) -> AudioFile:
        """Log that `actor` plays recording `id`, and return its file.

        Raises:
            NotFoundError: there is no such recording, or its file is not on this host.
        """
        authorize(actor, Permission.LISTEN)
        database = self._store.database
        recording = database.fetch_one("SELECT * FROM recordings WHERE id = %s AND audible", [id])
        call = recording and database.fetch_one(_RECORDING_CALL_SQL, recording)
        if not (recording and call):
            raise NotFoundError(make_message("There is no recording {id}.", id=id))
        file = self._storage.find_file(recording["path"], is_imported=bool(recording["sha256"]))
        if file is None:
            message = make_message(
                "The file of this recording is not in this server's recordings directory. "
                "It was stored on {node}.",
                node=recording["node"],
            )
            raise NotFoundError(message)
        self._log_playback(actor, source, id, call["id"])
        return AudioFile(file, AUDIO_MEDIA_TYPES[file.suffix.lower()])

    def _log_playback(self, actor: Actor, source: ChangeSource, id: int, call_id: int) -> None:
        """Log ids only: the log is permanent, and a file name can contain a phone number."""
        with self._log_lock:
            now = self._store.clock()
            self._logged_playbacks = {
                key: logged_at
                for key, logged_at in self._logged_playbacks.items()
                if now - logged_at < PLAYBACK_AUDIT_WINDOW
            }
            if (actor.sign_in, id) in self._logged_playbacks:
                return
            text = make_message("Listened to recording {id} of call {call}.", id=id, call=call_id)
            details = {"recording": id, "call": call_id}
            note = ChangeNote(topic="recording.listen", text=text, details=details)
            self._store.committer.commit_note(actor, source, note)
            self._logged_playbacks[actor.sign_in, id] = now
