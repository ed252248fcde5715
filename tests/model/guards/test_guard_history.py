"""What the guards remember: through a long history, a clock step, a release and a resume."""

import pytest

from model.scenes import add, at, configure, drain, fail_next, hold, send, unpaced
from model.steps_of_the_clock import step_back
from pactive_core import NotSent
from support.agents import lift_limits, with_recorder
from support.ledger import events


def test_a_budget_counts_all_of_the_last_day_however_many_runs_came_before(p, clock):
    lift_limits(p)
    for _ in range(48):
        clock.advance("1h")
        send(p, usage={"totalTokens": 1})
    configure(p, dailyTokenLimit=24)

    assert hold(p, p.tasks.schedule("next", "now")) == ("token-limit", at("01-03T01:00"))
    assert p.assistants.get("default").triggered == 48
    assert p.assistants.get("default").last_delivery_at == clock.now


def test_the_global_limit_moves_back_with_the_clock(p, clock):
    p.config.set("globalGuard.hourlyLimit", 1, confirm=True)
    clock.set(at("10:00"))
    send(p)
    step_back(p, clock, "05:00")

    assert hold(p, p.tasks.schedule("next", "now")) == ("global-limit", at("06:00"))


def test_a_tasks_own_back_off_moves_back_with_the_clock(p, clock):
    task = p.tasks.schedule("poll", "every 1m")
    for time in ("10:00", "10:10"):
        clock.set(at(time))
        fail_next(p)
    step_back(p, clock, "05:00")
    clock.set(at("05:01:30"))

    assert hold(p, task) == ("cooldown", at("05:02"))


def test_a_waiting_runs_grace_moves_back_with_the_clock(p, clock):
    clock.set(at("10:00"))
    configure(p, hourlyLimit=0)
    p.tasks.schedule("go", "now", grace="10m")
    p.tick()
    step_back(p, clock, "05:00")
    clock.set(at("05:11"))
    p.tick()

    assert [run.status for run in p.runs.list()] == ["stale"]


@pytest.fixture
def refused(root, clock):
    """At 10:00, the targets of `ops` and `dev` have each refused the run of a task `job`."""
    clock.set(at("10:00"))
    p, agent = with_recorder(root, clock, "ops", "dev", reply=lambda handover: [NotSent("shut")])
    tasks = [p.tasks.schedule("go", "now", assistant=name) for name in ("ops", "dev")]
    p.tick()
    return p, agent, *tasks


def test_the_wait_after_a_refusal_moves_back_with_the_clock(refused, clock):
    p, _, task, _ = refused
    step_back(p, clock, "05:00")

    assert hold(p, task) == ("unreachable", at("05:00:30"))


@pytest.mark.parametrize("how", ["task", "assistant", "bind"])
def test_a_wait_after_a_refusal_is_forgotten_for_that_assistant_alone(refused, how):
    p, agent, ours, theirs = refused
    {
        "task": lambda: p.tasks.resume(ours.id),
        "assistant": lambda: p.assistants.resume("ops"),
        "bind": lambda: p.assistants.bind(
            "ops", adapter="recorder", options={"a": 1}, confirm=True
        ),
    }[how]()

    assert hold(p, ours) == ("awaiting-tick", None)
    assert hold(p, theirs) == ("unreachable", at("10:00:30"))
    p.tick()
    assert len(agent.received) == 3
    assert hold(p, ours) == ("unreachable", at("10:00:30"))


@pytest.mark.parametrize("how", ["task", "assistant"])
def test_a_resume_ends_no_other_assistants_cooldown(p, clock, how):
    add(p, "ops", "dev")
    unpaced(p)
    configure(p, cooldownSeconds=600, minIntervalSeconds=0)
    ours, theirs = (p.tasks.schedule(name, "every 1m", assistant=name) for name in ("ops", "dev"))
    for time in ("00:01", "00:11"):
        clock.set(at(time))
        for name in ("ops", "dev"):
            fail_next(p, name)
    p.tasks.resume(ours.id) if how == "task" else p.assistants.resume("ops")
    clock.advance("1m")

    assert hold(p, theirs) == ("cooldown", at("00:31"))
    assert hold(p, p.tasks.schedule("new", "now", assistant="dev")) == ("cooldown", at("00:21"))
    fail_next(p, "ops")
    clock.advance("1m")
    assert hold(p, ours) == ("cooldown", at("00:22"))


def test_resuming_a_task_leaves_another_its_back_off(p, clock):
    configure(p, cooldownSeconds=600)
    failing = p.tasks.schedule("poll", "every 1m")
    other = p.tasks.schedule("report", "1d")
    clock.advance("1m")
    fail_next(p)
    p.tasks.pause(other.id)
    p.tasks.resume(other.id)
    clock.advance("1m")

    assert hold(p, failing) == ("cooldown", at("00:11"))


@pytest.mark.parametrize("answer", ["done", "NO_REPLY"])
def test_a_good_turn_starts_the_back_off_afresh(p, clock, answer):
    configure(p, cooldownSeconds=600)
    task = p.tasks.schedule("poll", "every 1m")
    clock.set(at("01:00"))
    fail_next(p)
    clock.set(at("02:00"))
    drain(p, answer=answer)
    clock.set(at("03:00"))
    fail_next(p)
    clock.advance("1m")

    assert hold(p, task) == ("cooldown", at("03:10"))


def test_reasons_that_take_turns_are_each_recorded_once(p, root):
    p.tasks.schedule("go", "now")
    for _ in range(2):
        for limit in (None, 0):
            configure(p, hourlyLimit=limit)
            p.tick()

    reasons = [event["reason"] for event in events(root, "blocked", "queued")]
    assert reasons == ["no-target", "hourly-limit"]
