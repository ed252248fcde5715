"""What goes on while a turn runs."""

import json
import shlex
from datetime import timedelta

import pytest

from pactive_core import Pactive
from support.cli import PACTIVE
from support.ledger import PATIENCE, wait_for
from support.turns import HANGS, RECORDS, alive, bind_shell, lines, started


def test_schedule_returns_while_a_ten_minute_delivery_runs(p, cli, tmp_path):
    bind_shell(p, tmp_path, HANGS)
    p.tasks.schedule("long", "now")
    cli.start("tick")
    agents = started(tmp_path)

    task = cli.json("schedule", "meanwhile", "--when", "1h")

    assert p.tasks.get(task["id"]).prompt == "meanwhile"
    assert alive(agents) == agents
    assert [run.state for run in p.runs.list()] == ["in-flight"]


def test_a_turn_longer_than_its_interval_never_overlaps_itself(p, cli, root, clock, tmp_path):
    clock.set(p.now() - timedelta(seconds=30))
    ahead = Pactive(root, clock=clock)
    bind_shell(p, tmp_path, HANGS)
    ahead.tasks.schedule("poll", "every 20s")
    cli.start("tick")
    started(tmp_path)

    for _ in range(5):
        clock.advance("1m")
        ahead.tick()

    assert lines(tmp_path / "received") == ["poll"]
    assert [run.state for run in ahead.runs.list()] == ["in-flight"]


@pytest.mark.slow
def test_twenty_hung_targets_do_not_hold_up_another_assistant(p, cli, tmp_path):
    for number in range(20):
        bind_shell(p, tmp_path, HANGS, f"hung{number}")
        p.tasks.schedule("hang", "now", assistant=f"hung{number}")
    bind_shell(p, tmp_path, RECORDS, "ops")
    for prompt in ("one", "two"):
        p.tasks.schedule(prompt, "now", assistant="ops")

    tick = cli.start("tick")
    hung = started(tmp_path, 40)

    wait_for(lambda: len(p.runs.list(assistant="ops", status="ok")) == 2)
    assert alive(hung) == hung
    tick.terminate()
    tick.wait(PATIENCE)
    assert alive(hung) == []
    assert len(p.runs.list(status="interrupted", limit=None)) == 20


def test_an_agent_may_call_pactive_inside_its_own_turn(p, tmp_path):
    pactive = shlex.quote(PACTIVE)
    script = f"{pactive} tick && {pactive} schedule again --when 1h && {pactive} runs --json"
    bind_shell(p, tmp_path, script, "ops")
    task = p.tasks.schedule("go", "now", assistant="ops")

    run = p.tasks.run(task.id)

    assert run.status == "ok", run.detail
    assert [(seen["id"], seen["state"]) for seen in json.loads(run.answer)] == [
        (run.id, "in-flight")
    ]
    [made] = p.tasks.list()
    assert (made.prompt, made.assistant, made.by_agent) == ("again", "ops", True)
