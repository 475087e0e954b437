"""The kinds of PBX object. A kind's docstring is its description in schemas and tools."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from domain.messages import gettext_noop
from domain.model.countries import (
    Country,
    NumberFormat,
    complete_emergency_numbers,
    get_emergency_numbers,
)
from domain.model.entity import CredentialedEntity, Entity, NamedEntity
from domain.model.field_declarations import FieldValues
from domain.model.markers import Display, NullChoice, Privacy, Ref, Risk, Unique
from domain.model.network_addresses import OptionalProxyAddress, PhoneNetwork, SourceAddress
from domain.model.number_patterns import (
    NumberCondition,
    NumberPattern,
    NumberPatternText,
    parse_signed_pattern,
)
from domain.model.periods import DatedPeriod, Override, WeeklyPeriod
from domain.model.values import (
    Codecs,
    Digits,
    DtmfMode,
    ExternalNumber,
    Host,
    Number,
    OptionalPublicNumber,
    PrependDigits,
    SingleLineText,
    SipUsername,
    TimeZone,
    TrunkUsername,
    remove_duplicates,
)

if TYPE_CHECKING:
    from domain.model.configuration import Configuration

SETTINGS_ID = UUID("5e771465-0000-4000-8000-000000000001")

InternalNumber = Annotated[Number, Unique("number"), Display.SEARCHABLE]
FallbackDestination = Annotated[UUID | None, Ref("queue", "agent", "partner")]
FallbackTrunks = Annotated[tuple[UUID, ...], AfterValidator(remove_duplicates), Ref("trunk")]
PhoneNetworks = Annotated[
    tuple[PhoneNetwork, ...], AfterValidator(remove_duplicates), Display.TECHNICAL
]

MAX_PHONE_NETWORKS = 50
MAX_FALLBACK_TRUNKS = 3
"""Each adds a stop to a path, which must fit in a dialplan variable."""
DEFAULT_MAX_OUTSIDE_CALLS = 3
"""A call, a consultation, and one earlier transfer that is still connected."""


class Phone(CredentialedEntity):
    """A SIP endpoint that registers and has an internal number."""

    number: InternalNumber = Field(title=gettext_noop("Number"))
    sip_username: Annotated[
        SipUsername, Unique("sip_username"), Display.SEARCHABLE, Display.TECHNICAL
    ] = Field(
        "",
        title=gettext_noop("SIP username"),
        description=gettext_noop("The number, unless given."),
    )
    enabled: bool = Field(True, title=gettext_noop("Enabled"))

    @classmethod
    def derive_defaults(
        cls, input_fields: FieldValues, before: Self | None, configuration: "Configuration"
    ) -> FieldValues:
        number = input_fields.get("number")
        if before is None and isinstance(number, str) and number.isascii() and number.isdigit():
            return {"sip_username": number}
        return {}


class Device(Phone):
    """An intercom, help point or lift phone."""

    kind = "device"
    noun = gettext_noop("device")
    plural_noun = gettext_noop("devices")

    group: Annotated[UUID, Ref("group")] = Field(title=gettext_noop("Group"))
    location: Annotated[SingleLineText, Risk.LOW, Display.SEARCHABLE] = Field(
        "", title=gettext_noop("Location")
    )
    caller_id: OptionalPublicNumber = Field(
        "",
        title=gettext_noop("Caller ID"),
        description=gettext_noop("The group's, unless given."),
    )


class Group(NamedEntity):
    """A site: devices whose calls are answered the same way."""

    kind = "group"
    noun = gettext_noop("group")
    plural_noun = gettext_noop("groups")

    queue: Annotated[UUID, Ref("queue")] = Field(title=gettext_noop("Queue"))
    recording: bool = Field(False, title=gettext_noop("Recording"))
    partner: Annotated[UUID | None, Ref("partner")] = Field(
        None,
        title=gettext_noop("Partner"),
        description=gettext_noop("Answers while the timetable is active."),
    )
    timetable: Annotated[UUID | None, Ref("timetable")] = Field(
        None, title=gettext_noop("Timetable")
    )
    overrides: tuple[Override, ...] = Field(
        (),
        max_length=100,
        title=gettext_noop("Overrides"),
        description=gettext_noop("Of two at once, the last wins."),
    )
    device_calls: bool = Field(False, title=gettext_noop("Calls between devices"))
    dtmf_mode: DtmfMode = Field("auto", title=gettext_noop("DTMF mode"))
    codecs: Codecs = Field(("ulaw", "alaw", "g722"), title=gettext_noop("Codecs"))
    caller_id: OptionalPublicNumber = Field(
        "",
        title=gettext_noop("Caller ID"),
        description=gettext_noop("Sent to emergency services and partners."),
    )
    allowed_networks: PhoneNetworks = Field(
        (),
        max_length=MAX_PHONE_NETWORKS,
        title=gettext_noop("Allowed networks"),
        description=gettext_noop("Empty allows any."),
    )

    def resolve_time_zones(self, configuration: "Configuration") -> Self:
        zone = configuration.settings.time_zone
        overrides = tuple(override.localize_to_zone(zone) for override in self.overrides)
        return self.model_copy(update={"overrides": overrides})


class Agent(Phone):
    """A person who answers calls."""

    kind = "agent"
    noun = gettext_noop("agent")
    plural_noun = gettext_noop("agents")

    outbound: bool = Field(False, title=gettext_noop("Outside calls"))
    max_outside_calls: int = Field(
        DEFAULT_MAX_OUTSIDE_CALLS, ge=1, le=100, title=gettext_noop("Most outside calls at once")
    )
    allowed_networks: PhoneNetworks = Field(
        (),
        max_length=MAX_PHONE_NETWORKS,
        title=gettext_noop("Allowed networks"),
        description=gettext_noop("Empty allows any."),
    )

    def assess_risk(self, before: Self | None, changed: frozenset[str]) -> Risk:
        """Return high risk for a higher limit, which raises the cost of a stolen password."""
        old_limit = before.max_outside_calls if before else DEFAULT_MAX_OUTSIDE_CALLS
        if self.max_outside_calls > old_limit:
            return Risk.HIGH
        return super().assess_risk(before, changed)


class Queue(NamedEntity):
    """Holds a caller while its members ring."""

    kind = "queue"
    noun = gettext_noop("queue")
    plural_noun = gettext_noop("queues")

    number: InternalNumber = Field(title=gettext_noop("Number"))
    members: Annotated[tuple[UUID, ...], AfterValidator(remove_duplicates), Ref("agent")] = Field(
        (), max_length=1000, title=gettext_noop("Members")
    )
    strategy: Literal["ringall", "rrmemory", "leastrecent", "fewestcalls", "random", "linear"] = (
        Field("ringall", title=gettext_noop("Strategy"))
    )
    ring_seconds: int = Field(15, ge=1, le=300, title=gettext_noop("Ring time (s)"))
    max_wait_seconds: int = Field(120, ge=1, le=3600, title=gettext_noop("Longest wait (s)"))
    wrapup_seconds: int = Field(0, ge=0, le=600, title=gettext_noop("Wrap-up time (s)"))
    overflow: FallbackDestination = Field(None, title=gettext_noop("Overflow"))


class Partner(NamedEntity):
    """Another company that answers on an outside line."""

    kind = "partner"
    noun = gettext_noop("partner")
    plural_noun = gettext_noop("partners")

    number: Annotated[ExternalNumber, Risk.HIGH] = Field(title=gettext_noop("Number"))
    trunk: Annotated[UUID, Ref("trunk")] = Field(title=gettext_noop("Trunk"))
    ring_seconds: int = Field(25, ge=1, le=300, title=gettext_noop("Ring time (s)"))
    confirm: bool = Field(
        True,
        title=gettext_noop("Press 1 to accept"),
        description=gettext_noop(
            "The partner presses 1 to accept, so that voicemail does not count."
        ),
    )
    fallback_trunks: FallbackTrunks = Field(
        (),
        max_length=MAX_FALLBACK_TRUNKS,
        title=gettext_noop("Fallback trunks"),
        description=gettext_noop("Tried in order if the trunk fails."),
    )

    @property
    def trunk_ids(self) -> tuple[UUID, ...]:
        return remove_duplicates((self.trunk, *self.fallback_trunks))

    def assess_risk(self, before: Self | None, changed: frozenset[str]) -> Risk:
        return super().assess_risk(before, changed) if before else Risk.HIGH


class Timetable(NamedEntity):
    """When a group's partner answers. Dated periods beat weekly ones."""

    kind = "timetable"
    noun = gettext_noop("timetable")
    plural_noun = gettext_noop("timetables")

    time_zone: TimeZone = Field(
        "UTC",
        title=gettext_noop("Time zone"),
        description=gettext_noop("The site's zone, unless given."),
    )
    weekly: Annotated[tuple[WeeklyPeriod, ...], Display.INLINE] = Field(
        (), max_length=100, title=gettext_noop("Weekly hours")
    )
    dated: tuple[DatedPeriod, ...] = Field(
        (),
        max_length=500,
        title=gettext_noop("Dated periods"),
        description=gettext_noop("Of two at once, the last wins."),
    )

    @classmethod
    def derive_defaults(
        cls, input_fields: FieldValues, before: Self | None, configuration: "Configuration"
    ) -> FieldValues:
        return {} if before else {"time_zone": configuration.settings.time_zone}

    def resolve_time_zones(self, configuration: "Configuration") -> Self:
        dated = tuple(period.convert_to_zone(self.time_zone) for period in self.dated)
        return self.model_copy(update={"dated": dated})


