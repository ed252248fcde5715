"""Whole stretches of a state root's life, ticked as cron would."""

from datetime import timedelta

import pytest

from model.scenes import at, configure, last_run, steps, text_of
from pactive_core import Answer, Ended, LimitExceeded
from support.agents import with_recorder
from support.ledger import events


def tick_each_minute(p, clock, minutes, jitter=(0,)):
    start = clock.now
    for minute in range(1, minutes + 1):
        clock.set(start + timedelta(minutes=minute, seconds=jitter[minute % len(jitter)]))
        p.tick()


def claimed_at(root, task):
    return [at(e["at"][:-1]) for e in events(root, "claimed") if e["taskId"] == task.id]


@pytest.mark.parametrize("stop", ["cancel", "pause", "remove"])
def test_a_task_stopped_between_its_firing_and_its_hand_over_is_never_sent(root, clock, stop):
    p, agent = with_recorder(root, clock, "ops")
    task = p.tasks.schedule("x", "now", assistant="ops")

    def ready(binding):
        if stop == "remove":
            p.assistants.remove("ops", confirm=True)
        else:
            getattr(p.tasks, stop)(task.id)

    agent.ready = ready
    p.tick()
    assert agent.received == events(root, "claimed") == []
    assert last_run(p).status == (None if stop == "pause" else "cancelled")


def test_every_five_minutes_with_jitter_is_never_held_by_the_default_guards(root, clock):
    p, agent = with_recorder(root, clock)
    p.tasks.schedule("x", "*/5 * * * *")
    tick_each_minute(p, clock, 180, jitter=(1, 0, 0.4, 0.9, 0.1, 1, 0))
    assert (len(agent.received), events(root, "blocked")) == (36, [])


def test_a_reminder_is_on_time_beside_a_poller(root, clock):
    p, _ = with_recorder(root, clock)
    p.tasks.schedule("poll", "* * * * *")
    early, late = p.tasks.schedule("a", "0:05"), p.tasks.schedule("b", "1:30")
    tick_each_minute(p, clock, 91)
    assert claimed_at(root, early) + claimed_at(root, late) == [at("00:05"), at("01:30")]


def test_a_failing_poller_does_not_make_the_nine_oclock_report_late(root, clock):
    def reply(handover):
        return [Ended("failed") if text_of(handover) == "poll" else Answer("done")]

    clock.set(at("06:30"))
    p, agent = with_recorder(root, clock, reply=reply)
    p.tasks.schedule("poll", "every 5m")
    report = p.tasks.schedule("report", "0 9 * * *")
    tick_each_minute(p, clock, 151)
    assert claimed_at(root, report) == [at("09:00")]
    assert agent.texts.count("poll") == 8


def test_under_cron_an_assistant_gets_one_run_a_minute(root, clock):
    p, agent = with_recorder(root, clock)
    for text in "abc":
        p.tasks.schedule(text, "now")
    tick_each_minute(p, clock, 2)
    assert agent.texts == ["a", "b"]


def test_a_run_that_waits_records_each_reason_once(p, root, clock):
    configure(p, quietHours="22:00-07:00")
    p.tasks.schedule("x", "every 1h")
    for _ in range(72):
        clock.advance("1h")
        p.tick()
    assert steps(root, last_run(p).id) == ["triggered", "blocked", "queued"]
    assert len(p.runs.list()) == 1


def test_an_agent_that_schedules_two_follow_ups_in_every_turn_gets_ten_runs_in_all(root, clock):
    refusals = []

    def reply(handover):
        for _ in range(2):
            try:
                p.as_agent(run_id=handover.id).tasks.schedule("again", "1m")
            except LimitExceeded as refusal:
                refusals.append(refusal.cause)
        return [Answer("done")]

    p, _ = with_recorder(root, clock, reply=reply)
    p.assistants.enable("default", confirm=True)
    p.tasks.schedule("start", "now")
    tick_each_minute(p, clock, 30)
    assert [run.status for run in p.runs.list()] == ["ok"] * 10
    assert ["policy.maxChainRuns" in cause for cause in refusals] == [True] * 11
    assert p.tasks.list() == []
