"""Reads queue activity from a PBX, and pauses and resumes its agents."""

import time
from collections.abc import Iterable, Set
from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

from domain.frozen_model import FrozenModel
from projections.asterisk.ami import AmiClient, AmiMessage, make_astdb_write_action
from projections.asterisk.generated_files import VERSION_SECTION
from projections.asterisk.queue_renderer import get_member_interface, parse_member_username

PhoneState = Literal["offline", "free", "ringing", "talking"]
_PHONE_STATE_BY_STATUS: dict[str, PhoneState] = {
    **dict.fromkeys("2378", "talking"),
    "1": "free",
    "6": "ringing",
}
_QUEUE_PREFIX = "switchbook-"
PAUSED_FAMILY = "switchbook-paused"


class WaitingCaller(FrozenModel):
    """A caller who is waiting in a queue."""

    number: str
    name: str
    since: datetime


class QueueActivity(FrozenModel):
    """One queue's waiting callers, and its call counters as Asterisk reports them."""

    id: UUID
    answered: int
    abandoned: int
    waiting: tuple[WaitingCaller, ...]


class NodeActivity(FrozenModel):
    """One node's queues and agents. `states` and `paused` identify agents by SIP username."""

    queues: tuple[QueueActivity, ...] = ()
    states: dict[str, PhoneState] = {}  # noqa: RUF012
    paused: tuple[str, ...] = ()


def read_activity(ami: AmiClient, stored_pauses: Iterable[str]) -> NodeActivity:
    """Return the PBX's activity. `stored_pauses`, from AstDB, covers agents who are in no queue."""
    rows = ami.fetch_event_list("QueueStatus")
    rows = [
        row
        for row in rows
        if row["Queue"].startswith(_QUEUE_PREFIX) and row["Queue"] != VERSION_SECTION
    ]
    waiting: dict[str, list[WaitingCaller]] = {row["Queue"]: [] for row in rows}
    states: dict[str, PhoneState] = {}
    paused: set[str] = set()
    for row in rows:
        if row["Event"] == "QueueMember":
            username = parse_member_username(row["Location"])
            states[username] = _PHONE_STATE_BY_STATUS.get(row["Status"], "offline")
            paused.update([username] if row["Paused"] == "1" else [])
        elif row["Event"] == "QueueEntry":
            since = datetime.fromtimestamp(int(time.time()) - int(row["Wait"]), UTC)
            caller = WaitingCaller(number=row["CallerIDNum"], name=row["CallerIDName"], since=since)
            waiting[row["Queue"]].append(caller)
    queues = tuple(
        QueueActivity(
            id=UUID(row["Queue"].split("-")[1]),
            answered=int(row["Completed"]),
            abandoned=int(row["Abandoned"]),
            waiting=tuple(waiting[row["Queue"]]),
        )
        for row in rows
        if row["Event"] == "QueueParams"
    )
    paused.update(username for username in stored_pauses if username not in states)
    return NodeActivity(queues=queues, states=states, paused=tuple(sorted(paused)))


def set_agent_paused(ami: AmiClient, username: str, paused: bool) -> bool:
    """Pause or resume `username`, and return False if the AMI user lacks the permission.

    Any other AMI error only means that the agent is in no queue, and is ignored.
    """
    is_allowed = (
        ami.send_actions([_make_pause_action(username, paused)])[0].get("Message")
        != "Permission denied"
    )
    if is_allowed:
        ami.send_actions(
            [make_astdb_write_action(f"{PAUSED_FAMILY}/{username}", "1" if paused else None)]
        )
    return is_allowed


def restore_pauses(ami: AmiClient) -> None:
    """Reapply the pauses in AstDB, for agents who have joined a queue or whose pause was reset."""
    ami.send_actions(
        [_make_pause_action(username, True) for username in ami.get_astdb_tree(PAUSED_FAMILY)]
    )


def delete_pauses(ami: AmiClient, usernames: Set[str]) -> None:
    """Delete the pauses of `usernames` from AstDB."""
    ami.send_actions(
        [
            make_astdb_write_action(f"{PAUSED_FAMILY}/{name}", None)
            for name in ami.get_astdb_tree(PAUSED_FAMILY)
            if name in usernames
        ]
    )


def _make_pause_action(username: str, paused: bool) -> AmiMessage:
    return {
        "Action": "QueuePause",
        "Interface": get_member_interface(username),
        "Paused": str(paused),
    }
