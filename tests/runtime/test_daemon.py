"""When the daemon wakes, and when it does not."""

import gc
import threading
import time
from datetime import datetime, timedelta

import psutil
import pytest

from pactive_core import Answer, Arrived, MaybeSent, NotReady, NotSent, Pactive
from pactive_core.errors import WrongState
from pactive_core.runtime.dispatch.delivery import DeliveryJob
from support.agents import lift_limits, with_recorder
from support.daemons import (  # noqa: F401
    falls_asleep,
    rounds_fixture,
    start_daemon_fixture,
    statuses,
    wall_clock,
)
from support.ledger import PATIENCE, events, wait_for
from support.sessions import switch_idle_on


@pytest.fixture
def bound(root):
    p, agent = with_recorder(root, wall_clock, "default", "other")
    lift_limits(p)
    return p, agent


@pytest.fixture
def p(bound):
    return bound[0]


@pytest.fixture
def agent(bound):
    return bound[1]


@pytest.fixture
def set_clock(monkeypatch):
    """Moves the machine's wall clock by some seconds, as this process sees it."""
    real, steps = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(steps))
    monkeypatch.setattr("pactive_core.ledger.files.watch._LONGEST_SLEEP_SECONDS", 0.02)
    return steps.append


def times(root, kind):
    return [datetime.fromisoformat(event["at"]) for event in events(root, kind)]


def test_a_second_daemon_is_refused_until_the_first_has_stopped(p, root, start_daemon):
    assert not p.status().daemon_running
    first = start_daemon(p)
    wait_for(lambda: p.status().last_tick_at)
    assert p.status().daemon_running
    with pytest.raises(WrongState, match="already runs"):
        Pactive(root).daemon().run()

    first.stop()
    assert not p.status().daemon_running
    p.tasks.schedule("x", "now")
    start_daemon(p)
    assert statuses(root, 1) == ["ok"]


@pytest.mark.parametrize("told", [True, False], ids=["inotify", "polling"])
def test_it_wakes_on_anothers_append_and_then_on_time(
    p, root, start_daemon, rounds, monkeypatch, told
):
    monkeypatch.setattr("pactive_core.ledger.files.watch._LONGEST_SLEEP_SECONDS", 3600)
    if not told:
        monkeypatch.setattr("pactive_core.ledger.files.watch._inotify", lambda folder: None)
    start_daemon(p)
    falls_asleep(rounds)

    task = Pactive(root).tasks.schedule("x", "1s")

    assert statuses(root, 1) == ["ok"]
    assert times(root, "triggered")[0] >= task.next_due_at


def test_the_end_of_a_guard_wakes_it(p, agent, root, start_daemon):
    p.config.set("policy.minIntervalSeconds", 1, confirm=True)
    p.tasks.schedule("first", "now")
    p.tasks.schedule("second", "now")
    start_daemon(p)

    assert statuses(root, 2) == ["ok", "ok"]
    first, second = times(root, "claimed")
    assert second - first >= timedelta(seconds=1)
    assert agent.texts == ["first", "second"]


def test_it_goes_on_firing_while_a_long_delivery_runs(p, agent, root, start_daemon):
    ends = threading.Event()
    agent.reply = lambda it: [Answer(str(it.prompt.endswith("quick") or ends.wait(PATIENCE)))]
    p.tasks.schedule("long", "now")
    start_daemon(p)
    wait_for(lambda: agent.received)

    p.tasks.schedule("behind it, quick", "now")
    p.tasks.schedule("quick", "now", assistant="other")
    assert statuses(root, 1) == ["ok"]
    assert (agent.texts, len(events(root, "triggered"))) == (["long", "quick"], 3)

    ends.set()
    assert statuses(root, 3) == ["ok"] * 3


def test_a_run_goes_out_when_its_target_comes_back(p, agent, root, start_daemon):
    asked = []
    agent.ready = lambda binding: asked.append(binding) or NotReady("gone")
    p.tasks.schedule("x", "now")
    start_daemon(p, looks_every=0.05)
    wait_for(lambda: len(asked) >= 4)

    agent.ready = lambda binding: None

    assert statuses(root, 1) == ["ok"]
    assert len(events(root, "unreachable")) == 1


def test_a_target_that_is_slow_to_say_it_is_ready_gets_its_run(p, agent, start_daemon):
    agent.ready = lambda binding: time.sleep(0.7)
    p.tasks.schedule("x", "now")
    start_daemon(p, looks_every=0.6)

    assert wait_for(lambda: agent.texts) == ["x"]


def test_a_turn_that_outlives_its_delivery_is_polled_to_its_end(p, agent, root, start_daemon):
    polls = []
    agent.custody, agent.reply = "poll", lambda handover: [Arrived(memo="job-7")]
    agent.poll = lambda _, run_id, memo: [Answer(memo)] if len(polls) > 2 else polls.append(1) or []
    p.tasks.schedule("x", "now")
    start_daemon(p, looks_every=0.05)

    assert statuses(root, 1) == ["ok"]
    assert (p.runs.list()[0].answer, agent.texts) == ("job-7", ["x"])


def test_a_turn_is_polled_once_more_at_its_deadline(
    p, agent, root, start_daemon, rounds, set_clock
):
    agent.custody, agent.reply = "poll", lambda handover: [Arrived()]
    p.tasks.schedule("x", "now", timeout="10m")
    start_daemon(p)
    wait_for(lambda: events(root, "delivered"))
    falls_asleep(rounds)

    agent.poll = lambda *asked: [Answer("just in time")]
    set_clock(601)

    assert statuses(root, 1) == ["ok"]


