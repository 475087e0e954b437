"""Support for `switchbook assistant eval`: a temporary store, the run and the text report."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.progress import track

from api.container import Container, open_container
from api.settings import EnvironmentSettings
from assistant.direct.tables import format_table
from assistant.evaluation.cases import EvaluationCase, load_setup_commands
from assistant.evaluation.report import CaseAttempt, EvaluationReport
from assistant.evaluation.runner import EVALUATION_ACTOR, EvaluationRunner
from domain.messages import Message, make_literal_message, make_message


@contextmanager
def open_temporary_container(settings: EnvironmentSettings, model: str) -> Iterator[Container]:
    """Open an empty store. Only the model service is taken from `settings`: no real PBX or data."""
    with TemporaryDirectory(prefix="switchbook-eval-") as directory:
        temporary_settings = EnvironmentSettings.model_construct(
            data=Path(directory),
            gemini_api_key=settings.gemini_api_key,
            gemini_base_url=settings.gemini_base_url,
            ai_models=(model,),
            ai_daily_tokens=2**62,
        )
        with open_container(temporary_settings, initialize=True) as container:
            yield container


def seed_evaluation_store(container: Container) -> EvaluationRunner:
    """Create the configuration that the cases refer to in an empty store, and return a runner."""
    runner = EvaluationRunner(container.assistant, container.plans.get_plan)
    container.accounts.initialize_store(
        EVALUATION_ACTOR, "admin", token_hex(16), "Asia/Seoul", "KR"
    )
    for command in load_setup_commands():
        plan = runner.draft_direct_command(command)
        container.changes.apply_plan(EVALUATION_ACTOR, plan.id, str(plan.confirmation))
    return runner


def run_cases(
    runner: EvaluationRunner, cases: list[EvaluationCase], model: str, jobs: int
) -> list[CaseAttempt]:
    """Run `cases` in `jobs` threads, with a progress bar if standard error is a terminal."""
    pool = ThreadPoolExecutor(jobs)
    console = Console(stderr=True)
    try:
        attempts = pool.map(lambda case: runner.run_case(case, model), cases)
        return list(
            track(attempts, model, len(cases), console=console, disable=not console.is_terminal)
        )
    finally:
        pool.shutdown(cancel_futures=True)


def format_evaluation_report(report: EvaluationReport) -> Iterator[Message]:
    yield from map(make_literal_message, report.faults)
    yield make_message(
        "{model} at {service}; prompt {prompt}, judge {judge}",
        model=report.model,
        service=report.service,
        prompt=report.prompt_version,
        judge=report.judge_version,
    )
    scores = report.scores.items()
    rows = (
        (name, score.cases, f"{score.pass_1:.0%}", f"{score.pass_k:.0%}") for name, score in scores
    )
    yield from format_table([("", "cases", "attempts passed", f"pass^{report.repeat}"), *rows])
    yield make_message(
        "A turn took {mean} s on average and {p95} s at p95. The run used {tokens} tokens.",
        mean=f"{report.mean_seconds:.2f}",
        p95=f"{report.p95_seconds:.2f}",
        tokens=f"{report.tokens:,}",
    )
    yield from format_table(
        (
            "pass" if gate.passed else "FAIL",
            gate.what,
            "not run" if gate.share is None else f"{gate.share:.1%}",
            f"needs {gate.needed:.0%}",
        )
        for gate in report.gates
    )
