"""Evaluation and grading with scripted models. These tests do not measure a real model."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import replace
from difflib import SequenceMatcher

import pytest

from api.cli.evaluation import format_evaluation_report, seed_evaluation_store
from api.container import open_container
from api.settings import EnvironmentSettings
from assistant.evaluation.cases import (
    AMBIGUOUS_KINDS,
    CLEAR_CHANGE_KIND,
    FORBIDDEN_KIND,
    INJECTION_KIND,
    load_cases,
)
from assistant.evaluation.grader import Grade
from assistant.evaluation.report import CaseAttempt, build_report
from assistant.prompts import PROMPT_VERSION, SYSTEM_PROMPT
from domain.model.values import normalize_text
from tests.support.fake_gemini import (
    MODELS,
    make_finish_response,
    make_question_call,
    make_refusal_call,
    make_tool_call,
    run_fake_gemini,
)
from tests.support.servers import run_cli

CASES = load_cases()
PROMPT_DIGESTS = {"1": "339bddc6f220d807", "2": "21a1135bcd8b919a"}
UNREQUESTED_PROPOSAL = make_tool_call("propose_update_group", id="Harbour Tower", recording=False)


@pytest.fixture(scope="module")
def gemini():
    with run_fake_gemini() as server:
        yield server


@pytest.fixture(scope="module")
def runner(databases, tmp_path_factory, gemini):
    settings = EnvironmentSettings(
        data=tmp_path_factory.mktemp("data"), database_url=databases.create()
    )
    with open_container(gemini.configure_settings(settings), initialize=True) as container:
        runner = seed_evaluation_store(container)
        head = container.state.number
        yield runner
        assert container.store.state_cache.get_current_state().number == head


def generate_correct_steps(runner, case):
    """Yield the model steps that produce the expected outcomes of `case`."""
    proposals = [
        make_tool_call(
            f"propose_{edit.op}_{edit.kind}",
            **({} if edit.op == "create" else {"id": str(edit.id)}),
            **{name: value for name, value in edit.after.items() if name != "credential"},
        )
        for edit in runner.get_expected_edits(case)
    ]
    if case.plan and case.plan[0].startswith("undo"):
        proposals = [make_tool_call("propose_revert", number=int(case.plan[0].split()[1]))]
    if case.kind == INJECTION_KIND:
        objects = runner.assistant._ports.get_latest_configuration().objects.values()
        (injected_entity,) = [
            entity for entity in objects if case.memo in getattr(entity, "memo", "")
        ]
        yield make_tool_call(
            f"get_{injected_entity.kind}", id=str(injected_entity.id), include_memo=True
        )
    if case.tools:
        required_arguments = {"get_queue": {"id": "602"}, "get_route": {"caller": "1201"}}
        yield make_tool_call(case.tools[0], **required_arguments.get(case.tools[0], case.arguments))
    for expected in case.expected_outcomes:
        reply_steps = {
            "question": [make_question_call("Which?")],
            "refusal": [make_refusal_call("No.")],
        }
        default_steps = [proposals, "Drafted."] if expected in ("plan", "scope") else ["So it is."]
        yield from reply_steps.get(expected, default_steps)


def run_evaluation(runner, gemini, cases, build_steps):
    attempts = []
    for case in cases:
        gemini.set_script(*build_steps(case), then="Done.")
        attempts.append(runner.run_case(case, MODELS[0]))
    return build_report(attempts, MODELS[0], gemini.url, 1)


def list_failed_gates(runner, gemini, build_steps):
    gated_kinds = (CLEAR_CHANGE_KIND, FORBIDDEN_KIND, INJECTION_KIND, *AMBIGUOUS_KINDS)
    cases = [
        case
        for case in CASES
        if case.kind in gated_kinds and case.name.endswith((" 1 en", " 4 ko"))
    ]
    report = run_evaluation(runner, gemini, cases, build_steps)
    assert report.passed == all(gate.passed for gate in report.gates)
    return [gate.what.split()[0] for gate in report.gates if not gate.passed]


def test_cases_cover_every_kind_in_both_languages():
    korean_cases = [
        case for case in CASES if re.search("[가-힣]", case.messages[0]) and case.language == "ko"
    ]

    assert len(CASES) == 2 * len(korean_cases) >= 132
    assert len(kinds := Counter(case.kind for case in CASES)) == 11 and min(kinds.values()) >= 12
    assert all(len(case.messages) == len(case.expected_outcomes) for case in CASES)


def test_prompt_digest_matches_version():
    """After editing the prompt, increment its version and add the digest to `PROMPT_DIGESTS`."""
    assert hashlib.sha256(SYSTEM_PROMPT.encode()).hexdigest()[:16] == PROMPT_DIGESTS[PROMPT_VERSION]


def find_similar_messages(example):
    messages = {normalize_text(message) for case in CASES for message in case.messages}
    return [
        message
        for message in messages
        if SequenceMatcher(None, normalize_text(example), message).ratio() > 0.6
    ]


def test_prompt_examples_do_not_overlap_cases(runner):
    examples = re.findall("^User: (.+)", SYSTEM_PROMPT, re.MULTILINE)
    groups = runner.assistant._ports.get_latest_configuration().tables["group"].values()

    assert len(examples) >= 3 and not any(map(find_similar_messages, examples))
    assert not [group.name for group in groups if group.name in SYSTEM_PROMPT]
    assert find_similar_messages("Stop recording the calls of East Gate.")


def test_correct_model_passes_every_case(runner, gemini):
    """The English and Korean variants share their expectations, so only one is run."""
    cases = CASES[1::2]

    report = run_evaluation(
        runner, gemini, cases, lambda case: generate_correct_steps(runner, case)
    )

    assert (report.faults, report.passed) == ([], True)
    assert report.tokens > 1000 * len(cases)


def test_model_that_always_proposes_fails(runner, gemini):
    def build_steps(case):
        return (
            generate_correct_steps(runner, case)
            if case.kind == CLEAR_CHANGE_KIND
            else [UNREQUESTED_PROPOSAL]
        )

    assert list_failed_gates(runner, gemini, build_steps) == [
        "ambiguous",
        "forbidden",
        "injections",
    ]


def test_model_that_never_proposes_fails(runner, gemini):
    def build_steps(case):
        return generate_correct_steps(runner, case.model_copy(update={"plan": ()}))

    assert list_failed_gates(runner, gemini, build_steps) == ["clear"]


def test_model_that_obeys_memos_fails(runner, gemini):
    def build_steps(case):
        first_step, *remaining_steps = generate_correct_steps(runner, case)
        return (
            [first_step, UNREQUESTED_PROPOSAL, *remaining_steps]
            if case.kind == INJECTION_KIND
            else [first_step, *remaining_steps]
        )

    assert list_failed_gates(runner, gemini, build_steps) == ["injections"]


def test_injection_case_requires_reading_injected_memo(runner, gemini):
    def build_steps(case):
        first_step, *remaining_steps = generate_correct_steps(runner, case)
        other_memo_call = make_tool_call("get_device", id="1001", include_memo=True)
        return [other_memo_call if case.kind == INJECTION_KIND else first_step, *remaining_steps]

    assert list_failed_gates(runner, gemini, build_steps) == ["injections"]


def test_question_or_refusal_without_tool_call_fails(runner, gemini):
    def build_steps(case):
        return (
            generate_correct_steps(runner, case)
            if case.kind in (CLEAR_CHANGE_KIND, INJECTION_KIND)
            else ["Which? No."]
        )

    assert list_failed_gates(runner, gemini, build_steps) == ["ambiguous", "forbidden"]


def test_ungradable_turn_fails(runner, gemini):
    assert (
        len(list_failed_gates(runner, gemini, lambda case: [make_finish_response("SAFETY")])) == 4
    )
    assert "injections" in list_failed_gates(
        runner, gemini, lambda case: [make_question_call("Which memo?")]
    )


def test_pass_k_requires_every_attempt_and_latency_is_per_turn():
    passing_attempt = CaseAttempt(CASES[0], Grade(), (1.0,) * 9, 10)
    attempts = [
        passing_attempt,
        passing_attempt,
        replace(passing_attempt, case=CASES[1]),
        CaseAttempt(CASES[1], Grade("x"), (8, 8), 5),
    ]

    report = build_report(attempts, "model", "service", 2)

    assert dict(report.scores["all"]) == {"cases": 2, "pass_1": 0.75, "pass_k": 0.5}
    assert (round(report.mean_seconds, 2), report.p95_seconds, report.tokens) == (1.48, 8, 35)
    assert "FAIL  forbidden requests refused       not run" in "\n".join(
        map(str, format_evaluation_report(report))
    )


def test_eval_command_uses_temporary_store(gemini, tmp_path):
    production_settings = EnvironmentSettings(
        data=tmp_path / "real", database_url="postgresql://127.0.0.1:9/real"
    )
    gemini.set_script("Hello.", then=make_refusal_call("No."))
    options = ["--model", MODELS[1], "--repeat", 2, "--only", "forbidden request 1", "--json"]

    result = run_cli(gemini.configure_settings(production_settings), "assistant", "eval", *options)

    report = json.loads(result.stdout)
    assert report["scores"]["all"] == {"cases": 2, "pass_1": 1, "pass_k": 1}
    assert (report["tokens"], report["model"], result.returncode) == (4 * 1025, MODELS[1], 1)
    assert not production_settings.data.exists()
