"""A real SMTP server on loopback."""

import socket
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller


class SmtpReceiver:
    """Collects e-mail in `messages`, unless its recipient or body contains `rejected_text`."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self.url = f"mailto://127.0.0.1:{self.port}?from=pbx@example.com&to=ops@example.com"
        self.messages, self.rejected_text, self._controller = [], None, None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost")
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        if self.rejected_text and self.rejected_text in message["To"] + message.get_content():
            return "550 Rejected"
        self.messages.append(message)
        return "250 OK"

    @property
    def subjects(self):
        return [message["Subject"].removeprefix("[Switchbook] ") for message in self.messages]

    @property
    def bodies(self):
        return [message.get_content() for message in self.messages]
