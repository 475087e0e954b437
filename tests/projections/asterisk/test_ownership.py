"""A store never overwrites a PBX whose configuration its log does not contain."""

import shlex
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from psycopg.conninfo import make_conninfo

from api.container import open_container
from api.demo.runner import add_asterisk_settings
from api.settings import EnvironmentSettings
from domain.changes.edits import make_update_command
from domain.model.kinds import Device
from projections.asterisk.ami import AmiClient, make_astdb_write_action
from projections.asterisk.embedded import run_embedded_asterisk
from projections.asterisk.follower import FollowerOptions, run_pbx_follower
from projections.asterisk.generated_files import PJSIP_FILE
from projections.asterisk.owner_record import OWNER_FILE, OWNER_KEY, read_file_record
from store.backup.archive import open_backup
from store.backup.restore import restore_backup
from store.backup.save import save_backup
from store.state_cache import watch_event_store
from tests.support.asterisk_harness import AsteriskHarness, complete_call
from tests.support.failover import fail_over, retry_until_available
from tests.support.postgres import (
    build_proxy_url,
    get_socket_directory,
    open_cluster_proxy,
    query_scalar,
    start_unsupervised_cluster,
)
from tests.support.servers import create_session_client, run_cli, serve_in_thread, wait_until
from tests.support.store_harness import StoreHarness, seed_store


@pytest.fixture
def other_store(databases, tmp_path, asterisk):
    """A second store with the same usernames, and the live PBX's settings."""
    settings = EnvironmentSettings(data=tmp_path / "other", database_url=databases.create())
    with open_container(add_asterisk_settings(asterisk, settings), initialize=True) as container:
        seed_store(container)
        yield StoreHarness(container)


@pytest.fixture
def restore_copy(harness, databases, tmp_path, asterisk):
    """Return a function that backs up `harness` and returns a harness of the restored copy."""
    with ExitStack() as stack:

        def create_copy():
            path, url = tmp_path / "backup", databases.create(template="template0")
            container, now = harness.container, datetime.now(UTC)
            save_backup(
                container.database,
                container.settings.data,
                path,
                now,
                with_key=True,
                overwrite=True,
            )
            with open_backup(path) as backup:
                restore_backup(backup, url, tmp_path / "restored")
            settings = EnvironmentSettings(data=tmp_path / "restored", database_url=url)
            return StoreHarness(
                stack.enter_context(open_container(add_asterisk_settings(asterisk, settings)))
            )

        yield create_copy


@contextmanager
def run_follower(harness, asterisk, **overrides):
    target = {"node": "pbx1", "directory": asterisk.config_dir, "ami_url": asterisk.ami_url}
    with run_pbx_follower(harness.store, FollowerOptions(**target | overrides)):
        yield


def get_node(harness):
    (node,) = harness.container.nodes.list_nodes(harness.store.event_store, harness.store.clock())
    return node


def wait_until_live(harness):
    wait_until(lambda: harness.container.nodes.get_last_live_change() == harness.head)


def wait_for_conflict(harness):
    wait_until(lambda: get_node(harness).adoption_required)
    return str(get_node(harness).error)


def make_live(harness, asterisk):
    with run_follower(harness, asterisk):
        wait_until_live(harness)


def create_lift(harness):
    return harness.create_entity(Device, name="Lift", number="1002", group=harness.north.id)


def snapshot_pbx(asterisk):
    files = {
        path.name: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in asterisk.config_dir.iterdir()
    }
    return files, asterisk.run_command("database show")


def remove_owner_records(asterisk):
    """Simulate a PBX last written by a release that had no owner records."""
    (asterisk.config_dir / OWNER_FILE).unlink()
    with closing(AmiClient(asterisk.ami_url)) as ami:
        ami.open()
        ami.execute_actions([make_astdb_write_action(OWNER_KEY, None)])


def adopt_from_cli(settings):
    preview = run_cli(settings, "pbx", "adopt")
    assert preview.returncode == 1, preview.stderr
    command = shlex.split(preview.stdout.rpartition("run: switchbook ")[2])
    run_cli(settings, *command).check_returncode()
    return preview.stdout


