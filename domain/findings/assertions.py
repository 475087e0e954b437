"""Findings for route assertions that do not hold."""

from collections.abc import Iterator
from datetime import datetime

from domain.assertions.prover import AssertionProver
from domain.findings.finding import Finding
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.kinds import RouteAssertion


def check_false_assertions(configuration: Configuration, now: datetime) -> Iterator[Finding]:
    """Prove every assertion in full. Commits prove only the calls that they can affect."""
    prover = AssertionProver(configuration, now)
    for assertion in configuration.all(RouteAssertion):
        if failure := prover.find_failure(assertion):
            text = make_message(
                "The {assertion} does not hold. {why}",
                assertion=assertion.display_name,
                why=failure.text,
            )
            fix = make_message(
                "Correct the routing or the assertion. Until then it guards nothing."
            )
            yield Finding("error", "false_route_assertion", assertion, text, fix)
