"""The forecast, held against what real ticks then do on the same clock."""

import tempfile
import threading
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pactive_core import Answer, Ended, Pactive, Target
from pactive_core.runtime.dispatch import dispatcher
from pactive_core.runtime.dispatch.workers import Workers
from pactive_core.testing import ManualClock
from support.ledger import PATIENCE, events
from support.slow import slow_after

USAGE = {"totalTokens": 100, "cost": 0.25}
WHENS = ["now", "3m", "12:10", "every 45s", "every 2m", "every 7m", "*/5 * * * *", "4,9 * * * *"]
TASKS = st.fixed_dictionaries(
    {"when": st.sampled_from(WHENS), "assistant": st.sampled_from(["a", "a", "b"])},
    optional={
        "priority": st.integers(0, 2),
        "urgent": st.booleans(),
        "grace": st.sampled_from(["30s", "4m"]),
        "timeout": st.just("100s"),
        "times": st.integers(1, 3),
        "until": st.just("20m"),
    },
)
GUARDS = st.fixed_dictionaries(
    {"policy.minIntervalSeconds": st.sampled_from([0, 30, 200])},
    optional={
        "globalGuard.hourlyLimit": st.sampled_from([1, 4, 10]),
        "policy.hourlyLimit": st.sampled_from([0, 3, 10]),
        "policy.quietHours": st.sampled_from(["11:00-12:08", "12:05-12:21"]),
        "policy.dailyTokenLimit": st.sampled_from([150, 700]),
        "policy.dailyCostLimit": st.just(1.25),
    },
)


class Ticks(Target):
    """Ticks on threads, and an agent whose turns end when the test's clock says so."""

    reports_usage = True

    def __init__(self, root):
        self.clock = ManualClock("2027-01-01T10:00:00Z")
        self.p = Pactive(root, clock=self.clock, adapters={"agent": self})
        self.length = timedelta()
        self._turns, self._threads, self._faults = {}, [], []

    def deliver(self, handover):
        ends, over = self.clock.now + self.length, threading.Event()
        self._turns[handover.id] = min(ends, handover.deadline), over, threading.current_thread()
        assert over.wait(PATIENCE)
        return [Ended("failed", "timeout") if ends > handover.deadline else Answer("done", USAGE)]

    def run(self, every, end, is_resting):
        """A turn that ends at the instant of a tick ends first."""
        tick_at = self.clock.now + timedelta(seconds=-self.clock.now.timestamp() % every)
        while True:
            ends, _, run_id = min(self._endings(), default=(end, 0, None))
            if min(ends, tick_at) >= end:
                return
            self.clock.advance(min(ends, tick_at) - self.clock.now)
            if ends <= tick_at:
                self._end(run_id)
            else:
                self._threads.append(threading.Thread(target=self._tick))
                self._threads[-1].start()
                tick_at += timedelta(seconds=every)
            self._wait_until(is_resting)

    def finish(self):
        self.p.pause()
        for run_id in list(self._turns):
            self._end(run_id)
        for thread in self._threads:
            thread.join()
        assert self._faults == []

    def _tick(self):
        try:
            self.p.tick()
        except Exception as fault:
            self._faults.append(fault)
            raise

    def _endings(self):
        with self.p._context.store.read() as (state, _):
            return [(self._turns[id][0], n, id) for n, id in enumerate(state.in_flight)]

    def _end(self, run_id):
        _, over, thread = self._turns.pop(run_id)
        over.set()
        thread.join()

    def _wait_until(self, is_resting):
        """Each tick has ended, or waits for nothing but turns that the agent holds."""
        give_up = time.monotonic() + 30
        while not all(
            not thread.is_alive() or is_resting(thread, self._turns) for thread in self._threads
        ):
            assert time.monotonic() < give_up, "a tick never came to rest"
            time.sleep(0.0005)
        self._threads = [thread for thread in self._threads if thread.is_alive()]


