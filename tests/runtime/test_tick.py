"""A tick, its dry run and the next wake, as a program that embeds the library sees them."""

import signal
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from pactive_core import Answer, Pactive
from pactive_core.runtime.dispatch import workers
from support.agents import lift_limits, with_recorder
from support.ledger import PATIENCE, events, wait_for
from support.turns import bind_shell


def kinds(tick):
    return [type(event).__name__.lower() for event in tick.events]


def files_in(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def test_a_tick_returns_the_events_that_it_appended(root, clock):
    p, _ = with_recorder(root, clock)
    p.tasks.schedule("go", "now")
    before = len(events(root))

    tick = p.tick()

    assert kinds(tick) == ["triggered", "claimed", "delivered", "answered", "outcome"]
    assert [event.seq for event in tick.events] == [line["seq"] for line in events(root)[before:]]
    assert p.tick().events == ()


def test_a_dry_run_shows_the_round_and_writes_and_sends_nothing(root, clock):
    p, agent = with_recorder(root, clock)
    for prompt in ("one", "two"):
        p.tasks.schedule(prompt, "now")
    before = files_in(root)

    assert kinds(p.tick(dry_run=True)) == ["triggered", "triggered", "claimed", "blocked"]

    assert (files_in(root), agent.received, p.runs.list()) == (before, [], [])
    assert kinds(p.tick())[:4] == ["triggered", "triggered", "claimed", "blocked"]


def test_a_dry_run_creates_no_state_root(p, root):
    assert p.tick(dry_run=True).events == ()
    assert not root.exists()


def test_a_tick_for_one_assistant_leaves_the_others_to_the_next(root, clock):
    p, agent = with_recorder(root, clock, "ops", "dev")
    for name in ("dev", "ops"):
        p.tasks.schedule(name, "now", assistant=name)

    p.tick("ops")
    assert agent.texts == ["ops"]
    p.tick()
    assert agent.texts == ["ops", "dev"]


def test_a_tick_carries_only_the_runs_that_were_open_at_its_round(root, clock):
    def reply(handover):
        p.tasks.schedule("follow-up", "now")
        p.outbox.take()
        return [Answer("done")]

    p, agent = with_recorder(root, clock, reply=reply)
    lift_limits(p)
    p.tasks.schedule("go", "now")

    p.tick()

    assert agent.texts == ["go"]


def test_a_task_cancelled_between_firing_and_hand_over_is_never_sent(root, clock):
    p, agent = with_recorder(root, clock)
    task = p.tasks.schedule("go", "now")
    agent.ready = lambda binding: p.tasks.cancel(task.id) and None

    p.tick()

    assert agent.received == []
    assert [run.status for run in p.runs.list()] == ["cancelled"]


def test_a_target_that_hangs_when_asked_if_it_is_ready_holds_up_no_other(root, clock):
    answered = threading.Event()

    def ready(binding):
        if binding.options:
            answered.wait(20)

    p, agent = with_recorder(root, clock, "slow", "ops")
    p.assistants.bind("slow", adapter="recorder", options={"hangs": True}, confirm=True)
    agent.reply = lambda handover: answered.set() or [Answer("done")]
    agent.ready = ready
    for name in ("slow", "ops"):
        p.tasks.schedule(name, "now", assistant=name)

    p.tick()

    assert agent.texts == ["ops", "slow"]


def test_a_loop_that_sleeps_until_the_next_wake_misses_nothing_and_never_spins(root, clock):
    p, agent = with_recorder(root, clock)
    assert p.next_wake() is None
    start, wakes = clock(), []
    p.tasks.schedule("one", "10m")
    p.tasks.schedule("two", "10m")
    p.tasks.schedule("hourly", "every 1h", times=2)

    while (wake := p.next_wake()) and len(wakes) < 10:
        wakes.append((wake - start) / timedelta(minutes=1))
        clock.set(wake)
        p.tick()

    assert wakes == [10, 10.5, 60, 120]
    assert agent.texts == ["one", "two", "hourly", "hourly"]


def test_the_next_wake_is_now_for_what_is_overdue_and_never_while_paused(p, clock):
    p.tasks.schedule("go", "10m")
    clock.advance("1h")
    assert p.next_wake() == clock()

    p.pause()
    assert p.next_wake() is None


def test_threads_that_share_one_pactive_deliver_each_prompt_once(root, clock):
    names = [f"a{number}" for number in range(4)]
    p, agent = with_recorder(root, clock, *names)
    lift_limits(p)
    prompts = [f"prompt {number}" for number in range(60)]

    def work(number):
        p.tasks.schedule(prompts[number], "now", assistant=names[number % 4])
        p.tick()
        p.runs.list()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(60)))
    p.tick()

    assert Counter(agent.texts) == Counter(prompts)
    assert Counter(run.status for run in p.runs.list(limit=None)) == {"ok": 60}
    assert [line["seq"] for line in events(root)] == list(range(1, len(events(root)) + 1))


def test_the_library_prints_nothing_and_installs_no_signal_handler(root, clock, tmp_path, capfd):
    def handlers():
        return {number: signal.getsignal(number) for number in signal.valid_signals()}

    before, during = handlers(), []
    p, _ = with_recorder(root, clock, "odd", reply=lambda _: during.append(handlers()) or 1 / 0)
    bind_shell(p, tmp_path, "echo out; echo err >&2; exit 1")
    for name in ("default", "odd"):
        p.tasks.schedule("go", "now", assistant=name)

    p.tick()

    assert {run.status for run in p.runs.list()} == {"failed", "unknown"}
    assert capfd.readouterr() == ("", "")
    assert [*during, handlers()] == [before, before]


def test_a_listener_that_raises_is_heard_by_the_caller_and_the_answer_is_kept(root, clock):
    def listener(event):
        if type(event).__name__ == "Answered":
            raise BrokenPipeError

    p, agent = with_recorder(root, clock)
    p.tasks.schedule("go", "now")

    with pytest.raises(BrokenPipeError):
        Pactive(root, clock=clock, adapters={"recorder": agent}, on_event=listener).tick()

    assert [run.answer for run in p.runs.list()] == ["done"]


@pytest.mark.parametrize("error", [BrokenPipeError, KeyboardInterrupt])
def test_a_tick_that_ends_between_a_claim_and_its_sending_loses_no_prompt(root, clock, error):
    def listener(event):
        if type(event).__name__ == "Claimed":
            raise error

    p, agent = with_recorder(root, clock)
    p.tasks.schedule("go", "now")
    with pytest.raises(error):
        Pactive(root, clock=clock, adapters={"recorder": agent}, on_event=listener).tick()
    assert agent.received == []

    clock.advance("1m")
    p.tick()

    assert agent.texts == ["go"]
    assert [run.status for run in p.runs.list()] == ["ok"]


def test_a_signal_that_does_not_break_the_ticks_wait_is_still_acted_on(root, clock):
    """So it is when the signal comes just before that wait begins, or goes to another thread."""

    def reply(handover):
        ticking = threading.main_thread().ident
        wait_for(lambda: sys._current_frames()[ticking].f_code.co_filename == workers.__file__)
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        ended.wait(PATIENCE)
        return [Answer("done")]

    ended = threading.Event()
    p, _ = with_recorder(root, clock, reply=reply)
    p.tasks.schedule("x", "now")
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            p.tick()
        assert [run.status for run in p.runs.list()] == ["interrupted"]
    finally:
        ended.set()
        signal.signal(signal.SIGUSR1, before)
