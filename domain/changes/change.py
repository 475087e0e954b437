"""A change: edits committed atomically, with their actor, source and reason."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import Field

from domain.access.permissions import Actor
from domain.changes.edits import Edit
from domain.frozen_model import FrozenModel
from domain.messages import Message
from domain.model.field_declarations import FieldValues
from domain.model.markers import Risk

SourceKind = Literal["web", "api", "cli", "import", "system", "assistant"]

TrialState = Literal["running", "kept", "reverted", "superseded", "failed"]

# The topics of the notes that end a trial.
TRIAL_KEPT = "trial.kept"
TRIAL_FAILED = "trial.failed"
TRIAL_REVERTED = "trial.reverted"
TRIAL_SUPERSEDED = "trial.superseded"


class ConfigFileSource(FrozenModel):
    """The configuration file that a change came from."""

    export: str
    """The id of the export that the file was edited from, or empty if it has none."""
    kinds: tuple[str, ...]
    """The kinds that have a section in the file."""
    drafted_on: int
    """The last change that the file was compared with."""


class ChangeSource(FrozenModel):
    """The interface that produced a change. The server sets it; no client can."""

    kind: SourceKind
    plan: UUID | None = None
    model: str | None = None
    prompt_version: str | None = None
    conversation: UUID | None = None
    request: str | None = None
    tools: tuple[str, ...] = ()
    config_file: ConfigFileSource | None = Field(None, exclude_if=lambda file: file is None)

    @property
    def is_ai(self) -> bool:
        """True if a language model authored the change. Every guard on AI changes uses this."""
        return self.kind == "assistant"


class ChangeNote(FrozenModel):
    """A logged event that edits no object, such as an import of calls."""

    topic: str
    text: Message
    details: FieldValues = {}  # noqa: RUF012


class ChangeReview(FrozenModel):
    """How the change request behind a change was approved. Its id is `ChangeSource.plan`."""

    approved_by: Actor | None
    """None if the author scheduled it alone."""
    override_reason: str | None
    """Set if `approved_by` made an emergency override."""
    scheduled_at: datetime | None


class _CommitStamp(FrozenModel):
    """The fields that are assigned at commit time."""

    number: int
    id: UUID
    at: datetime
    actor: Actor


class ChangeMetadata(FrozenModel):
    """The fields of a change that are known before its commit."""

    source: ChangeSource
    risk: Risk
    reason: str = ""
    reverts: tuple[int, ...] = ()
    note: ChangeNote | None = None
    trial_until: datetime | None = None
    """The change reverts by itself at this time, unless a later one ends the trial."""
    ends_trial: int | None = None
    review: ChangeReview | None = Field(None, exclude_if=lambda review: review is None)


class ChangeHeader(ChangeMetadata, _CommitStamp):
    """A change without its edits. It is stored with the commit stamp's fields first."""


class Change(ChangeHeader):
    """A committed change with its edits."""

    edits: tuple[Edit, ...]
