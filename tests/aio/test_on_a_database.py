"""`AsyncPactive` on PostgreSQL, with each object on a machine of its own."""

import asyncio

import pytest

from pactive_core import Answer, Arrived, AsyncPactive, AsyncTarget
from support.coroutines import cancel, started, until
from support.ledger import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def machine(tmp_path, database):
    return lambda name, **options: AsyncPactive(tmp_path / name, database=database, **options)


async def test_another_machine_wakes_deliveries_sessions_and_followers(machine):
    async with machine("a") as a, machine("b") as b:
        await a.assistants.add("chat", confirm=True)
        async with (
            b.deliveries() as deliveries,
            b.sessions.open(assistant="chat") as session,
            b.ledger.events(types="scheduled", follow=True) as events,
        ):
            waits = [await started(w) for w in (anext(deliveries), session.wait(), anext(events))]
            await a.tasks.schedule("Taken", "now")
            await a.tasks.schedule("Said", "now", assistant="chat")
            taken, said, event = await asyncio.wait_for(asyncio.gather(*waits), 25)
            assert (taken.text, said.text, event.task.prompt) == ("Taken", "Said", "Taken")
            await b.outbox.answer(taken, "Green")
        resumed = a.ledger.events(after=events.cursor, types="scheduled")
        assert [each.task.prompt async for each in resumed] == ["Said"]


async def test_a_run_that_a_cancelled_step_has_claimed_goes_to_another_machine(machine):
    async with machine("a") as a, machine("b") as b, a.deliveries() as deliveries:
        await a.tasks.schedule("Check", "now")
        step = await started(anext(deliveries))
        wait_for(lambda: b._blocking.runs.list(status="in-flight"))
        await cancel(step)
        async with b.deliveries() as others:
            assert (await b.outbox.answer(await anext(others), "Green")).status == "ok"


async def test_an_async_turn_outlasts_a_restart_of_the_database(machine, postgres):
    class Slow(AsyncTarget):
        async def deliver(self, handover):
            yield Arrived()
            turns.append(handover.id)
            await has_restarted.wait()
            yield Answer("Green")

    turns, has_restarted = [], asyncio.Event()
    async with machine("a", adapters={"slow": Slow()}) as p:
        await p.assistants.bind("default", adapter="slow", confirm=True)
        await p.tasks.schedule("Check", "now")
        daemon = await started(p.daemon().run())
        await until(lambda: turns)
        with postgres.stopped():
            await asyncio.sleep(1.2)  # The turn's thread looks at the ledger twice in that time.
        has_restarted.set()
        outcome = await anext(p.ledger.events(types="outcome", follow=True))
        await cancel(daemon)
    assert (outcome.status, [outcome.run_id]) == ("ok", turns)