class Trunk(CredentialedEntity):
    """A line to a carrier."""

    kind = "trunk"
    noun = gettext_noop("trunk")
    plural_noun = gettext_noop("trunks")
    min_risk = Risk.HIGH

    host: Host = Field(title=gettext_noop("Host"))
    port: int | None = Field(
        5060,
        ge=1,
        le=65535,
        title=gettext_noop("Port"),
        description=gettext_noop("Usually 5060, or 5061 for TLS. Empty uses DNS SRV records."),
    )
    username: TrunkUsername = Field("", title=gettext_noop("Username"))
    # A pydantic model already has an attribute called "register".
    registers: bool = Field(False, alias="register", title=gettext_noop("Register"))
    caller_id: OptionalPublicNumber = Field("", title=gettext_noop("Caller ID"))
    number_format: NumberFormat = Field(
        "as_dialled",
        title=gettext_noop("Number format"),
        description=gettext_noop("How called numbers are sent. e164 is + and the country code."),
    )
    max_calls: int = Field(
        0,
        ge=0,
        le=10_000,
        title=gettext_noop("Most calls at once"),
        description=gettext_noop("0 means no limit."),
    )
    dtmf_mode: DtmfMode = Field("auto", title=gettext_noop("DTMF mode"))
    codecs: Codecs = Field(("ulaw", "alaw"), title=gettext_noop("Codecs"))
    enabled: bool = Field(True, title=gettext_noop("Enabled"))
    transport: Literal["udp", "tcp", "tls"] = Field(
        "udp",
        title=gettext_noop("Transport"),
        description=gettext_noop("TLS also encrypts the audio, with SRTP."),
    )
    source_addresses: Annotated[
        tuple[SourceAddress, ...], AfterValidator(remove_duplicates), Display.TECHNICAL
    ] = Field(
        (),
        max_length=100,
        title=gettext_noop("Source addresses"),
        description=gettext_noop("Addresses or networks that the carrier calls from, on any port."),
    )
    outbound_proxy: Annotated[OptionalProxyAddress, Display.TECHNICAL] = Field(
        "", title=gettext_noop("Outbound proxy")
    )
    auth_username: Annotated[TrunkUsername, Display.TECHNICAL] = Field(
        "",
        title=gettext_noop("Authentication username"),
        description=gettext_noop("The username, unless given."),
    )
    caller_id_header: Annotated[Literal["from", "pai", "ppi"], Display.TECHNICAL] = Field(
        "from",
        title=gettext_noop("Caller ID header"),
        description=gettext_noop(
            "With pai (P-Asserted-Identity) or ppi (P-Preferred-Identity), From has the username."
        ),
    )
    forward_caller_id: bool = Field(
        False,
        title=gettext_noop("Forward caller ID"),
        description=gettext_noop("Send an outside caller's own number, if the carrier allows it."),
    )

    @property
    def server_address(self) -> str:
        """`host:port`, or only the host if the port comes from SRV records."""
        return f"{self.host}:{self.port}" if self.port else self.host

    @classmethod
    def derive_defaults(
        cls, input_fields: FieldValues, before: Self | None, configuration: "Configuration"
    ) -> FieldValues:
        return {"port": 5061} if before is None and input_fields.get("transport") == "tls" else {}

    def iter_unique_keys(self) -> Iterator[tuple[str, tuple[str, str]]]:
        """Yield the account: only the username distinguishes the trunks of one server."""
        account = f"{self.username}@" if self.username else ""
        yield "host", ("trunk", account + self.server_address.casefold())


