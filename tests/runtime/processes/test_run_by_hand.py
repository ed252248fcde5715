"""`pactive run`: beside a daemon, beside other assistants, and ahead of a one-off's time."""

import signal
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import pytest

from pactive_core import Answer, Ended, Pactive
from pactive_core.model.runs import checks
from pactive_core.model.runs.by_hand import fire_by_hand
from pactive_core.model.runs.finished import Finished
from support.agents import with_recorder
from support.ledger import PATIENCE, wait_for
from support.turns import RECORDS, bind_shell, lines


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"check": "true", "confirm": True}], ids=["", "check"])
def test_it_waits_for_the_answer_also_when_the_daemon_delivers(p, cli, tmp_path, options):
    bind_shell(p, tmp_path, f"sleep 0.1; {RECORDS}")
    p.config.set("policy.minIntervalSeconds", 3600, confirm=True)
    p.tasks.schedule("work", "every 1w", name="job", **options)
    daemon = cli.start("daemon")
    wait_for(lambda: p.status().daemon_running)

    answers = [cli("run", "job").stdout for _ in range(4)]

    assert answers == ["finished\n"] * 4
    assert lines(tmp_path / "received") == ["work"] * 4
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait(PATIENCE) == 0


def test_it_waits_for_a_run_whose_check_another_process_has_only_just_passed(root, clock):
    p, _ = with_recorder(root, clock)
    task = p.tasks.schedule("work", "every 1w", check="true", confirm=True)

    def check_it(change):
        run = fire_by_hand(change, change.state.tasks[task.id])
        checks.record_results(
            change, *checks.reserve(change, run), checks.Results(check=Finished(0))
        )
        return run.id

    run_id = p._context.store.change(check_it)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(Pactive(root, clock=clock).runs.wait, run_id)
        wait([waiting], timeout=0.3)
        p.tick()

    assert waiting.result().status == "ok"


def test_it_returns_the_answer_of_a_turn_that_ends_just_as_it_looks(root, clock):
    may_answer = Event()
    p, agent = with_recorder(root, clock, reply=lambda _: may_answer.wait() and [Answer("done")])
    p.tasks.schedule("work", "now")

    def end_the_turn():
        """The clock is read after the ledger, and before the sender's lock is looked at."""
        may_answer.set()
        ticking.result(PATIENCE)
        return clock()

    with ThreadPoolExecutor() as threads:
        ticking = threads.submit(p.tick)
        wait_for(lambda: agent.received)
        assert Pactive(root, clock=end_the_turn).runs.wait(agent.received[0].id).status == "ok"


@pytest.mark.parametrize(
    "call",
    [
        lambda p: p.tasks.run("job"),
        lambda p: p.tick("default"),
        lambda p: p.outbox.take("default"),
    ],
    ids=["run", "tick", "take"],
)
def test_work_for_one_assistant_does_not_call_anothers_decider(p, tmp_path, call):
    bind_shell(p, tmp_path, RECORDS)
    p.tasks.schedule("work", "now", name="job")
    p.assistants.add("other", confirm=True)
    p.assistants.enable("other", confirm=True)
    decider = ["sh", "-c", "echo paid >>decided; echo ignore 1"]
    options = {"route": "decision", "decider": decider, "cwd": tmp_path}
    p.sources.add("chat", assistant="other", confirm=True, **options)
    p.inbox.put("chat", "hello")

    call(p)
    assert lines(tmp_path / "decided") == []

    p.tick()
    assert lines(tmp_path / "decided") == ["paid"]


def test_a_one_off_keeps_its_time_until_a_run_by_hand_succeeds(root, clock):
    p, agent = with_recorder(root, clock, reply=lambda handover: [Ended("failed", "exit-1")])
    task = p.tasks.schedule("renew the certificate", "2027-06-01T09:00", name="job")

    assert p.tasks.run("job").status == "failed"
    assert p.tasks.get("job").next_due_at == task.next_due_at

    agent.reply = lambda handover: [Answer("done")]
    assert p.tasks.run("job").status == "ok"
    assert p.tasks.list() == []


def test_an_empty_answer_is_not_the_success_that_ends_a_one_off(root, clock):
    p, _ = with_recorder(root, clock, reply=lambda handover: [Answer("", detail="not logged in")])
    task = p.tasks.schedule("renew", "2027-06-01T09:00", name="job")

    assert p.tasks.run("job").reason == "empty"
    assert p.tasks.get("job").next_due_at == task.next_due_at


def test_a_one_off_whose_run_by_hand_failed_comes_at_its_time(root, clock):
    p, agent = with_recorder(root, clock, reply=lambda handover: [Ended("failed", "exit-1")])
    task = p.tasks.schedule("renew", "2027-06-01T09:00", name="job")
    p.tasks.run("job")

    clock.set(task.next_due_at)
    p.tick()

    assert (agent.texts, p.tasks.list()) == (["renew", "renew"], [])


def test_a_one_off_ends_when_the_retry_of_its_run_by_hand_succeeds(root, clock):
    replies = iter([Ended("failed", "exit-1"), Answer("done")])
    p, _ = with_recorder(root, clock, reply=lambda handover: [next(replies)])
    p.tasks.schedule("renew", "2027-06-01T09:00", name="job", retries=1, confirm=True)
    p.tasks.run("job")

    clock.advance("5m")
    p.tick()

    assert ([run.status for run in p.runs.list()], p.tasks.list()) == (["ok", "failed"], [])


def test_a_one_off_keeps_its_time_if_its_check_finds_nothing_to_do_yet(root, clock):
    p, _ = with_recorder(root, clock)
    task = p.tasks.schedule("renew", "2027-06-01T09:00", name="job", check="false", confirm=True)

    assert p.tasks.run("job").reason == "nothing-to-do"
    assert p.tasks.get("job").next_due_at == task.next_due_at
