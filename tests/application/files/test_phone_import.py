import pytest

from application.files.service import Upload
from domain.errors import ForbiddenError, InvalidInputError
from domain.model.kinds import Agent, Device, Group
from domain.model.markers import Risk
from store.secret_search import SecretSearch
from tests.support.store_harness import API_SOURCE, StoreHarness
from tests.support.workbooks import build_workbook_bytes

PLAIN_CSV = "number,name,group,location,enabled\n0102,정문,North,1층,no\n1001,Gate,North,B2,yes\n"
KOREAN_CSV = """번호,내선 번호,이름,그룹,설치 위치,사용 여부
1,0102,정문,north,1층,아니오
2,1001,Gate,North,B2,예"""
CELLS = [line.split(",") for line in PLAIN_CSV.splitlines()]
SECRET = "installed-Secret-9"


def draft_import(harness, content, model=Device, **options):
    upload = Upload(content.encode() if isinstance(content, str) else content)
    return harness.container.files.draft_phone_import(harness.actor, model, upload, **options)


def get_import_error(harness, content, model=Device):
    with pytest.raises(InvalidInputError) as exc_info:
        draft_import(harness, content, model)
    return exc_info.value


def get_error_locations(error):
    return [(field_error.index, field_error.field) for field_error in error.field_errors]


def summarize_commands(plan):
    return [(command.op, command.fields) for command in plan.proposal.commands]


@pytest.mark.parametrize("row_count", [1, 2, 3, 1001])
def test_import_creates_all_devices_in_one_change(harness, row_count):
    expected = {f"0{index + 100}": f"Lift {index}" for index in range(row_count)}
    rows = "".join(f"{number},{name},North\n" for number, name in expected.items())
    head = harness.head

    change = harness.apply_plan(draft_import(harness, "number,name,group\n" + rows))

    assert {
        device.number: device.name for device in harness.configuration.all(Device)
    } == expected | {"1001": "Gate"}
    assert (change.number, change.source.kind) == (head + 1, "import")


@pytest.mark.parametrize(
    "content",
    [
        PLAIN_CSV,
        PLAIN_CSV.replace(",", ";").replace("\n", "\r\n").encode("cp949"),
        PLAIN_CSV.replace(",", "\t").encode("utf-16"),
        "\ufeffsep=;\n" + PLAIN_CSV.replace(",", ";"),
        "Devices, by name,,,,\n,,,,\n" + PLAIN_CSV.replace("\n", "\n,,,,\n\n"),
        PLAIN_CSV.replace(",", " , ").replace("number", "NUMBER").replace("yes", "TRUE"),
        PLAIN_CSV.replace("1001", "1001.0").replace("0102", '"=""0102"""'),
        KOREAN_CSV.encode("cp949"),
        build_workbook_bytes(
            Notes=[["name"]], Devices=[["Title"], [], *CELLS[:2], [1001, *CELLS[2][1:4], True]]
        ),
    ],
    ids=range(9),
)
def test_excel_variants_yield_same_plan(read_only_harness, content):
    new_fields = {"number": "0102", "name": "정문", "location": "1층", "enabled": False}

    assert summarize_commands(draft_import(read_only_harness, content)) == [
        ("create", new_fields | {"group": str(read_only_harness.north.id)}),
        ("update", {"location": "B2"}),
    ]


def test_absent_column_preserves_field_and_empty_cell_clears_text(read_only_harness):
    assert summarize_commands(draft_import(read_only_harness, "number,name\n1001,Gate")) == []
    assert summarize_commands(
        draft_import(read_only_harness, "number,location,enabled,sip_username\n1001,,,")
    ) == [("update", {"location": ""})]


def test_no_break_space_is_normalized(read_only_harness):
    plan = draft_import(read_only_harness, "number,name\n1001\xa0,Front\xa0gate")

    assert summarize_commands(plan) == [("update", {"name": "Front gate"})]


