"""Catalogue completeness, placeholder safety and end-to-end Korean output."""

import re
from gettext import GNUTranslations
from io import BytesIO
from string import Formatter
from typing import get_args

import pytest
from babel.messages import Catalog

from api.cli.shell import print_message
from api.languages import negotiate_language
from domain.access.permissions import Permission
from domain.effects.route_diff import Danger
from domain.messages import make_message
from domain.model.accounts import Role
from domain.model.configuration import KINDS
from domain.model.field_declarations import get_field_declarations
from domain.model.kinds import Timetable
from domain.model.periods import DatedPeriod, Override, WeeklyPeriod
from scripts.catalogues import (
    CATALOGUE_PATHS,
    collect_retired_messages,
    compile_catalogues,
    extract_messages,
    find_untranslated,
    get_plural_forms,
    get_retired_path,
    merge_catalogue,
    read_catalogue,
)

UPDATE_HINT = "Run `make translate`, and translate what it lists."
KOREAN_HEADERS = {"Accept-Language": "ko-KR,ko;q=0.9,en;q=0.8"}


@pytest.fixture(scope="module")
def source():
    return extract_messages()


@pytest.fixture(scope="module", params=CATALOGUE_PATHS)
def catalogue(request):
    return read_catalogue(CATALOGUE_PATHS[request.param])


def get_message_ids(catalogue):
    return {message.id for message in catalogue if message.id}


def extract_placeholders(template, is_html):
    """Return the placeholders of `template`. Raises if it is not a valid format string."""
    if is_html:
        names = set(re.findall(r"%\((\w+)\)s", template))
        assert "%" not in re.sub(r"%\(\w+\)s|%%", "", template), template
        # Jinja trusts a translation as HTML, and some are rendered in attributes.
        assert not set('<>&"') & set(template), template
        return names
    return {part[1:] for part in Formatter().parse(template) if part[1] is not None}


def test_every_message_is_translated(source, catalogue):
    assert [
        message.id for message in find_untranslated(merge_catalogue(catalogue, source))
    ] == [], UPDATE_HINT


def test_every_translation_is_used(source, catalogue):
    assert (
        get_message_ids(catalogue) - get_message_ids(source) | set(catalogue.obsolete) == set()
    ), UPDATE_HINT


def test_compiled_catalogue_is_current(source, catalogue):
    path = CATALOGUE_PATHS[str(catalogue.locale)]
    retired = read_catalogue(get_retired_path(path))
    expected = compile_catalogues(merge_catalogue(catalogue, source), retired)
    is_current = path.with_suffix(".mo").read_bytes() == expected
    assert is_current, UPDATE_HINT


def test_translation_preserves_placeholders(source, catalogue):
    for message_id in get_message_ids(source) & get_message_ids(catalogue):
        for is_html in {path.endswith(".html") for path, _ in source[message_id].locations}:
            expected = extract_placeholders(get_plural_forms(message_id)[-1], is_html)
            for translation in get_plural_forms(catalogue[message_id].string):
                assert extract_placeholders(translation, is_html) == expected, message_id


def test_translation_preserves_commands_options_and_variables(catalogue):
    literal_pattern = re.compile(r"`[^`]+`|(?<!\S)(?:--|/)[a-z][a-z-]+|\b[A-Z]+_[A-Z_]+\b")
    for message_id in get_message_ids(catalogue):
        for literal in literal_pattern.findall(get_plural_forms(message_id)[-1]):
            assert all(
                literal in translation
                for translation in get_plural_forms(catalogue[message_id].string)
            ), message_id


def test_korean_particles_do_not_depend_on_placeholder_values():
    particle_pattern = re.compile(r"(\}|\)s)\(?(을|를|이|가|은|는|와|과|으로|로|이나|나)\b")
    translations = [
        translation
        for message in read_catalogue(CATALOGUE_PATHS["ko"])
        for translation in get_plural_forms(message.string)
    ]
    assert [
        translation for translation in translations if particle_pattern.search(translation)
    ] == []


def test_dynamically_translated_messages_are_extracted(source):
    message_ids = {*get_args(Role), *Permission, *(danger.value for danger in Danger)}
    for model in KINDS.values():
        message_ids |= {model.noun, model.plural_noun}
    for model in (*KINDS.values(), WeeklyPeriod, DatedPeriod, Override):
        message_ids |= {field.label.template for field in get_field_declarations(model).values()}
        message_ids |= {
            field.description for field in model.model_fields.values() if field.description
        }
    assert message_ids - get_message_ids(source) == set(), "Mark these with gettext_noop(...)."


