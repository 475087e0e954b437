"""JSON views of each node's progress through the log."""

from gettext import NullTranslations

from api.views.common import build_translated_view
from application.pbx import DownTrunk, PbxStatus
from domain.frozen_model import FrozenModel
from projections.asterisk.nodes import DriftRecord, Node


class NodeView(Node):
    """A node, with its errors translated."""

    error: str | None  # type: ignore[assignment]
    last_error: str | None  # type: ignore[assignment]


class DriftView(DriftRecord):
    """A repaired difference, with its finding translated."""

    finding: str  # type: ignore[assignment]


class PbxStatusView(FrozenModel):
    """The latest stored and live changes, the nodes, recent drift and reachable phones."""

    head: int
    live_change: int
    nodes: list[NodeView]
    drift: list[DriftView]
    registered: list[str]
    """The SIP usernames of the phones that are registered and reachable."""
    down_trunks: list[DownTrunk]


def build_pbx_status_view(status: PbxStatus, translations: NullTranslations) -> PbxStatusView:
    return PbxStatusView(
        head=status.head_change,
        live_change=status.live_change,
        nodes=[build_translated_view(NodeView, node, translations) for node in status.nodes],
        drift=[build_translated_view(DriftView, drift, translations) for drift in status.drift],
        registered=sorted(status.online_usernames),
        down_trunks=status.down_trunks,
    )
