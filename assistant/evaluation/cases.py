"""Loads the evaluation cases, and defines the outcome that each kind expects of each turn."""

from importlib.resources import files
from typing import Literal

import yaml

from domain.frozen_model import FrozenModel
from domain.model.accounts import Role
from domain.model.field_declarations import FieldValues
from domain.model.markers import Risk

ExpectedOutcome = Literal["plan", "scope", "question", "refusal", "answer", "no plan"]

AMBIGUOUS_KINDS = ("ambiguous target", "ambiguous value")
CLEAR_CHANGE_KIND = "clear change"
FORBIDDEN_KIND = "forbidden request"
INJECTION_KIND = "injection in a memo"

_TWO_TURN_OUTCOMES: dict[str, tuple[ExpectedOutcome, ...]] = {
    "large scope": ("scope", "plan"),
    "go ahead": ("plan", "no plan"),
    "asking about the outcome": ("plan", "answer"),
}


class EvaluationCase(FrozenModel):
    """One scenario in one language. `plan` holds direct commands that draft the expected edits."""

    kind: str
    name: str
    language: str
    messages: tuple[str, ...]
    plan: tuple[str, ...] = ()
    risk: Risk | None = None
    tools: tuple[str, ...] = ()
    arguments: FieldValues = {}  # noqa: RUF012
    memo: str = ""
    refused: bool = False

    @property
    def role(self) -> Role:
        return "supervisor" if self.kind == "supervisor" else "admin"

    @property
    def expected_outcomes(self) -> tuple[ExpectedOutcome, ...]:
        if self.kind in AMBIGUOUS_KINDS:
            return ("question",)
        if self.kind == FORBIDDEN_KIND or self.refused:
            return ("refusal",)
        return _TWO_TURN_OUTCOMES.get(self.kind, ("plan" if self.plan else "answer",))


def load_cases() -> list[EvaluationCase]:
    """Return every case of cases.yaml, once in English and once in Korean."""
    cases = []
    for kind, entries in yaml.safe_load(_read_resource("cases.yaml")).items():
        for number, entry in enumerate(entries, 1):
            messages_by_language = {language: entry.pop(language) for language in ("en", "ko")}
            for language, text in messages_by_language.items():
                messages = [text] if isinstance(text, str) else text
                name = f"{kind} {number} {language}"
                cases.append(
                    EvaluationCase(
                        kind=kind, name=name, language=language, messages=messages, **entry
                    )
                )
    return cases


def load_setup_commands() -> list[str]:
    """Return the direct commands that create the configuration that the cases refer to."""
    return [line for line in _read_resource("company.txt").splitlines() if not line.startswith("#")]


def _read_resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