def test_each_invalid_row_is_reported_and_nothing_is_imported(read_only_harness):
    error = get_import_error(
        read_only_harness,
        "Title\nnumber,name,group,enabled,sip_password\n"
        "1,Good,North\n"
        "2,A,Nowhere\n"
        "\n"
        "3x,B,North\n"
        "4,,North,maybe\n"
        "2001,Taken,North\n"
        "5,Twin,North\n"
        "5,Twin,North\n"
        "6,C,North,,back\\slash\n"
        "7,Gate, east,North,yes,more\n"
        "119,Fire,North\n"
        ",D,North\n",
    )

    assert get_error_locations(error) == [
        (4, "group"),
        (6, "number"),
        (7, "enabled"),
        (7, "name"),
        (8, "number"),
        (9, "number"),
        (10, "number"),
        (11, "sip_password"),
        (12, None),
        (13, "number"),
        (14, "number"),
    ]
    assert "row 4, row 6, row 7" in str(error)
    assert read_only_harness.configuration.find_by_unique_key("number", "1") is None


@pytest.mark.parametrize("cell", ["1.01E+09", '"1,01E+09"', "1.000", "10.5", "#N/A"])
def test_number_corrupted_by_spreadsheet_is_rejected(read_only_harness, cell):
    assert get_error_locations(
        get_import_error(read_only_harness, f"number,name,group\n{cell},A,North")
    ) == [(2, "number")]


def test_lost_leading_zero_creates_no_duplicate_device_or_credentials(harness):
    harness.apply_plan(
        draft_import(harness, "number,name,group,sip_password\n0101,Lift,North,0042")
    )

    assert "may be 0101" in str(get_import_error(harness, "number,name,group\n101,Lift,North"))
    assert get_error_locations(
        get_import_error(harness, "number,sip_username,sip_password\n0101,101,42")
    ) == [
        (2, "sip_username"),
        (2, "sip_password"),
    ]

    harness.apply_plan(draft_import(harness, "number,name,group\n101,Door,North\n0101,Lift,North"))

    assert summarize_commands(draft_import(harness, "number,name\n101,Back door")) == [
        ("update", {"name": "Back door"})
    ]
    assert "may be 0101" in str(get_import_error(harness, "number,name\n101,Lift"))


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "no header"),
        ("1001,Gate,North", "no header"),
        ("number,name,이름\n1,A,B", "Two columns"),
        ("number,name,group,sip_pasword\n1,A,North,x", "Call it sip_password"),
        ("number,name,group\n1,A,Nowhere", "No group is called Nowhere"),
        ("number,name\n1,A", "group: This is required"),
        (build_workbook_bytes(Old=CELLS, New=CELLS), "Name one of: Old, New"),
    ],
    ids=range(7),
)
def test_malformed_file_is_rejected_with_reason(read_only_harness, content, expected_message):
    assert expected_message in str(get_import_error(read_only_harness, content))


def test_sheet_option_selects_worksheet(read_only_harness):
    assert (
        len(
            draft_import(
                read_only_harness, build_workbook_bytes(Old=CELLS, New=CELLS[:2]), sheet="New"
            ).edits
        )
        == 1
    )


def test_plan_warns_about_ignored_columns(read_only_harness):
    plan = draft_import(read_only_harness, "number,MAC,,Unused\n1001,00:11,checked,")

    assert list(map(str, plan.proposal.warnings)) == ["These columns were not read: MAC, #3."]


def test_import_preserves_sip_credentials(harness):
    content = (
        f"번호,이름,외부 발신,SIP 아이디,비밀번호\n2002,Lee,허용,lee.desk,{SECRET}\n2001,Kim,,,"
    )

    plan = draft_import(harness, content, Agent)
    harness.apply_plan(plan)

    lee = harness.configuration.find_by_unique_key("sip_username", "lee.desk")
    assert (lee.outbound, harness.store.secret_store.get_secret(lee.credential)) == (True, SECRET)
    assert plan.risk is Risk.HIGH and SECRET not in plan.model_dump_json()
    assert harness.kim.revision == 1
    assert summarize_commands(draft_import(harness, content, Agent)) == []


