"""Async targets run on the caller's loop, and the record says truly how their turns ended."""

import asyncio
from contextlib import closing

import pytest

from pactive_core import (
    Answer,
    Arrived,
    AsyncPactive,
    AsyncTarget,
    InvalidValue,
    NotReady,
    Pactive,
    Target,
)
from pactive_core.adapter import Meter
from support.agents import lift_limits
from support.coroutines import cancel, started, until
from support.ledger import events, wait_for


class Scripted(AsyncTarget):
    reports_usage = True

    def __init__(self, turn):
        self.turn = turn

    def deliver(self, handover):
        return self.turn(handover)


class Stalling(AsyncTarget):
    """Its turn goes on until it is let go, or its task is cancelled."""

    reports_usage = True

    def __init__(self, *, arrives=True, last_words=None):
        self.arrives, self.last_words = arrives, last_words
        self.task, self.let_go = None, asyncio.Event()

    async def deliver(self, handover):
        handover.note_usage(Meter(input_tokens=70))
        if self.arrives:
            yield Arrived()
        self.task = asyncio.current_task()
        try:
            await self.let_go.wait()
        except asyncio.CancelledError:
            if not self.last_words:
                raise
        yield Answer(self.last_words or "Green")


@pytest.fixture
def bound(root, clock):
    async def bind(target, **options):
        ap = AsyncPactive(root, clock=clock, adapters={"own": target})
        await ap.assistants.bind("default", adapter="own", confirm=True)
        await ap.tasks.schedule("Check", "now", **options)
        return ap

    return bind


def endings(p):
    return [(run.status, run.reason) for run in p.runs.list()]


async def test_a_coroutine_runs_on_the_callers_loop_and_may_call_the_library(p, bound):
    class Plain(Target):
        async def deliver(self, handover):
            assert asyncio.get_running_loop() is loop
            return [Answer((await ap.runs.get(handover.id)).state)]

    loop, ap = asyncio.get_running_loop(), await bound(Plain())
    await ap.tick()
    assert p.runs.get("last").answer == "in-flight"


async def test_a_generator_goes_on_once_its_receipt_is_recorded_even_after_its_last(root, bound):
    seen = []

    async def turn(handover):
        yield Arrived()
        seen.append(events(root)[-1]["type"])
        yield Answer("Green")
        await asyncio.sleep(0.02)
        seen.append(events(root)[-1]["type"])

    await (await bound(Scripted(turn))).tick()
    assert seen == ["delivered", "outcome"]


@pytest.mark.parametrize("fault", [ValueError, SystemExit, TimeoutError])
async def test_an_exception_closes_the_run_as_unknown(p, bound, fault):
    async def turn(handover):
        raise fault("broken")

    await (await bound(Scripted(turn))).tick()
    assert endings(p) == [("unknown", "adapter-error")]


async def test_a_command_is_refused_on_the_loop_and_runs_on_a_thread(p, bound):
    async def turn(handover):
        with pytest.raises(InvalidValue, match="to_thread"):
            handover.run_command(handover.binding.command, "Hello")
        done = await asyncio.to_thread(handover.run_command, handover.binding.command, "Hello")
        return [Answer(done.stdout)]

    ap = await bound(Scripted(turn))
    await ap.assistants.bind("default", adapter="own", command="cat", confirm=True)
    await ap.tick()
    assert p.runs.get("last").answer == "Hello"


async def test_ready_and_poll_may_be_async(p, bound, clock):
    class Polled(AsyncTarget):
        custody, not_ready = "poll", NotReady("it is asleep")

        async def ready(self, binding):
            return self.not_ready

        async def deliver(self, handover):
            return [Arrived()]

        async def poll(self, binding, run_id, memo):
            yield Answer("Green")

    ap = await bound(target := Polled())
    await ap.tick()
    assert endings(p) == [(None, "unreachable")]
    target.not_ready = None
    for _ in range(2):
        clock.advance("5m")
        await ap.tick()
    assert endings(p) == [("ok", None)]


async def test_a_probe_that_hangs_is_cancelled_and_its_run_waits(p, bound, monkeypatch):
    class Hanging(Stalling):
        async def ready(self, binding):
            await self.let_go.wait()

    monkeypatch.setattr("pactive_core.aio.targets.ANSWER_SECONDS", 0.01)
    await (await bound(Hanging())).tick()
    assert endings(p) == [(None, "unreachable")]


