"""Authorized queries of the change history."""

from collections.abc import Sequence
from dataclasses import dataclass

from application.authorization import OwnedRecord, authorize, is_authorized
from domain.access.permissions import Actor, Permission
from domain.changes.edits import Edit
from domain.errors import NotFoundError
from domain.messages import make_message
from domain.revert.field_history import FieldStatus, build_field_histories
from projections.history.changes import ListedChange, load_changes, load_edited_ids
from projections.history.projection import HistoryProjection
from projections.history.search import ChangeFilter, search_changes
from projections.history.versions import load_steps_since
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from store.database import Database
from store.state import StoreState

MAX_LISTED_EDITS = 20


@dataclass(frozen=True)
class EditStatus:
    """An edit, and whether each of its fields is in effect, superseded or reverted."""

    edit: Edit
    fields: dict[str, FieldStatus]


def check_change_exists(state: StoreState, number: int) -> None:
    """Raise `NotFoundError` unless change `number` exists in `state`."""
    if not 1 <= number <= state.number:
        raise NotFoundError(make_message("There is no change {number}.", number=number))


class HistoryQueries:
    """Reads changes for actors who have `Permission.READ_HISTORY`."""

    def __init__(self, database: Database, projection: HistoryProjection) -> None:
        self._database = database
        self._projection = projection

    def authorize_and_catch_up(self, actor: Actor) -> StoreState:
        """Authorize a read of the history, and return a state that its tables have reached."""
        authorize(actor, Permission.READ_HISTORY)
        return self._projection.catch_up()

    def list_changes(
        self,
        actor: Actor,
        change_filter: ChangeFilter,
        after: int | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
    ) -> Page[ListedChange]:
        """Return a page of changes, newest first, each with at most `MAX_LISTED_EDITS` edits."""
        state = self.authorize_and_catch_up(actor)
        numbers, total = search_changes(self._database, state, change_filter, after, limit + 1)
        next_cursor = str(numbers[limit - 1]) if len(numbers) > limit else None
        return Page(self.load_changes(numbers[:limit], MAX_LISTED_EDITS, actor), total, next_cursor)

    def get_change(self, actor: Actor, number: int, max_edits: int | None = None) -> ListedChange:
        """Return change `number` with at most `max_edits` edits, or raise `NotFoundError`."""
        check_change_exists(self.authorize_and_catch_up(actor), number)
        return self.load_changes([number], max_edits, actor)[0]

    def list_edit_statuses(
        self, actor: Actor, number: int, after: int = 0, limit: int = DEFAULT_PAGE_SIZE
    ) -> Page[EditStatus]:
        """Return the status of each edit of change `number`, from the offset `after`."""
        state = self.authorize_and_catch_up(actor)
        check_change_exists(state, number)
        id_page = load_edited_ids(self._database, number, after, limit)
        first_change_by_id = dict.fromkeys(id_page.items, number)
        statuses = []
        for logged_edits in load_steps_since(self._database, state, first_change_by_id).values():
            edit = logged_edits[0].edit
            histories = build_field_histories(logged_edits)
            fields = {
                name: histories[name].get_status(number) for name in edit.after or edit.before
            }
            statuses.append(EditStatus(edit, fields))
        return Page(statuses, id_page.total, id_page.next)

    def load_changes(
        self, numbers: Sequence[int], max_edits: int | None = None, reader: Actor | None = None
    ) -> list[ListedChange]:
        """Return the changes in the order of `numbers`. Call `authorize_and_catch_up` first.

        `source.request` is None unless `reader` made the change or has `Permission.AUDIT`.
        """
        changes = load_changes(self._database, numbers, max_edits)
        return [_redact_request(change, reader) for change in changes]


def _redact_request(change: ListedChange, reader: Actor | None) -> ListedChange:
    """Remove the request to the assistant, unless `reader` may read its conversation."""
    if change.source.request is None or (
        reader and is_authorized(reader, Permission.AUDIT, OwnedRecord(change.actor.user_key))
    ):
        return change
    return change.model_copy(update={"source": change.source.model_copy(update={"request": None})})
