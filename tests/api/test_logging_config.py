import logging
import tomllib
from pathlib import Path

import pytest

from api.logging_config import configure_logging

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]


@pytest.fixture
def isolated_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    levels = {name: logging.getLogger(name).level for name in ("", "psycopg.pool", *PACKAGES)}
    yield
    logging.captureWarnings(False)
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)


def test_info_is_logged_for_every_package_but_no_library(container, isolated_logging, capsys):
    configure_logging(container)

    for package in (*PACKAGES, "httpx2"):
        logging.getLogger(f"{package}.module").info("from_%s", package)

    tokens = capsys.readouterr().err.split()
    assert [token for token in tokens if token.startswith("from_")] == [
        f"from_{name}" for name in PACKAGES
    ]
