"""Prints the result of verifying the log."""

from typer import echo

from api.cli.shell import get_cli_translations, print_message
from api.views.history import build_verification_report_view
from domain.messages import make_message, make_plural_message
from store.hash_chain.verifier import MAX_VERIFICATION_FINDINGS, VerificationReport


def print_verification_report(
    report: VerificationReport, has_checkpoint: bool, as_json: bool
) -> None:
    if as_json:
        echo(build_verification_report_view(report, get_cli_translations()).model_dump_json())
    elif report.is_valid:
        print_message(
            make_plural_message(
                "The log is whole: {count} change, {events} events.",
                "The log is whole: {count} changes, {events} events.",
                report.changes,
                events=report.events,
            )
        )
        if not has_checkpoint:
            print_message(
                make_message(
                    "To show also that its end was not cut, add --checkpoint with an older one."
                )
            )
    else:
        print_message(make_message("Verification FAILED."))
        for finding in report.findings:
            print_message(finding.message, 2)
        if len(report.findings) == MAX_VERIFICATION_FINDINGS:
            print_message(
                make_message(
                    "Only the first {most} faults are shown.", most=MAX_VERIFICATION_FINDINGS
                )
            )
