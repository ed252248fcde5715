"""A state root that is moved, deleted or replaced under the processes that use it."""

import json
import shutil
import subprocess
import threading

import pytest

from pactive_core import Answer, LedgerGone, Pactive
from support.agents import with_recorder
from support.cli import PACTIVE
from support.daemons import Running
from support.ledger import PATIENCE, events, wait_for
from support.turns import HANGS, alive, bind_shell, started
from support.upgrades import WAITS

GONE = "was moved, deleted or replaced"


def move(root):
    root.rename(root.with_name("moved"))


def delete(root):
    move(root)  # First, or a process that still writes there may make `rmtree` fail.
    shutil.rmtree(root.with_name("moved"))


def replace_with_a_copy(root):
    move(root)
    shutil.copytree(root.with_name("moved"), root)


def replace_with_an_empty_folder(root):
    move(root)
    root.mkdir()


def files(root):
    return root.exists() and {each: each.is_dir() or each.read_bytes() for each in root.rglob("*")}


def test_the_daemon_fails_and_prints_the_answer_and_nothing_makes_the_root(p, cli, root, tmp_path):
    script = f"{WAITS}; {PACTIVE} schedule more --when 1h 2>agent-was-told; true"
    bind_shell(p, tmp_path, script)
    listen = ["sh", "-c", "echo $$ >>pids; exec sleep 600"]
    p.sources.add("chat", listen=listen, assistant="default", cwd=tmp_path, confirm=True)
    p.tasks.schedule("x", "now")
    daemon = cli.start("daemon", stderr=subprocess.PIPE, text=True)
    children = started(tmp_path)
    [claim] = events(root, "claimed")

    delete(root)
    (tmp_path / "go").touch()

    said = daemon.communicate(timeout=PATIENCE)[1]
    assert (daemon.returncode, root.exists(), alive(children)) == (1, False, [])
    assert said.startswith(f"error: the state root {root} {GONE}")
    assert said.endswith(f"{claim['runId']} answered, which could not be recorded: finished\n")
    assert GONE in (tmp_path / "agent-was-told").read_text()


def test_a_tick_in_mid_turn_writes_nothing_to_another_root(p, cli, root, tmp_path):
    bind_shell(p, tmp_path, WAITS)
    p.tasks.schedule("x", "now")
    tick = cli.start("tick", "--json", stderr=subprocess.PIPE)
    started(tmp_path, 1)

    replace_with_a_copy(root)
    before = events(root)
    (tmp_path / "go").touch()

    error = json.loads(tick.communicate(timeout=PATIENCE)[1])["error"]
    assert (tick.returncode, error["code"], events(root)) == (1, "ledger_gone", before)
    assert [*error["unrecorded"].values()] == ["finished"]


@pytest.mark.parametrize("lose", [move, delete, replace_with_a_copy, replace_with_an_empty_folder])
def test_the_daemon_wakes_and_stops_a_long_turn(p, root, tmp_path, monkeypatch, lose):
    monkeypatch.setattr("pactive_core.runtime.daemon.STOP_SECONDS", 0)
    bind_shell(p, tmp_path, f"exec env -i sh -c '{HANGS}'")  # No variable gives it away.
    p.tasks.schedule("x", "now")
    running = Running(p)
    agents = started(tmp_path)

    lose(root)
    ledger = files(root) and events(root)
    running.thread.join(PATIENCE)

    assert not running.thread.is_alive()
    with pytest.raises(LedgerGone, match=GONE):
        running.stop()
    assert (alive(agents), files(root) and events(root)) == ([], ledger)


def test_a_turn_that_outlives_the_daemon_writes_nothing_to_another_root(root, monkeypatch):
    monkeypatch.setattr("pactive_core.runtime.daemon.STOP_SECONDS", 0)
    (p, agent), may_end, turns = with_recorder(root, None), threading.Event(), []

    def turn(handover):
        turns.append(threading.current_thread())
        may_end.wait(PATIENCE)
        return [Answer("late")]

    agent.reply = turn
    p.tasks.schedule("x", "now")
    running = Running(p)
    wait_for(lambda: turns)
    replace_with_a_copy(root)
    before = events(root)
    with pytest.raises(LedgerGone):
        running.stop()

    may_end.set()
    turns[0].join(PATIENCE)

    assert events(root) == before


@pytest.mark.parametrize("lose", [delete, replace_with_an_empty_folder])
def test_a_handle_that_has_seen_a_ledger_begins_no_other(p, root, tmp_path, lose):
    session = p.sessions.open(cwd=tmp_path)
    lose(root)
    before = files(root)

    for call in (p.tick, p.tasks.list, p.pause, session.take, p.daemon().run, session.close):
        with pytest.raises(LedgerGone):
            call()

    assert files(root) == before
    Pactive(root).tasks.schedule("afresh", "1h")
    assert [task.prompt for task in p.tasks.list()] == ["afresh"]
