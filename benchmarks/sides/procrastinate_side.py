"""Procrastinate's side: async jobs that do nothing, with the settings that were fastest.

Its jobs have no `lock`, which would keep one user's apart as pactive does, and would slow it.
"""

import asyncio
import json
import logging
import sys
import time

import procrastinate

PROMPT = "Look at the build, and say what has changed since the last time. ".ljust(200, "x")
POOL = 4
"""A worker fetches one job at a time, so a pool of 2 or 10 connections is no faster."""

logging.disable(logging.WARNING)  # That the app is in the main module.
connector = procrastinate.PsycopgConnector(conninfo=sys.argv[2], min_size=POOL, max_size=POOL)
app = procrastinate.App(connector=connector)
delays = []


@app.task(name="turn")
async def turn(prompt, user, sent=0):
    delays.append(time.time() - sent)


async def fill(runs, users, when):
    await app.schema_manager.apply_schema_async()
    task = turn.configure(**({} if when == "now" else {"schedule_in": {"days": 30}}))
    jobs = ({"prompt": PROMPT, "user": number % int(users)} for number in range(int(runs)))
    await task.batch_defer_async(*jobs)
    await connector.execute_query_async("ANALYZE")


async def drain(concurrency):
    input("ready\n")
    start = time.time()
    await app.run_worker_async(concurrency=int(concurrency), wait=False, listen_notify=False)
    print(json.dumps([start, time.time(), len(delays)]))


async def receive(pings):
    worker = asyncio.create_task(app.run_worker_async())
    await asyncio.sleep(0.5)  # Until it listens.
    print("ready", flush=True)
    while len(delays) < int(pings):
        await asyncio.sleep(0.5)
    worker.cancel()
    await asyncio.wait([worker])
    print(json.dumps(delays))


async def send(pings):
    for number in range(int(pings)):
        await asyncio.sleep(0.03)
        await turn.defer_async(prompt=PROMPT, user=number, sent=time.time())


async def main():
    async with app.open_async():
        await globals()[sys.argv[1]](*sys.argv[3:])


asyncio.run(main())
