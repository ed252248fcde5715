"""Listing runs, sending one again, and running a task by hand."""

from datetime import timedelta

import pytest

from pactive_core import Answer, Ended, InvalidValue, NotFound, UnknownAssistant, WrongState
from support.agents import with_recorder


def fails_if_asked(handover):
    return [Ended("failed") if handover.prompt.endswith("fail") else Answer("done")]


@pytest.fixture
def history(root, clock):
    """Four runs an hour apart, each of a task named after it. The last one waits."""
    p, _ = with_recorder(root, clock, "ops", "dev", reply=fails_if_asked)
    names = {}
    for name, assistant in [("a", "ops"), ("fail", "ops"), ("b", "dev"), ("c", "default")]:
        clock.advance("1h")
        names[p.tasks.schedule(name, "now", assistant=assistant, name=name).id] = name
        p.tick()
    return lambda **filters: [names[run.task_id] for run in p.runs.list(**filters)]


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({}, ["c", "b", "fail", "a"]),
        ({"limit": 2}, ["c", "b"]),
        ({"limit": 0}, []),
        ({"assistant": "ops"}, ["fail", "a"]),
        ({"task": "a"}, ["a"]),
        ({"status": "failed"}, ["fail"]),
        ({"status": "ok", "limit": 1, "assistant": "ops"}, ["a"]),
        ({"status": "waiting"}, ["c"]),
        ({"status": "closed"}, ["b", "fail", "a"]),
        ({"status": "in-flight"}, []),
        ({"since": "90m"}, ["c", "b"]),
        ({"since": "2027-01-01T02:00Z"}, ["c", "b", "fail"]),
        ({"task": "b", "assistant": "ops"}, []),
    ],
    ids=str,
)
def test_runs_are_listed_newest_first_through_every_filter(history, filters, found):
    assert history(**filters) == found


@pytest.mark.parametrize(
    ("filters", "error"),
    [
        ({"status": "good"}, InvalidValue),
        ({"limit": -1}, InvalidValue),
        ({"since": "lately"}, InvalidValue),
        ({"assistant": "nobody"}, UnknownAssistant),
        ({"task": "nothing"}, NotFound),
    ],
    ids=str,
)
def test_a_filter_that_names_nothing_is_refused(history, filters, error):
    with pytest.raises(error):
        history(**filters)


def test_a_removed_assistant_keeps_its_history(history, p):
    p.assistants.remove("ops", confirm=True)

    assert history(assistant="ops") == ["fail", "a"]


def test_retry_sends_an_ended_task_once_more_after_the_guards(root, clock):
    p, agent = with_recorder(root, clock, reply=fails_if_asked)
    failed = p.tasks.run(p.tasks.schedule("fail", "now").id)

    again = p.runs.retry(failed.id)
    assert (again.retry_of, again.state, again.reason) == (failed.id, "waiting", "cooldown")
    for run in (failed, again):
        with pytest.raises(WrongState):
            p.runs.retry(run.id)

    for _ in range(3):
        clock.advance("1h")
        p.tick()
    assert agent.texts == ["fail", "fail"]
    assert [run.id for run in p.runs.list(status="failed")] == [again.id, failed.id]


def test_running_and_retrying_a_recurring_task_leave_its_schedule_alone(root, clock):
    p, agent = with_recorder(root, clock)
    task = p.tasks.schedule("go", "every 1h")

    run = p.tasks.run(task.id)
    clock.advance("1m")
    p.runs.retry(run.id)
    p.tick()

    assert (run.answer, agent.texts) == ("done", ["go", "go"])
    assert p.tasks.get(task.id).next_due_at == task.next_due_at


def test_a_one_off_that_is_run_by_hand_goes_now_instead_of_later(root, clock):
    p, agent = with_recorder(root, clock)
    p.tasks.schedule("another", "now")
    task = p.tasks.schedule("go", "1h")

    p.tasks.run(task.id)
    assert agent.texts == ["go"]

    clock.advance("2h")
    p.tick()
    assert agent.texts == ["go", "another"]


def test_a_run_by_hand_passes_quiet_hours_and_cooldown_but_no_limit(root, clock):
    p, agent = with_recorder(root, clock, reply=fails_if_asked)
    p.config.set("policy.quietHours", "22:00-07:00", confirm=True)
    p.config.set("policy.hourlyLimit", 2, confirm=True)
    task = p.tasks.schedule("fail", "every 1d")

    *sent, held = (p.tasks.run(task.id) for _ in range(3))

    assert [run.status for run in sent] == ["failed", "failed"]
    assert held.state == "waiting"
    assert len(agent.received) == 2


def test_a_pause_holds_a_run_by_hand(root, clock):
    p, agent = with_recorder(root, clock)
    task = p.tasks.schedule("go", "every 1h")
    p.pause()

    assert p.tasks.run(task.id).reason == "paused"
    assert agent.received == []


def test_cancelling_a_waiting_run_leaves_its_task_going(p, clock):
    task = p.tasks.schedule("go", "every 1h")
    clock.advance("1h")
    p.tick()
    [run] = p.runs.list()

    assert p.runs.cancel(run.id).status == "cancelled"
    assert p.tasks.get(task.id).next_due_at == clock() + timedelta(hours=1)
    with pytest.raises(WrongState):
        p.runs.cancel(run.id)


@pytest.mark.parametrize(
    ("reason", "hold"),
    [
        ("paused", lambda p: p.pause()),
        ("hourly-limit", lambda p: p.config.set("policy.hourlyLimit", 0, confirm=True)),
        ("no-target", lambda p: p.assistants.unbind("default", confirm=True)),
    ],
)
def test_a_run_by_hand_that_is_held_leaves_a_one_off_its_time(root, clock, reason, hold):
    p, _ = with_recorder(root, clock)
    task = p.tasks.schedule("x", "1d")
    hold(p)

    with pytest.raises(WrongState, match=reason):
        p.tasks.run(task.id)

    assert (p.tasks.get(task.id).next_due_at, p.runs.list()) == (task.next_due_at, [])


def test_a_retry_of_an_urgent_one_off_still_passes_quiet_hours(root, clock):
    p, agent = with_recorder(root, clock, reply=fails_if_asked)
    p.config.set("policy.quietHours", "22:00-07:00", confirm=True)
    p.tasks.schedule("fail", "now", urgent=True)
    p.tick()
    clock.advance("5m")

    p.runs.retry(p.runs.list()[0].id)
    p.tick()

    assert agent.texts == ["fail", "fail"]
