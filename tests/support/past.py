"""A ledger with an eventful past, and questions about it that a plain scan answers too."""

import random
from contextlib import chdir, suppress
from datetime import datetime, timedelta

from pactive_core import Pactive, WrongState
from pactive_core.testing import ManualClock
from support.agents import lift_limits
from support.ledger import events

NAMES = ("ops", "dev", "gone")


def live(root, seed, rounds=24):
    """Write months of runs, with clocks set back, late answers, retries and a removed assistant."""
    chance, clock = random.Random(seed), ManualClock()
    p = Pactive(root, clock=clock)
    lift_limits(p)
    for name in NAMES:
        p.assistants.add(name, confirm=True)
        p.tasks.schedule("private words", "every 1h", assistant=name, name=f"{name}-task")
    p.sources.add("chat", assistant="ops", confirm=True)
    p.inbox.put("chat", "private words", id="first")
    (report := root.with_name("report.md")).write_text("private words")
    for number in range(rounds):
        clock.advance(chance.choice(["61m", "7h", "2d", "19d"]))
        if number % 7 == 3:
            clock.now -= timedelta(hours=chance.choice([9, 60]))
        if number == rounds // 2:
            p.assistants.remove("gone", confirm=True)
        if not (run := p.outbox.take(chance.choice(NAMES[: 3 if number < rounds // 2 else 2]))):
            continue
        usage = {"inputTokens": chance.randrange(900), "cost": chance.choice([None, 0.25])}
        if number % 4 == 0:
            with chdir(report.parent):
                p.artifacts.add(report, run=run.id)
        if number % 5 == 1:
            p.outbox.fail(run.id, "private words", usage=usage)
            with suppress(WrongState):
                p.runs.retry(run.id)
        elif number % 5 == 2:
            clock.advance("2d")
            p.tick()
            p.outbox.answer(run.id, "late", usage=usage)
        else:
            p.outbox.answer(run.id, "private words", usage=chance.choice([usage, usage, None]))
    return clock


def questions(root):
    """Each question with the answer that a scan of the file gives."""
    log = events(root)
    times = sorted(_time(event) for event in log)
    steps = {}
    for event in log:
        if "runId" in event:
            steps.setdefault(event["runId"], []).append(event)
    asked = []
    for since in times[0], times[len(times) // 3], times[len(times) * 3 // 4]:
        asked += [_usage(steps, since), _log(log, since), _runs(steps, since=since)]
    for set_back in (each for each in log if each["type"] == "clockStepped"):
        since = _time(set_back) + timedelta(seconds=1)
        asked += [_usage(steps, since), _log(log, since), _runs(steps, since=since)]
    asked += [_runs(steps, status=status) for status in ("ok", "unknown", "stale", "closed")]
    for name in NAMES:
        [task] = {e["taskId"] for e in log if e.get("task", {}).get("name") == f"{name}-task"}
        asked += [_runs(steps, assistant=name, status="failed"), _runs(steps, task=task)]
    asked.append(_runs(steps, assistant="ops", task=task))
    oldest, own = next(iter(steps.items()))
    asked.append((lambda p: [s.seq for s in p.runs.get(oldest).steps], [s["seq"] for s in own]))
    made = [each["runId"] for each in reversed(log) if each["type"] == "artifactRegistered"]
    asked.append((lambda p: [each.run_id for each in p.artifacts.list(limit=None)], made))
    return asked


def _time(event):
    return datetime.fromisoformat(event["at"])


def _runs(steps, **filters):
    def matches(own):
        trigger, statuses = own[0], [s["status"] for s in own if s["type"] == "outcome"]
        return (
            filters.get("status") in (None, *statuses, *["closed"] * len(statuses))
            and filters.get("task") in (None, trigger.get("taskId"))
            and filters.get("assistant") in (None, trigger["assistantId"].partition("#")[0])
            and _time(trigger) >= filters.get("since", _time(trigger))
        )

    found = [run_id for run_id, own in reversed(steps.items()) if matches(own)]
    return lambda p: [run.id for run in p.runs.list(limit=None, **filters)], found


def _usage(steps, since):
    found = {}
    for own in steps.values():
        claims = [step for step in own if step["type"] in ("claimed", "released")]
        if claims and claims[-1]["type"] == "claimed" and _time(claims[-1]) >= since:
            used = [step["usage"] for step in own if "usage" in step]
            runs, tokens, cost = found.get(own[0].get("taskId"), (0, 0, 0))
            tokens += sum(each["totalTokens"] for each in used)
            cost += sum(each["cost"] or 0 for each in used)
            found[own[0].get("taskId")] = runs + 1, tokens, cost

    def ask(p):
        tasks = (task for each in p.usage(since=since).assistants for task in each.tasks)
        return {task.task_id: (task.runs, task.total_tokens, task.cost or 0) for task in tasks}

    return ask, found


def _log(log, since):
    last = max((event["seq"] for event in log if _time(event) < since), default=0)
    found = [event["seq"] for event in log[last:]]
    return lambda p: [event.seq for event in p.ledger.events(since=since)], found
