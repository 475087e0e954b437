"""Finds the phones and trunks whose stored SIP password is guessable."""

import threading
from uuid import UUID

from domain.changes.sip_passwords import is_guessable
from domain.model.entity import CredentialedEntity
from domain.model.kinds import Phone, Trunk
from store.secret_store import SecretStore
from store.state import StoreState
from store.state_cache import StateCache


class PasswordAudit:
    """Caches its result, so a later call checks only the objects that were edited since."""

    def __init__(self, state_cache: StateCache, secret_store: SecretStore) -> None:
        self._state_cache = state_cache
        self._secret_store = secret_store
        self._lock = threading.Lock()
        self._checked_state = StoreState()
        self._guessable: dict[UUID, CredentialedEntity] = {}

    def find_guessable_owners(self) -> list[CredentialedEntity]:
        """Return the objects of the cached state whose password is guessable."""
        with self._lock:
            state = self._state_cache.cached_state
            objects = state.configuration.objects
            edited_ids = self._state_cache.get_edited_ids(self._checked_state, state)
            if edited_ids is None:
                guessable = {}
                candidates = list(objects.values())
            else:
                guessable = {
                    id: entity for id, entity in self._guessable.items() if id not in edited_ids
                }
                candidates = [objects[id] for id in edited_ids if id in objects]
            for entity in candidates:
                if (
                    isinstance(entity, Phone | Trunk)
                    and entity.credential
                    and is_guessable(self._secret_store.get_secret(entity.credential), vars(entity))
                ):
                    guessable[entity.id] = entity
            self._checked_state = state
            self._guessable = guessable
            return list(guessable.values())
