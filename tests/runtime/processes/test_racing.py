"""Many processes at once, and `kill -9`, judged by what the agents really received."""

import random
import time
from collections import Counter

import pytest

from support.ledger import events, wait_for
from support.slow import slow_after
from support.turns import RECORDS, bind_shell, lines


def schedule_across(p, folder, assistants, tasks):
    for number in range(assistants):
        bind_shell(p, folder, RECORDS, f"a{number}")
    prompts = [f"prompt {number}" for number in range(tasks)]
    for number, prompt in enumerate(prompts):
        p.tasks.schedule(prompt, "now", assistant=f"a{number % assistants}")
    return prompts


@pytest.mark.slow
def test_sixteen_racing_ticks_deliver_each_of_200_tasks_exactly_once(p, cli, tmp_path):
    prompts = schedule_across(p, tmp_path, assistants=20, tasks=200)

    cli.race(16, "tick")

    assert Counter(lines(tmp_path / "received")) == Counter(prompts)
    assert Counter(run.status for run in p.runs.list(limit=None)) == {"ok": 200}
    cli("ledger", "verify")


@pytest.mark.parametrize(
    ("key", "assistants", "limit"),
    slow_after(1, [("globalGuard.hourlyLimit", 20, 24), ("policy.hourlyLimit", 1, 15)]),
)
def test_sixteen_racing_ticks_deliver_exactly_the_limit(p, cli, tmp_path, key, assistants, limit):
    p.config.unset(key, confirm=True)
    schedule_across(p, tmp_path, assistants, tasks=200)

    cli.race(16, "tick")

    received = lines(tmp_path / "received")
    assert len(received) == len(set(received)) == limit
    runs = Counter(run.status or run.state for run in p.runs.list(limit=None))
    assert runs == {"ok": limit, "waiting": 200 - limit}


@pytest.mark.slow
def test_ticks_killed_at_random_moments_send_nothing_twice_and_lose_no_run(p, cli, root, tmp_path):
    schedule_across(p, tmp_path, assistants=3, tasks=0)
    prompt_of = {}
    ledger, chance = root / "ledger.jsonl", random.Random(7)
    reports = tmp_path / "reports"

    # On a busy machine a kill may come when all is done, so they go on until one has hit a turn.
    while len(prompt_of) < 120 or not p.runs.list(status="unknown"):
        assert len(prompt_of) < 1000
        for number in range(len(prompt_of), len(prompt_of) + 12):
            task = p.tasks.schedule(f"prompt {number}", "now", assistant=f"a{number % 3}")
            prompt_of[task.id] = task.prompt
        size = ledger.stat().st_size + chance.randrange(1, 6000)
        with reports.open("ab") as stderr:
            tick = cli.start("tick", stderr=stderr)
        wait_for(lambda: ledger.stat().st_size >= size or tick.poll() is not None)  # noqa: B023
        time.sleep(chance.uniform(0, 0.01))
        tick.kill()
        tick.wait()
    cli("tick")

    received, runs = Counter(lines(tmp_path / "received")), p.runs.list(limit=None)
    assert set(received.values()) == {1}
    assert Counter(prompt_of[run.task_id] for run in runs) == Counter(prompt_of.values())
    assert {(run.status, run.reason) for run in runs} == {("ok", None), ("unknown", "carrier-died")}
    went_well = {run.id: prompt_of[run.task_id] for run in runs if run.status == "ok"}
    assert set(went_well.values()) <= set(received)
    assert {line.split()[1] for line in lines(reports) if "answered:" in line} <= set(went_well)
    assert len(events(root, "outcome")) == len(prompt_of)
    cli("ledger", "verify")


@pytest.mark.fresh
@pytest.mark.slow
def test_schedules_killed_at_random_moments_lose_nothing_that_they_reported(p, cli, tmp_path):
    bind_shell(p, tmp_path, RECORDS)
    began, chance = time.monotonic(), random.Random(11)
    cli("schedule", "not killed", "--when", "now")
    whole, reported = time.monotonic() - began, {"not killed"}

    for number in range(12):
        receipt = tmp_path / f"receipt-{number}"
        with receipt.open("wb") as stdout:
            process = cli.start("schedule", f"p{number}", "--when", "now", "--json", stdout=stdout)
        if number % 4:
            time.sleep(whole * chance.uniform(0.5, 1.1))
        else:
            wait_for(receipt.read_bytes)
        process.kill()
        process.wait()
        if receipt.read_bytes():
            reported.add(f"p{number}")
    cli("tick")

    received = Counter(lines(tmp_path / "received"))
    assert reported <= set(received)
    assert set(received.values()) == {1}
    cli("ledger", "verify")
