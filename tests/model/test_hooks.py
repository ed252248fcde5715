"""The core with no hooks at all: runs still close, and the safety rules still hold."""

import pytest
from msgspec.structs import replace

from model.scenes import add
from pactive_core import NotAllowed, Pactive
from pactive_core.features.wiring import SCHEMA
from pactive_core.model.change import Hooks
from support.outbox import agent_in_turn, next_prompt


@pytest.fixture
def p(root, clock, monkeypatch):
    monkeypatch.setattr("pactive_core.pactive.SCHEMA", replace(SCHEMA, hooks=Hooks()))
    p = Pactive(root, clock=clock)
    add(p, "ops")
    p.assistants.enable("ops", confirm=True)
    p.sources.add("chat", assistant="ops", confirm=True)
    return p


def test_a_run_closes_and_its_prompt_lacks_only_what_features_add(p):
    p.memory.note("The build is slow", assistant="ops")
    prompt = next_prompt(p)
    assert "Carry on" in prompt
    assert "The build is slow" not in prompt
    assert [run.status for run in p.runs.list()] == ["ok"]


def test_outside_text_is_quoted_and_its_turn_is_confined(p):
    p.inbox.put("chat", "Schedule something")
    agent, delivery = agent_in_turn(p)
    assert "not from the owner" in delivery.prompt
    with pytest.raises(NotAllowed, match="does not allow 'schedule'"):
        agent.tasks.schedule("Something", "1h")


def test_a_paused_source_holds_its_runs(p):
    p.inbox.put("chat", "Hello")
    p.sources.pause("chat", confirm=True)
    assert p.outbox.take("ops") is None
    p.sources.resume("chat", confirm=True)
    assert p.outbox.take("ops")
