"""A session among threads and other processes."""

import fcntl
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pactive_core import InvalidValue, LedgerDamaged, Pactive, UnknownAssistant
from pactive_core.ledger.files.watch import FileWatch
from pactive_core.ledger.root import Root
from support.histories import append
from support.ledger import PATIENCE, events, wait_for
from support.sessions import ask_for, begin_turn, carry, outcome, talk

HOLDS_A_TURN = """
import sys
from pactive_core import Pactive
session = Pactive(sys.argv[1]).sessions.open("chat")
session.arrived(run := session.take().id)
print(run, flush=True)
sys.stdin.read()
"""

WOKEN = 25
"""Seconds, and fewer than the 30 after which a session looks by itself."""


@pytest.fixture
def p(root):
    """On the real clock."""
    return Pactive(root)


@pytest.fixture
def start():
    """Runs a call on another thread."""
    with ThreadPoolExecutor(8) as pool:
        yield pool.submit


def test_the_first_session_of_a_state_root_may_ask_for_default_by_name(p, open_session):
    open_session(assistant="default")
    assert [each.assistant for each in p.sessions.list()] == ["default"]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"assistant": "nobody"}, UnknownAssistant),
        ({"id": ""}, InvalidValue),
        ({"host": " "}, InvalidValue),
        ({"cwd": "/a\0b"}, InvalidValue),
    ],
)
def test_a_session_that_is_refused_creates_nothing(p, root, options, error):
    with pytest.raises(error):
        p.sessions.open(**options)
    assert not root.exists()


def test_of_threads_that_take_at_once_one_gets_the_run(p, session, start):
    p.tasks.schedule("Check", "now")
    takes = [start(session.take) for _ in range(8)]
    assert sum(each.result() is not None for each in takes) == 1


def test_wait_returns_a_run_when_its_time_comes(p, session):
    task = p.tasks.schedule("Check", "1s")
    assert session.wait(PATIENCE).task_id == task.id
    assert p.now() >= task.next_due_at


def test_wait_wakes_for_what_another_writes(root, session, start):
    waiting = start(session.wait, PATIENCE)
    wait_for(lambda: session.wake_at)
    task = Pactive(root).tasks.schedule("Check", "now")
    assert waiting.result(WOKEN).task_id == task.id


def test_wait_wakes_when_the_draft_is_gone(p, root, session, start):
    session.show(input_pending=True)
    task = p.tasks.schedule("Check", "now")
    waiting = start(session.wait, PATIENCE)
    wait_for(lambda: events(root, "queued"))
    session.show()
    assert waiting.result(WOKEN).task_id == task.id


def test_wait_notices_a_draft_that_goes_just_after_its_look(p, session, monkeypatch):
    session.show(input_pending=True)
    p.tasks.schedule("Check", "now")
    take, sleeps = session.take, []
    monkeypatch.setattr(session, "take", lambda: (take(), session.show())[0])
    monkeypatch.setattr(FileWatch, "wait", lambda self, seconds, _: sleeps.append(seconds) or [])
    assert session.wait(PATIENCE)
    assert max(sleeps) < 1


def test_wait_ends_when_the_session_is_closed(session, start):
    waiting = start(session.wait, PATIENCE)
    wait_for(lambda: session.wake_at)
    session.close()
    assert waiting.result(WOKEN) is None


def test_a_wait_with_nothing_to_do_looks_only_at_its_start_and_its_end(session, monkeypatch):
    take, looks = session.take, []
    monkeypatch.setattr(session, "take", lambda: looks.append(take()))
    assert session.wait(0.2) is None
    assert len(looks) <= 3


@pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_NOFILE)[0] <= 1024, reason="few files")
def test_a_watch_takes_the_high_descriptors_of_a_large_program(root):
    reading, writing = os.pipe()
    high = fcntl.fcntl(reading, fcntl.F_DUPFD, 1024)
    try:
        os.write(writing, b"x")
        assert FileWatch(Root(root)).wait(5, [high]) == [high]
    finally:
        for fd in reading, writing, high:
            os.close(fd)


def test_a_conversation_that_is_open_twice_is_served_where_the_person_last_was(p, open_session):
    p.config.set("policy.minIntervalSeconds", 0, confirm=True)
    first, second = open_session("chat"), open_session("chat")
    p.tasks.schedule("one", "now")
    assert (carry(first), carry(second)) == (None, "one")
    ask_for(first, "two", "now")
    assert (carry(second), carry(first)) == (None, "two")
    first.close()
    p.tasks.schedule("three", "now")
    assert carry(second) == "three"


