"""A check and a done test mean the same, whoever carries the run."""

import threading

import pytest

from pactive_core import Answer, Arrived, Ended, Target
from support.jobs import TIMES_OUT, Result
from support.ledger import PATIENCE, events, wait_for
from support.sessions import talk


class Polled(Target):
    """Shows no answer, and only a later round learns that the turn has ended."""

    custody = "poll"

    def __init__(self):
        self.received = []

    def deliver(self, handover):
        self.received.append(handover)
        return [Arrived()]

    def poll(self, binding, run_id, memo):
        return [Ended("ended")]


def by_tick(p, agent, request):
    p.tick()
    return agent.received


def by_hand(p, agent, request):
    assert p.tasks.run("job").state == "closed"
    return agent.received


def by_daemon(p, agent, request):
    request.getfixturevalue("start_daemon")(p)
    wait_for(lambda: p.runs.list(status="closed"))
    return agent.received


def by_outbox(p, agent, request):
    p.assistants.unbind("default", confirm=True)
    if delivery := p.outbox.take():
        assert p.outbox.answer(delivery.id, "done").state == "closed"
    return [delivery] if delivery else []


def by_session(p, agent, request):
    p.assistants.unbind("default", confirm=True)
    session, received = request.getfixturevalue("session"), []

    def serve():
        if delivery := session.take():
            received.append(delivery)
            session.answer(delivery.id, "done")
        return p.runs.list(status="closed")

    wait_for(serve)
    return received


def by_polling(p, agent, request):
    p._context.adapters["polled"] = polled = Polled()
    p.assistants.bind("default", adapter="polled", confirm=True)
    p.tick()
    p.tick()
    return polled.received


DESTINATIONS = [by_tick, by_hand, by_daemon, by_outbox, by_session, by_polling]
RED = Result(0, "the build is red\n", "a warning")
CASES = {
    "work is found and done": ([1, 0], RED, "ok", None, "done check done"),
    "the agent only says so": ([1], RED, "failed", "not-done", "done check done"),
    "it was done already": ([0], RED, "noop", "already-done", "done"),
    "there is nothing to do": ([1], 1, "noop", "nothing-to-do", "done check"),
    "the check is broken": ([1], 2, "failed", "check-error", "done check"),
    "the check hangs": ([1], TIMES_OUT, "failed", "check-timeout", "done check"),
    "the done test hangs": ([1, TIMES_OUT], RED, "failed", "done-timeout", "done check done"),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("deliver", DESTINATIONS)
def test_the_tests_decide_the_outcome(p, agent, commands, root, request, deliver, case):
    done, check, status, reason, ran = CASES[case]
    commands.give("done", *done)
    commands.give("check", check)
    p.tasks.schedule("Mend", "now", name="job", check="true check", done="true done", confirm=True)

    received = deliver(p, agent, request)

    [run] = p.runs.list()
    status = "ended" if (deliver, status) == (by_polling, "ok") else status
    assert (run.status, run.reason, commands.ran) == (status, reason, ran.split())
    sent = ["| the build is red"] if ran == "done check done" else []
    assert [each.prompt.splitlines()[-1] for each in received] == sent
    assert len(events(root, "claimed")) == len(sent)


def test_no_reply_does_not_excuse_work_that_is_not_done(p, agent, commands):
    agent.reply = lambda handover: [Answer("NO_REPLY")]
    commands.give("done", Result(1, "", "no archive"))
    p.tasks.schedule("Archive", "now", name="job", done="true done", confirm=True)

    run = p.tasks.run("job")

    assert (run.status, run.reason) == ("failed", "not-done")
    assert run.detail == "its done test exits 1: no archive"


def test_take_returns_though_checks_outlast_their_tasks_interval(p, clock, commands):
    def slow():
        clock.advance("2m")
        return 1

    commands.give("check", slow, slow, slow, 1)
    p.assistants.unbind("default", confirm=True)
    for _ in range(2):
        p.tasks.schedule("Mend", "every 1m", check="true check", confirm=True)
    clock.advance("1m")

    assert p.outbox.take() is None
    assert commands.ran == ["check", "check"]


def test_run_waits_for_the_tests_that_a_session_runs(p, clock, commands, session):
    def slow():
        clock.advance("20s")
        return 0

    def serve():
        delivery = session.wait(PATIENCE)
        session.answer(delivery.id, "mended")

    commands.give("check", slow)
    commands.give("done", 1, slow)
    p.assistants.unbind("default", confirm=True)
    p.config.set("policy.quietHours", "23:00-07:00", confirm=True)
    p.tasks.schedule("Mend", "1h", name="job", check="true check", done="true done", confirm=True)
    talk(session)
    (host := threading.Thread(target=serve)).start()

    run = p.tasks.run("job")

    host.join()
    assert (run.status, run.answer) == ("ok", "mended")