def test_other_store_is_refused_and_reported_until_adopted(harness, other_store, asterisk, caplog):
    lift = create_lift(harness)
    settings = other_store.container.settings
    with closing(AsteriskHarness(harness, asterisk)) as asterisk_harness:
        with run_follower(harness, asterisk):
            lift_phone, agent_phone = (
                asterisk_harness.create_phone(lift),
                asterisk_harness.create_phone(harness.kim),
            )
        expected = snapshot_pbx(asterisk)

        with (
            serve_in_thread(other_store.container) as address,
            closing(create_session_client(address)) as client,
        ):
            wait_until(lambda: client.get("/api/pbx").json()["nodes"])
            reason = wait_for_conflict(other_store)
            status = run_cli(settings, "pbx", "status")
            wrong_phrase = run_cli(settings, "pbx", "adopt", "--confirm", "yes")

            assert "of another store" in reason and "switchbook pbx adopt" in reason
            assert (status.returncode, wrong_phrase.returncode) == (1, 1)
            assert client.get("/api/pbx").json()["nodes"][0]["error"] == reason
            assert reason in status.stdout and reason in caplog.text
            assert "of another store" in client.get("/").text
            assert "PBX is not adopted" in client.get("/devices").text
            assert snapshot_pbx(asterisk) == expected
            complete_call(lift_phone.dial("0"), agent_phone.wait_for_call())

            preview = adopt_from_cli(settings)
            wait_until_live(other_store)

            assert "Phones removed: 1\n    1002\n" in preview
            assert "Phones whose password changes: 2\n    1001, 2001\n" in preview
            assert "Groups, queues and trunks removed: 2\n" in preview
            assert run_cli(settings, "pbx", "status").returncode == 0
            assert lift_phone.register() == 401


def test_second_store_does_not_take_over_on_owner_restart(harness, other_store, asterisk):
    with ExitStack() as owner:
        owner.enter_context(run_follower(harness, asterisk))
        wait_until_live(harness)
        with run_follower(other_store, asterisk):
            wait_for_conflict(other_store)
            owner.close()
            create_lift(harness)

            make_live(harness, asterisk)

            assert "[1002]" in PJSIP_FILE.read(asterisk.config_dir)
            assert get_node(other_store).adoption_required


@pytest.mark.parametrize("mode", ["files_only", "ami_unreachable", "other_directory"])
def test_other_store_writes_nothing_in_any_mode(harness, other_store, asterisk, tmp_path, mode):
    overrides = {
        "files_only": {"ami_url": None},
        "ami_unreachable": {"ami_url": asterisk.ami_url.replace("switchbook:", "switchbook:bad")},
        "other_directory": {"directory": tmp_path / "generated"},
    }[mode]
    make_live(harness, asterisk)
    expected = snapshot_pbx(asterisk)

    with run_follower(other_store, asterisk, **overrides):
        assert "of another store" in wait_for_conflict(other_store)

    assert snapshot_pbx(asterisk) == expected


@pytest.mark.parametrize("later_change_count", [0, 3])
def test_old_backup_is_refused_even_after_further_changes(
    harness, restore_copy, asterisk, later_change_count
):
    restored = restore_copy()
    harness.update_entity(harness.north, recording=False)
    make_live(harness, asterisk)
    expected = snapshot_pbx(asterisk)
    for index in range(later_change_count):
        restored.update_entity(restored.gate, location=f"Floor {index}")

    with run_follower(restored, asterisk):
        assert "change 3, which is not in this store's log" in wait_for_conflict(restored)

    assert snapshot_pbx(asterisk) == expected


def test_backup_containing_live_change_needs_no_adoption(harness, restore_copy, asterisk):
    make_live(harness, asterisk)
    restored = restore_copy()
    create_lift(restored)

    make_live(restored, asterisk)

    assert "[1002]" in PJSIP_FILE.read(asterisk.config_dir)


