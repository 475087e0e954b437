"""Prints the PBX's status, set-up checks and adoption preview."""

from collections.abc import Iterable, Sequence

from typer import echo

from api.cli import shell
from api.views.pbx import PbxStatusView
from domain.messages import (
    format_truncated_list,
    make_literal_message,
    make_message,
    make_plural_message,
)
from projections.asterisk.adoption import AdoptionPreview
from projections.asterisk.requirements import RequirementCheck

_MAX_LISTED_USERNAMES = 50


def print_pbx_status(status: PbxStatusView) -> None:
    if not status.nodes:
        shell.print_message(make_message("No PBX is connected."))
        return
    for node in status.nodes:
        shell.print_message(
            make_message(
                "{node}: live through {live} of {head}",
                node=node.name,
                live=node.live_change or 0,
                head=status.head,
            )
        )
        if node.error:
            shell.print_message(make_literal_message(node.error), 2)
    shell.print_message(
        make_plural_message(
            "{count} phone is registered.", "{count} phones are registered.", len(status.registered)
        )
    )
    for trunk in status.down_trunks:
        message = make_message("The trunk {name} does not respond.", name=trunk.name)
        if trunk.state == "unregistered":
            message = make_message("The trunk {name} is not registered.", name=trunk.name)
        if trunk.emergency:
            message = make_message("{message} Emergency calls use it.", message=message)
        shell.print_message(message)
    for drift in status.drift:
        echo(f"{drift.at:%Y-%m-%d %H:%M %Z} {drift.node}: {drift.finding}")


def print_checks(checks: Iterable[RequirementCheck]) -> None:
    """Print each check's result, with the fix below a failed one."""
    for check in checks:
        if check.fix:
            shell.print_message(make_message("FAIL  {what}", what=check.what))
            shell.print_message(check.fix, 6)
        else:
            shell.print_message(make_message("ok    {what}", what=check.what))


def print_adoption_preview(preview: AdoptionPreview) -> None:
    removed, changed = preview.removed_usernames, preview.changed_password_usernames
    shell.print_message(make_message("Adopting it replaces all of its routing with this store's."))
    shell.print_message(make_message("Phones removed: {count}", count=len(removed)), 2)
    _print_usernames(removed)
    shell.print_message(
        make_message("Phones whose password changes: {count}", count=len(changed)), 2
    )
    _print_usernames(changed)
    shell.print_message(make_message("Phones added: {count}", count=preview.added_phone_count), 2)
    shell.print_message(
        make_message(
            "Groups, queues and trunks removed: {count}", count=preview.removed_object_count
        ),
        2,
    )


def _print_usernames(usernames: Sequence[str]) -> None:
    if usernames:
        echo("    " + ", ".join(map(str, format_truncated_list(usernames, _MAX_LISTED_USERNAMES))))
