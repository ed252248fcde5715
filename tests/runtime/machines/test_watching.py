"""Following a run from any machine, also while the database is lost."""

import threading

import pytest

from pactive_core import Answer, Arrived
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
