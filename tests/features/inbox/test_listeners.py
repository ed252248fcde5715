"""Real listeners, under a real daemon."""

import mailbox
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from pactive_core import Pactive
from support.agents import lift_limits, program
from support.daemons import start_daemon_fixture  # noqa: F401
from support.ledger import events, wait_for
from support.outbox import turn

EXAMPLES = Path(__file__).parents[3] / "examples" / "listeners"


@pytest.fixture
def p(root, monkeypatch):
    for name in "connection.FIRST_WAIT_SECONDS", "listeners.HELD_SECONDS":
        monkeypatch.setattr(f"pactive_core.features.inbox.jobs.{name}", 0.02)
    pactive = Pactive(root)
    lift_limits(pactive)
    pactive.assistants.add("ops", confirm=True)
    pactive.assistants.enable("ops", confirm=True)
    return pactive


def add(p, command, **options):
    p.sources.add("in", assistant="ops", listen=command, confirm=True, **options)


def listener(p, state, unlike=None):
    def health():
        found = p.sources.get("in").listener
        return found if found.state == state and (unlike is None or found.pid != unlike) else None

    return wait_for(health)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_listener_loses_and_doubles_nothing_when_it_or_its_daemon_is_killed(p, cli, tmp_path):
    box = mailbox.Maildir(tmp_path / "box")
    add(p, [sys.executable, "-S", EXAMPLES / "maildir.py", tmp_path / "box"])
    assert "no-daemon" in p.status().reasons

    def deliver(number):
        box.add(f"Subject: Disk\n\nevent {number}")
        wait_for(lambda: p.sources.get("in").counts.get("accepted") == number)

    daemon = cli.start("daemon")
    deliver(1)
    first = listener(p, "running").pid
    os.kill(first, signal.SIGKILL)
    deliver(2)
    second = listener(p, "running", unlike=first)
    assert (second.restarts, second.detail) == (1, "it exits -9")

    daemon.kill()
    daemon.wait()
    daemon = cli.start("daemon")
    third = listener(p, "running", unlike=second.pid).pid
    deliver(3)
    daemon.terminate()

    assert daemon.wait(60) == 0
    assert has_ended(second.pid)
    assert has_ended(third)
    got = [prompt.splitlines()[-1] for prompt in iter(lambda: turn(p), None)]
    assert got == [f"| event {number}" for number in (1, 2, 3)]


def test_a_full_source_holds_its_listener_and_refuses_nothing(p, tmp_path, start_daemon):
    source = """
        import time
        print("a banner")
        for n in range(5):
            print('{"text": "event %d"}' % n, flush=True)
        time.sleep(600)
    """
    add(p, program(tmp_path, source), max_waiting=2)
    start_daemon(p)
    listener(p, "held")
    got = [wait_for(lambda: turn(p)).splitlines()[-1] for _ in range(5)]
    assert got == [f"| event {number}" for number in range(5)]
    assert (p.sources.get("in").counts, listener(p, "running").bad_lines) == ({"accepted": 5}, 1)


def test_chatter_that_does_not_fit_holds_up_no_mention(p, tmp_path, start_daemon):
    source = """
        import time
        print('{"text": "chatter"}\\n' * 12 + '{"text": "help", "mention": true}', flush=True)
        time.sleep(600)
    """
    add(p, program(tmp_path, source), max_waiting=10, route="decision", decider="false")
    start_daemon(p)
    assert wait_for(lambda: turn(p)).endswith("| help")
    assert p.sources.get("in").counts["full"] == 3


def test_a_daemon_that_stops_takes_its_decider_with_it(p, tmp_path, start_daemon, monkeypatch):
    monkeypatch.setattr("pactive_core.runtime.daemon.STOP_SECONDS", 0)
    decider = ["sh", "-c", "read question; echo $$ >new; mv new pid; exec sleep 600"]
    add(p, None, route="decision", decider=decider, cwd=tmp_path)
    p.inbox.put("in", "hi")
    daemon = start_daemon(p)
    wait_for((tmp_path / "pid").exists)
    daemon.stop()
    assert has_ended(int((tmp_path / "pid").read_text()))
    assert p.sources.get("in").counts == {"accepted": 1}


def test_a_listener_follows_its_source(p, start_daemon):
    start_daemon(p)
    add(p, "sleep 600")
    pid = listener(p, "running").pid
    for change in (
        lambda: p.sources.edit("in", listen="sleep 601", confirm=True),
        lambda: p.sources.pause("in", confirm=True),
    ):
        change()
        wait_for(lambda pid=pid: has_ended(pid))
        p.sources.resume("in", confirm=True)
        pid = listener(p, "running", unlike=pid).pid
    p.sources.remove("in", confirm=True)
    wait_for(lambda: has_ended(pid))


def test_one_that_keeps_failing_shows_why_without_its_secret_or_a_line_in_the_ledger(
    p, root, tmp_path, start_daemon
):
    (tmp_path / "env").write_text("BOT_TOKEN=made-up-0123456789\n")
    add(p, ["sh", "-c", 'echo "bad $BOT_TOKEN" >&2; exit 3'], env_file=tmp_path / "env")
    before = events(root)
    start_daemon(p)
    wait_for(lambda: p.sources.get("in").listener.restarts >= 3)
    assert listener(p, "restarting").detail == "it exits 3: bad [BOT_TOKEN]"
    wait_for(lambda: "listener-down" in p.status().reasons)
    assert events(root) == before


def test_a_mailbox_offers_its_mail_again_and_none_is_taken_twice(p, tmp_path, start_daemon):
    box = mailbox.Maildir(tmp_path / "mail")
    box.add("From: Alerts <Alerts@example.com>\nSubject: Disk\nMessage-ID: <1@x>\n\nIt is full\n")
    for header in b"From: a@", b'From: "', b"From: \xff", b"Content-Type: text/plain; charset=idna":
        box.add(header + b"\nMessage-ID: <>\n\nBuy now \xff\n")
    command = [sys.executable, "-S", EXAMPLES / "maildir.py", tmp_path / "mail"]
    add(p, command, senders=["alerts@example.com"])
    start_daemon(p)
    assert wait_for(lambda: turn(p)).endswith("| Subject: Disk\n| \n| It is full")
    os.kill(listener(p, "running").pid, signal.SIGKILL)
    wait_for(lambda: p.sources.get("in").counts.get("repeated"))
    assert turn(p) is None
    assert p.sources.get("in").counts["sender"] >= 4
