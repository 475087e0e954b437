"""Runs `switchbook demo` in a subprocess."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.servers import SWITCHBOOK_COMMAND, create_session_client


@contextmanager
def run_demo(environment_variables, command=SWITCHBOOK_COMMAND, cwd=None):
    """Yield an admin client and Asterisk's SIP port. Stop the demo with SIGINT on exit."""
    with subprocess.Popen(
        [*command, "demo", "--port", "0"],
        cwd=cwd,
        env=environment_variables,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output = ""
            while "Ctrl-C" not in output:
                output += process.stdout.readline() or pytest.fail(f"The demo exited: {output}")
            address, password, sip_port = re.search(
                r"(?s)(http://\S+).*password: (\S+).*SIP at 127.0.0.1:(\d+)", output
            ).groups()
            yield create_session_client(address, "admin", password), int(sip_port)
        finally:
            os.killpg(process.pid, signal.SIGINT)
    assert process.returncode == 0
