"""`switchbook assistant`: checks the model service and evaluates a model."""

from typing import Annotated

from typer import Exit, Option, Typer, echo

from api.cli import evaluation, shell
from api.cli.options import JsonOption
from api.container import build_model_provider_config
from api.settings import read_settings
from assistant.evaluation.cases import load_cases
from assistant.evaluation.report import build_report
from assistant.limits import QuestionLimits
from assistant.model_check import check_model
from domain.errors import InvalidInputError, UnavailableError
from domain.messages import make_message

app = Typer(name="assistant", help="Try the model service, or score a model.", no_args_is_help=True)


@app.command("check")
def check_model_service(
    model: Annotated[str | None, Option(help="One model, not all that are listed.")] = None,
) -> None:
    """Try the key with the full tool catalogue."""
    provider = build_model_provider_config(read_settings())
    gemini = provider.create_client(QuestionLimits())
    has_failed = False
    for name in [model] if model else provider.models:
        try:
            result = check_model(gemini, name)
        except UnavailableError as error:
            result = error.message
            has_failed = True
        shell.print_message(make_message("{model}: {verdict}", model=name, verdict=result))
    raise Exit(int(has_failed))


@app.command("eval")
def evaluate_model(
    model: Annotated[str | None, Option(help="Any model of the service.")] = None,
    repeat: Annotated[int, Option(min=1, max=100, help="Attempts at each case.")] = 1,
    only: Annotated[str, Option(metavar="WORDS", help="Cases whose name holds this.")] = "",
    jobs: Annotated[int, Option(min=1, max=8, help="Cases at once.")] = 4,
    json: JsonOption = False,
) -> None:
    """Score a model on a throwaway store. Exits 0 only if it passes every gate."""
    settings = read_settings()
    model = model or settings.ai_models[0]
    if not (cases := [case for case in load_cases() if only in case.name]):
        raise InvalidInputError(
            make_message('No case has that in its name. Try "clear change" or "1 ko".')
        )
    # An invalid key fails here once, instead of in every case.
    check_model(build_model_provider_config(settings).create_client(QuestionLimits()), model)
    with evaluation.open_temporary_container(settings, model) as container:
        runner = evaluation.seed_evaluation_store(container)
        attempts = evaluation.run_cases(runner, cases * repeat, model, jobs)
    report = build_report(attempts, model, settings.gemini_base_url, repeat)
    if json:
        echo(report.model_dump_json())
    else:
        for line in evaluation.format_evaluation_report(report):
            shell.print_message(line)
    raise Exit(0 if report.passed else 1)
