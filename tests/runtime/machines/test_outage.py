"""A machine that loses the database sends nothing, and reports its turns once that is back."""

import threading
from datetime import timedelta

import pytest

from pactive_core import Answer, Arrived, LedgerUnreachable
from pactive_core.runtime.dispatch import delivery, orphans, reporting
from support.ledger import PATIENCE, wait_for
from support.machines import meanwhile, types_of
from support.turns import RECORDS, bind_shell, lines

pytestmark = pytest.mark.slow

WHOLE = ["triggered", "claimed", "delivered", "answered", "outcome"]
UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"


def tries_again(machine, times=3):
    """Returns once the machine has been refused that many more connections."""
    enough = machine.line.refused + times
    wait_for(lambda: machine.line.refused >= enough)


def has_closed(p):
    return any(run.status for run in p.runs.list())


@pytest.mark.parametrize("sender", ["tick", "daemon"])
def test_a_turn_that_ends_while_the_server_is_down_is_reported(
    server, postgres, start_daemon, monkeypatch, sender
):
    monkeypatch.setattr(reporting, "RETRY_SECONDS", 0)
    bind_shell(server.p, server.home, f"{RECORDS}; {UNTIL_GO}; touch ended")
    server.p.tasks.schedule("Work", "now")
    with meanwhile(server.p.tick if sender == "tick" else lambda: start_daemon(server.p)):
        wait_for(lambda: lines(server.home / "received"))
        with postgres.stopped(crash=True):
            (server.home / "go").touch()
            wait_for((server.home / "ended").exists)
            tries_again(server, 6)
    reader = server.open()
    wait_for(lambda: has_closed(reader))
    assert (reader.runs.get("last").answer, types_of(reader, "last")) == ("finished", WHOLE)
    assert lines(server.home / "received") == ["Work"]


def test_a_turn_goes_on_past_a_report_that_cannot_be_made_yet(server, laptop):
    def turn(handover):
        server.line.cut()
        yield Arrived()
        yield Answer("x" * 100_000)  # It needs a stored file.
        server.line.is_up = True

    server.agent.reply = turn
    server.bind()
    server.p.tasks.schedule("Work", "now")
    server.p.tick()
    assert (len(laptop.p.runs.get("last").answer), types_of(laptop.p, "last")) == (100_000, WHOLE)


def test_waiting_for_the_database_counts_toward_no_timeout(server, laptop, monkeypatch):
    monkeypatch.setattr(delivery, "_STOP_SECONDS", 1)
    monkeypatch.setattr(orphans, "_TIMEOUT_GRACE", timedelta(seconds=1))
    server.agent.reply = lambda handover: server.line.cut() or [Answer("done")]
    server.bind()
    server.p.tasks.schedule("Work", "now", timeout="1s")
    with meanwhile(server.p.tick):
        wait_for(lambda: server.agent.received)
        claim = laptop.p.runs.get("last").steps[1]
        wait_for(lambda: laptop.p.now() > claim.deadline + timedelta(seconds=2))
        laptop.p.tick()
        store, now = server.p._context.store, laptop.p.now()
        wait_for(lambda: not orphans._is_frozen(store, claim, now, commands=1))
        server.line.is_up = True
    assert (laptop.p.runs.get("last").status, types_of(laptop.p, "last")) == ("ok", WHOLE)


def test_a_daemon_sends_nothing_without_the_database_and_goes_on_by_itself(
    server, laptop, start_daemon
):
    server.bind()
    with server.line.down():
        daemon = start_daemon(server.p)
        laptop.p.tasks.schedule("Work", "now")
        wait_for(lambda: daemon.faults)
        tries_again(server)
        assert server.agent.received == []
    wait_for(lambda: has_closed(laptop.p))
    assert server.agent.texts == ["Work"]
    assert [type(fault) for fault in daemon.faults] == [LedgerUnreachable]


def test_a_daemon_that_is_stopped_without_the_database_hands_over_the_answer(
    server, start_daemon, monkeypatch
):
    monkeypatch.setattr("pactive_core.runtime.daemon.STOP_SECONDS", 0.1)
    server.agent.reply = lambda handover: server.line.cut() or [Answer("paid for")]
    server.bind()
    server.p.tasks.schedule("Work", "now")
    daemon = start_daemon(server.p)
    tries_again(server, 6)
    daemon.stop()
    assert [*daemon.faults[-1].unrecorded.values()] == ["paid for"]
    server.line.is_up = True
    wait_for(lambda: has_closed(server.p))


def test_an_answer_whose_commit_was_in_doubt_is_recorded_once(server, laptop):
    server.agent.reply = lambda handover: [Answer("done", {"totalTokens": 7})]
    server.bind()
    server.p.tasks.schedule("Work", "now")
    server.line.lose_the_answer_to("answered")
    with meanwhile(server.p.tick):
        wait_for(lambda: server.line.lost_answers)
        laptop.p.tasks.schedule("Later", "1h")
        server.line.is_up = True
    assert types_of(laptop.p, "last") == WHOLE


def test_a_claim_whose_commit_was_in_doubt_is_given_back_and_sent_once(server, laptop):
    server.bind()
    task = server.p.tasks.schedule("Work", "now")
    server.line.lose_the_answer_to("claimed")
    with pytest.raises(LedgerUnreachable):
        server.p.tick()
    assert server.agent.received == []
    server.line.is_up = True
    wait_for(lambda: "released" in types_of(laptop.p, "last"))
    assert laptop.p.runs.get("last").steps[-1].reason == "given-back"
    assert (server.p.tasks.run(task).status, server.agent.texts) == ("ok", ["Work"])