async def test_a_turn_that_works_on_past_a_cap_is_cancelled(p, bound):
    async def turn(handover):
        handover.note_usage(Meter(input_tokens=2000))
        handover.note_usage(Meter(input_tokens=3000))
        await asyncio.Event().wait()

    await (await bound(Scripted(turn), max_tokens=1000, confirm=True)).tick()
    assert endings(p) == [("failed", "budget")]
    assert p.runs.get("last").usage.total_tokens == 3000


@pytest.mark.slow
def test_a_turn_whose_task_never_began_waits_again(p, root, bound):
    class ReadyAtOnce(Target):
        async def deliver(self, handover):
            raise AssertionError("its loop does not run")

    async def main():
        ap = await bound(ReadyAtOnce())
        await started(ap.tick())
        wait_for(lambda: events(root, "claimed"))
        loop.stop()

    with closing(asyncio.new_event_loop()) as loop:
        loop.set_exception_handler(lambda *_: None)  # The tick's task is left pending.
        loop.create_task(main())
        loop.run_forever()
    wait_for(lambda: events(root, "released"))
    assert endings(p) == [(None, "unreachable")]


@pytest.mark.parametrize("last_words", [None, "Half of an answer"])
async def test_a_turn_past_its_timeout_is_cancelled_and_fails(p, bound, clock, last_words):
    ap = await bound(target := Stalling(last_words=last_words), timeout="5m")
    tick = await started(ap.tick())
    await until(lambda: target.task)
    clock.advance("5m")
    await tick
    assert target.task.done()
    assert endings(p) == [("failed", "timeout")]
    assert last_words or p.runs.get("last").usage.total_tokens == 70


async def test_a_cancelled_run_has_its_task_cancelled_and_its_usage_counted_once(p, root, bound):
    ap = await bound(target := Stalling())
    tick = await started(ap.tick())
    await until(lambda: target.task)
    await ap.runs.cancel("last")
    await tick
    assert target.task.cancelled()
    assert endings(p) == [("cancelled", "stopped")]
    assert [event["usage"]["totalTokens"] for event in events(root) if "usage" in event] == [70]


@pytest.mark.parametrize(("arrives", "status"), [(True, "interrupted"), (False, "unknown")])
def test_a_turn_that_its_loop_takes_down_is_closed_by_what_is_known(p, bound, arrives, status):
    async def main():
        ap = await bound(target := Stalling(arrives=arrives))
        main.tick = await started(ap.tick())
        await until(lambda: target.task)

    asyncio.run(main())
    wait_for(lambda: p.runs.get("last").status)
    assert endings(p) == [(status, "aborted")]


def test_what_a_turn_returns_as_its_loop_takes_it_down_is_no_answer(p, bound):
    async def main():
        ap = await bound(target := Stalling(last_words="Half"))
        main.tick = await started(ap.tick())
        await until(lambda: target.task)

    asyncio.run(main())
    wait_for(lambda: p.runs.get("last").status)
    assert (endings(p), p.usage().total_tokens) == ([("interrupted", "aborted")], 70)


async def test_a_cancelled_tick_lets_its_turn_end_and_starts_no_other(p, root, bound):
    lift_limits(p)
    ap = await bound(target := Stalling())
    p.tasks.schedule("Next", "now")
    tick = await started(ap.tick())
    await until(lambda: target.task)
    await cancel(tick)
    target.let_go.set()
    await until(lambda: events(root, "outcome"))
    await asyncio.sleep(0.1)
    assert [run.status for run in p.runs.list()] == [None, "ok"]


async def test_a_cancelled_daemon_returns_once_its_turn_has_ended(p, bound):
    ap = await bound(target := Stalling())
    daemon = await started(ap.daemon().run())
    await until(lambda: target.task)
    asyncio.get_running_loop().call_later(0.05, target.let_go.set)
    await cancel(daemon)
    assert endings(p) == [("ok", None)]
    assert not p._context.store.storage.has_daemon()


def test_a_plain_pactive_refuses_an_async_target_and_claims_nothing_for_it(root, clock, bound):
    asyncio.run(bound(Stalling()))
    p = Pactive(root, clock=clock, adapters={"own": Stalling()})
    with pytest.raises(InvalidValue, match="is async"):
        p.assistants.bind("default", adapter="own", confirm=True)
    p.tick()
    assert endings(p) == [(None, "unreachable")]
    assert not events(root, "claimed")
