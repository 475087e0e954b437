"""Seeds an empty store with the demo company. It never modifies any other store."""

import secrets
from itertools import islice

from api.container import Container
from api.demo import company
from domain.access.permissions import SYSTEM_ACTOR
from domain.changes.change import ChangeSource
from domain.errors import ConflictError
from domain.messages import make_message
from domain.model.markers import Risk
from domain.plans.proposal import Proposal

ADMIN_USERNAME = "admin"
PASSWORD_FILE = "demo-password"


def seed_demo_store(container: Container) -> str:
    """Commit the demo's remaining changes, and return the admin's initial password.

    An interrupted run resumes after its last change.

    Raises:
        ConflictError: the store is not a demo store.
    """
    store = container.store
    password_file = container.settings.data / PASSWORD_FILE
    if not container.state.number:
        password_file.touch(mode=0o600)
        password_file.write_text(secrets.token_hex(8))
        container.accounts.initialize_store(
            SYSTEM_ACTOR,
            ADMIN_USERNAME,
            password_file.read_text(),
            company.TIME_ZONE,
            company.COUNTRY,
        )
    if not password_file.exists():
        raise ConflictError(
            make_message(
                "{path} holds a real store. Set SWITCHBOOK_DATA to an empty directory.",
                path=str(container.settings.data),
            )
        )
    changes = company.generate_changes(lambda: container.state.configuration, store.clock())
    for reason, commands in islice(changes, container.state.number - 1, None):
        proposal = Proposal(
            commands=tuple(commands), source=ChangeSource(kind="system"), reason=reason
        )
        container.changes.commit_proposal(SYSTEM_ACTOR, proposal, max_risk=Risk.HIGH)
    return password_file.read_text()
