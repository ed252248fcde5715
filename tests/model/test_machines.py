"""A machine keeps what is its own when a ledger is copied, though its id changes."""

import pytest

from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.machines import Copied
from pactive_core.model.state import State
from support.agents import with_recorder
from support.ledger import events

OWNERS = (None, "a#1", "b#1")


@pytest.mark.parametrize(
    ("copies", "reader", "ours"),
    [
        ([], None, {None}),
        ([(None, "a#1")], "a#1", {None, "a#1"}),
        ([(None, "a#1")], "b#1", {"b#1"}),
        ([(None, "a#1"), ("a#1", None)], None, {None, "a#1"}),
        ([(None, "a#1"), ("b#1", None)], None, {"b#1"}),
        ([(None, "a#1"), ("b#1", None), (None, "b#2")], "b#2", {"b#1"}),
        ([(None, "a#1"), ("a#1", "a#2")], "a#2", {None, "a#1"}),
        ([(None, "a#1"), ("a#1", "a#2"), ("a#2", "a#1")], "a#1", {None, "a#1"}),
    ],
)
def test_whose_a_thing_is_after_copies(clock, copies, reader, ours):
    state = State()
    for old, new in copies:
        state.fold(Copied(1, clock.now, from_id=old, to_id=new))
    state.machines.reader_id = reader
    targets = (Binding("command", machine_id=each) for each in OWNERS)
    assert {each.machine_id for each in targets if state.machines.is_ours(each)} == ours


def test_a_files_lines_name_no_machine(root, clock):
    p, _ = with_recorder(root, clock)
    p.tasks.schedule("Work", "now", check="true", confirm=True)
    p.sessions.open().close()
    p.tick()
    assert "machineId" not in str(events(root))
    assert (p.runs.get("last").status, p.status().machines) == ("ok", ())


def test_in_a_folder_another_machines_work_waits_until_it_is_set_up_here(root, clock):
    p, agent = with_recorder(root, clock)
    for copy in ({"to_id": "server#1"}, {"from_id": "laptop#1"}):
        p._context.store.change(lambda change, copy=copy: change.record(Copied, **copy))
    task = p.tasks.schedule("Work", "now")
    p.tick()
    assert (agent.texts, p.next_wake(), p.why(task).reason) == ([], None, "machine-away")
    assert "server#1, which has no access to this copy" in p.why(task).detail
    assert p.why(p.tasks.schedule("Later", "1h")).reason == "machine-away"
    p.assistants.bind("default", adapter="recorder", confirm=True)
    p.tick()
    assert agent.texts == ["Work"]
