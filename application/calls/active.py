"""Lists the calls in progress, and hangs one up."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from application.authorization import authorize
from domain.access.permissions import Actor, Permission
from domain.changes.change import ChangeNote, ChangeSource
from domain.errors import NotFoundError, UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Phone
from projections.asterisk.active_calls import ActiveCallStore, CallChannel, ObservedCall
from store.store import Store


class ActiveParty(FrozenModel):
    """A phone or an outside number in a call. An outside party has no `id` or `name`."""

    kind: str
    """`agent`, `device` or `outside`."""
    id: UUID | None = None
    name: str | None = None
    number: str

    @property
    def label(self) -> str:
        return f"{self.name} ({self.number})" if self.name else self.number or "?"


class ActiveCall(FrozenModel):
    """A call in progress. `parties` starts with the one that has been in it the longest."""

    id: str
    node: str
    started_at: datetime
    state: Literal["ringing", "connected"]
    emergency: bool
    dialled: str
    parties: list[ActiveParty]
    dialled_by: list[ActiveParty]
    """The agents whose limit of outside calls it counts towards."""


class ActiveCallList(FrozenModel):
    """The calls, oldest first. `connected` is false if no PBX is reporting."""

    connected: bool
    items: list[ActiveCall]


class ActiveCallService:
    """Reads and ends the calls of every connected node."""

    def __init__(self, store: Store, calls: ActiveCallStore) -> None:
        self._store = store
        self._calls = calls

    def list_calls(self, actor: Actor) -> ActiveCallList:
        authorize(actor, Permission.READ_CALLS)
        calls = self._calls.list_calls()
        configuration = self._store.state_cache.cached_state.configuration
        return ActiveCallList(
            connected=calls is not None,
            items=[_build_call(configuration, call) for call in calls or ()],
        )

    def hang_up_call(self, actor: Actor, source: ChangeSource, id: str) -> None:
        """Log the request, then return once every leg of call `id` has ended.

        The log is permanent, so it names the call's phones but no outside number.

        Raises:
            NotFoundError: no call in progress has that `id`.
            UnavailableError: no PBX is connected, or it did not confirm in time.
        """
        authorize(actor, Permission.ADMINISTER)
        calls = self.list_calls(actor)
        if not calls.connected:
            raise UnavailableError(make_message("No PBX is connected."))
        call = next((call for call in calls.items if call.id == id), None)
        if call is None:
            raise NotFoundError(make_message("No call in progress has the id {id}.", id=id))
        phones = {party.id: party.label for party in (*call.parties, *call.dialled_by) if party.id}
        text = make_message(
            "Requested the hang-up of call {id} ({phones}).",
            id=id,
            phones=tuple(phones.values()) or make_message("outside parties only"),
        )
        details = {"call": id, "node": call.node, "emergency": call.emergency}
        note = ChangeNote(topic="call.hangup", text=text, details=details)
        self._store.committer.commit_note(actor, source, note)
        self._calls.hang_up_call(id)


def _build_call(configuration: Configuration, call: ObservedCall) -> ActiveCall:
    agent_ids = dict.fromkeys(channel.dialled_by for channel in call.channels)
    return ActiveCall(
        id=call.id,
        node=call.node,
        started_at=call.started_at,
        state="connected" if call.is_connected else "ringing",
        emergency=call.is_emergency,
        dialled=call.dialled,
        parties=[_build_channel_party(configuration, channel) for channel in call.channels],
        dialled_by=[
            _build_phone_party(agent)
            for id in agent_ids
            if (agent := configuration.find(Agent, id))
        ],
    )


def _build_channel_party(configuration: Configuration, channel: CallChannel) -> ActiveParty:
    phone = configuration.find_by_unique_key("sip_username", channel.endpoint)
    if isinstance(phone, Phone):
        return _build_phone_party(phone)
    return ActiveParty(kind="outside", number=channel.number)


def _build_phone_party(phone: Phone) -> ActiveParty:
    return ActiveParty(kind=phone.kind, id=phone.id, name=phone.name, number=phone.number)
