"""Contract test: Polars' jemalloc still reads its options from the environment, and gets ours."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from migrations.cdr.polars_allocator import JEMALLOC_OPTIONS

ROOT = Path(__file__).parents[2]
SOURCE_PACKAGES = (
    "api",
    "application",
    "assistant",
    "domain",
    "migrations",
    "projections",
    "store",
)

# With `stats_print`, jemalloc reports the options in effect when the process exits.
PROGRAM = """
import os, sys

def request_report(event, arguments):
    if event == "import" and arguments[0] == "polars":
        os.environ["_RJEM_MALLOC_CONF"] += ",stats_print:true"

sys.addaudithook(request_report)
import {module}
"""


@pytest.mark.parametrize(
    "module",
    [
        "api.cli.cdr_import",
        "application.calls.imports",
        "projections.calls.live.ingestion",
        "projections.calls.loading.time_range",
    ],
)
def test_jemalloc_applies_the_options_whichever_module_imports_polars_first(module):
    environment = {name: value for name, value in os.environ.items() if name != "_RJEM_MALLOC_CONF"}
    command = [sys.executable, "-c", PROGRAM.format(module=module)]

    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    applied_options = {":".join(pair) for pair in re.findall(r"opt\.(\w+): (\d+)", process.stderr)}
    assert set(JEMALLOC_OPTIONS.split(",")) <= applied_options


def test_only_packages_that_configure_the_allocator_import_polars():
    importing_packages = {
        path.parent.relative_to(ROOT).as_posix()
        for package in SOURCE_PACKAGES
        for path in (ROOT / package).rglob("*.py")
        if re.search(r"^\s*(import|from) polars\b", path.read_text(), re.MULTILINE)
    }

    assert importing_packages == {"migrations/cdr", "projections/calls/loading"}