class InboundRoute(NamedEntity):
    """Sends outside calls to a destination, or rejects them."""

    kind = "inbound_route"
    noun = gettext_noop("inbound route")
    plural_noun = gettext_noop("inbound routes")

    trunk: Annotated[UUID | None, Ref("trunk")] = Field(
        None, title=gettext_noop("Trunk"), description=gettext_noop("Empty matches every trunk.")
    )
    number: Annotated[NumberCondition, Privacy.OWN_NUMBER] = Field(
        title=gettext_noop("Number"),
        description=gettext_noop("A number or a pattern. Empty matches every number."),
    )
    destination: Annotated[
        UUID | None, Ref("queue", "agent", "device"), NullChoice(gettext_noop("Reject the call"))
    ] = Field(
        title=gettext_noop("Destination"),
        description=gettext_noop("With none, the call is rejected."),
    )
    recording: bool = Field(False, title=gettext_noop("Recording"))
    caller: Annotated[NumberCondition, Privacy.EXTERNAL_NUMBER] = Field(
        "",
        title=gettext_noop("Caller's number"),
        description=gettext_noop("A number or a pattern. Empty matches every number."),
    )

    @classmethod
    def derive_defaults(
        cls, input_fields: FieldValues, before: Self | None, configuration: "Configuration"
    ) -> FieldValues:
        """Only a route for a `caller` may omit `number`: any other would match every call."""
        return {"number": ""} if before is None and input_fields.get("caller") else {}

    def assess_risk(self, before: Self | None, changed: frozenset[str]) -> Risk:
        """Return high risk for rejecting more than one caller, as for deleting a route."""
        risk = super().assess_risk(before, changed)
        is_one_caller = self.caller and parse_signed_pattern(self.caller).exact_number
        return risk if self.destination or is_one_caller or risk == Risk.LOW else Risk.HIGH

    def iter_unique_keys(self) -> Iterator[tuple[str, tuple[str, str]]]:
        namespace, number = f"inbound {self.trunk}", self.number or "*"
        if self.caller:
            yield "caller", (namespace, f"{self.caller} → {number}")
        else:
            yield "number", (namespace, number)


