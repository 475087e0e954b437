"""Estimates how many recent calls a plan would have routed differently."""

from collections.abc import Container
from datetime import datetime, timedelta
from functools import cache
from uuid import UUID

from psycopg.rows import DictRow

from domain.effects.agent_calls import find_agent_call_diffs
from domain.effects.change_scope import ChangeScope
from domain.effects.route_diff import compute_route_diff
from domain.effects.trunk_calls import find_trunk_call_diffs
from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message, make_plural_message
from domain.model.configuration import Configuration
from domain.model.kinds import Device, Group
from domain.plans.change_request import ChangeRequest
from domain.plans.plan import Plan, reassess_plan
from domain.scheduling.on_duty import find_partner_on_duty
from domain.scheduling.timeline import build_group_schedule, split_timeline
from projections.calls.live.attribution import identify_caller
from projections.calls.live_pbx import LIVE_PBX_NAME
from projections.calls.queries import search
from projections.calls.queries.filters import CallFilter, ResolvedCallFilter
from store.database import Database, open_snapshot

LOOKBACK_DAYS = 30

_LISTED_NUMBER_TYPES = ("listed", "emergency")
# Nobody goes on or off duty between two boundaries, so an interval's calls are routed alike.
_CALL_CLASSES_SQL = """
    SELECT first.*, dialled, count(*) AS calls, min(started_at) AS example_time,
        CASE WHEN %(by_caller)s AND direction = 'inbound' THEN caller END AS caller_number,
        width_bucket(started_at, %(boundaries)s::timestamptz[]) AS interval_index
    FROM calls, LATERAL (
        SELECT left(channel, -8) AS channel,
            substring(userfield FROM ';(?:agent|device)=[0-9a-f]{32}') AS party
        FROM legs WHERE (started_at, pbx, call_key) = (calls.started_at, calls.pbx, calls.call_key)
            AND started_at >= %(since)s AND started_at < %(until)s
        ORDER BY sequence, id LIMIT 1
    ) AS first
    WHERE pbx = %(pbx)s AND started_at >= %(since)s AND started_at < %(until)s AND (
        device_id = ANY(%(devices)s::uuid[])
        OR hashtext(dialled) = ANY(ARRAY(SELECT hashtext(unnest(%(numbers)s::text[]))))
            AND dialled = ANY(%(numbers)s::text[])
            AND (agent_id IS NOT NULL OR direction = 'inbound')
        OR %(any_number)s AND agent_id IS NOT NULL AND direction <> 'inbound'
        OR %(any_inbound_number)s AND direction = 'inbound'
    )
    GROUP BY channel, party, dialled, caller_number, interval_index"""


class ReroutingEstimate(FrozenModel):
    """Of the `calls` in the last `days` days, how many a plan would have `rerouted`."""

    days: int = LOOKBACK_DAYS
    calls: int
    rerouted: int

    @property
    def text(self) -> Message:
        if not self.calls:
            return make_message(
                "There were no calls in the last {days} days to try it on.", days=self.days
            )
        return make_plural_message(
            "Of {count} call in the last {days} days, {rerouted} would have been routed or "
            "recorded differently.",
            "Of {count} calls in the last {days} days, {rerouted} would have been routed or "
            "recorded differently.",
            self.calls,
            days=self.days,
            rerouted=self.rerouted,
        )


