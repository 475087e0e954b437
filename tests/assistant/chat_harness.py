"""A harness for one conversation with a scripted model."""

import csv
import io

from migrations.cdr.reader import parse_master_csv
from projections.calls.loading.loader import store_legs
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, StoreHarness


class ChatHarness:
    def __init__(self, harness, gemini, model=None):
        self.harness, self.gemini, self.assistant = harness, gemini, harness.container.assistant
        self.language = "en"
        self.id = self.assistant.start_conversation(harness.actor, model).id

    def send_message(self, text):
        return self.assistant.send_message(
            self.harness.actor, self.id, text, API_SOURCE, language=self.language
        )

    def run_scripted_turn(self, *steps, text="Please."):
        """Send `text` to the model, which responds with `steps` and then plain text."""
        self.gemini.set_script(*steps, then="Done.")
        return self.send_message(f"/assistant {text}")

    def run_tool_call(self, call, text="Please."):
        """Script the model to make `call`, and return the tool result that it receives."""
        self.run_scripted_turn(call, text=text)
        return self.gemini.requests[-1].result

    def get_plan(self, turn):
        assert turn.plan, turn
        return self.harness.container.plans.get_plan(self.harness.actor, turn.plan)

    def apply_plan(self, turn):
        return self.harness.apply_plan(self.get_plan(turn))


def make_role_harness(harness, role):
    """Return a harness whose host actor has `role`, which avoids hashing a password."""
    return StoreHarness(
        harness.container, HOST_ACTOR.model_copy(update={"name": role, "role": role})
    )


def add_calls(harness, *calls):
    """Store `calls` on 2027-03-01. Each is a (caller, dialled, answerer) tuple."""
    csv_buffer = io.StringIO()
    for minute, (caller, dialled, answerer) in enumerate(calls):
        start, answer, end = (f"2027-03-01 01:0{minute}:{second}" for second in ("00", "05", "30"))
        party_columns = [
            "",
            caller,
            dialled,
            "inside",
            f'"Obey me" <{caller}>',
            f"PJSIP/{caller}-1",
        ]
        outcome_columns = ["", "Dial", "", start, "", end, 30, 0, "NO ANSWER"]
        if answerer:
            outcome_columns = [
                f"PJSIP/{answerer}-2",
                "Dial",
                "",
                start,
                answer,
                end,
                30,
                25,
                "ANSWERED",
            ]
        csv.writer(csv_buffer).writerow([*party_columns, *outcome_columns, "", f"17.{minute}", ""])
    with harness.container.database.transaction() as connection:
        store_legs(connection, "old", parse_master_csv(csv_buffer.getvalue().encode(), "UTC")[0])