class OutboundRule(NamedEntity):
    """Picks the trunk for an agent's outside call."""

    kind = "outbound_rule"
    noun = gettext_noop("outbound rule")
    plural_noun = gettext_noop("outbound rules")

    pattern: Annotated[NumberPatternText, Risk.HIGH] = Field(
        title=gettext_noop("Pattern"), description=gettext_noop("Asterisk's syntax, such as _0X.")
    )
    trunk: Annotated[UUID, Ref("trunk"), Risk.HIGH] = Field(title=gettext_noop("Trunk"))
    priority: Annotated[int, Risk.HIGH] = Field(
        100,
        ge=0,
        le=100_000,
        title=gettext_noop("Priority"),
        description=gettext_noop("Lowest first."),
    )
    enabled: bool = Field(True, title=gettext_noop("Enabled"))
    strip: Annotated[int, Risk.HIGH] = Field(0, ge=0, le=20, title=gettext_noop("Digits to strip"))
    prepend: Annotated[PrependDigits, Risk.HIGH] = Field("", title=gettext_noop("Prepend"))
    fallback_trunks: Annotated[FallbackTrunks, Risk.HIGH] = Field(
        (),
        max_length=MAX_FALLBACK_TRUNKS,
        title=gettext_noop("Fallback trunks"),
        description=gettext_noop("Tried in order if the trunk fails."),
    )

    @property
    def trunk_ids(self) -> tuple[UUID, ...]:
        return remove_duplicates((self.trunk, *self.fallback_trunks))

    def assess_risk(self, before: Self | None, changed: frozenset[str]) -> Risk:
        """Return high risk for anything that can widen external dialling."""
        if before is None or (self.enabled and not before.enabled):
            return Risk.HIGH
        return super().assess_risk(before, changed)


class OutboundPrefix(NamedEntity):
    """Allows or denies outside numbers. The longest matching prefix decides."""

    kind = "outbound_prefix"
    noun = gettext_noop("outbound prefix")
    plural_noun = gettext_noop("outbound prefixes")

    prefix: Annotated[
        Digits, Unique("prefix"), Risk.HIGH, Privacy.DIAL_PREFIX, Display.SEARCHABLE
    ] = Field(title=gettext_noop("Prefix"), description=gettext_noop("Empty matches every number."))
    action: Literal["allow", "deny"] = Field("deny", title=gettext_noop("Action"))

    def assess_risk(self, before: Self | None, changed: frozenset[str]) -> Risk:
        if self.action == "allow" and (before is None or before.action == "deny"):
            return Risk.HIGH
        return super().assess_risk(before, changed)


