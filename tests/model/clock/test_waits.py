"""A clock that is set back puts off no alert, notice, decision or release."""

import pytest

from model.scenes import at, configure, drain, hold
from model.steps_of_the_clock import step_back
from pactive_core import NotSent
from pactive_core.model.config import DECISION_LIMIT
from pactive_core.model.runs.finished import Finished as Result
from support.agents import with_recorder
from support.jobs import Commands
from support.ledger import events


@pytest.fixture
def commands(clock, monkeypatch):
    clock.set(at("10:00"))
    monkeypatch.setattr(
        "pactive_core.runtime.dispatch.command_job.run_stored", stand_in := Commands()
    )
    return stand_in


def tick_at(p, clock, time):
    clock.set(at(time))
    p.tick()


def test_an_expected_success_is_missed_as_long_after_the_last_as_ever(p, root, clock, commands):
    p.notify.set("true notify", confirm=True)
    p.tasks.schedule("go", "0 10 1 6 *", expect="1h")
    step_back(p, clock, "05:00")

    tick_at(p, clock, "05:59")
    assert events(root, "noticed") == []
    tick_at(p, clock, "06:01")
    assert [event["kind"] for event in events(root, "noticed")] == ["alert"]


def test_a_notice_that_failed_keeps_its_wait(p, clock, commands):
    commands.give("notify", 1, 0)
    p.notify.set("true notify", confirm=True)
    p.tasks.schedule("go", "now")
    drain(p)
    p.tick()
    step_back(p, clock, "05:00")

    tick_at(p, clock, "05:00")
    assert commands.ran == ["notify"]
    tick_at(p, clock, "05:10")
    assert commands.ran == ["notify"] * 2


def test_the_limit_on_decisions_clears_an_hour_after_the_last(p, clock, commands):
    commands.give("decider", Result(0, "note 1", ""))
    p.sources.add(
        "chat", assistant="default", route="decision", decider="true decider", confirm=True
    )
    p.assistants.enable("default", confirm=True)
    p.config.set(DECISION_LIMIT.name, 1, confirm=True)
    p.inbox.put("chat", "first")
    p.tick()
    step_back(p, clock, "05:00")

    for time, asked in ("05:59", 1), ("06:00", 2):
        p.inbox.put("chat", "next")
        tick_at(p, clock, time)
        assert len(commands.ran) == asked


def test_a_claim_that_is_released_after_the_step_is_uncounted(root, clock):
    def refuse(handover):
        step_back(p, clock, "05:00")
        return [NotSent("shut")]

    clock.set(at("10:00"))
    p, _ = with_recorder(root, clock, reply=refuse)
    configure(p, hourlyLimit=1)
    task = p.tasks.schedule("go", "now")
    p.tick()

    assert hold(p, task) == ("unreachable", at("05:00:30"))
