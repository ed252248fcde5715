"""pactive's side as a service: an asyncio worker on a database or a folder, and their server."""

import asyncio
import json
import signal
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from pactive_side import lift_limits, prompt

from pactive_core import AsyncPactive, Pactive
from pactive_core.model.assistants import assignee
from pactive_core.model.tasks import define
from pactive_core.model.tasks.options import Options

EMPTY_AFTER_SECONDS = 2.0


def serve():
    """Run PostgreSQL with `fsync` on, and make a database for each line of input."""
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    from support.postgres import Server

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with closing(Server(durable=True)) as server:
        server.sql("ALTER SYSTEM SET shared_buffers = '128MB'")  # PostgreSQL's default.
        server.restart()
        print("ready", flush=True)
        for _ in sys.stdin:
            print(server.create_database(), flush=True)


def fill(place, runs, assistants, when):
    """One-off tasks for each assistant in turn, made a thousand at a time."""
    pactive = Pactive(**_where(place))
    lift_limits(pactive)
    for number in range(int(assistants)):
        pactive.assistants.add(f"user-{number}", confirm=True)

    def schedule(numbers, change):
        for number in numbers:
            assistant = assignee(change, f"user-{number % int(assistants)}")
            define.schedule(change, assistant.id, prompt(number), when, Options({}), None)

    for start in range(0, int(runs), 1000):
        pactive._context.change(partial(schedule, range(int(runs))[start : start + 1000]))


async def drain(place, concurrency):
    """Keep up to `concurrency` turns going, each of which answers at once."""
    turns, ends = set(), []

    async def turn(delivery):
        run = await pactive.outbox.answer(delivery, "The build is green.")
        assert run.status == "ok"
        ends.append(time.time())

    async with AsyncPactive(**_where(place)) as pactive:
        await pactive.prepare()
        input("ready\n")
        start = time.time()
        async with pactive.deliveries() as deliveries, asyncio.TaskGroup() as group:
            watchdog = group.create_task(_stop_once_empty(pactive, deliveries, ends))
            while batch := await deliveries.next_batch(int(concurrency) - len(turns)):
                turns |= {group.create_task(turn(delivery)) for delivery in batch}
                if len(turns := {each for each in turns if not each.done()}) == int(concurrency):
                    _, turns = await asyncio.wait(turns, return_when=asyncio.FIRST_COMPLETED)
            await watchdog
    print(json.dumps([start, max(ends, default=start), len(ends)]))


async def _stop_once_empty(pactive, deliveries, ends):
    while True:
        done = len(ends)
        await asyncio.sleep(EMPTY_AFTER_SECONDS)
        if len(ends) == done and await pactive.next_wake() is None:
            return deliveries.stop()


async def receive(place, pings):
    delays = []
    async with AsyncPactive(**_where(place)) as pactive:
        await pactive.prepare()
        print("ready", flush=True)
        async for delivery in pactive.deliveries():
            delays.append(time.time() - delivery.metadata["sent"])
            await pactive.outbox.answer(delivery, "The build is green.")
            if len(delays) == int(pings):
                break
    print(json.dumps(delays))


def send(place, pings):
    pactive = Pactive(**_where(place))
    pactive.prepare()
    for number in range(int(pings)):
        time.sleep(0.03)
        sent = {"sent": time.time()}
        pactive.tasks.schedule(prompt(number), "now", assistant=f"user-{number}", metadata=sent)


def _where(place):
    return {"database": place} if "://" in place else {"state_dir": place}


if coroutine := globals()[sys.argv[1]](*sys.argv[2:]):
    asyncio.run(coroutine)
