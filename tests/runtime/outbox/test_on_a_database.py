"""Workers on PostgreSQL outlast a lost database, and are given up after a while without them."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from pactive_core import LedgerUnreachable, Pactive
from support.deliveries import in_a_turn, waiting, with_users
from support.ledger import PATIENCE, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def p(root, database):
    with Pactive(root, database=database) as made:
        yield made


@pytest.fixture
def other(tmp_path, database):
    """Another machine."""
    with Pactive(tmp_path / "other", database=database) as made:
        yield made


def types_of(run):
    return [step.type for step in run.steps]


def test_a_waiting_loop_outlasts_a_restart_and_cut_connections(p, other, postgres, database):
    with_users(p, 0)
    faults = []
    with p.deliveries(on_fault=faults.append) as deliveries:
        for mishap in (postgres.restart, lambda: postgres.cut_connections(database)):
            with waiting(deliveries) as batch:
                mishap()
                assert "nowhere" not in str(other.tasks.schedule("go", "now").warnings)
                assert p.outbox.answer(batch()[0], "done").status == "ok"
    assert all(isinstance(each, LedgerUnreachable) for each in faults)


def test_a_loop_that_begins_without_its_database_waits_and_can_be_stopped(p, postgres):
    with_users(p, 1)
    faults = []
    with ThreadPoolExecutor(1) as pool, p.deliveries(on_fault=faults.append) as deliveries:
        with postgres.stopped():
            taken = pool.submit(next, deliveries)
            with p.deliveries() as second, waiting(second) as batch:
                second.stop()
                assert batch() == []
            wait_for(lambda: faults)
        assert p.outbox.answer(taken.result(PATIENCE), "done").status == "ok"
    assert [type(each) for each in faults] == [LedgerUnreachable]


def test_an_answer_waits_for_the_database(p, other, postgres):
    with_users(p, 1)
    with ThreadPoolExecutor(1) as pool, p.deliveries() as deliveries:
        taken = next(deliveries)
        with postgres.stopped(crash=True):
            answer = pool.submit(p.outbox.answer, taken, "done")
        other.tick()
        assert types_of(answer.result(PATIENCE))[2:] == ["delivered", "answered", "outcome"]


def lose_the_next_commits_answer(p, monkeypatch):
    storage = p._context.store.storage

    def append(*given):
        monkeypatch.undo()
        storage.append(*given)
        raise LedgerUnreachable("the connection was cut after the commit")

    monkeypatch.setattr(storage, "append", append)


def test_a_claim_and_a_report_whose_commits_are_in_doubt_happen_once(p, monkeypatch):
    with_users(p, 1)
    with p.deliveries() as deliveries:
        lose_the_next_commits_answer(p, monkeypatch)
        taken = next(deliveries)
        lose_the_next_commits_answer(p, monkeypatch)
        run = p.outbox.answer(taken, "done")
    assert types_of(run) == [
        *("triggered", "claimed", "released", "claimed", "delivered", "answered", "outcome")
    ]


def test_a_run_is_given_back_once_the_database_returns(root, database, postgres, other):
    def on_event(event):
        if event.type == "claimed":
            postgres.stop()
            deliveries.stop()

    with_users(other, 1)
    with Pactive(root, database=database, on_event=on_event) as p, p.deliveries() as deliveries:
        assert list(deliveries) == []
        postgres.start()
        wait_for(lambda: other.runs.list(status="waiting"))


def test_a_worker_that_is_gone_for_30_seconds_loses_its_run_and_answers_late(
    p, postgres, database, tmp_path
):
    with_users(p, 1)
    env = {**os.environ, "HOME": str(tmp_path / "home")}
    with in_a_turn(database, env) as (worker, run_id):
        worker.send_signal(signal.SIGSTOP)
        postgres.cut_connections(database)
        cut_at = p.now()
        with p.deliveries() as deliveries, waiting(deliveries):
            run = wait_for(lambda: (found := p.runs.get(run_id)).status and found)
        assert (run.status, run.reason) == ("unknown", "carrier-died")
        assert (run.closed_at - cut_at).total_seconds() > 25
        worker.send_signal(signal.SIGCONT)
        assert worker.communicate("done\n", PATIENCE)[0] == "late\n"
