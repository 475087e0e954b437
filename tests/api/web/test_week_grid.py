"""Conversion of week grid selections to weekly periods."""

from hypothesis import given
from hypothesis import strategies as st

from api.web.week_grid import GridSelection, apply_grid_selection
from domain.model.periods import WEEKDAYS, WeeklyPeriod
from domain.scheduling.week import build_weekly_mask

grid_selections = st.builds(
    GridSelection,
    days=st.lists(st.sampled_from(WEEKDAYS), max_size=7).map(tuple),
    start=st.sampled_from([0, 15, 540, 1080]),
    minutes=st.sampled_from([30, 360, 540, 1440]),
    active=st.booleans(),
)


@given(st.lists(grid_selections, max_size=6))
def test_weekly_periods_cover_exactly_selected_minutes(selections):
    weekly, expected_mask = [], 0
    for selection in selections:
        weekly, expected_mask = (
            apply_grid_selection(weekly, selection),
            selection.apply_to_mask(expected_mask),
        )
        assert build_weekly_mask(weekly) == expected_mask


def test_adjacent_overnight_selection_merges_into_one_period():
    evening = WeeklyPeriod(days=("sun",), start="18:15", end="24:00")
    morning = GridSelection(days=("mon",), start=0, minutes=540, active=True)

    assert apply_grid_selection([evening], morning) == [
        WeeklyPeriod(days=("sun",), start="18:15", end="09:00")
    ]
