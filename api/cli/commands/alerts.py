"""`switchbook alerts`: list, acknowledge and silence alerts, and export site availability."""

from contextlib import suppress
from typing import Annotated
from uuid import UUID
from zoneinfo import ZoneInfo

from typer import Argument, Exit, Option, Typer, echo

from api.cli import filters, shell
from api.cli.file_io import OutputPathArgument, open_output_file
from api.cli.options import JsonOption
from api.cli.output.tables import sanitize_text
from api.views.alerts import build_alert_view
from api.views.common import build_page_view
from application.alerts.service import MAX_SILENCE_MINUTES, SilenceRequest
from domain.alerts.alert import AlertCode, Silence
from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.values import Name, SingleLineText
from domain.validation import parse_value
from projections.pagination import MAX_CURSOR, MAX_PAGE_SIZE

app = Typer(name="alerts", help="List, acknowledge and silence alerts.", no_args_is_help=True)


@app.command("list")
def list_alerts(
    cleared: Annotated[bool, Option("--cleared", help="List the cleared ones.")] = False,
    after: filters.AfterOption = None,
    limit: filters.LimitOption = MAX_PAGE_SIZE,
    json: JsonOption = False,
) -> None:
    """List the open alerts, newest first, and the silences."""
    actor, translations = shell.get_host_actor(), shell.get_cli_translations()
    with shell.open_cli_container() as container:
        page = container.alerts.list_alerts(actor, "cleared" if cleared else "open", after, limit)
        silences = [] if cleared else container.alerts.list_silences(actor)
        configuration = container.state.configuration
    zone = ZoneInfo(configuration.settings.time_zone)
    view = build_page_view(page, lambda alert: build_alert_view(alert, translations))
    if json:
        echo(view.model_dump_json())
        return
    for alert in view.items:
        since = f"{alert.since.astimezone(zone):%Y-%m-%d %H:%M}"
        echo(sanitize_text(f"#{alert.number} {since} {alert.code}: {alert.text}"))
        if alert.acknowledged_by:
            name = alert.acknowledged_by
            shell.print_message(make_message("Acknowledged by {name}", name=name), 2)
    if not view.items:
        shell.print_message(
            make_message("No alert has been cleared.")
            if cleared
            else make_message("No alert is open.")
        )
    for silence in silences:
        _print_silence(silence, configuration)


@app.command("acknowledge")
def acknowledge_alert(number: Annotated[int, Argument(min=0, max=MAX_CURSOR)]) -> None:
    """Record that you are handling an alert. This clears an event, such as an emergency call."""
    with shell.open_cli_container() as container:
        container.alerts.acknowledge_alert(shell.get_host_actor(), number)
    shell.print_message(make_message("Alert {number} is acknowledged.", number=number))


@app.command("silence")
def create_silence(
    minutes: Annotated[int, Option(min=1, max=MAX_SILENCE_MINUTES)],
    code: Annotated[AlertCode | None, Option(help="Else every code.")] = None,
    subject: Annotated[
        str | None, Option(help="A group, device, agent, queue or trunk. Else everything.")
    ] = None,
    reason: str = "",
) -> None:
    """Postpone the notifications of some alerts, as during maintenance."""
    request = SilenceRequest(
        minutes=minutes,
        code=code,
        subject=parse_value(Name | None, subject, "--subject"),
        reason=parse_value(SingleLineText, reason, "--reason"),
    )
    with shell.open_cli_container() as container:
        silence = container.alerts.create_silence(shell.get_host_actor(), request)
        _print_silence(silence, container.state.configuration)


@app.command("unsilence")
def end_silence(number: int) -> None:
    """End a silence early."""
    with shell.open_cli_container() as container:
        container.alerts.end_silence(shell.get_host_actor(), number)
    shell.print_message(make_message("Silence {number} has ended.", number=number))


@app.command("test")
def send_test_notification() -> None:
    """Send a test to every destination. Exits with 1 unless all accept it."""
    with shell.open_cli_container() as container:
        results = container.alerts.send_test_notification(shell.get_host_actor())
    for result in results:
        reason = result.error or make_message("Accepted the test.")
        shell.print_message(make_message("{name}: {reason}", name=result.name, reason=reason))
    raise Exit(any(result.error for result in results))


@app.command("availability")
def export_availability(
    path: OutputPathArgument = None,
    month: Annotated[str | None, Option(help="Such as 2027-01. Else the current month.")] = None,
) -> None:
    """Export each site's availability in one month as CSV, or to an .xlsx file."""
    with shell.open_cli_container() as container:
        report = container.availability.build_report(shell.get_host_actor(), month)
    with open_output_file(path) as file:
        file.writelines(report.write_table("xlsx" if path and path.suffix == ".xlsx" else "csv"))


def _print_silence(silence: Silence, configuration: Configuration) -> None:
    zone = ZoneInfo(configuration.settings.time_zone)
    subject: str | Message | None = silence.subject
    with suppress(ValueError):  # The subject may be a name, such as a node's.
        if entity := configuration.find_including_deleted(UUID(silence.subject or "")):
            subject = entity.title
    scope = tuple(part for part in (silence.code, subject) if part)
    shell.print_message(
        make_message(
            "Silence {number}, until {time}: {scope}",
            number=silence.number,
            time=f"{silence.until.astimezone(zone):%Y-%m-%d %H:%M}",
            scope=scope or make_message("Everything"),
        )
    )
