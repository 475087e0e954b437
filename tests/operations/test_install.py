"""The files in deploy/, and the layout that docs/install.md describes."""

import re
import shlex
import stat

from api.container import open_container
from api.demo.runner import add_asterisk_settings
from api.settings import EnvironmentSettings
from api.workers import run_pbx_worker
from projections.asterisk.embedded import run_embedded_asterisk
from projections.asterisk.generated_files import GENERATED_FILES
from tests.support.servers import PROJECT_ROOT, run_cli


def test_asterisk_loads_files_from_group_readable_subdirectory(settings, tmp_path):
    with run_embedded_asterisk(tmp_path / "asterisk") as asterisk:
        directory = asterisk.config_dir / "switchbook"
        directory.mkdir(mode=0o750)
        for file in GENERATED_FILES:
            including_file = asterisk.config_dir / file.included_by
            including_file.write_text(
                including_file.read_text().replace(file.name, f"switchbook/{file.name}")
            )
        settings = add_asterisk_settings(asterisk, settings).model_copy(
            update={"asterisk_dir": directory}
        )

        with open_container(settings) as container, run_pbx_worker(container):
            assert container.nodes.wait_until_live(container.state.number, 60)
            check_result = run_cli(settings, "pbx", "check")

    assert check_result.returncode == 0, check_result.stdout
    assert {stat.S_IMODE((directory / file.name).stat().st_mode) for file in GENERATED_FILES} == {
        0o640
    }


def test_systemd_units_use_existing_commands_and_settings():
    units = "".join(unit.read_text() for unit in (PROJECT_ROOT / "deploy").glob("*.service"))
    commands = re.findall(r"/bin/switchbook ([^'\n]+)", units)
    variables = re.findall(
        r"SWITCHBOOK_(\w+)", (PROJECT_ROOT / "deploy/switchbook.env").read_text()
    )

    assert len(commands) == 3
    for command in commands:
        run_cli(EnvironmentSettings(), *shlex.split(command), "--help").check_returncode()
    assert {name.lower() for name in variables} <= EnvironmentSettings.model_fields.keys()
