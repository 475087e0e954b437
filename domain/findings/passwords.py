"""Findings for guessable SIP passwords. They never reveal why a password is guessable."""

from collections.abc import Iterator, Sequence

from domain.findings.finding import Finding
from domain.messages import make_message, make_plural_message
from domain.model.configuration import Configuration
from domain.model.entity import CredentialedEntity
from domain.model.kinds import Phone


def build_password_findings(
    configuration: Configuration, owners: Sequence[CredentialedEntity], max_named: int | None
) -> Iterator[Finding]:
    """Yield a finding for each of `owners`, or one count if there are more than `max_named`."""
    if max_named is not None and len(owners) > max_named:
        text = make_plural_message(
            "{count} phone or trunk has a guessable SIP password.",
            "{count} phones or trunks have a guessable SIP password.",
            len(owners),
        )
        fix = make_message("An admin can list them with `switchbook check`.")
        yield Finding("warning", "guessable_password", configuration.settings, text, fix)
        return
    for owner in owners:
        if isinstance(owner, Phone):
            text = make_message(
                "The {object} ({number}) has a guessable SIP password.",
                object=owner.display_name,
                number=owner.number,
            )
            fix = make_message("Set a random password, both here and on the phone.")
        else:
            text = make_message(
                "The {object} has a guessable SIP password.", object=owner.display_name
            )
            fix = make_message("Ask the carrier for a random password, then set it here.")
        yield Finding("warning", "guessable_password", owner, text, fix)
