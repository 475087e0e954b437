"""JSON views of CDR imports and of their reconciliation."""

from collections.abc import Sequence
from gettext import NullTranslations

from api.views.common import build_translated_view
from domain.frozen_model import FrozenModel
from projections.calls.import_models import (
    CdrImport,
    CdrImportReport,
    MonthlyComparison,
    RejectedRow,
)


class RejectedRowView(RejectedRow):
    """A rejected row, with its reason translated."""

    reason: str  # type: ignore[assignment]


class ImportReportView(CdrImportReport):
    """`imported`, `duplicates` and `rejected` add up to `rows`. `rejects` has the first 100."""

    warnings: tuple[str, ...]  # type: ignore[assignment]
    rejects: tuple[RejectedRowView, ...]


class ImportView(CdrImport):
    """An import, with its report translated."""

    report: ImportReportView | None


class ReconciliationView(FrozenModel):
    """Each month's comparison, and whether all of them match."""

    matches: bool
    items: list[MonthlyComparison]
    rejected: int | None
    """Rows that neither side counts, if the files were read again."""


def build_import_views(
    imports: Sequence[CdrImport], translations: NullTranslations
) -> list[ImportView]:
    return [build_translated_view(ImportView, cdr_import, translations) for cdr_import in imports]


def build_reconciliation_view(
    months: Sequence[MonthlyComparison], rejected_count: int | None = None
) -> ReconciliationView:
    matches = all(month.matches for month in months)
    return ReconciliationView(matches=matches, items=list(months), rejected=rejected_count)
