"""An in-memory configuration with helper methods, for domain tests."""

from datetime import datetime
from uuid import NAMESPACE_OID, uuid5
from zoneinfo import ZoneInfo

from domain.changes import edits
from domain.changes.decision import decide_commands
from domain.effects import compute_effects
from domain.model.configuration import Configuration
from domain.model.kinds import (
    SETTINGS_ID,
    Agent,
    Device,
    Group,
    OutboundPrefix,
    OutboundRule,
    Partner,
    Queue,
    Settings,
    Timetable,
    Trunk,
)
from domain.plans.risk import compute_risk
from domain.routing.resolver import route

WEEKNIGHT_HOURS = {"days": ["mon", "tue", "wed", "thu", "fri"], "start": "18:00", "end": "09:00"}


def parse_local_time(iso_text, zone="Asia/Seoul"):
    return datetime.fromisoformat(iso_text).replace(tzinfo=ZoneInfo(zone))


NOW = parse_local_time("2027-03-03T12:00")  # A Wednesday.


def make_id(name):
    return SETTINGS_ID if name == "settings" else uuid5(NAMESPACE_OID, name)


def _resolve_references(fields):
    """Return `fields` with the entity names in reference fields replaced by ids."""
    reference_fields = {
        "group",
        "queue",
        "partner",
        "timetable",
        "trunk",
        "overflow",
        "destination",
    }
    reference_fields |= {"emergency_trunk", "last_resort", "subject", "target"}

    def resolve_value(field, value):
        if field == "members" or field.endswith("fallback_trunks"):
            return [make_id(name) for name in value]
        if field == "overrides":
            return [_resolve_references(override) for override in value]
        return make_id(value) if field in reference_fields and value else value

    return {field: resolve_value(field, value) for field, value in fields.items()}


def make_named_create_command(model, name, **fields):
    return edits.make_create_command(model, make_id(name), name=name, **_resolve_references(fields))


class DomainHarness:
    """A sample configuration in Asia/Seoul, whose entities are addressed by name.

    Group North (devices Gate 1001, Lift 1002) routes to queue Support 600 (agents Kim 2001,
    Lee 2002). Only Kim may dial external numbers, with prefix 0. Partner NightWatch and
    timetable Nights are unreferenced.
    """

    def __init__(self):
        self.configuration = Configuration()
        self.commit_commands(
            edits.make_create_command(
                Settings,
                SETTINGS_ID,
                time_zone="Asia/Seoul",
                country="KR",
                emergency_numbers=["112", "119"],
                emergency_trunk=make_id("Main"),
            ),
            make_named_create_command(Trunk, "Main", host="127.0.0.1", caller_id="025550000"),
            make_named_create_command(Trunk, "Spare", host="127.0.0.1", port=5062),
            make_named_create_command(Agent, "Kim", number="2001", outbound=True),
            make_named_create_command(Agent, "Lee", number="2002"),
            make_named_create_command(Queue, "Support", number="600", members=["Kim", "Lee"]),
            make_named_create_command(Partner, "NightWatch", number="0215550100", trunk="Main"),
            make_named_create_command(Timetable, "Nights", weekly=[WEEKNIGHT_HOURS]),
            make_named_create_command(Group, "North", queue="Support"),
            make_named_create_command(Device, "Gate", number="1001", group="North"),
            make_named_create_command(Device, "Lift", number="1002", group="North"),
            make_named_create_command(OutboundPrefix, "Domestic", prefix="0", action="allow"),
            make_named_create_command(OutboundRule, "National", pattern="_0X.", trunk="Main"),
        )

    def __getitem__(self, name):
        return self.configuration.objects[make_id(name)]

    def make_update_command(self, name, /, **fields):
        return edits.make_update_command(self[name], **_resolve_references(fields))

    def make_delete_command(self, name):
        return edits.make_delete_command(self[name])

    def decide_commands(self, *commands):
        return decide_commands(self.configuration, commands)

    def commit_commands(self, *commands):
        self.configuration = self.decide_commands(*commands).after

    def update_entity(self, name, /, **fields):
        self.commit_commands(self.make_update_command(name, **fields))

    def create_entity(self, model, name, **fields):
        self.commit_commands(make_named_create_command(model, name, **fields))

    def assign_night_partner(self):
        self.update_entity("North", partner="NightWatch", timetable="Nights")

    def route_call(self, caller, dialled="0", timestamp=NOW):
        return route(self.configuration, self[caller], dialled, timestamp)

    def get_route_path(self, caller, dialled="0", timestamp=NOW):
        """Return each stop's name, or `trunk:number` for an external stop."""
        return [
            f"{stop.trunk.name}:{stop.number}" if stop.kind == "outside" else stop.name
            for stop in self.route_call(caller, dialled, timestamp).path
        ]

    def compute_effects(self, *commands):
        return compute_effects(self.decide_commands(*commands), NOW)

    def render_effects(self, *commands):
        return [str(effect.text) for effect in self.compute_effects(*commands)]

    def compute_risk(self, *commands):
        return compute_risk(self.decide_commands(*commands), self.compute_effects(*commands))