def test_reworded_python_message_keeps_its_translation():
    old_catalogue, source = Catalog("ko"), Catalog()
    old_catalogue.add("Reworded", "옛 문장", [("domain/errors.py", None)])
    old_catalogue.add("Page title", "제목", [("api/web/templates/list.html", None)])
    old_catalogue.add("Current", "현재", [("domain/errors.py", None)])
    source.add("Current")

    retired = collect_retired_messages(source, old_catalogue)
    compiled = GNUTranslations(
        BytesIO(compile_catalogues(merge_catalogue(old_catalogue, source), retired))
    )

    assert get_message_ids(retired) == {"Reworded"}
    assert [compiled.gettext(message_id) for message_id in ("Reworded", "Current")] == [
        "옛 문장",
        "현재",
    ]


def test_merge_reports_missing_empty_and_fuzzy_and_drops_unused():
    source, old_catalogue = Catalog(), Catalog("ko")
    for message_id in ("done", "missing", "empty", "fuzzy", ("day", "days")):
        source.add(message_id)
    old_catalogue.add("done", "완료")
    old_catalogue.add("empty", " ")
    old_catalogue.add("fuzzy", "모호", flags=["fuzzy"])
    old_catalogue.add("unused", "미사용")

    merged_catalogue = merge_catalogue(old_catalogue, source)

    assert get_message_ids(merged_catalogue) == get_message_ids(source)
    assert {m.id for m in find_untranslated(merged_catalogue)} == {
        "missing",
        "empty",
        "fuzzy",
        ("day", "days"),
    }


@pytest.mark.parametrize(
    ("preferences", "expected"),
    [("ko_KR.UTF-8", "ko"), ("fr, KO;q=0.8", "ko"), ("en-GB,ko", "en"), ("kok", "en"), ("", "en")],
)
def test_first_supported_language_is_negotiated(preferences, expected):
    assert negotiate_language(preferences) == expected


def draft_plan(client, op, entity, **command):
    command |= {"op": op, "kind": entity.kind, "id": str(entity.id), "revision": entity.revision}
    response = client.post("/api/plans", json={"commands": [command]}, headers=KOREAN_HEADERS)
    return response.raise_for_status().json()


def test_plan_card_effects_are_translated(admin, harness):
    plan = draft_plan(admin, "update", harness.north, fields={"recording": False})

    effect = "North(단말 1대): 녹취 → 미녹취"
    assert effect in [item["text"] for item in plan["effects"]]
    page = admin.get(f"/plans/{plan['id']}", headers=KOREAN_HEADERS).text
    assert all(
        expected_text in page for expected_text in ("그룹 North 변경", "통화에 미치는 영향", effect)
    )


def test_risk_3_confirmation_phrase_is_translated(admin, harness):
    plan = draft_plan(admin, "delete", harness.gate)
    assert plan["confirmation"] == "단말 Gate 삭제"

    def apply_plan(phrase):
        body = {"confirmation": phrase}
        return admin.post(f"/api/plans/{plan['id']}/apply", json=body, headers=KOREAN_HEADERS)

    assert "다음 문구를 입력하십시오: 단말 Gate 삭제" in apply_plan("삭제").json()["detail"]
    assert harness.gate
    apply_plan("단말 gate 삭제").raise_for_status()
    assert harness.gate is None


def test_validation_error_is_translated(admin, harness):
    device = {"name": "Lift", "number": "12a", "group": str(harness.north.id)}

    response = admin.post("/api/devices", json=device, headers=KOREAN_HEADERS)

    assert response.status_code == 422
    assert response.json()["detail"].startswith("number: 숫자만 1~20자리로 입력하십시오.")


def test_cli_uses_locale_language(monkeypatch, capsys):
    monkeypatch.setenv("LC_ALL", "ko_KR.UTF-8")

    print_message(make_message("Stored as change {number}.", number=7))

    assert capsys.readouterr().out == "7번 변경으로 저장했습니다.\n"


def test_holiday_command_uses_request_language(admin, harness):
    harness.create_entity(Timetable, name="Nights")
    conversations_path, message = "/api/assistant/conversations", {"text": "holidays Nights"}
    conversation_id = admin.post(conversations_path).json()["id"]

    admin.post(
        f"{conversations_path}/{conversation_id}/messages", json=message, headers=KOREAN_HEADERS
    )
    admin.post(
        f"/panel/{conversation_id}", json=message | {"mode": "direct"}, headers=KOREAN_HEADERS
    )

    turns = admin.get(f"{conversations_path}/{conversation_id}").json()["turns"]
    assert ["추석" in str(turn["plans"]) for turn in turns] == [True, True]