def test_a_take_whose_commit_was_in_doubt_gives_its_run_back(server, laptop):
    server.p.tasks.schedule("Work", "now")
    server.line.lose_the_answer_to("claimed")
    with pytest.raises(LedgerUnreachable):
        server.p.outbox.take()
    assert laptop.p.outbox.take() is None
    server.line.is_up = True
    wait_for(lambda: "released" in types_of(laptop.p, "last"))
    assert laptop.p.outbox.take().text == "Work"


def test_a_reply_that_was_begun_in_doubt_and_never_sent_is_tried_again(server, laptop):
    laptop.bind()
    laptop.p.assistants.enable("default", confirm=True)
    laptop.p.config.set("policy.debounceSeconds", 0, confirm=True)
    reply = {"reply": ["touch", "told"], "cwd": server.home}
    server.p.sources.add("feed", assistant="default", allow=["tools"], confirm=True, **reply)
    laptop.p.inbox.put("feed", "Hello", mention=True)
    laptop.p.tick()
    server.line.lose_the_answer_to("replying")
    with pytest.raises(LedgerUnreachable):
        server.p.tick()
    server.line.is_up = True
    server.p.tick()
    [end] = laptop.p.ledger.events(types=["replied"])
    assert (end.status, end.retry, (server.home / "told").exists()) == ("failed", True, False)


def test_a_report_waits_for_as_long_as_its_loop_goes_on(server, laptop, monkeypatch):
    monkeypatch.setattr(reporting, "RETRY_SECONDS", 0)
    with server.p.deliveries() as deliveries:
        server.p.tasks.schedule("First", "now")
        first = next(deliveries)
        server.line.cut()
        with meanwhile(lambda: server.p.outbox.answer(first, "done")):
            tries_again(server, 6)
            server.line.is_up = True
        server.p.tasks.schedule("Second", "now")
        second = next(deliveries)
        deliveries.stop()
        with server.line.down(), pytest.raises(LedgerUnreachable):
            server.p.outbox.answer(second, "done")
    assert laptop.p.runs.get(first).answer == "done"


@pytest.mark.parametrize("in_doubt", [False, True])
def test_a_notice_that_went_out_is_recorded_as_sent(server, laptop, in_doubt):
    server.bind()
    command = ["sh", "-c", f"echo sent >>told; {UNTIL_GO}"]
    server.p.notify.set(command, cwd=server.home, confirm=True)
    server.p.tasks.schedule("Work", "now")
    with meanwhile(server.p.tick):
        wait_for(lambda: lines(server.home / "told"))
        server.line.lose_the_answer_to("notified") if in_doubt else server.line.cut()
        (server.home / "go").touch()
        tries_again(server)
        server.line.is_up = True
    told = [event.type for event in laptop.p.ledger.events() if event.type.startswith("notif")]
    assert told == ["notifySet", "notifying", "notified"]


@pytest.mark.parametrize("in_doubt", [False, True])
def test_a_session_repeats_its_report_and_it_is_recorded_once(server, laptop, in_doubt):
    server.p.tasks.schedule("Work", "now")
    with laptop.p.sessions.open() as session:
        run = session.take()
        laptop.line.lose_the_answer_to("answered") if in_doubt else laptop.line.cut()
        with pytest.raises(LedgerUnreachable):
            session.answer(run, "done")
        server.p.tick()
        laptop.line.is_up = True
        session.answer(run, "done")
    assert types_of(server.p, run) == WHOLE


def test_a_session_waits_out_a_lost_database_and_a_claim_in_doubt(server, laptop):
    taken, is_back = [], threading.Event()
    with laptop.p.sessions.open() as session:
        laptop.line.lose_the_answer_to("claimed")
        with meanwhile(lambda: taken.append((session.wait(PATIENCE), is_back.is_set()))):
            server.p.tasks.schedule("Work", "now")
            tries_again(laptop, 1)
            is_back.set()
            laptop.line.is_up = True
        [(run, was_back)] = taken
        session.answer(run, "done")
    assert (was_back, server.p.runs.get(run).status, laptop.line.lost_answers) == (True, "ok", 1)


def test_a_listeners_event_whose_commit_was_in_doubt_is_taken_once(server, laptop, start_daemon):
    says = f"""{UNTIL_GO}; echo '{{"text":"One"}}'; echo '{{"id":"2","text":"Two"}}'; sleep 600"""
    listen = {"listen": ["sh", "-c", says], "cwd": server.home, "confirm": True}
    server.p.sources.add("feed", assistant="default", **listen)
    start_daemon(server.p)
    wait_for(lambda: server.p.sources.get("feed").listener.state == "running")
    server.line.lose_the_answer_to("triggered")
    (server.home / "go").touch()
    tries_again(server)
    server.line.is_up = True
    wait_for(lambda: server.p.sources.get("feed").listener.state == "running")
    wait_for(lambda: len(laptop.p.runs.list()) >= 2)
    assert laptop.p.sources.get("feed").counts["accepted"] == 2


def test_a_request_outlasts_a_lost_database_and_is_approved_from_another_machine(server, laptop):
    def turn(handover):
        return [Answer(server.p.as_agent(run_id=handover.id).approvals.ask("Bash", {}).state)]

    server.agent.access_levels, server.agent.reply = ("ask",), turn
    server.p.assistants.bind("default", adapter="agent", access="ask", confirm=True)
    server.p.tasks.schedule("Work", "now")
    with meanwhile(server.p.tick):
        [request] = wait_for(laptop.p.approvals.list)
        with server.line.down():
            laptop.p.approvals.approve(request.id, confirm=True)
            tries_again(server, 8)
    assert laptop.p.runs.get("last").answer == "approved"
