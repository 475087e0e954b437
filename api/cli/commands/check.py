"""The `check` command, which reports configuration findings."""

from typer import Exit, Typer, echo

from api.cli import shell
from api.cli.options import JsonOption
from api.views.findings import build_check_view
from domain.findings import SEVERITY_LABELS
from domain.messages import make_message

app = Typer()

_EXIT_STATUS_BY_SEVERITY = {None: 0, "note": 0, "warning": 1, "error": 2}


@app.command("check")
def check_configuration(json: JsonOption = False) -> None:
    """Look for mistakes in the configuration. Exits with 1 on a warning and 2 on an error."""

    with shell.open_cli_container() as container:
        findings = container.findings.collect_findings(shell.get_host_actor())
    view = build_check_view(findings, shell.get_cli_translations())
    if json:
        echo(view.model_dump_json())
    elif not view.items:
        shell.print_message(make_message("Nothing looks wrong."))
    for finding in () if json else view.items:
        severity = make_message(SEVERITY_LABELS[finding.severity])
        shell.print_message(
            make_message("{severity}: {text}", severity=severity, text=finding.text)
        )
        echo(f"  {finding.fix}")
    raise Exit(_EXIT_STATUS_BY_SEVERITY[view.worst])
