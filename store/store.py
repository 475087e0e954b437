"""Assembles the components of the store."""

from store.clock import Clock, get_utc_now
from store.committer import Committer
from store.config_baselines import ConfigBaselineRepository
from store.database import Database
from store.keys import StoreKeys
from store.plan_repository import PlanRepository
from store.reader import StoreReader
from store.request_repository import RequestRepository
from store.sessions import SessionStore


class Store(StoreReader):
    """A `StoreReader` with the components that write: plans, sessions and the committer."""

    def __init__(self, database: Database, keys: StoreKeys, clock: Clock = get_utc_now) -> None:
        super().__init__(database, keys, clock)
        self.plans = PlanRepository(self.event_store)
        self.requests = RequestRepository(self.event_store, keys)
        self.config_baselines = ConfigBaselineRepository(database)
        self.sessions = SessionStore(database, self.state_cache, self.secret_store, clock)
        self.committer = Committer(
            self.event_store, self.state_cache, self.secret_store, keys, clock
        )
