"""Exports the history as CSV, or as JSON Lines that can be verified offline."""

from collections.abc import Iterator
from gettext import NullTranslations
from typing import Literal
from uuid import UUID
from zoneinfo import ZoneInfo

from application.authorization import authorize
from application.history.queries import HistoryQueries
from domain.access.permissions import Actor, Permission
from domain.changes import cards
from domain.messages import Message, format_truncated_list
from domain.model.configuration import Configuration
from migrations.spreadsheets.writer import CellValue, write_table
from projections.history.changes import ListedChange
from projections.history.search import ChangeFilter
from projections.pagination import MAX_PAGE_SIZE
from store.hash_chain.json_lines import export_full_log, export_selected_changes
from store.store import Store

ExportFormat = Literal["csv", "jsonl"]

CSV_HEADER = (
    *("change", "time", "actor", "role", "via", "source", "model", "prompt_version"),
    *("conversation", "plan", "request", "risk", "reason", "reverts", "note"),
    *("op", "kind", "object", "name", "field", "before", "after"),
    *("approved_by", "override_reason"),
)
_MAX_LISTED_REVERTS = 20
_CHUNK_BYTES = 256 * 1024


def stream_history_export(
    store: Store,
    history: HistoryQueries,
    actor: Actor,
    format: ExportFormat,
    change_filter: ChangeFilter,
    translations: NullTranslations,
) -> Iterator[bytes]:
    """Return the file as chunks. Authorization errors are raised before the first chunk."""
    state = history.authorize_and_catch_up(actor)
    changes = _iter_changes(history, actor, change_filter)
    if format == "csv":
        rows = (
            row
            for change in changes
            for row in _build_csv_rows(
                _load_all_edits(history, actor, change), state.configuration, translations
            )
        )
        return write_table("csv", CSV_HEADER, rows)
    authorize(actor, Permission.AUDIT)
    if change_filter.is_empty:
        return _join_into_chunks(export_full_log(store.event_store, store.keys, store.clock()))
    filter_json = change_filter.model_dump_json(exclude_none=True)
    return _join_into_chunks(
        export_selected_changes(
            store.event_store, filter_json, (change.number for change in changes)
        )
    )


def _iter_changes(
    history: HistoryQueries, actor: Actor, change_filter: ChangeFilter
) -> Iterator[ListedChange]:
    page = history.list_changes(actor, change_filter, None, MAX_PAGE_SIZE)
    yield from page.items
    while page.next:
        page = history.list_changes(actor, change_filter, int(page.next), MAX_PAGE_SIZE)
        yield from page.items


def _load_all_edits(history: HistoryQueries, actor: Actor, change: ListedChange) -> ListedChange:
    if len(change.edits) == change.edit_count:
        return change
    return history.load_changes([change.number], reader=actor)[0]


def _build_csv_rows(
    change: ListedChange, configuration: Configuration, translations: NullTranslations
) -> Iterator[tuple[CellValue, ...]]:
    """Yield one row per edited field, or a single row for a change without edits."""

    def render_optional(text: Message | None) -> str | None:
        return text.render(translations) if text else None

    def get_entity_title(id: UUID) -> str | Message | None:
        return entity.title if (entity := configuration.find_including_deleted(id)) else None

    actor = change.actor
    source = change.source
    local_time = change.at.astimezone(ZoneInfo(configuration.settings.time_zone))
    reverts = [str(number) for number in change.reverts[: _MAX_LISTED_REVERTS + 1]]
    change_columns: tuple[CellValue, ...] = (
        *(
            change.number,
            local_time.isoformat(timespec="seconds"),
            actor.name,
            actor.role,
            actor.via,
        ),
        *(source.kind, source.model, source.prompt_version),
        *(str(id) if id else None for id in (source.conversation, source.plan)),
        *(source.request, int(change.risk), change.reason),
        " ".join(map(str, format_truncated_list(reverts, _MAX_LISTED_REVERTS))),
        render_optional(change.note.text if change.note else None),
    )
    review = change.review
    review_columns = (
        review.approved_by.name if review and review.approved_by else None,
        review.override_reason if review else None,
    )
    if not change.edits:
        yield change_columns + (None,) * (len(CSV_HEADER) - len(change_columns))
    for edit in change.edits:
        field_rows = [
            (row.field, render_optional(row.before), render_optional(row.after))
            for row in cards.build_card_rows(edit, get_entity_title)
        ]
        for field_columns in field_rows or [("", None, None)]:
            edit_columns = (edit.op, edit.kind, str(edit.id), edit.name)
            yield (*change_columns, *edit_columns, *field_columns, *review_columns)


def _join_into_chunks(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Buffer `lines`: the server fetches each chunk in a thread, which is too slow per line."""
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
