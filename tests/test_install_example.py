"""The example in docs/install.md configures a new store with the routes that the page lists."""

import json
import re
import shlex

from api.container import open_container
from api.settings import EnvironmentSettings
from tests.support.servers import PROJECT_ROOT, run_cli
from tests.support.store_harness import PASSWORD

INSTALL_PAGE = (PROJECT_ROOT / "docs/install.md").read_text()
ROUTE_ROW_PATTERN = re.compile(r"\| `switchbook (route [^`]+)` \| (\w+) \|([^|]*)\|")


def test_first_call_example_produces_documented_routes(databases, tmp_path):
    settings = EnvironmentSettings(data=tmp_path / "data", database_url=databases.create())
    example_path = tmp_path / "first.yaml"
    example_path.write_text(re.search(r"(?s)```yaml\n(.*?)```", INSTALL_PAGE)[1])
    init_command = re.search(r"(?m)^switchbook (init .*)", INSTALL_PAGE)[1]
    expected_routes = {
        command: (outcome, target.strip() or None)
        for command, outcome, target in ROUTE_ROW_PATTERN.findall(INSTALL_PAGE)
    }

    def run_command(command, *arguments, input=""):
        result = run_cli(settings, *shlex.split(command), *arguments, input=input)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    run_command(init_command, "--password-stdin", input=PASSWORD)
    card = run_command("config plan", example_path)
    run_command(re.search(r"switchbook (plan apply .*)", card)[1])

    with open_container(settings) as container:
        entities = container.state.configuration.objects
        names_by_id = {str(id): entity.title for id, entity in entities.items()}
    actual_routes = {}
    for command in expected_routes:
        route = json.loads(run_command(command, "--json"))
        actual_routes[command] = route["outcome"], names_by_id.get(route["target"], route["target"])

    assert len(expected_routes) == INSTALL_PAGE.count("`switchbook route ") > 0
    assert actual_routes == expected_routes
    # The command exits with a nonzero status on any error or warning.
    run_command("check")
