"""pactive's side: makes state roots to measure, and times what happens in one process."""

import json
import shutil
import sys
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain, repeat
from pathlib import Path

from pactive_core import Answer, Ended, InvalidValue, Pactive
from pactive_core.features.artifacts.events import ArtifactRegistered
from pactive_core.features.costs.rules.simulation import StandIn
from pactive_core.features.wiring import SCHEMA
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.ledger.root import Root
from pactive_core.ledger.store import Store
from pactive_core.model.assistants import assignee
from pactive_core.model.events.base import PERSON
from pactive_core.model.events.runs import Artifact
from pactive_core.model.round import Observations, run_round
from pactive_core.model.runs import receipts
from pactive_core.model.runs.trigger import due_tasks
from pactive_core.model.tasks import define
from pactive_core.model.tasks.options import Options
from pactive_core.testing import ManualClock

LIMITS = ("globalGuard.hourlyLimit", "policy.hourlyLimit")
RULES = ("every 30d", "0 9 1 1 *", "in 40 days", "every 5w")


def prompt(number, characters=200):
    text = f"{number} Look at the build, and say what has changed since the last time. "
    return text.ljust(characters, "x")


def lift_limits(pactive):
    for key in LIMITS:
        pactive.config.set(key, None, confirm=True)
    pactive.config.set("policy.minIntervalSeconds", 0, confirm=True)


def history(folder, events, live_tasks=0):
    """Twenty assistants with an hourly task each, run by the real model on a clock in the past.

    A hundred events make an hour. Each turn has usage, one an hour leaves an artifact, and only
    the very first fails. With `live_tasks` there are that many instead, which run until now and
    are not cancelled.
    """
    count = int(live_tasks) or 20
    hours = int(events) // (5 * count)
    clock = ManualClock(datetime.now(UTC) - timedelta(hours=hours + (0 if live_tasks else 48)))
    pactive, store = (
        Pactive(folder, clock=clock),
        Store(FileStorage(Root(folder)), SCHEMA, clock, None),
    )
    lift_limits(pactive)
    tasks = []
    for number in range(count):
        name = pactive.assistants.add(f"assistant-{number}", confirm=True).name
        options = {"assistant": name, "name": f"task-{number}"}
        tasks.append(pactive.tasks.schedule(prompt(number), "every 1h", **options))
    pactive.memory.note("The build is on Mondays.", assistant="assistant-0")
    pactive.summaries.set("All is well.", assistant="assistant-0")
    usage = {"inputTokens": 900, "outputTokens": 40, "cost": 0.0033}
    answer = Answer("The build is green. " * 5, usage)
    endings = chain([Ended("failed", "exit", "it broke")], repeat(answer))
    artifact = Artifact("report.md", "ab" * 32, 2000, "text", "text/markdown")

    def live(change, hours):
        for _ in range(hours):
            clock.advance("1h")
            change.now = clock()
            scope = StandIn(capacity=count, due=list(due_tasks(change.state, None, change.now)))
            claims = [claim for claim, _ in run_round(change, scope, Observations()).deliveries]
            change.step(change.state.runs[claims[0].run_id], ArtifactRegistered, artifact=artifact)
            for claim, ending in zip(claims, endings, strict=False):
                receipts.report(change, claim, ending)

    for done in range(0, hours, 100):
        store.change(partial(live, hours=min(100, hours - done)))
    for task in () if live_tasks else tasks:
        pactive.tasks.cancel(task.id)
    with store.read() as (state, _):
        assert state.seq >= int(events)


def fill(folder, tasks, characters, when):
    """Tasks of `default`, which are not due unless `when` says so, made with one sync."""
    pactive = Pactive(folder)
    lift_limits(pactive)

    def schedule_all(change):
        change.actor = PERSON
        for number in range(int(tasks)):
            change.now = datetime.now(UTC)  # Or they would all fall due together.
            text, rule = prompt(number, int(characters)), when or RULES[number % len(RULES)]
            define.schedule(change, assignee(change, "default").id, text, rule, Options({}), None)

    Store(FileStorage(Root(folder)), SCHEMA, None, None).change(schedule_all)
    pactive.tick()


