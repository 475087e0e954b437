"""Lints a configuration for states that are valid but probably unintended."""

from collections.abc import Iterable
from datetime import datetime

from domain.findings.answering import check_unanswered_calls
from domain.findings.assertions import check_false_assertions
from domain.findings.dialling import check_outbound_rules
from domain.findings.finding import SEVERITIES, SEVERITY_LABELS, Finding, Severity
from domain.findings.hours import check_duty_hours
from domain.findings.inbound import check_inbound_routes
from domain.findings.trunk_sources import check_trunk_sources
from domain.findings.trunks import check_outgoing_trunks
from domain.model.configuration import Configuration

__all__ = ["SEVERITY_LABELS", "Finding", "Severity", "check_configuration"]


def check_configuration(
    configuration: Configuration, now: datetime, extra: Iterable[Finding] = ()
) -> list[Finding]:
    """Return all findings, most severe first, including `extra` ones computed elsewhere."""
    findings = [
        *check_unanswered_calls(configuration),
        *check_duty_hours(configuration, now),
        *check_inbound_routes(configuration),
        *check_outbound_rules(configuration),
        *check_outgoing_trunks(configuration),
        *check_trunk_sources(configuration),
        *check_false_assertions(configuration, now),
        *extra,
    ]
    return sorted(
        findings,
        key=lambda finding: (
            SEVERITIES.index(finding.severity),
            finding.code,
            str(finding.subject.title),
        ),
    )
