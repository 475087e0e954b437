"""Database storage of conversations, their turns and their leases."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import accumulate
from uuid import UUID, uuid4

from pydantic_core import to_json

from assistant.conversation_models import Conversation, ConversationMemory, Turn, get_owner_key
from domain.access.permissions import Actor
from domain.errors import ConflictError, RateLimitError
from domain.messages import Message, make_message
from domain.model.field_declarations import FieldValues
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from store.database import Database
from store.storage_quota import StorageQuota

MAX_HISTORY_TURNS = 20
MAX_HISTORY_BYTES = 100_000
MAX_CONCURRENT_MESSAGES = 8

_COLUMNS = ", ".join(Conversation.model_fields)
_MAX_TITLE_LENGTH = 80
_CONVERSATION_ROW_BYTES = 512


class ConversationStore:
    """Reads and writes conversations. `AssistantService` authorizes access to them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._quota = StorageQuota(database)

    def create_conversation(self, actor: Actor, model: str, now: datetime) -> Conversation:
        """Insert an empty conversation in direct mode, charged to `actor`'s storage quota."""
        self._quota.charge_bytes(actor.id, _CONVERSATION_ROW_BYTES, now)
        id = uuid4()
        self._database.fetch_all(
            """INSERT INTO conversations (id, owner, owner_name, model, mode, started_at, last_at)
               VALUES (%s, %s, %s, %s, 'direct', %s, %s) ON CONFLICT DO NOTHING""",
            [id, get_owner_key(actor), actor.name, model, now, now],
        )
        conversation = self.find_conversation(id)
        assert conversation
        return conversation

    def find_conversation(self, id: UUID) -> Conversation | None:
        row = self._database.fetch_one(f"SELECT {_COLUMNS} FROM conversations WHERE id = %s", [id])
        return Conversation(**row) if row else None

    def list_conversations(
        self, owner: Actor | None, after: int | None, limit: int
    ) -> Page[Conversation]:
        """Return the non-empty conversations of `owner`, or of all users if None, newest first."""
        where_sql = "turn_count > 0" + (" AND owner = %(owner)s" if owner else "")
        parameters = {
            "owner": owner and get_owner_key(owner),
            "after": after or 2**62,
            "limit": limit + 1,
        }
        rows = self._database.fetch_all(
            f"""SELECT serial, {_COLUMNS} FROM conversations
                WHERE {where_sql} AND serial < %(after)s
                ORDER BY serial DESC LIMIT %(limit)s""",
            parameters,
        )
        (total,) = self._database.fetch_all(
            f"SELECT count(*) FROM conversations WHERE {where_sql}", parameters
        )
        serials = [row.pop("serial") for row in rows]
        next_cursor = str(serials[limit - 1]) if len(rows) > limit else None
        return Page([Conversation(**row) for row in rows[:limit]], total["count"], next_cursor)

    def list_turns(
        self, conversation: Conversation, before: int | None = None, limit: int = DEFAULT_PAGE_SIZE
    ) -> list[Turn]:
        """Return the last `limit` turns numbered below `before`, oldest first."""
        rows = self._database.fetch_all(
            """SELECT turn::text FROM conversation_turns WHERE conversation = %s AND number < %s
               ORDER BY number DESC LIMIT %s""",
            [conversation.id, before or 2**31 - 1, limit],
        )
        return [Turn.model_validate_json(row["turn"]) for row in reversed(rows)]

    def load_memory(self, conversation: Conversation) -> tuple[ConversationMemory, list[str]]:
        """Return the memory, and the model contents of the latest whole turns as JSON."""
        (row,) = self._database.fetch_all(
            """SELECT memory::text, (
                   SELECT string_agg(contents::text, chr(10) ORDER BY number DESC) FROM (
                       SELECT number, contents FROM conversation_turns
                       WHERE conversation = id AND contents IS NOT NULL
                       ORDER BY number DESC LIMIT %s
                   ) latest
               ) AS turns FROM conversations WHERE id = %s""",
            [MAX_HISTORY_TURNS, conversation.id],
        )
        newest_first = row["turns"].split("\n") if row["turns"] else []
        total_sizes = accumulate(map(len, newest_first))
        turn_count = max(sum(size <= MAX_HISTORY_BYTES for size in total_sizes), 1)
        memory = ConversationMemory.model_validate_json(row["memory"])
        return memory, newest_first[:turn_count][::-1]

    def add_turn(
        self,
        conversation: Conversation,
        turn: Turn,
        memory: ConversationMemory | None = None,
        contents: list[FieldValues] | None = None,
    ) -> None:
        """Append `turn`, charged to the owner's storage quota. A `memory` of None keeps the old."""
        turn_json = turn.model_dump_json()
        contents_json = to_json(contents) if contents else b""
        byte_count = len(turn_json.encode()) + len(contents_json)
        self._quota.charge_bytes(_get_owner_id(conversation), byte_count, turn.at)
        self._database.fetch_all(
            """WITH added AS (
                   INSERT INTO conversation_turns
                   VALUES (%(id)s, %(number)s, %(turn)s, %(contents)s)
                   ON CONFLICT DO NOTHING
               )
               UPDATE conversations
               SET mode = %(mode)s, turn_count = %(number)s, last_at = %(at)s, title = %(title)s,
                   memory = coalesce(%(memory)s, memory)
               WHERE id = %(id)s""",
            {
                "id": conversation.id,
                "number": turn.number,
                "turn": turn_json,
                "contents": contents_json.decode() or None,
                "mode": turn.mode,
                "at": turn.at,
                "title": conversation.title or _make_title(turn.text),
                "memory": memory and memory.model_dump_json(),
            },
        )

    @contextmanager
    def acquire_lease(self, conversation: Conversation, duration: timedelta) -> Iterator[None]:
        """Hold the exclusive right to answer in `conversation`, for at most `duration`.

        The lease expires by itself if this process dies.

        Raises:
            ConflictError: another message holds the lease.
            RateLimitError: the owner holds `MAX_CONCURRENT_MESSAGES` other leases.
        """
        parameters = {"id": conversation.id, "owner": conversation.owner, "lease": duration}
        lease = self._database.fetch_one(
            """INSERT INTO conversation_work AS work VALUES (%(id)s, %(owner)s, now() + %(lease)s)
               ON CONFLICT (conversation) DO UPDATE SET until = excluded.until, progress = NULL
               WHERE work.until < now()
               RETURNING (SELECT count(*) FROM conversation_work
                          WHERE owner = %(owner)s AND until > now()) AS others""",
            parameters,
        )
        if lease is None:
            raise ConflictError(
                make_message("The last message is still being answered. Wait for its reply.")
            )
        try:
            if lease["others"] >= MAX_CONCURRENT_MESSAGES:
                raise RateLimitError(
                    make_message("Too many of your messages are being answered. Wait for one.")
                )
            yield
        finally:
            self._database.fetch_all(
                "DELETE FROM conversation_work WHERE conversation = %(id)s", parameters
            )

    def set_progress(self, conversation: Conversation, progress: Message) -> None:
        self._database.fetch_all(
            "UPDATE conversation_work SET progress = %s WHERE conversation = %s",
            [progress.model_dump_json(), conversation.id],
        )

    def get_progress(self, conversation: Conversation) -> Message | None:
        """Return the progress of the message being answered, or None if there is none."""
        row = self._database.fetch_one(
            "SELECT progress FROM conversation_work WHERE conversation = %s AND until > now()",
            [conversation.id],
        )
        if row is None:
            return None
        return (
            Message.model_validate(row["progress"]) if row["progress"] else make_message("Working…")
        )


def _get_owner_id(conversation: Conversation) -> UUID | None:
    """Invert `get_owner_key`. An owner on the command line has a name instead of an id."""
    return None if ":" in conversation.owner else UUID(conversation.owner)


def _make_title(text: str) -> str:
    tokens = text.split()
    return " ".join(tokens[1:] if text.startswith("/") else tokens)[:_MAX_TITLE_LENGTH]
