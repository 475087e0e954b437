"""Two servers, a follower, PostgreSQL and Asterisk as real processes, with proxies between them."""

import os
import re
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

from api.container import open_container
from api.settings import EnvironmentSettings
from projections.asterisk.embedded import run_embedded_asterisk
from tests.support.postgres import build_proxy_url, open_cluster_proxy, start_unsupervised_cluster
from tests.support.servers import SWITCHBOOK_COMMAND, build_environment, create_token_client
from tests.support.smtp_receiver import SmtpReceiver
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, StoreHarness, seed_store
from tests.support.tcp_proxy import TcpProxy
from tests.support.webhook_receiver import WEBHOOK_SECRET, WebhookReceiver

# Root bypasses directory permissions, so the follower drops CAP_DAC_OVERRIDE.
UNPRIVILEGED_PREFIX = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


class SupervisedProcess:
    """A `switchbook` process that is restarted whenever it exits, as under systemd."""

    def __init__(self, command, settings, database_proxy):
        self.database_proxy, self.address, self.output = database_proxy, None, []
        self._command, self._settings = command, settings
        self._closing, self._lock = False, threading.Lock()
        self._start()
        self._thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()

    def kill(self):
        with self._lock:
            self.address = None
            self.process.kill()

    def close(self):
        self._closing = True
        self.kill()
        self._thread.join()

    def _start(self):
        self.process = subprocess.Popen(
            self._command,
            env=build_environment(self._settings),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def _supervise(self):
        while True:
            with self.process:
                for line in self.process.stdout:
                    self.output.append(line)
                    if match := re.match(r"Switchbook is at (\S+)", line):
                        self.address = match[1]
            with self._lock:
                self.address = None
                if self._closing:
                    return
                self._start()


class SoakDeployment:
    def __init__(self, directory, stack):
        enter_context = stack.enter_context
        self.cluster = enter_context(start_unsupervised_cluster(directory / "postgres"))
        self.settings = EnvironmentSettings(data=directory / "data", database_url=self.cluster.url)
        self.container = enter_context(open_container(self.settings, initialize=True))
        seed_store(self.container)
        accounts = self.container.accounts
        _, token = accounts.create_token(HOST_ACTOR, API_SOURCE, {"name": "soak", "role": "admin"})
        self.client = enter_context(create_token_client("", token))
        harness = StoreHarness(self.container)
        self.agent_id, self.group_id, self.queue_id = (
            harness.kim.id,
            harness.north.id,
            harness.support.id,
        )

        (directory / "asterisk").mkdir()
        self.asterisk = enter_context(run_embedded_asterisk(directory / "asterisk"))
        ami_url = urlsplit(self.asterisk.ami_url)
        self.ami_proxy = enter_context(closing(TcpProxy(ami_url.port)))
        self.receiver = enter_context(WebhookReceiver())
        self.smtp = enter_context(SmtpReceiver())

        def start_service(command, **extra_settings):
            database_proxy = enter_context(open_cluster_proxy(self.cluster))
            settings = EnvironmentSettings(
                data=self.settings.data,
                database_url=build_proxy_url(database_proxy),
                **extra_settings,
            )
            return enter_context(closing(SupervisedProcess(command, settings, database_proxy)))

        destinations = {
            "webhook_url": self.receiver.url,
            "webhook_secret": WEBHOOK_SECRET,
            "notify_urls": self.smtp.url,
        }
        self.servers = [
            start_service([*SWITCHBOOK_COMMAND, "serve", "--port", "0"], **destinations)
            for _ in range(2)
        ]
        self.follower = start_service(
            [*UNPRIVILEGED_PREFIX, *SWITCHBOOK_COMMAND, "pbx", "follow"],
            asterisk_dir=self.asterisk.config_dir,
            ami_url=f"ami://{ami_url.username}:{ami_url.password}@127.0.0.1:{self.ami_proxy.port}",
        )
        self.services = [*self.servers, self.follower]


@contextmanager
def start_deployment(directory):
    with ExitStack() as stack:
        yield SoakDeployment(directory, stack)