def test_a_clock_set_forward_gives_one_run_for_all_that_was_missed(
    p, root, start_daemon, rounds, set_clock
):
    p.tasks.schedule("x", "every 1h")
    start_daemon(p)
    falls_asleep(rounds)

    set_clock(3.5 * 3600)

    assert statuses(root, 1) == ["ok"]
    assert [run.missed for run in p.runs.list()] == [2]


def test_a_clock_set_back_is_recorded_and_a_task_goes_on_from_the_new_time(
    p, root, start_daemon, rounds, set_clock
):
    p.tasks.schedule("x", "every 10m")
    start_daemon(p)
    falls_asleep(rounds)

    set_clock(-7200)
    wait_for(lambda: events(root, "clockStepped"))
    falls_asleep(rounds)
    assert events(root, "triggered") == []

    set_clock(601)
    assert statuses(root, 1) == ["ok"]


def test_after_a_suspend_it_fires_but_gives_the_network_time(
    p, root, start_daemon, rounds, monkeypatch
):
    slept = [0]
    monkeypatch.setattr("pactive_core.ledger.posix.suspended_seconds", lambda: slept[0])
    monkeypatch.setattr("pactive_core.runtime.daemon.NETWORK_SECONDS", 1)
    start_daemon(p)
    falls_asleep(rounds)

    slept[0], woke_at = 8 * 3600, p.now()
    p.tasks.schedule("x", "now")

    assert statuses(root, 1) == ["ok"]
    assert times(root, "claimed")[0] - woke_at >= timedelta(seconds=1)
    assert len(rounds) < 20


def setting(key, value):
    return lambda p, agent: p.config.set(key, value, confirm=True)


def after_a_run(key, value, reply=lambda handover: [Answer("done")], custody="process"):
    def arrange(p, agent):
        agent.reply, agent.custody = reply, custody
        p.config.set(key, value, confirm=True)
        p.tasks.schedule("before", "now")
        p.tick()

    return arrange


def quiet_now(p, agent):
    window = f"{p.now() - timedelta(hours=1):%H:%M}-{p.now() + timedelta(hours=3):%H:%M}"
    p.config.set("policy.quietHours", window, confirm=True)


def target(**behaviour):
    return lambda p, agent: vars(agent).update(behaviour)


def a_session_in_a_turn(p, agent):
    p.assistants.unbind("default", confirm=True)
    (session := p.sessions.open()).prompted()
    return session


TIMEOUT = "policy.timeoutSeconds", 7200
WAITS = {
    "global-limit": setting("globalGuard.hourlyLimit", 0),
    "token-limit": setting("policy.dailyTokenLimit", 0),
    "quiet-hours": quiet_now,
    "hourly-limit": after_a_run("policy.hourlyLimit", 1),
    "min-interval": after_a_run("policy.minIntervalSeconds", 3600),
    "cooldown": after_a_run("policy.cooldownSeconds", 3600, lambda handover: 1 / 0),
    "behind a poll": after_a_run(*TIMEOUT, lambda handover: [Arrived()], "poll"),
    "behind an ambiguous run": after_a_run(*TIMEOUT, lambda handover: [MaybeSent("reset")]),
    "no-target": lambda p, agent: p.assistants.unbind("default", confirm=True),
    "unreachable": target(ready=lambda binding: NotReady("gone")),
    "busy": target(ready=lambda binding: NotReady("working", "busy")),
    "released": target(reply=lambda handover: [NotSent("refused")]),
    "session": a_session_in_a_turn,
    "paused": setting("policy.hourlyLimit", 0),
}


@pytest.mark.parametrize("reason", WAITS)
def test_it_sleeps_while_a_run_waits(p, agent, start_daemon, rounds, set_clock, reason):
    opened = WAITS[reason](p, agent)
    task = p.tasks.schedule("x", "every 1m", grace="1d")
    set_clock(61)
    p.tick()
    if reason == "paused":
        p.pause()
    set_clock(0 if reason == "released" else 120)  # The task falls due again behind its run.

    start_daemon(p)
    falls_asleep(rounds)

    assert len(rounds) < 10
    assert [run.state for run in p.runs.list(task=task.id)] == ["waiting"]
    if reason == "session":
        opened.close()


@pytest.mark.slow
def test_threads_and_open_files_do_not_grow_with_the_runs(p, root, start_daemon, rounds):
    def held_after(total):
        for number in range(total - len(events(root, "outcome"))):
            p.tasks.schedule("x", "now", assistant=("default", "other")[number % 2])
        assert statuses(root, total) == ["ok"] * total
        falls_asleep(rounds)
        return threading.active_count(), psutil.Process().num_fds()

    start_daemon(p)
    threads, files = held_after(10)
    held_after(300)

    wait_for(lambda: threading.active_count() <= threads and psutil.Process().num_fds() <= files)


def test_nothing_of_a_finished_hand_over_stays_in_memory(p):
    def couriers():
        gc.collect()
        return sum(type(each) is DeliveryJob for each in gc.get_objects())

    p.assistants.bind("default", command="true", confirm=True)
    before = couriers()
    for _ in range(3):
        p.tasks.schedule("x", "now")
    p.tick()

    assert len(p.runs.list(status="closed")) == 3
    wait_for(lambda: couriers() <= before)


def test_it_wakes_for_a_targets_check_in_and_then_sleeps(
    p, root, agent, start_daemon, rounds, set_clock
):
    switch_idle_on(p)
    p.config.set("policy.idleTargets", True, confirm=True)
    p.tasks.schedule("x", "now")
    p.tick()
    set_clock(298.5)
    start_daemon(p)

    assert statuses(root, 2) == ["ok", "ok"]
    assert "check-in" in agent.received[1].prompt
    falls_asleep(rounds)
