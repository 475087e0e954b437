"""The composition root: opens the store, and builds each service once."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import cached_property
from gettext import NullTranslations
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from api.monitoring.senders import create_senders, iter_notify_secrets
from api.settings import EnvironmentSettings
from api.views.common import ViewBuilder
from application.accounts import AccountService
from application.alerts.availability import AvailabilityQueries
from application.alerts.backup_check import BackupCheck
from application.alerts.fraud_checks import FraudChecks
from application.alerts.monitor import AlertMonitor
from application.alerts.pbx_checks import PbxChecks
from application.alerts.service import AlertService
from application.alerts.store_checks import StoreChecks
from application.assertion_presets import AssertionPresetService
from application.audit.service import AuditService
from application.calls.active import ActiveCallService
from application.calls.purges import PurgeService
from application.calls.queries import CallQueries
from application.calls.recording_imports import RecordingImportService
from application.calls.recordings import RecordingPlayer
from application.change_requests.notifications import RequestNotifier
from application.change_requests.queries import ChangeRequestQueries
from application.change_requests.scheduler import RequestScheduler
from application.change_requests.service import ChangeRequestService
from application.changes import ChangeService
from application.configuration import ConfigurationQueries
from application.display_links import DisplayLinkService
from application.editing import EditingService
from application.findings import FindingQueries
from application.health import HealthService
from application.history.past import PastConfigurationQueries
from application.history.queries import HistoryQueries
from application.overview import OverviewCache
from application.pbx import PbxService
from application.plans.queries import PlanQueries
from application.plans.service import PlanService
from application.redraft import RedraftService
from application.route_tester import RouteTester
from application.scheduling import SchedulingService
from application.sessions import SessionService
from application.system_log import SystemLogQueries
from application.trials.service import TrialService
from application.undo.service import UndoService
from domain.model.markers import Risk
from projections.asterisk.active_calls import ActiveCallStore
from projections.asterisk.board import LiveStatusBoard
from projections.asterisk.endpoint_periods import EndpointPeriodStore
from projections.asterisk.nodes import NodeRegistry
from projections.calls.recordings.storage import RecordingStorage
from projections.history.projection import HistoryProjection
from projections.plans.projection import PlanProjection
from projections.plans.requests import RequestProjection
from projections.plans.search import PlanFilter
from store.alerts.outbox import NotificationOutbox
from store.alerts.repository import AlertRepository
from store.backup.status import BackupStatusRepository
from store.clock import Clock, get_utc_now
from store.database import Database
from store.embedded_postgres import run_embedded_postgres
from store.geoip import CountryLookup
from store.keys import create_keys, load_keys, make_uninitialized_error
from store.state import StoreState
from store.store import Store

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

    from application.calls.imports import CdrImportService
    from application.files.service import FileService
    from assistant.service import AssistantService, ModelProviderConfig


class Container:
    """The services of one open store. Those with slow imports are built on first use."""

    def __init__(self, settings: EnvironmentSettings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.database = store.database
        state_cache = store.state_cache
        store.secret_store.cached_search.add(_list_setting_secrets(settings, store.database))

        countries = CountryLookup(settings.geoip_database)
        self.health = HealthService(store.database, state_cache)
        self.nodes = NodeRegistry(store.database)
        self.board = LiveStatusBoard(store.database, self.nodes)
        self.active_call_store = ActiveCallStore(store.database, self.nodes)
        self.alert_repository = AlertRepository(store.database, store.clock)
        self.endpoint_periods = EndpointPeriodStore(store.database)
        self.outbox = NotificationOutbox(store.database)
        self.recording_storage = build_recording_storage(settings)

        self.accounts = AccountService(store.committer, state_cache, store.sessions)
        self.sessions = SessionService(store.sessions, self.accounts, state_cache, countries)
        self.configuration = ConfigurationQueries(
            state_cache.get_current_state,
            state_cache.get_edited_ids,
            lambda: state_cache.cached_state,
        )
        self.findings = FindingQueries(state_cache, store.secret_store, store.clock)
        self.overview = OverviewCache(state_cache, self.findings, self.board, store.clock)

        self.history_projection = HistoryProjection(store.event_store, state_cache)
        self.plan_projection = PlanProjection(store.event_store)
        request_projection = RequestProjection(store.event_store)

        self.history = HistoryQueries(store.database, self.history_projection)
        self.past = PastConfigurationQueries(store.database, self.history)
        self.plans = PlanService(store, request_projection, Risk(settings.ai_max_risk))
        self.plan_queries = PlanQueries(store, self.plan_projection, self.history)
        self.undo = UndoService(store.database, self.history, self.past, self.plans)
        self.redrafts = RedraftService(store, self.history, self.undo, self.plans)
        self.changes = ChangeService(store, self.undo)
        self.trials = TrialService(store, self.history, self.past, self.undo)
        self.audit = AuditService(store, self.history, self.plans, self.trials, self.nodes)

        self.request_scheduler = RequestScheduler(store, request_projection, self.undo)
        self.request_notifier = RequestNotifier(store, self.alert_repository)
        self.request_queries = ChangeRequestQueries(
            store, request_projection, self.request_scheduler
        )
        self.change_requests = ChangeRequestService(
            store, self.plans, self.redrafts, self.request_scheduler, self.request_notifier
        )

        self.editing = EditingService(self.configuration, self.plans, self.changes, state_cache)
        self.route_tester = RouteTester(state_cache, self.past, store.clock)
        self.assertion_presets = AssertionPresetService(self.configuration, self.plans, store.clock)
        self.scheduling = SchedulingService(self.configuration, self.plans.draft_plan, store.clock)

        self.pbx = PbxService(store, self.nodes, self.board, self.history, countries)
        self.display_links = DisplayLinkService(store, self.board)
        self.system_log = SystemLogQueries(store.database)
        self.calls = CallQueries(store.database, state_cache, store.clock)
        self.active_calls = ActiveCallService(store, self.active_call_store)
        self.recordings = RecordingPlayer(store, self.recording_storage)
        self.recording_imports = RecordingImportService(store, self.recording_storage)
        self.purges = PurgeService(store)

        self.alerts = AlertService(
            store,
            self.alert_repository,
            self.outbox,
            lambda: create_senders(settings, store, self.nodes, threading.Event()),
        )
        self.availability = AvailabilityQueries(store, self.nodes, self.endpoint_periods, countries)
        self.alert_monitor = self._build_alert_monitor()

    @property
    def state(self) -> StoreState:
        """The cached state, which authenticating a request has brought up to date."""
        return self.store.state_cache.cached_state

    @cached_property
    def files(self) -> "FileService":
        from application.files.service import FileService

        return FileService(self.store, self.plans, self.history)

    @cached_property
    def cdr_imports(self) -> "CdrImportService":
        from application.calls.imports import CdrImportService

        return CdrImportService(self.store)

    @cached_property
    def metrics(self) -> "CollectorRegistry":
        from api.monitoring.metrics import create_registry

        return create_registry(self.store, self.nodes, bool(self.settings.webhook_url))

    def create_view_builder(self, translations: NullTranslations) -> ViewBuilder:
        """Return a builder of response views for the cached state and the current time."""
        return ViewBuilder(self.state.configuration, translations, self.store.clock())

    def _build_alert_monitor(self) -> AlertMonitor:
        store_checks = StoreChecks(self.store, self.nodes, self.alert_repository)
        pbx_checks = PbxChecks(self.store, self.board, self.endpoint_periods, self.alert_repository)
        fraud_checks = FraudChecks(self.store, self.active_call_store, self.alert_repository)
        checks = [
            pbx_checks.check_emergency_calls,
            pbx_checks.check_endpoints,
            fraud_checks.check_outbound_limits,
            fraud_checks.check_sip_authentication,
            store_checks.check_nodes,
            store_checks.check_trials,
            build_backup_check(self.settings, self.database, self.store.clock).check_backups,
        ]
        return AlertMonitor(self.database, self.alert_repository, checks)

    @cached_property
    def assistant(self) -> "AssistantService":
        from assistant.conversations import ConversationStore
        from assistant.ports import AssistantPorts
        from assistant.service import AssistantService
        from assistant.usage import UsageStore

        store = self.store
        settings = self.settings
        ports = AssistantPorts(
            configuration_queries=self.configuration,
            history=self.history,
            undo=self.undo,
            route_tester=self.route_tester,
            calls=self.calls,
            preview_plan=self.plans.preview_plan,
            draft_plan=self.plans.draft_plan,
            list_conversation_plans=lambda actor, conversation, limit: (
                self.plan_queries.list_plans(
                    actor, PlanFilter(conversation=conversation), None, limit
                ).items
            ),
            refresh_actor=store.sessions.refresh_actor,
            get_secret_search=store.secret_store.get_search,
            get_last_live_change=self.nodes.get_last_live_change,
            clock=store.clock,
            get_latest_configuration=lambda: store.state_cache.cached_state.configuration,
        )
        return AssistantService(
            ports,
            ConversationStore(store.database),
            UsageStore(store.database, settings.ai_daily_tokens),
            build_model_provider_config(settings),
        )


def open_database_url(settings: EnvironmentSettings) -> AbstractContextManager[str]:
    """Yield the configured database URL, or run the embedded cluster and yield its URL."""
    url = settings.database_url
    return nullcontext(url.get_secret_value()) if url else run_embedded_postgres(settings.data)


@contextmanager
def open_database(settings: EnvironmentSettings, *, initialize: bool = False) -> Iterator[Database]:
    """Yield the migrated database.

    Raises:
        UnavailableError: the data directory is missing and `initialize` is False. A mistyped path
            must not create a cluster.
    """
    if not (initialize or settings.database_url or settings.data.exists()):
        raise make_uninitialized_error()
    with open_database_url(settings) as url, closing(Database(url)) as database:
        yield database


@contextmanager
def open_container(
    settings: EnvironmentSettings, *, initialize: bool = False, clock: Clock = get_utc_now
) -> Iterator[Container]:
    """Open the store, and yield its services.

    Only with `initialize` may the store be empty, or its key be created.

    Raises:
        UnavailableError: the store is uninitialized or unreachable, or its key is missing or wrong.
    """
    with open_database(settings, initialize=initialize) as database:
        if initialize:
            create_keys(settings.data, database)
        keys = load_keys(settings.data, database)
        with closing(Store(database, keys, clock)) as store:
            if not (store.state_cache.get_current_state().number or initialize):
                raise make_uninitialized_error()
            yield Container(settings, store)


def _list_setting_secrets(settings: EnvironmentSettings, database: Database) -> Iterator[str]:
    """Yield the secrets in `settings`, so that they are redacted like stored ones."""
    yield database.parameters.get("password", "")
    for secret in (settings.gemini_api_key, settings.webhook_secret):
        yield secret.get_secret_value() if secret else ""
    yield from iter_notify_secrets(settings)
    if settings.ami_url:
        yield unquote(urlsplit(settings.ami_url.get_secret_value()).password or "")


def build_backup_check(
    settings: EnvironmentSettings, database: Database, clock: Clock
) -> BackupCheck:
    status = BackupStatusRepository(database, settings.node)
    return BackupCheck(
        status, AlertRepository(database, clock), clock, settings.backup_max_age_hours
    )


def build_recording_storage(settings: EnvironmentSettings) -> RecordingStorage:
    return RecordingStorage(settings.node, settings.recordings_dir, settings.data / "recordings")


def build_model_provider_config(settings: EnvironmentSettings) -> "ModelProviderConfig":
    from assistant.service import ModelProviderConfig

    key = settings.gemini_api_key and settings.gemini_api_key.get_secret_value().strip()
    return ModelProviderConfig(key or None, settings.gemini_base_url, settings.ai_models)
