"""The JSON views of configuration findings."""

from collections.abc import Iterable
from gettext import NullTranslations
from uuid import UUID

from pydantic import BaseModel

from domain.findings import Finding, Severity
from domain.messages import make_message


class FindingView(BaseModel):
    """`kind`, `id` and `name` are those of the object to edit."""

    severity: Severity
    code: str
    kind: str
    id: UUID
    name: str
    text: str
    fix: str


class CheckView(BaseModel):
    """The findings, and the highest severity among them."""

    items: list[FindingView]
    worst: Severity | None


def build_check_view(findings: Iterable[Finding], translations: NullTranslations) -> CheckView:
    """Return the view of `findings`, which must be sorted with the most severe first."""
    items = [
        FindingView(
            severity=finding.severity,
            code=finding.code,
            kind=finding.subject.kind,
            id=finding.subject.id,
            name=make_message("{words}", words=finding.subject.title).render(translations),
            text=finding.text.render(translations),
            fix=finding.fix.render(translations),
        )
        for finding in findings
    ]
    return CheckView(items=items, worst=items[0].severity if items else None)
