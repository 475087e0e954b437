"""Request bodies that the PBX routes and the wallboard page share."""

from domain.frozen_model import FrozenModel


class AgentPauseState(FrozenModel):
    """Whether an agent is paused."""

    paused: bool