def test_closing_the_copy_that_was_left_behind_leaves_the_conversation_open(p, open_session):
    first, _ = open_session("chat"), open_session("chat")
    first.close()
    assert [each.id for each in p.sessions.list()] == ["chat"]


def test_a_session_follows_its_assistant_through_a_rename(p, open_session):
    p.assistants.add("ops", confirm=True)
    first, _ = open_session("chat", assistant="ops"), open_session("chat", assistant="ops")
    p.assistants.rename("ops", "builds", confirm=True)
    talk(first)
    assert p.sessions.list()[0].assistant == "builds"


def test_a_killed_holder_leaves_no_session_and_an_unknown_run(p, root, open_session):
    p.tasks.schedule("Check", "now")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDS_A_TURN, root], **pipes) as host:
        run = host.stdout.readline().strip()
        assert (p.tick().events, len(p.sessions.list())) == ((), 1)
        host.kill()
    assert p.sessions.list() == []
    assert open_session("chat").take() is None
    assert outcome(p, run) == ("unknown", "carrier-died")
    assert [each["reason"] for each in events(root, "sessionClosed")] == ["host-died"]


def test_a_run_by_hand_goes_into_the_session_past_the_guards_that_it_may_pass(p, session, start):
    task = p.tasks.schedule("Check", "every 1h")
    for answer in ("Once", "Within the interval"):
        running = start(p.tasks.run, task.id)
        session.answer(session.wait(PATIENCE).id, answer)
        assert running.result(WOKEN).answer == answer


def test_a_run_by_hand_says_at_once_what_holds_it(p, session):
    task = p.tasks.schedule("Check", "every 1h")
    session.show(input_pending=True)
    assert p.tasks.run(task.id).reason == "input-pending"
    p.config.set("policy.hourlyLimit", 0, confirm=True)
    assert p.tasks.run(task.id).reason == "hourly-limit"


def test_a_run_by_hand_that_was_left_waiting_obeys_every_guard_later(root, clock):
    p = Pactive(root, clock=clock)
    p.config.set("policy.quietHours", "00:00-07:00", confirm=True)
    with p.sessions.open() as session:
        session.show(busy=True)
        run = p.tasks.run(p.tasks.schedule("Check", "1d").id)
        clock.advance("1m")
        session.show()
        assert (session.take(), p.why(run.id).reason) == (None, "quiet-hours")


def test_a_session_outlives_a_repair_and_sends_nothing_twice(p, root, session):
    p.config.set("policy.minIntervalSeconds", 0, confirm=True)
    p.tasks.schedule("before", "now")
    run = begin_turn(session).id
    append(root, b"garbage\n")
    with pytest.raises(LedgerDamaged):
        session.settled()
    p.ledger.repair(confirm=True)
    session.settled()
    assert outcome(p, run) == ("unknown", "repair")
    p.tasks.schedule("after", "now")
    assert carry(session) is None
    p.resume()
    assert (carry(session), carry(session)) == ("after", None)
    assert p.ledger.verify().findings == ()


def test_a_session_whose_opening_a_repair_dropped_opens_again(p, root, session):
    talk(session)
    ledger = root / "ledger.jsonl"
    ledger.write_bytes(ledger.read_bytes().replace(b'"sessionOpened"', b"garbage"))
    p.ledger.repair(confirm=True)
    session.take()
    assert [each.id for each in p.sessions.list()] == ["chat"]


def test_the_next_conversation_of_a_host_inherits_its_tasks(p, tmp_path):
    def open_in(pid, id):
        return p.sessions.open_for_process(pid, id, host="claude", cwd=str(tmp_path))

    ask_for(open_in(os.getpid(), "first"), "Stretch", "now")
    open_in(os.getpid(), "cleared")
    cleared = open_in(os.getpid(), "cleared again")
    talk(other_window := open_in(os.getppid(), "other"))
    assert (carry(other_window), carry(cleared)) == (None, "Stretch")


def test_a_round_closes_a_hook_sessions_run_only_once_that_session_has_gone(p, tmp_path):
    def open_as(id):
        return p.sessions.open_for_process(os.getpid(), id, host="claude", cwd=str(tmp_path))

    p.tasks.schedule("Stretch", "now")
    run = open_as("first").take()
    p.tick()
    assert p.runs.get(run).state == "in-flight"
    open_as("cleared")
    p.tick()
    assert outcome(p, run) == ("unknown", "session-closed")
