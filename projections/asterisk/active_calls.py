"""Reads the calls in progress from Asterisk's channels, and from the followers' stored copy."""

from collections import defaultdict
from datetime import UTC, datetime
from hashlib import sha256
from uuid import UUID

from domain.errors import UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.model.number_patterns import is_dialable
from projections.asterisk.ami import AmiClient, AmiMessage
from projections.asterisk.nodes import CONNECTED_NODES_SQL, NodeRegistry
from store.database import Database

HANGUP_TIMEOUT_SECONDS = 5
_CHANNEL_VARIABLES = ("SB_IS_EMERGENCY", "SB_OUTSIDE_LEG", "SB_WHO")


class CallChannel(FrozenModel):
    """One SIP leg of a call."""

    name: str
    number: str
    """The number sent to a trunk, or else the caller ID."""
    dialled_by: UUID | None
    """The agent who dialled this outside number, or transferred the call to it."""
    credential_id: str
    """Identifies the password that `dialled_by` had at that time."""

    @property
    def endpoint(self) -> str:
        return self.name.removeprefix("PJSIP/").rpartition("-")[0]


class ObservedCall(FrozenModel):
    """The channels that share a linked id, oldest first."""

    id: str
    node: str
    started_at: datetime
    dialled: str
    is_connected: bool
    is_emergency: bool
    is_from_device: bool
    """A device placed the call. False if an agent called the device."""
    channels: tuple[CallChannel, ...]


def read_active_calls(ami: AmiClient, node: str) -> dict[str, ObservedCall]:
    """Return the calls of `node` by id."""
    rows = ami.fetch_event_list("CoreShowChannels")
    rows = sorted((row for row in rows if row["Channel"].startswith("PJSIP/")), key=_get_age_key)
    for variable in _CHANNEL_VARIABLES:
        actions = [
            {"Action": "Getvar", "Channel": row["Channel"], "Variable": variable} for row in rows
        ]
        for row, response in zip(rows, ami.send_actions(actions), strict=True):
            row[variable] = response.get("Value", "")
    rows_by_id = defaultdict(list)
    for row in rows:
        rows_by_id[sha256(f"{node} {row['Linkedid']}".encode()).hexdigest()[:12]].append(row)
    return {
        id: ObservedCall(
            id=id,
            node=node,
            started_at=datetime.fromtimestamp(_get_age_key(legs[0])[0], UTC),
            dialled=legs[0]["Exten"] if is_dialable(legs[0]["Exten"]) else "",
            is_connected=any(leg["BridgeId"] for leg in legs),
            is_emergency=any(leg["SB_IS_EMERGENCY"] for leg in legs),
            is_from_device=any(leg["SB_WHO"].startswith(";device=") for leg in legs),
            channels=tuple(map(_build_channel, legs)),
        )
        for id, legs in rows_by_id.items()
    }


def _get_age_key(row: AmiMessage) -> tuple[int, int]:
    """Return the Unix time and sequence number of a unique id, which may have a prefix."""
    epoch, _, sequence = row["Uniqueid"].rpartition("-")[2].partition(".")
    return (int(epoch), int(sequence)) if epoch.isdecimal() and sequence.isdecimal() else (0, 0)


def _build_channel(row: AmiMessage) -> CallChannel:
    number, agent_id, credential_id, *_ = (*row["SB_OUTSIDE_LEG"].split(","), "", "")
    return CallChannel(
        name=row["Channel"],
        number=number or (row["CallerIDNum"] if is_dialable(row["CallerIDNum"]) else ""),
        dialled_by=UUID(agent_id) if agent_id else None,
        credential_id=credential_id,
    )


class ActiveCallStore:
    """The calls that the connected nodes report. Any process may use it."""

    def __init__(self, database: Database, nodes: NodeRegistry) -> None:
        self._database = database
        self._nodes = nodes

    def list_calls(self) -> list[ObservedCall] | None:
        """Return the calls, oldest first, or None if no node is connected."""
        rows = self._database.fetch_all(
            f"SELECT call FROM {CONNECTED_NODES_SQL} nodes LEFT JOIN pbx_calls ON node = name"
        )
        calls = [ObservedCall.model_validate(row["call"]) for row in rows if row["call"]]
        return sorted(calls, key=lambda call: (call.started_at, call.id)) if rows else None

    def hang_up_call(self, id: str) -> None:
        """Return once the node of call `id` reports that it has ended.

        Raises:
            UnavailableError: it did not within `HANGUP_TIMEOUT_SECONDS`.
        """
        update_sql = "UPDATE pbx_calls SET is_hangup_requested = %s WHERE id = %s RETURNING id"
        self._database.fetch_all(update_sql, [True, id])
        self._nodes.notifications.wait_until(
            lambda: not self._database.fetch_all("SELECT id FROM pbx_calls WHERE id = %s", [id]),
            HANGUP_TIMEOUT_SECONDS,
        )
        if self._database.fetch_all(update_sql, [False, id]):
            raise UnavailableError(
                make_message("The PBX did not confirm it. Run `switchbook pbx check`.")
            )