def year(folder):
    """It ends about now, so that commands can go on from it on the real clock."""
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    from support.simulation.year import Year

    started = time.perf_counter()
    life = Year(Path(folder), datetime.now(UTC) - timedelta(days=365), assistants=50, tasks=1000)
    life.live(days=365, between_mishaps=timedelta(days=2))
    seconds, auditor = time.perf_counter() - started, life.judge()
    figures = {
        "tasks made": len(auditor.tasks),
        "runs": len(auditor.outcomes),
        **{f"… {status}": n for status, n in Counter(auditor.outcomes.values()).most_common()},
        "prompts that agents received": len(life.heard),
        **{f"times to {name}": count for name, count in sorted(life.mishaps.items())},
        "events": auditor.seq,
        "ledger, MiB": Path(folder, "ledger.jsonl").stat().st_size / 2**20,
        "seconds to live it": seconds,
    }
    for assistant in life.p.assistants.list():  # Its agents end with this process.
        if assistant.target:
            life.p.assistants.bind(assistant.id, command="cat", cwd="/", confirm=True)
    print(json.dumps(figures))


def answered(folder):
    print(len(Pactive(folder).runs.list(assistant="default", status="ok", limit=None)))


def claim_delays(folder, count, ahead_ms):
    """With a daemon running: the milliseconds from each task's time to its claim."""
    pactive, ahead, delays = Pactive(folder), timedelta(milliseconds=int(ahead_ms)), []
    while len(delays) < int(count):
        try:
            task = pactive.tasks.schedule("x", datetime.now(UTC) + ahead if ahead else "now")
        except InvalidValue:  # On a busy machine that time may have gone by.
            continue
        time.sleep(ahead.total_seconds() + 0.08)
        while not (runs := pactive.runs.list(task=task.id, status="closed")):
            time.sleep(0.05)
        claim = next(step for step in pactive.runs.get(runs[0].id).steps if step.type == "claimed")
        delays.append((claim.at - task.next_due_at) / timedelta(milliseconds=1))
    print(delays)


def many_runs(folder, count):
    """With a daemon running: that many runs, a hundred at a time."""
    pactive = Pactive(folder)
    for _ in range(int(count) // 100):
        last = [pactive.tasks.schedule(prompt(number), "now") for number in range(100)][-1]
        while not pactive.runs.list(task=last.id, status="closed"):
            time.sleep(0.2)
    time.sleep(1)


def schedule_rate(folder, tasks):
    pactive = Pactive(folder)
    pactive.tasks.schedule(prompt(0), "every 1h")
    start = time.perf_counter()
    for number in range(int(tasks)):
        pactive.tasks.schedule(prompt(number), "every 1h")
    print(int(tasks) / (time.perf_counter() - start))


def put_rate(folder, lines):
    events = [json.loads(line) for line in Path(lines).read_text().splitlines()]
    start = time.perf_counter()
    accepted = Pactive(folder).inbox.put_many("chat", events).accepted
    print(accepted / (time.perf_counter() - start))


def flood(folder, events):
    """That many events wait for `default`, whose troubles are watched."""
    pactive = Pactive(folder)
    pactive.assistants.enable("default", confirm=True)
    pactive.notify.set(command="true", confirm=True)
    pactive.sources.add("chat", assistant="default", confirm=True)
    pactive.inbox.put_many("chat", ({"id": n, "text": prompt(n)} for n in range(int(events))))
    pactive.tick()


def as_original(folder):
    FileStorage(Root(folder)).identity.renew(0)


def replay_rate(folder):
    shutil.rmtree(f"{folder}/cache", ignore_errors=True)
    store = Store(FileStorage(Root(folder)), SCHEMA, None, None)
    start = time.perf_counter()
    with store.read() as (state, _):
        print(state.seq / (time.perf_counter() - start))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
