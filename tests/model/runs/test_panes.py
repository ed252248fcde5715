"""An assistant whose target is a pane: a session in that pane carries its runs."""

import pytest

from model.scenes import add
from pactive_core.model import assistants
from pactive_core.model.events.assistants import Binding
from support.agents import lift_limits
from support.sessions import ask_for, carry


@pytest.fixture
def open_in(p, open_session, monkeypatch):
    lift_limits(p)
    add(p, "ops")
    p._context.change(lambda change: assistants.bind(change, "ops", Binding("a", pane="ours")))

    def open_in(pane, id, folder="project"):
        with monkeypatch.context() as patch:
            patch.setenv("PACTIVE_PANE", pane)
            return open_session(id, folder, assistant="ops")

    return open_in


def test_a_run_goes_to_the_panes_last_used_session_and_to_none_outside_it(p, open_in):
    older, newer, outside = open_in("ours", "a"), open_in("ours", "b"), open_in("theirs", "c")
    p.tasks.schedule("go", "now", assistant="ops")

    assert [carry(session) for session in (outside, older, newer)] == [None, None, "go"]


def test_a_task_made_in_the_pane_stays_with_the_pane_in_any_folder(p, clock, open_in):
    with open_in("ours", "first") as first:
        ask_for(first, "go", "1m")
    outside, inside = open_in("theirs", "b"), open_in("ours", "c", "another folder")
    clock.advance("1m")

    assert [carry(session) for session in (outside, inside)] == [None, "go"]


def test_an_agent_in_a_pane_with_no_session_has_the_stricter_rules(p, monkeypatch):
    monkeypatch.setenv("PACTIVE_PANE", "ours")

    assert p.as_agent(session_id="unknown").tasks.schedule("go", "every 1d").proposed