def test_adoption_by_backup_displaces_running_owner(harness, restore_copy, asterisk):
    restored = restore_copy()
    create_lift(harness)
    with run_follower(harness, asterisk):
        wait_until_live(harness)

        adopt_from_cli(restored.container.settings)

        assert "adopted by a restored copy" in wait_for_conflict(harness)
        assert harness.container.nodes.get_last_live_change() == 0
        make_live(restored, asterisk)
        assert "[1002]" not in PJSIP_FILE.read(asterisk.config_dir)


def test_adoption_while_asterisk_is_down_persists_after_start(harness, other_store, tmp_path):
    with run_embedded_asterisk(tmp_path / "pbx") as asterisk:
        make_live(harness, asterisk)
        asterisk.stop()
        adopt_from_cli(add_asterisk_settings(asterisk, other_store.container.settings))
        create_lift(other_store)

        with run_follower(other_store, asterisk):
            wait_until(lambda: "[1002]" in PJSIP_FILE.read(asterisk.config_dir))
            asterisk.start()
            wait_until_live(other_store)


def test_upgrade_applies_changes_made_while_stopped(harness, asterisk):
    lift = create_lift(harness)
    harness.commit_commands(
        make_update_command(harness.kim), passwords={harness.kim.id: 'a;b "c" #,=${X} ;--'}
    )
    make_live(harness, asterisk)
    remove_owner_records(asterisk)
    harness.delete_entity(lift)
    harness.update_entity(harness.gate, sip_username="gate")
    harness.commit_commands(
        make_update_command(harness.kim), passwords={harness.kim.id: "vT7qLm2xRw9zKd4p"}
    )

    make_live(harness, asterisk)

    assert read_file_record(asterisk.config_dir).change.number == harness.head


@pytest.mark.parametrize("mode", ["files_only", "other_directory"])
def test_unknown_phones_without_owner_record_are_kept(
    harness, other_store, asterisk, tmp_path, mode
):
    make_live(harness, asterisk)
    remove_owner_records(asterisk)
    expected = snapshot_pbx(asterisk)
    overrides = {"ami_url": None} if mode == "files_only" else {"directory": tmp_path / "generated"}

    with run_follower(other_store, asterisk, **overrides):
        assert "does not know: 1001, 2001." in wait_for_conflict(other_store)

    assert snapshot_pbx(asterisk) == expected


@pytest.fixture
def replicated_store(tmp_path, clock):
    with ExitStack() as stack:
        primary = stack.enter_context(start_unsupervised_cluster(tmp_path / "primary"))
        link = stack.enter_context(open_cluster_proxy(primary))
        standby = stack.enter_context(
            start_unsupervised_cluster(tmp_path / "standby", build_proxy_url(link))
        )
        url = make_conninfo(
            primary.url, host=f"{get_socket_directory(standby)},{get_socket_directory(primary)}"
        )
        settings = EnvironmentSettings(data=tmp_path / "data", database_url=url)
        container = stack.enter_context(open_container(settings, initialize=True, clock=clock))
        seed_store(container)
        stack.enter_context(watch_event_store(container.database, container.store.state_cache))
        position = query_scalar(primary, "SELECT pg_current_wal_lsn()")
        wait_until(
            lambda: query_scalar(standby, f"SELECT pg_last_wal_replay_lsn() >= '{position}'")
        )
        yield SimpleNamespace(
            primary=primary, standby=standby, link=link, harness=StoreHarness(container)
        )


@pytest.mark.parametrize(("lag_hours", "is_recovery_expected"), [(0, True), (24, False)])
def test_lost_log_tail_recovers_unless_standby_is_outdated(
    replicated_store, asterisk, clock, lag_hours, is_recovery_expected
):
    harness = replicated_store.harness
    with run_follower(harness, asterisk):
        wait_until_live(harness)
        replicated_store.link.close()
        clock.advance(hours=lag_hours)
        create_lift(harness)
        wait_until_live(harness)

        fail_over(replicated_store)

        retry_until_available(lambda: harness.update_entity(harness.north, recording=False))
        retry_until_available(
            lambda: harness.container.nodes.list_nodes(harness.store.event_store, clock())
        )
        (wait_until_live if is_recovery_expected else wait_for_conflict)(harness)
        assert ("[1002]" not in PJSIP_FILE.read(asterisk.config_dir)) == is_recovery_expected