def watch_ticks(patch):
    """Tells whether a thread's tick is waiting, and only for these runs."""
    waiting, wait = {}, Workers.wait

    def watched(workers, *args):
        waiting[threading.current_thread()] = None if args else workers.jobs
        try:
            return wait(workers, *args)
        finally:
            del waiting[threading.current_thread()]

    def is_resting(thread, turns):
        keys = waiting.get(thread)
        return keys and all(hasattr(key, "claim") and key.claim.run_id in turns for key in keys)

    patch.setattr(Workers, "wait", watched)
    # A wait with a limit is no rest, so each tick would sit this one out.
    patch.setattr(dispatcher, "_KEEP_CODE_AFTER_SECONDS", 0)
    return is_resting


def what_happened(lines, task_id):
    own = [line for line in lines if line.get("taskId") == task_id]
    held = [line for line in own if line["type"] in ("blocked", "queued")]
    missed = {line["runId"]: line["missed"] for line in own if line.get("missed")}
    return {
        "at": [line["at"][:19] for line in own if line["type"] == "claimed"],
        "delayed": len({line["runId"] for line in held}),
        "merged": sum(missed.values()),
        "stale": sum(line.get("status") == "stale" for line in own),
    }, Counter(line["reason"] for line in held)


def compare(ticks, root, is_resting, every, turn, span):
    found = ticks.p.forecast(for_=span, every=every, turn=turn)
    ticks.length, known = timedelta(seconds=turn), len(events(root))
    try:
        ticks.run(every, found.end, is_resting)
        lines = events(root)[known:]
    finally:
        ticks.finish()
    for task in (task for assistant in found.assistants for task in assistant.tasks):
        real, reasons = what_happened(lines, task.task_id)
        at = [instant.isoformat()[:19] for instant in task.at]
        assert real == {
            "at": at,
            "delayed": task.delayed,
            "merged": task.merged,
            "stale": task.stale,
        }
        # Ticks that move nothing may note one more reason for a run that is held anyway.
        assert Counter(task.delayed_by) <= reasons
        assert task.expected_tokens == 100 * len(at)


@pytest.mark.parametrize("share", slow_after(1, [0.5, 1.5]), ids=["some", "all"])
@pytest.mark.slow
def test_the_forecast_equals_what_real_ticks_then_do(monkeypatch, share):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    is_resting = watch_ticks(monkeypatch)

    @settings(max_examples=round(settings().max_examples * share))
    @given(
        st.lists(TASKS, min_size=2, max_size=5),
        GUARDS,
        st.sampled_from([(60, "25m"), (300, "80m")]),
        st.sampled_from([0, 20, 60, 150, 700]),
        st.sampled_from([0, 17]),
    )
    @example(  # The end of one task gives the other its part of the limit.
        [
            {"when": "every 45s", "assistant": "a"},
            {"when": "every 45s", "assistant": "a", "grace": "30s", "until": "20m"},
        ],
        {"policy.minIntervalSeconds": 0, "globalGuard.hourlyLimit": 4},
        (60, "25m"),
        0,
        0,
    )
    def holds(tasks, guards, pace, turn, second):
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder) / "state"
            ticks = Ticks(root)
            p = ticks.p
            for name in "ab":  # A past run each, from which the forecast learns their usage.
                p.assistants.add(name, confirm=True)
                p.tasks.schedule("x", "now", assistant=name)
                p.outbox.answer(p.outbox.take(name).id, "done", usage=USAGE)
                p.assistants.bind(name, adapter="agent", confirm=True)
            ticks.clock.advance(timedelta(hours=2, seconds=second))
            for key, value in guards.items():
                p.config.set(key, value, confirm=True)
            for task in tasks:
                ends = ("times", "until") if task["when"] in WHENS[:3] else ()
                p.tasks.schedule("x", **{key: task[key] for key in task if key not in ends})
            compare(ticks, root, is_resting, pace[0], turn, pace[1])

    holds()
