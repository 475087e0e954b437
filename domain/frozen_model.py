"""The base class of immutable pydantic models."""

from pydantic import BaseModel, ConfigDict


class FrozenModel(BaseModel):
    """An immutable model that rejects unknown fields, so that a misspelt one is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")
