"""Deliveries, takes and sessions wake when a prompt is due, and lose none when cancelled."""

import asyncio
import random
import time
from contextlib import suppress

import pytest

from pactive_core import AsyncPactive, WrongState
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.runtime.outbox import group_commit
from support.agents import lift_limits
from support.coroutines import cancel, ledger_locked, started, until
from support.ledger import events, wait_for


@pytest.fixture(params=["deliveries", "outbox.take", "session.take", "session.wait"])
def source(request, ap):
    """Opens one way to get prompts, and returns its functions to ask and to answer."""
    sessions = []

    async def open_source():
        if request.param == "deliveries":
            return ap.deliveries().__anext__, ap.outbox.answer
        if request.param == "outbox.take":
            return ap.outbox.take, ap.outbox.answer
        sessions.append(session := await ap.sessions.open())
        return getattr(session, request.param.removeprefix("session.")), session.answer

    yield open_source
    for session in sessions:
        asyncio.run(session.close())


def with_due_runs(p, count):
    lift_limits(p)
    for number in range(count):
        p.assistants.add(f"u{number}", confirm=True)
        p.tasks.schedule("Check", "now", assistant=f"u{number}")


async def test_a_prompt_that_was_claimed_as_its_caller_gave_up_is_given_back(p, root, source):
    ask, answer = await source()
    p.tasks.schedule("Check", "now")
    asking = await started(ask())
    wait_for(lambda: events(root, "claimed"))  # The loop stands still, so the task cannot get it.
    await cancel(asking)

    await until(lambda: events(root, "released"))
    while not (delivery := await ask()):
        pass
    await answer(delivery, "Green")
    assert [run.status for run in p.runs.list()] == ["ok"]


async def test_a_cancelled_answer_is_recorded(p, source):
    ask, answer = await source()
    p.tasks.schedule("Check", "now")
    delivery = await ask()
    with ledger_locked(p):
        answering = await started(answer(delivery, "Green"))
        answering.cancel()
    with pytest.raises(asyncio.CancelledError):
        await answering
    await until(lambda: p.runs.get(delivery).answer == "Green")


async def test_closing_a_session_does_not_overtake_its_cancelled_answer(p, ap):
    async with ap.sessions.open() as session:
        p.tasks.schedule("Check", "now")
        delivery = await session.wait()
        with ledger_locked(p):
            # These fill the threads of short calls, so the answer has not begun when it is closed.
            others = [await started(ap.tasks.schedule("Later", "1h")) for _ in range(16)]
            answering = await started(session.answer(delivery, "Green"))
            answering.cancel()
            await asyncio.sleep(0)
            await cancel(answering)
    await asyncio.gather(*others)
    assert p.runs.get(delivery).status == "ok"


async def test_a_session_whose_opening_is_cancelled_is_closed(ap, root):
    opening = await started(ap.sessions.open().__aenter__())
    wait_for(lambda: events(root, "sessionOpened"))
    await cancel(opening)
    await until(lambda: events(root, "sessionClosed"))


async def test_a_wait_that_has_timed_out_claims_nothing_later(p, ap, root):
    async with ap.deliveries() as deliveries:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(deliveries), 0.05)
        await ap.close()
        p.tasks.schedule("Check", "now")
        assert p.outbox.take()
    assert len(events(root, "claimed")) == 1


def test_a_loop_that_shuts_down_gives_back_what_no_task_has_got(p, ap, root):
    p.tasks.schedule("Check", "now")

    async def consume():
        async for delivery in ap.deliveries():
            raise AssertionError(delivery)

    async def main():
        main.task = await started(consume())
        wait_for(lambda: events(root, "claimed"))

    asyncio.run(main())
    assert wait_for(p.outbox.take).text == "Check"


async def test_the_manual_clock_wakes_deliveries(p, ap, clock, root):
    p.tasks.schedule("Stretch", "1h")
    async with ap.deliveries() as deliveries:
        waiting = await started(anext(deliveries))
        await until(lambda: p._context.store.storage.live_workers())
        clock.advance("1h")
        assert (await asyncio.wait_for(waiting, 30)).text == "Stretch"


@pytest.mark.slow
async def test_another_process_wakes_deliveries(root, cli):
    async with AsyncPactive(root).deliveries() as deliveries:
        waiting = await started(anext(deliveries))
        await asyncio.to_thread(cli.start("schedule", "Stretch", "--when", "now").wait)
        assert (await asyncio.wait_for(waiting, 30)).text == "Stretch"


async def test_a_loop_that_is_left_takes_no_more_and_its_turn_can_be_answered(p, ap):
    p.tasks.schedule("Check", "now")
    async for delivery in ap.deliveries():  # noqa: B007
        break
    workers = p._context.store.storage.live_workers
    await until(lambda: len(workers()) == 1)
    assert (await ap.outbox.answer(delivery, "Green")).status == "ok"
    assert not workers()


async def test_reports_made_at_once_share_a_change_and_each_has_its_own_result(p, ap, monkeypatch):
    with_due_runs(p, 12)
    async with ap.deliveries() as deliveries:
        batch = await deliveries.next_batch(12)
    appends, append = [], FileStorage.append
    monkeypatch.setattr(FileStorage, "append", lambda *args: appends.append(1) or append(*args))
    p.tasks.schedule("Not taken", "now")
    waiting = p.tick().events[0].run_id
    appends.clear()

    with ledger_locked(p):
        reports = [ap.outbox.answer(each, each.id) for each in batch[1:]]
        reports += [ap.outbox.answer(waiting, "Red"), ap.outbox.fail(batch[0], "Broken")]
        tasks = [await started(each) for each in reports]
        group = group_commit._Group.of(ap._blocking._context.store)
        await until(lambda: len(group._waiting) == len(reports))
    *answered, refused, failed = await asyncio.gather(*tasks, return_exceptions=True)

    assert [run.answer for run in answered] == [each.id for each in batch[1:]]
    assert (type(refused), failed.status) == (WrongState, "failed")
    assert len(appends) < len(batch) / 2


@pytest.mark.slow
@pytest.mark.parametrize("how", ["wait_for", "timeout"])
async def test_every_prompt_comes_once_under_timeouts_at_any_moment(p, ap, root, how):
    with_due_runs(p, 60)
    received, chance, longest = [], random.Random(1), 0.001

    async def one_step(deliveries, seconds):
        if how == "wait_for":
            return await asyncio.wait_for(anext(deliveries), seconds)
        async with asyncio.timeout(seconds):
            return await anext(deliveries)

    async def consume(deliveries):
        nonlocal longest
        while len(received) < 60:
            longest *= 1.3  # It settles where about half of the steps are cut short.
            with suppress(TimeoutError):
                delivery = await one_step(deliveries, chance.uniform(0, min(longest, 1)))
                received.append(delivery.id)
                longest /= 1.3**3
                await ap.outbox.answer(delivery, "Green")
            time.sleep(chance.uniform(0, 0.002))

    async with ap.deliveries() as deliveries:
        await asyncio.gather(*(consume(deliveries) for _ in range(3)))

    assert len(set(received)) == len(received) == 60
    assert [event["status"] for event in events(root, "outcome")] == ["ok"] * 60
    assert events(root, "released")
