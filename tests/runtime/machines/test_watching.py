"""Following and answering a run from any machine, also while the database is lost."""

import threading

import pytest

from pactive_core import Answer, Arrived, Pactive
from support.ledger import PATIENCE, wait_for
from support.machines import meanwhile

pytestmark = pytest.mark.slow


def test_a_watch_outlasts_a_lost_database_and_names_the_runs_machine(server, laptop):
    may_end, seen = threading.Event(), []

    def turn(handover):
        yield Arrived()
        may_end.wait(PATIENCE)
        yield Answer("done")

    server.agent.reply = turn
    server.bind()
    server.p.tasks.schedule("Work", "now")
    with meanwhile(server.p.tick):
        wait_for(lambda: laptop.p.runs.list(status="in-flight"))
        with meanwhile(lambda: [seen.append(each) for each in laptop.p.runs.watch()]):
            wait_for(lambda: seen)
            with laptop.line.down():
                wait_for(lambda: laptop.line.refused >= 3)
            may_end.set()

    assert (seen[-1].answer, {run.other_machine for run in seen}) == ("done", {server.id})
    assert server.p.runs.report("last").other_machine is None


def test_a_reply_needs_the_adapter_only_on_the_runs_machine(server, laptop):
    server.agent.resumes = True
    server.agent.reply = lambda handover: [Arrived(conversation="c-1"), Answer("done")]
    server.bind()
    run = server.p.tasks.run(server.p.tasks.schedule("Work", "1h"))
    with Pactive(laptop.p.state_dir) as without_it:
        without_it.runs.reply(run, "More", wait=False)
    server.p.tick()
    assert [each.conversation for each in server.agent.received] == [None, "c-1"]
