"""Invariants that must hold after fault injection. Each check yields its violations."""

from collections import defaultdict
from contextlib import closing

from domain.model.kinds import Agent, Device
from projections.asterisk import readback
from projections.asterisk.ami import AmiClient
from projections.asterisk.astdb_keys import AstDbKeys
from projections.asterisk.desired_state import DesiredState
from projections.asterisk.generated_files import GENERATED_FILES, VERSION_SECTION
from store.state import StoreState
from tests.support.servers import run_cli


def replay_log(deployment):
    return StoreState().replay_entries(deployment.container.store.event_store.iter_entries())


def group_changes_by_reason(deployment):
    changes_by_reason = defaultdict(list)
    for entry in deployment.container.store.event_store.iter_entries():
        changes_by_reason[entry.change.reason].append(entry.change)
    return changes_by_reason


def check_acknowledgements(deployment, attempts):
    changes_by_reason = group_changes_by_reason(deployment)
    for attempt in attempts:
        numbers = [change.number for change in changes_by_reason[attempt.reason]]
        if attempt.acknowledged or not attempt.in_doubt:
            if numbers != attempt.acknowledged:
                yield f"{attempt} is in the log as {numbers}"
        elif len(numbers) > 1:
            yield f"{attempt} was stored more than once: {numbers}"
        if any(
            len(change.edits) != attempt.edit_count for change in changes_by_reason[attempt.reason]
        ):
            yield f"{attempt} was stored partially"
        if attempt.server_errors:
            yield f"{attempt} received status 500"


def check_asterisk_state(deployment):
    state, secret_store = replay_log(deployment), deployment.container.store.secret_store
    desired_state = DesiredState(secret_store.get_secret)
    desired_state.apply_configuration(state.configuration, state.number, None)
    phones = [*state.configuration.all(Device), *state.configuration.all(Agent)]
    passwords = {phone.sip_username: secret_store.get_secret(phone.credential) for phone in phones}
    with closing(AmiClient(deployment.asterisk.ami_url)) as ami:
        ami.open()
        for file in GENERATED_FILES:
            rendered = file.render(desired_state.get_blocks(file))
            if file.read(deployment.asterisk.config_dir) != rendered.text:
                yield f"{file.name} differs from the log"
            if readback.read_running_version(ami, file) != rendered.version:
                yield f"Asterisk is not running the log's {file.name}"
        if key_changes := AstDbKeys(ami).compute_changes(desired_state.keys, None):
            yield f"AstDB differs from the log: {sorted(key_changes)}"
        if mismatched_queues := readback.find_mismatched_queues(ami, desired_state.queues):
            yield f"Queues differ from the log: {mismatched_queues}"
        names = [row["ObjectName"] for row in ami.fetch_event_list("PJSIPShowEndpoints")]
        names = [name for name in names if name != VERSION_SECTION]
        actual_passwords = ami.evaluate_expressions(
            f"AST_SORCERY(res_pjsip,auth,{name},password)" for name in names
        )
        if dict(zip(names, actual_passwords, strict=True)) != passwords:
            yield "Asterisk's phones or their passwords differ from the log"


def check_server_state(deployment):
    configuration = replay_log(deployment).configuration
    expected = {str(device.id): device.revision for device in configuration.all(Device)}
    for server in deployment.servers:
        response = deployment.client.get(f"{server.address}/api/devices?limit=1000")
        items = response.raise_for_status().json()["items"]
        if {item["id"]: item["revision"] for item in items} != expected:
            yield f"The server at {server.address} differs from the log"


def check_webhook_order(deployment, first_change_number):
    received_numbers = list(dict.fromkeys(deployment.receiver.get_change_numbers()))
    if received_numbers != list(range(first_change_number, replay_log(deployment).number + 1)):
        yield "The webhook missed a change, or sent one out of order"


def check_log_integrity(deployment):
    result = run_cli(deployment.settings, "audit", "verify")
    if result.returncode:
        yield f"audit verify failed: {result.stdout}{result.stderr}"


def check_projection_rebuild(deployment):
    """Compare the history tables with a rebuild. The servers must be stopped first."""
    fetch_all = deployment.container.database.fetch_all
    tables = [row["t"] for row in fetch_all("SELECT tablename AS t FROM pg_tables")]
    tables = [table for table in tables if table.startswith("history_")]

    def dump_tables():
        return {
            table: fetch_all(f"SELECT r::text AS row FROM {table} r ORDER BY 1") for table in tables
        }

    original_rows = dump_tables()
    run_cli(deployment.settings, "audit", "rebuild").check_returncode()
    yield from (
        f"{table} differs from its rebuild"
        for table, rebuilt_rows in dump_tables().items()
        if rebuilt_rows != original_rows[table]
    )


def check_service_logs(deployment):
    secret_search = deployment.container.store.secret_store.get_search()
    for service in deployment.services:
        output = "".join(service.output)
        if "Traceback" in output:
            yield "An unexpected error was logged: " + output[output.index("Traceback") :][:6000]
        if secret_search.find_secrets(output):
            yield "A secret was logged"