@pytest.mark.parametrize(
    "row",
    [
        f"1,A,{SECRET},North",
        f"{SECRET},A,North,x",
        f"1,{SECRET},North,{SECRET}",
        f"1,A,North,>{SECRET}",
        f'1,A,North,"{SECRET}',
    ],
)
def test_errors_do_not_contain_password(read_only_harness, row):
    error = get_import_error(read_only_harness, "number,name,group,sip_password\n" + row)

    assert SECRET not in f"{error} {error.field_errors}"


def test_password_import_requires_admin_even_if_unchanged(harness):
    operator = harness.sign_in(harness.create_account("operator"))
    password = harness.store.secret_store.get_secret(harness.gate.credential)

    assert draft_import(operator, "number,name,sip_password\n1001,Door,").edits
    with pytest.raises(ForbiddenError):
        draft_import(operator, f"number,sip_password\n1001,{password}")
    with pytest.raises(ForbiddenError):
        draft_import(
            StoreHarness(harness.container, harness.actor.model_copy(update={"role": "auditor"})),
            PLAIN_CSV,
        )


def test_export_then_import_yields_empty_plan(harness):
    same_name_group = harness.create_entity(Group, name="North", queue=harness.support.id)
    formula_name_group = harness.create_entity(Group, name="=South", queue=harness.support.id)
    harness.create_entity(
        Device, name="=1+1", number="0101", group=same_name_group.id, memo='a\n"b";c', enabled=False
    )
    harness.create_entity(
        Device, name="1E+5", number="101", group=formula_name_group.id, location="'-정문"
    )
    harness.create_entity(Agent, name="Lee", number="2002", allowed_networks=["127.0.0.1", "::1"])
    files = harness.container.files

    for model in (Device, Agent):
        for format in ("csv", "xlsx"):
            phone_export = b"".join(files.export_phones(harness.actor, model, format))
            credential_export = b"".join(
                files.export_credentials(harness.actor, API_SOURCE, model, format, None)
            )
            assert (
                summarize_commands(draft_import(harness, phone_export, model))
                == summarize_commands(draft_import(harness, credential_export, model))
                == []
            )
    assert "More than one group" in str(get_import_error(harness, "number,name,group\n1,A,North"))


@pytest.mark.parametrize("memo_length", [2000, 32_000])
def test_shared_memo_is_not_searched_for_secrets_once_per_row(harness, monkeypatch, memo_length):
    searched_texts, original_find_secrets = [], SecretSearch.find_secrets

    def record_search(search, text):
        searched_texts.append(text)
        return original_find_secrets(search, text)

    monkeypatch.setattr(SecretSearch, "find_secrets", record_search)
    memo = "x" * memo_length
    rows = [[str(3000 + index), "Gate", "North", memo] for index in range(100)]

    error = get_import_error(
        harness, build_workbook_bytes(A=[["number", "name", "group", "memo"], *rows, ["?"]])
    )

    assert ((2, "memo") in get_error_locations(error)) == (memo_length > 2000)
    assert searched_texts.count(memo) < 10


def test_cp1252_name_is_imported_unchanged(harness):
    harness.apply_plan(
        draft_import(harness, "number,name,group\n1001,Größe,North\n".encode("cp1252"))
    )

    assert [device.name for device in harness.configuration.all(Device)] == ["Größe"]


def test_import_sets_agent_limit_and_networks_and_empty_cells_keep_them(harness):
    header = "number,max_outside_calls,allowed_networks\n"

    harness.apply_plan(draft_import(harness, f'{header}2001,5.0,"127.0.0.1, ::1"'.encode(), Agent))

    assert (harness.kim.max_outside_calls, harness.kim.allowed_networks) == (
        5,
        ("127.0.0.1", "::1"),
    )
    assert summarize_commands(draft_import(harness, f"{header}2001,,".encode(), Agent)) == []
