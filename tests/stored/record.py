"""Records every kind, topic and plan outcome: `python -m tests.stored.record NAME`.

It writes NAME.json.xz, the event log, and NAME-installation.tar.xz (see installation.py).
Record a new one whenever a stored format changes, and never edit or remove an old one.
"""

import json
import lzma
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from api.container import open_container
from api.demo.seeding import seed_demo_store
from api.settings import EnvironmentSettings
from domain.changes.change import ChangeNote, ChangeSource
from domain.changes.edits import make_delete_command, make_update_command
from domain.errors import ConflictError
from domain.messages import make_message
from domain.model.kinds import RouteAssertion
from domain.scheduling.overrides import make_tonight_override_command
from store.keys import KEY_FILE
from tests.stored.installation import record_installation
from tests.support.request_harness import RequestHarness
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, StoreHarness

RECORDED_TABLES = ("identity", "secrets", "switchbook_events")


def commit_every_event_type(harness):
    def find_entity(kind, name):
        return harness.configuration.resolve_identifier([kind], name)

    assistant_source = ChangeSource(
        kind="assistant",
        model="a-model",
        prompt_version="1",
        conversation=uuid4(),
        request="북문 녹음을 꺼 줘",
        tools=("list_groups", "propose_update_group"),
    )
    north = find_entity("group", "North Gate")
    harness.revert_changes(
        harness.apply_plan(
            harness.draft_plan(make_update_command(north, recording=False), source=assistant_source)
        )
    )
    harness.container.plans.dismiss_plan(
        HOST_ACTOR, harness.draft_plan(make_delete_command(harness.gate)).id
    )
    stale_plan = harness.draft_plan(make_update_command(harness.gate, name="Too late"))
    harness.commit_commands(
        make_update_command(harness.gate), passwords={harness.gate.id: "installed;password"}
    )
    with suppress(ConflictError):
        harness.apply_plan(stale_plan)
    harness.revert_changes(harness.delete_entity(find_entity("device", "1002")))
    harness.delete_entity(find_entity("device", "1003"))
    override_command = make_tonight_override_command(
        harness.configuration,
        find_entity("group", "South Gate"),
        find_entity("partner", "NightWatch"),
        harness.store.clock(),
    )
    kept_change = harness.apply_plan(
        harness.draft_plan(override_command), trial_duration=timedelta(minutes=5)
    )
    harness.container.trials.keep_change(HOST_ACTOR, API_SOURCE, kept_change.number)
    harness.apply_plan(
        harness.draft_plan(make_update_command(harness.kim, outbound=False)),
        trial_duration=timedelta(minutes=5),
    )
    harness.create_entity(RouteAssertion, name="North is answered", subject=north.id, dialled="0")
    harness.create_account("auditor")
    record_change_requests(RequestHarness(harness.container))
    harness.container.accounts.create_token(
        HOST_ACTOR, API_SOURCE, {"name": "reports", "role": "auditor"}
    )
    harness.store.committer.commit_note(
        HOST_ACTOR, API_SOURCE, ChangeNote(topic="example", text=make_message("Nothing changes."))
    )


def record_change_requests(host):
    """Record an approved, an overridden, a rejected, a stale and a redrafted, scheduled request."""
    service, operator = host.container.change_requests, host.create_user("operator", "requester")

    def submit_memo(memo, **options):
        return operator.submit_commands(make_update_command(host.kim, memo=memo), **options)

    approved, stale = submit_memo("Approved", comment="검토해 주세요"), submit_memo("Redrafted")
    service.add_comment(HOST_ACTOR, approved.id, "Agreed")
    host.approve_request(approved)
    host.override_approval(submit_memo("Overridden"))
    service.reject_request(HOST_ACTOR, submit_memo("Rejected").id)
    operator.submit_plan(service.redraft_request(operator.actor, stale.id), delay_hours=24)


def dump_objects(container):
    objects = container.state.configuration.objects
    return {
        str(id): {"revision": entity.revision, **entity.dump_fields()}
        for id, entity in objects.items()
    }


def populate_store(container):
    """Return the admin's password."""
    password = seed_demo_store(container)
    commit_every_event_type(StoreHarness(container))
    return password


def record_event_log(path):
    with (
        TemporaryDirectory() as data_directory,
        open_container(EnvironmentSettings(data=data_directory), initialize=True) as container,
    ):
        populate_store(container)
        recorded_log = {
            "key": Path(data_directory, KEY_FILE).read_text(),
            "objects": dump_objects(container),
        }
        for table in RECORDED_TABLES:
            rows = container.database.fetch_all(
                f"SELECT to_jsonb(t) - 'digest' AS row FROM {table} t"
            )
            recorded_log[table] = [row["row"] for row in rows]
    with lzma.open(path, "xt") as file:
        json.dump(recorded_log, file)


if __name__ == "__main__":
    record_event_log(Path(__file__).with_name(f"{sys.argv[1]}.json.xz"))
    archive_path = Path(__file__).with_name(f"{sys.argv[1]}-installation.tar.xz")
    record_installation(archive_path, populate_store, dump_objects)
