"""The resource limits of one question to the model, and the resources that it used."""

from dataclasses import dataclass

from domain.errors import UnavailableError
from domain.messages import make_message


@dataclass(frozen=True)
class QuestionLimits:
    """Upper bounds on the time, model requests and tool calls of one question."""

    request_timeout_seconds: float = 60
    question_timeout_seconds: float = 120
    retry_delay_seconds: float = 1
    """The delay before the first retry, if the service specifies none."""
    max_steps: int = 12
    """The number of model responses. Each may contain several tool calls."""
    max_tool_calls: int = 200
    max_result_bytes: int = 200_000


@dataclass
class QuestionCost:
    """The running totals of one question. `milliseconds` is time spent waiting for the model."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    milliseconds: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def make_timeout_error() -> UnavailableError:
    return UnavailableError(make_message("The model took too long. Try again, or ask for less."))
