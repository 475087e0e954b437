"""The query planner uses the hash expression indexes on numbers, and their statistics."""

import pytest

from projections.calls.queries.filters import CallFilter, ResolvedCallFilter
from tests.support.call_records import CdrHarness, format_master_csv, make_cdr


@pytest.fixture
def get_query_plan(container, tmp_path):
    CdrHarness(container, tmp_path).import_files(
        format_master_csv(*(make_cdr(index, dst=600 + index % 10) for index in range(1000)))
    )
    container.database.fetch_all("ANALYZE calls")

    def explain_number_filter(number):
        resolved_filter = ResolvedCallFilter.from_filter(CallFilter(number=number), "UTC")
        query = f"EXPLAIN (FORMAT json) SELECT FROM calls WHERE {resolved_filter.condition}"
        return container.database.fetch_one(query, resolved_filter.parameters)["QUERY PLAN"][0][
            "Plan"
        ]

    return explain_number_filter


def test_number_filter_uses_three_indexes(get_query_plan):
    assert str(get_query_plan("999")).count("calls_2025_03_hashtext_") == 3


def test_planner_estimates_row_count_of_frequent_number(get_query_plan):
    assert 40 <= get_query_plan("600")["Plan Rows"] <= 200
