"""Infers the order of day, month and year in ambiguous dates such as 04/09/17."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import polars as pl

from domain.errors import InvalidInputError
from domain.messages import make_message
from migrations.cdr.options import DateOrder
from migrations.cdr.rows import ParsedRows, RowChunk
from migrations.cdr.timestamps import DATE_PART_ORDERS, parse_timestamps
from migrations.cdr.timing_columns import build_start_text, extract_id_epoch

_SECONDS_PER_DAY = 86_400
_DECISIVE_SCORE_MARGIN = 1000


def infer_date_order(chunks: Iterable[RowChunk], now: datetime) -> DateOrder:
    """Return the order under which most dates are valid, past, and consistent with the IDs.

    Raises:
        InvalidInputError: several orders score equally and produce different dates.
    """
    scores = dict.fromkeys(DATE_PART_ORDERS, 0)
    result_hashes = dict.fromkeys(DATE_PART_ORDERS, 0)
    example = None
    for chunk in chunks:
        if not isinstance(chunk, ParsedRows):
            continue
        cells = chunk.cells.select(
            "line", start=build_start_text(chunk.cells), epoch=extract_id_epoch(chunk.cells)
        )
        cells = cells.unique(pl.col("start").str.head(10), maintain_order=True)
        cells = cells.filter(parse_timestamps(cells["start"], None)["needs_order"])
        example = example or next(cells.iter_rows(), None)
        for order in DATE_PART_ORDERS:
            local_times = parse_timestamps(cells["start"], order)["clock"]
            is_past = local_times < now.replace(tzinfo=None) + timedelta(days=2)
            matches_id = (local_times.dt.epoch("s") - cells["epoch"]).abs() < _SECONDS_PER_DAY
            result_hashes[order] = hash((result_hashes[order], *local_times))
            scores[order] += int(is_past.sum()) + int(matches_id.sum())
        second_score, top_score = sorted(scores.values())[-2:]
        if top_score - second_score > _DECISIVE_SCORE_MARGIN:
            break
    best_orders = [order for order, score in scores.items() if score == max(scores.values())]
    if len({result_hashes[order] for order in best_orders}) == 1 or not (
        example and max(scores.values())
    ):
        return best_orders[0]
    raise InvalidInputError(
        make_message(
            "Line {line} has the date {value}, and the file does not show which part is the day. "
            "Give --date-order: {orders}.",
            line=example[0],
            value=example[1],
            orders=tuple(best_orders),
        ),
        field="date_order",
    )
