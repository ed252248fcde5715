"""`why` names each reason, and what it suggests lifts that reason."""

from datetime import datetime, timedelta

import pytest

from pactive_core import Answer, Ended, MaybeSent, NotReady
from support.agents import with_recorder


def after_one_run(root, clock, receipt, **settings):
    """A task that falls due ten seconds after another's run, and the Pactive that has it."""
    p, _ = with_recorder(root, clock, reply=lambda handover: [receipt])
    p.tasks.schedule("first", "now")
    p.tick()
    for key, value in {"policy.minIntervalSeconds": 0, **settings}.items():
        p.config.set(key, value, confirm=True)
    clock.advance(10)
    task = p.tasks.schedule("second", "now")
    p.tick()
    return p, task


@pytest.mark.parametrize(
    ("reason", "receipt", "settings", "seconds"),
    [
        ("global-limit", Answer("a"), {"globalGuard.hourlyLimit": 1}, 3600),
        ("quiet-hours", Answer("a"), {"policy.quietHours": "22:00-07:00"}, 7 * 3600),
        ("cooldown", Ended("failed"), {}, 60),
        ("min-interval", Answer("a"), {"policy.minIntervalSeconds": 30}, 30),
        ("hourly-limit", Answer("a"), {"policy.hourlyLimit": 1}, 3600),
        ("token-limit", Answer("a", {"totalTokens": 9}), {"policy.dailyTokenLimit": 5}, 86400),
    ],
)
def test_a_guard_is_named_with_its_end_for_the_task_its_run_and_its_assistant(
    root, clock, reason, receipt, settings, seconds
):
    end = clock.now + timedelta(seconds=seconds)
    p, task = after_one_run(root, clock, receipt, **settings)
    for ref in task.id, p.tasks.get(task.id).open_run_id, "default":
        assert (p.why(ref).reason, p.why(ref).retry_at) == (reason, end)
    clock.set(end)
    assert p.why(task.id).reason == "awaiting-tick"


def test_a_prompt_that_may_have_arrived_is_ambiguous_and_keeps_the_next_busy(root, clock):
    p, task = after_one_run(root, clock, MaybeSent("no receipt"))
    assert p.why(task.id).reason == "busy"
    assert p.why(p.runs.list()[-1].id).reason == "ambiguous"


@pytest.mark.parametrize("reason", ["unreachable", "busy", "input-pending"])
def test_the_target_is_asked_afresh(root, clock, reason):
    p, agent = with_recorder(root, clock)
    agent.ready = lambda binding: NotReady("so it says", reason)
    task = p.tasks.schedule("x", "now")
    p.tick()
    assert p.why(task.id).reason == reason
    assert "so it says" in p.why(task.id).detail
    agent.ready = lambda binding: None
    assert p.why(task.id).reason == "awaiting-tick"


def test_a_run_with_no_target_waits_until_it_is_taken_and_then_is_in_flight(p):
    task = p.tasks.schedule("x", "now")
    p.tick()
    assert p.why(task.id).reason == "no-target"
    assert "assistant bind default" in p.why(task.id).next_action
    deadline = p.outbox.take().deadline
    assert (p.why(task.id).reason, p.why(task.id).retry_at) == ("in-flight", deadline)


def follow_up(p, when):
    return p.as_agent(run_id="r-0000000000", assistant="ops").tasks.schedule("x", when)


def zero(key, assistant=None):
    return lambda p, task: p.config.set(key, 0, assistant=assistant, confirm=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reason", "hold"),
    [
        ("paused", lambda p, task: p.pause()),
        ("paused", lambda p, task: p.assistants.pause("ops")),
        ("paused", lambda p, task: p.tasks.pause(task.id)),
        ("global-limit", zero("globalGuard.hourlyLimit")),
        ("hourly-limit", zero("policy.hourlyLimit")),
        ("token-limit", zero("policy.dailyTokenLimit", "ops")),
    ],
)
def test_the_next_action_lifts_a_hold_that_time_will_not(ops, paste, reason, hold):
    task = ops.tasks.schedule("x", "1h", assistant="ops")
    hold(ops, task)
    why = ops.why(task.id)
    assert (why.reason, why.retry_at) == (reason, None)
    paste(why.next_action)
    assert ops.why(task.id).reason == "not-due"


@pytest.mark.parametrize(("reason", "when"), [("assistant-disabled", "1h"), ("proposed", "@daily")])
def test_the_next_action_lets_what_an_agent_scheduled_run(ops, paste, reason, when):
    task = follow_up(ops, when)
    assert ops.why(task.id).reason == reason
    paste(ops.why(task.id).next_action)
    assert ops.why(task.id).reason == "not-due"


def test_the_command_shows_the_hold_and_the_last_run_step_by_step(cli, ops):
    task = ops.tasks.schedule("hello", "every 1h", assistant="ops", name="n")
    ops.tasks.run("n")
    why = cli.json("why", "n")
    assert (why["reason"], why["nextAction"]) == ("not-due", None)
    assert datetime.fromisoformat(why["retryAt"]) == task.next_due_at
    shown = cli("why", "n").stdout
    steps = [shown.index(f"  {s}") for s in ("Started", "Sent", "The prompt", "Closed")]
    assert steps == sorted(steps)
    assert "(in 1 h)" in shown


def test_a_task_that_ended_in_failure_suggests_a_retry(root, clock):
    p, _ = with_recorder(root, clock, reply=lambda handover: [Ended("failed")])
    run = p.tasks.run(p.tasks.schedule("x", "now", name="n").id)
    assert (p.why("n").reason, p.why("n").next_action) == (None, f"pactive retry {run.id}")
