"""Path, query and header parameters that several routes share."""

from typing import Annotated, Any

from fastapi import Depends, Header, Path, Query
from pydantic import model_validator

from domain.errors import InvalidInputError, PreconditionRequiredError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from projections.pagination import MAX_PAGE_SIZE

LimitQuery = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]
# An unencoded + arrives as a space, and would be taken for another number.
CallerNumberQuery = Annotated[
    str,
    Query(max_length=200, pattern="^[^ ]*$", description="For a trunk's call. Encode + as %2B."),
]
ChangeNumberPath = Annotated[int, Path(ge=0, le=2**62)]


class QueryModel(FrozenModel):
    """Base class of query models. An empty parameter, as in `?source=&actor=kim`, is omitted."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_values(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in parameters.items() if value != ""}


async def _parse_if_match(
    if_match: Annotated[str | None, Header(description='The revision, such as "3".')] = None,
) -> int:
    message = make_message('Send the revision that you last read, as If-Match: "3".')
    if if_match is None:
        raise PreconditionRequiredError(message, field="If-Match")
    digits = if_match.removeprefix("W/").strip('"')
    if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
        raise InvalidInputError(message, field="If-Match")
    return int(digits)


IfMatchRevision = Annotated[int, Depends(_parse_if_match)]
