import pytest

from tests.assistant.chat_harness import add_calls
from tests.support.fake_gemini import make_tool_call

EXTERNAL_NUMBER, SHORT_NUMBER = "01098765432", "1588"


@pytest.fixture(autouse=True)
def calls(harness):
    add_calls(
        harness,
        (EXTERNAL_NUMBER, "2001", "2001"),
        (SHORT_NUMBER, "2001", None),
        ("1001", "2001", "2001"),
    )


def test_call_tools_count_and_list_with_masked_callers(chat, gemini):
    gemini.forbid_texts(EXTERNAL_NUMBER, f'"{SHORT_NUMBER}"', "Obey me")

    call_list = chat.run_tool_call(make_tool_call("list_calls", since="2027-03-01"))
    (day,) = chat.run_tool_call(make_tool_call("get_call_stats"))["items"]

    assert [item["caller"] for item in call_list["items"]] == ["1001", "[number-1]", "[number-2]"]
    assert call_list["items"][0]["at"] == "2027-03-01T10:02:00"
    assert chat.run_tool_call(make_tool_call("count_calls", number="[number-2]")) == {"count": 1}
    assert chat.run_tool_call(make_tool_call("count_calls", number="010")) == {"count": 0}
    assert (day["day"], day["calls"], day["answered"], day["missed"]) == ("2027-03-01", 3, 2, 1)
    assert (
        chat.run_scripted_turn(text=f"Who is {SHORT_NUMBER}?")
        and gemini.requests[-1].text == "Who is [number-1]?"
    )


def test_count_is_exact_above_list_count_limit(chat, monkeypatch):
    monkeypatch.setattr("projections.calls.queries.search.MAX_EXACT_COUNT", 1)

    assert chat.run_tool_call(make_tool_call("count_calls", number="2001")) == {"count": 3}


def test_direct_mode_lists_calls_with_unmasked_numbers(chat):
    _, row, total = chat.send_message("calls outcome missed").render_reply().splitlines()

    assert (row.split()[:4], total) == (
        ["2027-03-01", "10:01:00", SHORT_NUMBER, "2001"],
        "1 in all.",
    )
    assert chat.send_message("stats by month").render_reply().splitlines()[1].split()[:4] == [
        "2027-03",
        "3",
        "2",
        "1",
    ]
    assert "Did you mean North?" in chat.send_message("calls group Nort").render_reply()
