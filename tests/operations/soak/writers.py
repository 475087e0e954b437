"""Clients that write continuously through both servers, and record each outcome."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from uuid import uuid4

import httpx2

MAX_DEVICES = 30


@dataclass
class WriteAttempt:
    """One intended change. Its reason is unique, so it can be found in the log."""

    reason: str
    edit_count: int = 1
    acknowledged: list[int] = field(default_factory=list)
    in_doubt: bool = False
    server_errors: list[str] = field(default_factory=list)


class RequestFailedError(Exception):
    pass


class SoakWriter:
    def __init__(self, deployment, index, random):
        self.attempts = []
        self._deployment, self._index, self._random = deployment, index, random
        self._numbers = count((index + 1) * 1_000_000)
        self._devices = []

    def run(self, stop_event):
        while not stop_event.wait(self._random.uniform(0, 0.1)):
            attempt = WriteAttempt(f"writer {self._index}, try {len(self.attempts)}")
            self.attempts.append(attempt)
            operations = [self._change_group, self._change_queue]
            operations += [self._add_devices] * (len(self._devices) < MAX_DEVICES)
            operations += [self._change_device, self._change_password, self._delete_device] * bool(
                self._devices
            )
            with suppress(RequestFailedError):
                self._random.choice(operations)(attempt)

    def _add_devices(self, attempt):
        """Draft a plan of several devices, and try up to three times to apply it."""
        commands = [
            {
                "op": "create",
                "kind": "device",
                "id": str(uuid4()),
                "fields": {
                    "name": "Door",
                    "number": str(next(self._numbers)),
                    "group": str(self._deployment.group_id),
                },
            }
            for _ in range(self._random.randint(2, 7))
        ]
        attempt.edit_count = len(commands)
        body = {"commands": commands, "reason": attempt.reason}
        plan = self._send_request(attempt, "POST", "/plans", commits=False, json=body).json()
        for _ in range(3):
            with suppress(RequestFailedError):
                apply_request = {"confirmation": plan["confirmation"]}
                self._send_request(
                    attempt, "POST", f"/plans/{plan['id']}/apply", json=apply_request
                )
                self._devices += [command["id"] for command in commands]
                return
            time.sleep(0.2)

    def _change_group(self, attempt):
        self._edit_entity(
            attempt, "PATCH", f"/groups/{self._deployment.group_id}", recording=self._draw_boolean()
        )

    def _change_queue(self, attempt):
        ring_seconds = self._random.randint(10, 30)
        self._edit_entity(
            attempt, "PATCH", f"/queues/{self._deployment.queue_id}", ring_seconds=ring_seconds
        )

    def _change_device(self, attempt):
        path = f"/devices/{self._random.choice(self._devices)}"
        self._edit_entity(attempt, "PATCH", path, name=attempt.reason, enabled=self._draw_boolean())

    def _change_password(self, attempt):
        path = f"/devices/{self._random.choice(self._devices)}/password"
        self._send_request(attempt, "PUT", path, json={"password": uuid4().hex})

    def _delete_device(self, attempt):
        self._edit_entity(attempt, "DELETE", f"/devices/{self._devices.pop(0)}")

    def _edit_entity(self, attempt, method, path, **fields):
        headers = {
            "If-Match": self._send_request(attempt, "GET", path, commits=False).headers["ETag"]
        }
        body = fields and fields | {"memo": attempt.reason}
        self._send_request(attempt, method, path, headers=headers, json=body or None)

    def _send_request(self, attempt, method, path, commits=True, **options):
        address = self._random.choice(self._deployment.servers).address
        if address is None:
            raise RequestFailedError
        query = {"confirm": True, "reason": attempt.reason} if commits else {}
        try:
            response = self._deployment.client.request(
                method, f"{address}/api{path}", params=query, **options
            )
        except httpx2.TransportError:
            attempt.in_doubt |= commits
            raise RequestFailedError from None
        if response.status_code == 500:
            attempt.server_errors.append(f"{method} {path}")
        if not response.is_success:
            attempt.in_doubt |= commits and response.json().get("outcome") == "unknown"
            raise RequestFailedError
        if commits:
            number = response.headers.get("Switchbook-Change") or response.json()["number"]
            attempt.acknowledged.append(number and int(number))
        return response

    def _draw_boolean(self):
        return self._random.random() < 0.5
