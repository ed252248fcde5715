"""`pactive ledger erase` from a pipe or a terminal, and beside other processes."""

import os
import pty
import subprocess

import pytest

from pactive_core import Pactive
from support.agents import lift_limits, with_recorder
from support.daemons import start_daemon_fixture, statuses  # noqa: F401
from support.histories import holding
from support.ledger import PATIENCE, events, wait_for

SECRET = "pflaumen-hütte"
ERASE = "ledger", "erase", "--text", "-"


def test_it_counts_then_erases_and_never_repeats_the_text(cli, root):
    task = Pactive(root).tasks.schedule(f"Log in with {SECRET}.", "1h")
    given = {"input": f"\ufeff{SECRET}\r\n"}
    counted = cli(*ERASE, **given)
    assert counted.stdout == f"would pause {task.id}\nWould erase text from 1 event and 0 files.\n"
    refused = cli(*ERASE, "--confirm", env={"PACTIVE_RUN_ID": "r-0000000000"}, code=None, **given)
    mistyped = cli("ledger", "erase", "--text", SECRET, "--confirm", code=None)
    assert 0 not in (refused.returncode, mistyped.returncode)
    assert holding(root, SECRET) == ["ledger.jsonl"]

    erased = cli(*ERASE, "--confirm", **given)
    assert erased.stdout == f"paused {task.id}\nErased text from 1 event and 0 files.\n"
    assert holding(root, SECRET) == []
    assert [each["selector"] for each in events(root, "erasing")] == ["text"]
    Pactive(root).tasks.schedule("Look.", "1h", name=SECRET)
    left = cli(*ERASE, "--confirm", code=1, **given)
    assert "not erased: scheduled.task.name in 1 line" in left.stderr
    for done in (counted, refused, mistyped, erased, left):
        assert SECRET not in done.stdout + done.stderr


@pytest.mark.slow
def test_a_terminal_takes_a_paste_of_several_lines_and_does_not_show_it(cli, root):
    p, key = Pactive(root), f"{SECRET}\n{'k' * 5000}\nlast line"
    p.tasks.schedule(f"Use {key}.", "1h")
    ours, theirs = pty.openpty()
    command = cli.start(*ERASE, "--confirm", stdin=theirs, stderr=subprocess.PIPE)
    assert b"It is not shown" in command.stderr.readline()
    with open(ours, "wb", closefd=False) as keyboard:
        keyboard.write(f"{key}x\x7f\r".encode())
    assert command.wait(PATIENCE) == 0
    assert p.tasks.list()[0].prompt == "Use [erased]."
    os.write(ours, b"shown again\n")
    assert os.read(ours, 100) == b"shown again\r\n"
    os.close(ours)
    os.close(theirs)


def test_a_daemon_and_a_session_go_on_and_write_no_old_text_back(
    cli, root, start_daemon, monkeypatch
):
    monkeypatch.setattr("pactive_core.ledger.projection._LEAST_BYTES_BETWEEN_SNAPSHOTS", 1)
    p, agent = with_recorder(root, None, "ops")
    lift_limits(p)
    p.memory.note(f"The key is {SECRET}.", assistant="ops")
    daemon = start_daemon(p)
    p.tasks.schedule("First.", "now", assistant="ops")
    assert statuses(root, 1) == ["ok"]
    with Pactive(root).sessions.open("chat", cwd="/") as chat:
        chat.prompted()
        p.tasks.schedule("Spoken.", "now")
        chat.settled()
        delivery = chat.take()
        assert "cache/snapshot" in holding(root, SECRET)
        cli(*ERASE, "--confirm", input=SECRET)
        chat.answer(delivery.id, "Said.")
        p.tasks.schedule("Second.", "now", assistant="ops")
        assert statuses(root, 3) == ["ok"] * 3
    daemon.stop()
    assert (agent.texts, daemon.faults) == (["First.", "Second."], [])
    assert [SECRET in each.prompt for each in agent.received] == [True, False]
    assert holding(root, SECRET) == []
    assert p.ledger.verify().ok


@pytest.mark.slow
def test_a_listener_keeps_its_health_and_does_not_write_its_last_words_back(
    root, tmp_path, start_daemon
):
    p, _ = with_recorder(root, None)
    p.assistants.enable("default", confirm=True)
    (tmp_path / "said").write_text(SECRET)
    listen = "if [ -e ran ]; then exec sleep 600; fi; touch ran; cat said >&2; exit 1"
    p.sources.add(
        "chat", assistant="default", listen=["sh", "-c", listen], cwd=tmp_path, confirm=True
    )
    start_daemon(p)
    wait_for(lambda: holding(root, SECRET))
    p.ledger.erase(text=SECRET, confirm=True)
    wait_for(lambda: p.sources.list()[0].listener.state == "running")
    assert holding(root, SECRET) == []
    p.ledger.erase(before="1d", confirm=True)
    assert p.sources.list()[0].listener.state == "running"
