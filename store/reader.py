"""The components of the store that projections use, without the committer."""

from store.clock import Clock
from store.database import Database
from store.event_store import EventStore
from store.keys import StoreKeys
from store.secret_store import SecretStore
from store.state_cache import StateCache


class StoreReader:
    """The log, its cached state and its secrets. `Store` adds the components that write."""

    def __init__(self, database: Database, keys: StoreKeys, clock: Clock) -> None:
        self.database = database
        self.keys = keys
        self.clock = clock
        self.event_store = EventStore(database)
        self.state_cache = StateCache(self.event_store)
        self.secret_store = SecretStore(database, keys)

    def close(self) -> None:
        self.event_store.close()