def estimate_rerouting(
    database: Database, configuration: Configuration, draft: Plan | ChangeRequest, now: datetime
) -> ReroutingEstimate | None:
    """Route each recent call at its own time, before and after `draft`, and count the differences.

    Return None if it has no effects, or is neither a waiting plan nor an open request.
    """
    if isinstance(draft, ChangeRequest):
        plan, effective_at, is_open = draft.plan, draft.effective_at, draft.is_open
    else:
        plan, effective_at, is_open = draft, None, draft.get_state(configuration, now) == "waiting"
    if not (plan.effects and is_open):
        return None
    since = now - timedelta(days=LOOKBACK_DAYS)
    call_filter = ResolvedCallFilter.from_filter(
        CallFilter(since=since, until=now, pbx=LIVE_PBX_NAME), "UTC"
    )
    with open_snapshot(database) as connection:
        call_count, _ = search.count_calls(connection, call_filter)
        if not call_count:
            return ReroutingEstimate(calls=0, rerouted=0)
        scope = ChangeScope(reassess_plan(plan, configuration, effective_at).decision)
        device_ids = _list_affected_devices(scope)
        route_diffs = [*find_agent_call_diffs(scope, now), *find_trunk_call_diffs(scope, now)]
        listed_numbers = [
            diff.dialled for diff in route_diffs if diff.dialled.category in _LISTED_NUMBER_TYPES
        ]
        categories = {diff.dialled.category for diff in route_diffs}
        parameters = {
            "pbx": LIVE_PBX_NAME,
            "since": since,
            "until": now,
            "boundaries": _find_duty_boundaries(scope, device_ids, since, now),
            "devices": device_ids,
            "numbers": list({number for dialled in listed_numbers for number in dialled.numbers}),
            "any_number": not categories <= {*_LISTED_NUMBER_TYPES, "inbound"},
            "any_inbound_number": "inbound" in categories,
            "by_caller": any(diff.callers.numbers for diff in route_diffs),
        }
        call_classes = connection.execute(_CALL_CLASSES_SQL, parameters, prepare=False).fetchall()
    caller_sets = {diff.callers for diff in route_diffs}
    affected_ids = {
        *device_ids,
        *(member.id for callers in caller_sets for member in callers.members),
    }
    return ReroutingEstimate(
        calls=call_count, rerouted=_count_rerouted_calls(scope, affected_ids, call_classes)
    )


def _list_affected_devices(scope: ChangeScope) -> list[UUID]:
    """Use the scope, not the effects: a past hour may differ though no future one does."""
    unedited_ids = (
        device.id
        for group in scope.affected_group_ids
        for device in scope.list_unedited_devices(group)
    )
    return [*scope.edited_device_ids, *unedited_ids]


def _get_caller_groups(scope: ChangeScope, caller: UUID) -> tuple[UUID | None, ...]:
    return tuple(
        device.group if device else None for device in scope.find_before_and_after(Device, caller)
    )


def _find_duty_boundaries(
    scope: ChangeScope, device_ids: list[UUID], since: datetime, until: datetime
) -> list[datetime]:
    """Return every time at which a partner of one of `device_ids` goes on or off duty."""
    schedules = {
        build_group_schedule(side, side.find(Group, group))
        for groups in {_get_caller_groups(scope, device_id) for device_id in device_ids}
        for side, group in zip(scope.sides, groups, strict=True)
    }
    return sorted(
        {
            start
            for schedule in schedules
            for segment in split_timeline([schedule], schedule.zone or "UTC", since, until)
            for minutes in segment.duties.values()
            for start, _ in segment.iter_intervals(minutes)
        }
    )


def _count_rerouted_calls(
    scope: ChangeScope, affected_ids: Container[UUID], call_classes: list[DictRow]
) -> int:
    """Call `route` once for each caller, dialled number and pair of partners on duty."""
    example_times = {row["interval_index"]: row["example_time"] for row in call_classes}

    @cache
    def find_partners_on_duty(
        groups: tuple[UUID | None, ...], interval_index: int
    ) -> tuple[UUID | None, ...]:
        partners = (
            find_partner_on_duty(side, side.get(Group, group), example_times[interval_index])[0]
            if group
            else None
            for side, group in zip(scope.sides, groups, strict=True)
        )
        return tuple(partner.id if partner else None for partner in partners)

    @cache
    def identify_affected_caller(
        channel: str, party: str
    ) -> tuple[UUID, tuple[UUID | None, ...]] | None:
        caller = identify_caller(channel, party)
        return (
            (caller, _get_caller_groups(scope, caller))
            if caller and caller in affected_ids
            else None
        )

    is_rerouted: dict[object, bool] = {}
    rerouted_count = 0
    for row in call_classes:
        if identity := identify_affected_caller(row["channel"], row["party"]):
            (caller, groups), dialled = identity, row["dialled"] or ""
            caller_number = row["caller_number"] or ""
            key = (
                caller,
                dialled,
                caller_number,
                find_partners_on_duty(groups, row["interval_index"]),
            )
            if key not in is_rerouted:
                is_rerouted[key] = bool(
                    compute_route_diff(
                        scope.sides, caller, dialled, row["example_time"], caller_number
                    )
                )
            rerouted_count += row["calls"] * is_rerouted[key]
    return rerouted_count
