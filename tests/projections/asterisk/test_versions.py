"""An Asterisk that is too old is refused by its version, and left unmodified."""

import socketserver
import threading
from contextlib import nullcontext

import pytest

from projections.asterisk.follower import FollowerOptions, run_pbx_follower
from projections.asterisk.requirements import check_asterisk
from projections.asterisk.versions import UnsupportedVersionError, require_supported_version
from tests.projections.asterisk.follower_helpers import get_node_error
from tests.support.servers import wait_until

EXPECTED_ERROR = "This version of Asterisk is not supported: 18.10.0. Install 20 or later."


class Asterisk18Handler(socketserver.StreamRequestHandler):
    """Accepts every AMI action, and adds its name to the server's `actions`."""

    def handle(self):
        self.wfile.write(b"Asterisk Call Manager/7.0.3\r\n")
        for line in self.rfile:
            if line.startswith(b"Action: "):
                self.server.actions.add(line.split()[1].decode())
            elif line == b"\r\n":
                self.wfile.write(b"Response: Success\r\nAsteriskVersion: 18.10.0\r\n\r\n")


@pytest.fixture
def old_asterisk():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Asterisk18Handler) as server:
        server.actions = set()
        server.ami_url = f"ami://switchbook:secret@127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("release", "ami_version", "is_supported"),
    [
        ("16.28.0~dfsg-0+deb11u10", "5.0.5", False),
        ("certified/18.9-cert4", "7.0.3", False),
        ("19.8.0", "8.0.2", False),
        ("GIT-master-1a2b3c", "8.0.0", False),
        ("", "7.0.3", False),
        ("20.6.0~dfsg+~cs6.13.40431414-2build5", "9.0.0", True),
        ("certified-20.7-cert1", "9.0.0", True),
        ("23.6.0", "12.0.0", True),
        ("GIT-master-1a2b3c", "13.0.0", True),
        ("", "10.0.0", True),
    ],
)
def test_versions_before_20_are_refused(release, ami_version, is_supported):
    with nullcontext() if is_supported else pytest.raises(UnsupportedVersionError):
        require_supported_version(release, f"Asterisk Call Manager/{ami_version}")


def test_follower_leaves_old_asterisk_unmodified_even_after_it_stops(
    harness, old_asterisk, tmp_path
):
    directory = tmp_path / "etc"
    directory.mkdir()

    with run_pbx_follower(harness.store, FollowerOptions("pbx1", directory, old_asterisk.ami_url)):
        wait_until(lambda: get_node_error(harness) == EXPECTED_ERROR)
        old_asterisk.shutdown()
        old_asterisk.socket.close()
        wait_until(lambda: "cannot be reached" in get_node_error(harness))

    assert old_asterisk.actions == {"Login", "CoreSettings"}
    assert list(directory.glob("switchbook_*")) == []


def test_check_reports_old_version(old_asterisk, tmp_path):
    *_, check = check_asterisk(tmp_path, old_asterisk.ami_url, None)

    assert (str(check.what), str(check.fix)) == ("Asterisk's version is supported", EXPECTED_ERROR)
