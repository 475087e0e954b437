"""Database storage of each question's cost, and each user's daily token budget."""

from dataclasses import asdict
from datetime import date, datetime, timedelta

from assistant.conversation_models import Conversation, get_owner_key
from assistant.limits import QuestionCost
from domain.access.permissions import Actor
from domain.frozen_model import FrozenModel
from store.database import Database

_TOKENS_USED_SQL = (
    "SELECT coalesce(sum(input_tokens + output_tokens), 0) AS token_count FROM assistant_usage"
)


class DailyUsage(FrozenModel):
    """One user's usage on one day, for one model and prompt version."""

    day: date
    user: str
    model: str
    prompt_version: str
    questions: int
    failures: int
    requests: int
    input_tokens: int
    output_tokens: int
    mean_milliseconds: int


class UsageStore:
    """Records and totals usage. Days are local, so every `now` must be in the site's zone."""

    def __init__(self, database: Database, daily_token_limit: int) -> None:
        self._database = database
        self.daily_token_limit = daily_token_limit

    def record_question(
        self,
        conversation: Conversation,
        at: datetime,
        prompt_version: str,
        cost: QuestionCost,
        failed: bool,
    ) -> None:
        self._database.fetch_all(
            """INSERT INTO assistant_usage VALUES (
                   %(id)s, %(at)s, %(owner)s, %(owner_name)s, %(model)s, %(version)s, %(failed)s,
                   %(requests)s, %(input_tokens)s, %(output_tokens)s, %(milliseconds)s
               ) ON CONFLICT DO NOTHING""",
            dict(conversation)
            | asdict(cost)
            | {"at": at, "version": prompt_version, "failed": failed},
        )

    def get_remaining_tokens(self, actor: Actor, now: datetime) -> int:
        (row,) = self._database.fetch_all(
            f"{_TOKENS_USED_SQL} WHERE owner = %s AND at >= %s",
            [get_owner_key(actor), _get_start_of_day(now)],
        )
        return max(0, self.daily_token_limit - int(row["token_count"]))

    def get_conversation_tokens(self, conversation: Conversation) -> int:
        (row,) = self._database.fetch_all(
            f"{_TOKENS_USED_SQL} WHERE conversation = %s", [conversation.id]
        )
        return int(row["token_count"])

    def list_daily_usage(self, owner: Actor | None, now: datetime, days: int) -> list[DailyUsage]:
        """Return the last `days` days of `owner`, or of all users if None, newest first."""
        rows = self._database.fetch_all(
            """SELECT (at AT TIME ZONE %(zone)s)::date AS day, owner_name AS user, model,
                      prompt_version, count(*) AS questions,
                      count(*) FILTER (WHERE failed) AS failures, sum(requests) AS requests,
                      sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
                      avg(milliseconds)::integer AS mean_milliseconds
               FROM assistant_usage WHERE at >= %(since)s AND (%(everyone)s OR owner = %(owner)s)
               GROUP BY 1, 2, 3, 4 ORDER BY 1 DESC, 2, 3, 4""",
            {
                "zone": str(now.tzinfo),
                "since": _get_start_of_day(now) - timedelta(days=days - 1),
                "everyone": owner is None,
                "owner": owner and get_owner_key(owner),
            },
        )
        return [DailyUsage(**row) for row in rows]


def _get_start_of_day(now: datetime) -> datetime:
    return now.replace(hour=0, minute=0, second=0, microsecond=0)
