"""A webhook receiver on loopback."""

import hmac
import json
from base64 import b64encode
from contextlib import suppress

from tests.support.loopback_server import LoopbackHandler, LoopbackServer

SIGNING_KEY = b"a key that is long enough"
WEBHOOK_SECRET = "whsec_" + b64encode(SIGNING_KEY).decode()


class _WebhookHandler(LoopbackHandler):
    def do_POST(self):
        receiver, headers = self.server, self.headers
        body = self.read_body()
        signed_content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = b64encode(hmac.digest(SIGNING_KEY, signed_content, "sha256")).decode()
        status = receiver.status if headers["webhook-signature"] == f"v1,{signature}" else 401
        receiver.attempts.append(headers["webhook-id"])
        receiver.release_event.wait()
        if status == 204:
            receiver.accepted.append(json.loads(body))
        with suppress(OSError):
            self.send_response(status)
            self.end_headers()


class WebhookReceiver(LoopbackServer):
    """Accepts only correctly signed requests, and responds only while `release_event` is set."""

    def __init__(self):
        super().__init__(_WebhookHandler)
        self.url += "/hook"
        self.status, self.attempts, self.accepted = 204, [], []
        self.release_event.set()

    def get_payloads(self, type):
        return [message["data"] for message in self.accepted if message["type"] == type]

    def get_change_numbers(self):
        return [change["number"] for change in self.get_payloads("change.committed")]