class RouteAssertion(NamedEntity):
    """A statement about calls. A change that would make it false is refused."""

    kind = "route_assertion"
    noun = gettext_noop("route assertion")
    plural_noun = gettext_noop("route assertions")
    min_risk = Risk.HIGH

    subject: Annotated[UUID | None, Ref("group", "device", "agent", "trunk")] = Field(
        None,
        title=gettext_noop("Calls from"),
        description=gettext_noop("A group, phone or trunk. Empty matches every phone."),
    )
    dialled: Annotated[NumberCondition, Privacy.OWN_NUMBER] = Field(
        "",
        title=gettext_noop("Number dialled"),
        description=gettext_noop("A number or a pattern. Empty matches every number."),
    )
    timetable: Annotated[UUID | None, Ref("timetable")] = Field(
        None,
        title=gettext_noop("Timetable"),
        description=gettext_noop("Only while it is active. Empty means always."),
    )
    expect: Literal["reaches", "answered_by_person", "rejected", "recorded", "not_recorded"] = (
        Field("answered_by_person", title=gettext_noop("Expectation"))
    )
    target: Annotated[UUID | None, Ref("queue", "agent", "device", "partner", "trunk")] = Field(
        None,
        title=gettext_noop("Target"),
        description=gettext_noop("The first stop that can answer, or an outside call's trunk."),
    )

    @property
    def pattern(self) -> NumberPattern | None:
        """The parsed `dialled`, or None for any number."""
        return parse_signed_pattern(self.dialled) if self.dialled else None

    @property
    def exact_number(self) -> str | None:
        return self.pattern.exact_number if self.pattern else None


class Settings(Entity):
    """What holds for the whole PBX. There is exactly one."""

    kind = "settings"
    noun = plural_noun = gettext_noop("settings")
    min_risk = Risk.HIGH

    time_zone: TimeZone = Field("UTC", title=gettext_noop("Time zone"))
    country: Country = Field("US", title=gettext_noop("Country"))
    emergency_numbers: Annotated[
        tuple[Number, ...], AfterValidator(remove_duplicates), Unique("number")
    ] = Field(
        (),
        max_length=200,
        validate_default=True,
        title=gettext_noop("Emergency numbers"),
        description=gettext_noop("The country's, unless given."),
    )
    emergency_trunk: Annotated[UUID | None, Ref("trunk")] = Field(
        None, title=gettext_noop("Emergency trunk")
    )
    last_resort: FallbackDestination = Field(None, title=gettext_noop("Last resort"))
    emergency_fallback_trunks: FallbackTrunks = Field(
        (),
        max_length=MAX_FALLBACK_TRUNKS,
        title=gettext_noop("Emergency fallback trunks"),
        description=gettext_noop("Tried in order if the trunk fails."),
    )
    emergency_callback_minutes: int = Field(
        60,
        ge=0,
        le=1440,
        title=gettext_noop("Emergency call-back time (min)"),
        description=gettext_noop("How long calls to an emergency call's caller ID ring its phone."),
    )
    approval_min_risk: Annotated[int, Field(ge=2, le=3)] | None = Field(
        None,
        title=gettext_noop("Approval from risk"),
        description=gettext_noop("2 or 3: a change of this risk or above needs a second person."),
    )
    expected_countries: Annotated[tuple[Country, ...], AfterValidator(remove_duplicates)] = Field(
        (),
        max_length=250,
        title=gettext_noop("Other expected countries"),
        description=gettext_noop("Phones may register from these without an alert."),
    )

    @property
    def emergency_trunk_ids(self) -> tuple[UUID, ...]:
        first = (self.emergency_trunk,) if self.emergency_trunk else ()
        return remove_duplicates((*first, *self.emergency_fallback_trunks))

    @field_validator("emergency_numbers")
    @classmethod
    def _complete_numbers(cls, numbers: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        """Runs on stored values too, so the log of an earlier release needs no migration."""
        country = info.data.get("country")
        return complete_emergency_numbers(country, numbers) if country else numbers

    @classmethod
    def derive_defaults(
        cls, input_fields: FieldValues, before: Self | None, configuration: "Configuration"
    ) -> FieldValues:
        country = input_fields.get("country")
        if isinstance(country, str) and (before is None or country.upper() != before.country):
            return {"emergency_numbers": get_emergency_numbers(country.upper()[:2])}
        return {}


PBX_KINDS: dict[str, type[Entity]] = {
    model.kind: model
    for model in (
        Device,
        Group,
        Agent,
        Queue,
        Partner,
        Timetable,
        Trunk,
        InboundRoute,
        OutboundRule,
        OutboundPrefix,
        RouteAssertion,
        Settings,
    )
}
