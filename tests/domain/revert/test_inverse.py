from uuid import uuid4

from hypothesis import given, settings
from hypothesis import strategies as st

from domain.changes.decision import decide_commands
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.model.configuration import Configuration
from domain.model.kinds import Agent
from domain.revert.field_history import FieldStatus, LoggedEdit, build_field_histories
from domain.revert.inverse import build_commands, invert_changes


class AgentHistory:
    """An in-memory edit history of one agent."""

    def __init__(self):
        self.id, self.configuration, self.logged_edits = uuid4(), Configuration(), []
        self.commit_commands(make_create_command(Agent, self.id, name="Kim", number="2001"))

    @property
    def agent(self):
        return self.configuration.objects.get(self.id)

    @property
    def fields(self):
        return self.agent and self.agent.dump_fields()

    def commit_commands(self, *commands, reverts=()):
        decision = decide_commands(self.configuration, commands)
        self.configuration = decision.after
        self.logged_edits += [
            LoggedEdit(len(self.logged_edits) + 1, reverts, edit) for edit in decision.edits
        ]
        return len(self.logged_edits)

    def update_agent(self, **fields):
        return self.commit_commands(make_update_command(self.agent, **fields))

    def invert_changes(self, *changes):
        return invert_changes(
            self.configuration, set(changes), {self.id: self.logged_edits[min(changes) - 1 :]}
        )

    def list_conflicts(self, *changes):
        return [
            (conflict.later, conflict.field) for conflict in self.invert_changes(*changes).conflicts
        ]

    def revert_changes(self, *changes):
        inverse = self.invert_changes(*changes)
        reverts = tuple(sorted(inverse.undone.get(self.id, ())))
        return self.commit_commands(
            *build_commands(self.configuration, inverse.desired), reverts=reverts
        )

    def get_field_status(self, change, field):
        return build_field_histories(self.logged_edits[change - 1 :])[field].get_status(change)


def test_later_edit_conflicts_even_with_same_value():
    history = AgentHistory()
    first, _, third = (
        history.update_agent(memo="a"),
        history.update_agent(memo="b"),
        history.update_agent(memo="a"),
    )

    assert history.list_conflicts(first) == [(third, "memo"), (third - 1, "memo")]


def test_reverted_edit_does_not_conflict():
    history = AgentHistory()
    first = history.update_agent(memo="a")
    history.revert_changes(history.update_agent(memo="b"))
    history.revert_changes(history.commit_commands(make_delete_command(history.agent)))

    assert history.list_conflicts(first) == []
    assert history.get_field_status(first, "memo") == FieldStatus("in_effect")


def test_redone_edit_conflicts_again():
    history = AgentHistory()
    first, second = history.update_agent(memo="a"), history.update_agent(memo="b")
    history.revert_changes(history.revert_changes(second))

    assert history.list_conflicts(first) == [(second, "memo")]
    assert history.get_field_status(first, "memo") == FieldStatus("superseded", second)
    assert history.get_field_status(second, "memo") == FieldStatus("in_effect")


def test_reverted_status_persists_after_later_edits():
    history = AgentHistory()
    first = history.update_agent(memo="a")
    revert_change = history.revert_changes(first)
    history.update_agent(memo="b")

    assert history.get_field_status(first, "memo") == FieldStatus("reverted", revert_change)
    assert history.invert_changes(first).already_reverted == {first: revert_change}
    assert history.list_conflicts(first) == []


def test_redo_conflicts_with_revert_of_earlier_change():
    history = AgentHistory()
    oldest, middle = history.update_agent(memo="a"), history.update_agent(memo="b")
    revert_change = history.revert_changes(middle)
    earlier_state_revert = history.revert_changes(oldest, history.update_agent(memo="c"))

    assert (earlier_state_revert, "memo") in history.list_conflicts(revert_change)


def test_reverting_creation_keeps_entity_with_later_edits():
    history = AgentHistory()
    memo_change, name_change = history.update_agent(memo="a"), history.update_agent(name="Lee")

    assert history.list_conflicts(1, memo_change) == [(name_change, "name")]
    history.revert_changes(1, memo_change)
    assert (history.agent.name, history.agent.memo) == ("Lee", "")


def test_deletion_is_single_conflict():
    history = AgentHistory()
    edit = history.update_agent(memo="a", name="Lee")

    assert history.list_conflicts(edit) == []
    deletion = history.commit_commands(make_delete_command(history.agent))
    assert history.list_conflicts(edit) == [(deletion, None)]


OPERATION_LISTS = st.lists(
    st.one_of(
        st.dictionaries(st.sampled_from(["name", "memo"]), st.sampled_from("abc"), min_size=1),
        st.sets(st.integers(0, 30), min_size=1, max_size=3),
        st.none(),
    ),
    max_size=14,
)


def apply_operations(operations):
    """Return the history and each change's state after applying `operations`.

    A dict updates or recreates the agent, a set reverts changes, and `None` deletes or recreates.
    """
    history = AgentHistory()
    states = {0: None, 1: history.fields}
    for operation in operations:
        if isinstance(operation, set):
            history.revert_changes(*(1 + index % len(history.logged_edits) for index in operation))
        elif not history.agent:
            history.commit_commands(
                make_create_command(
                    Agent, history.id, **{"name": "New", "number": "2001"} | (operation or {})
                )
            )
        else:
            history.commit_commands(
                make_update_command(history.agent, **operation)
                if operation
                else make_delete_command(history.agent)
            )
        states[len(history.logged_edits)] = history.fields
    return history, states


@settings(max_examples=150)
@given(OPERATION_LISTS, st.integers(0, 30))
def test_reverting_all_later_changes_restores_state(operations, index):
    history, states = apply_operations(operations)
    target_change = index % len(history.logged_edits)
    later_changes = range(target_change + 1, len(history.logged_edits) + 1)

    assert history.list_conflicts(*later_changes) == []
    history.revert_changes(*later_changes)
    assert history.fields == states[target_change]


@settings(max_examples=150)
@given(OPERATION_LISTS, st.integers(0, 30))
def test_revert_replaces_only_values_set_by_change(operations, index):
    history, _ = apply_operations(operations)
    logged_edit, before = history.logged_edits[index % len(history.logged_edits)], history.fields

    revert_change = history.revert_changes(logged_edit.change)

    if history.fields != before:
        revert_edit = history.logged_edits[-1].edit
        assert revert_edit.before.items() <= logged_edit.edit.after.items()
        assert revert_edit.after.items() <= logged_edit.edit.before.items()
        history.revert_changes(revert_change)
        assert history.fields == before


def test_revert_with_previously_reverted_conflicts_reaches_target_change():
    history = AgentHistory()
    edit = history.update_agent(memo="a")
    deletion = history.commit_commands(make_delete_command(history.agent))
    recreation = history.commit_commands(
        make_create_command(Agent, history.id, name="Lee", number="2001", memo="a")
    )
    history.revert_changes(deletion, recreation)

    history.revert_changes(edit, deletion, recreation)

    assert (history.agent.name, history.agent.memo) == ("Kim", "")
