"""A small PBX configuration in a real store, with shortcuts for changing it."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from domain.access.permissions import Actor
from domain.changes.change import ChangeSource
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.model.kinds import Agent, Device, Group, Queue
from domain.model.markers import Risk
from domain.plans.proposal import Proposal

PASSWORD = "correct horse battery"
HOST_ACTOR = Actor(name="tester", role="admin", via="host", sign_in="host:tester")
API_SOURCE = ChangeSource(kind="api")


class OffsetClock:
    """A clock that returns the real time plus an adjustable offset."""

    def __init__(self):
        self.offset = timedelta()

    def __call__(self):
        return datetime.now(UTC) + self.offset

    def advance(self, **duration):
        self.offset += timedelta(**duration)


def seed_store(container):
    """Create queue Support (600), agent Kim (2001), recorded group North and device Gate (1001)."""
    container.accounts.initialize_store(HOST_ACTOR, "admin", PASSWORD, "Asia/Seoul", "KR")
    kim, support, north = uuid4(), uuid4(), uuid4()
    StoreHarness(container).commit_commands(
        make_create_command(Agent, kim, name="Kim", number="2001"),
        make_create_command(Queue, support, name="Support", number="600", members=[kim]),
        make_create_command(Group, north, name="North", queue=support, recording=True),
        make_create_command(Device, name="Gate", number="1001", group=north, location="B1"),
    )


class StoreHarness:
    def __init__(self, container, actor=HOST_ACTOR):
        self.container, self.store, self.actor = container, container.store, actor

    @property
    def configuration(self):
        return self.store.state_cache.get_current_state().configuration

    @property
    def head(self):
        return self.store.state_cache.get_current_state().number

    gate = property(lambda self: self.configuration.find_by_unique_key("sip_username", "1001"))
    kim = property(lambda self: self.configuration.find_by_unique_key("sip_username", "2001"))
    north = property(lambda self: self.configuration.resolve_identifier(["group"], "North"))
    support = property(lambda self: self.configuration.resolve_identifier(["queue"], "Support"))
    settings = property(lambda self: self.configuration.settings)

    def commit_commands(self, *commands, passwords=None):
        proposal = Proposal(commands=commands, source=API_SOURCE)
        return self.container.changes.commit_proposal(
            self.actor, proposal, passwords, max_risk=Risk.HIGH
        )

    def import_passwords(self, passwords):
        """Set SIP passwords by object id as a file import does, which accepts guessable ones."""
        commands = [make_update_command(self.configuration.objects[id]) for id in passwords]
        proposal = Proposal(commands=commands, source=ChangeSource(kind="import"))
        return self.container.changes.commit_proposal(
            self.actor, proposal, passwords, max_risk=Risk.HIGH
        )

    def create_entity(self, model, **fields):
        """Commit a new entity and return it."""
        id = uuid4()
        self.commit_commands(make_create_command(model, id, **fields))
        return self.configuration.objects[id]

    def update_entity(self, entity, **fields):
        return self.commit_commands(
            make_update_command(self.configuration.objects[entity.id], **fields)
        )

    def delete_entity(self, entity):
        return self.commit_commands(make_delete_command(self.configuration.objects[entity.id]))

    def draft_plan(self, *commands, source=API_SOURCE):
        return self.container.plans.draft_plan(
            self.actor, Proposal(commands=commands, source=source)
        )

    def apply_plan(self, plan, trial_duration=None):
        phrase = plan.confirmation and plan.confirmation.render()
        minutes = trial_duration and trial_duration // timedelta(minutes=1)
        return self.container.changes.apply_plan(self.actor, plan.id, phrase, trial_minutes=minutes)

    def draft_revert(self, *changes, **options):
        numbers = [change.number for change in changes]
        return self.container.undo.draft_revert(self.actor, API_SOURCE, numbers, **options)

    def revert_changes(self, *changes, **options):
        return self.apply_plan(self.draft_revert(*changes, **options))

    def create_account(self, role, name=None):
        """Create an account with PASSWORD and no pending password change. Return its name."""
        name, accounts = name or role, self.container.accounts
        id = accounts.create_account(
            HOST_ACTOR, API_SOURCE, {"name": name, "role": role}, "first " + PASSWORD
        )
        account_actor = Actor(id=id, name=name, role=role, via="session", sign_in="")
        accounts.set_password(account_actor, API_SOURCE, self.configuration.objects[id], PASSWORD)
        return name

    def sign_in(self, name):
        """Return a harness whose actor is a new session of account `name`."""
        sessions = self.store.sessions
        return StoreHarness(
            self.container,
            sessions.authenticate_cookie(sessions.create_session(name, PASSWORD, "")).actor,
        )
