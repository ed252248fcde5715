"""A worker's runs close when it dies, and only then, and others see that it is taking."""

import os

import pytest

from pactive_core import Pactive, WrongState
from support.deliveries import in_a_turn, waiting, with_users
from support.ledger import wait_for


def live_workers(p):
    return p._context.store.storage.live_workers()


@pytest.mark.slow
def test_a_restarted_service_closes_the_dead_ones_run_at_once(root):
    with_users(p := Pactive(root), 1)
    p.config.set("policy.cooldownSeconds", 0, confirm=True)
    p.tasks.schedule("next", "now", assistant="u0")
    with in_a_turn(root) as (worker, run_id):
        p.tick()
        assert p.runs.get(run_id).state == "in-flight"
        worker.kill()
    with p.deliveries() as deliveries:
        assert next(deliveries).text == "next"
    assert (p.runs.get(run_id).status, p.runs.get(run_id).reason) == ("unknown", "carrier-died")


@pytest.mark.slow
def test_a_waiting_worker_notices_a_death(root):
    with_users(p := Pactive(root), 1)
    with in_a_turn(root) as (worker, run_id), p.deliveries() as deliveries, waiting(deliveries):
        worker.kill()
        wait_for(lambda: p.runs.get(run_id).status == "unknown", timeout=30)


def test_turns_outlast_their_loop_and_the_worker_ends_with_the_last(p, root, clock):
    with_users(p, 2)
    with Pactive(root, clock=clock).deliveries() as deliveries:
        first, second = deliveries.next_batch(2)
    assert p.outbox.answer(first, "done").status == "ok"
    p.tick()
    assert p.outbox.answer(second, "done").status == "ok"
    assert not live_workers(p)


def test_a_live_workers_deadline_holds(p, clock):
    with_users(p, 1)
    with p.deliveries() as deliveries:
        taken = next(deliveries)
        clock.advance("31m")
        p.tick()
        run = p.outbox.answer(taken, "too late")
    assert (run.status, run.reason, run.steps[-1].type) == ("unknown", "deadline", "late")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_neither_uses_nor_ends_its_parents_worker(p):
    with_users(p, 2)
    with p.deliveries() as deliveries:
        p.outbox.answer(next(deliveries), "done")
        before = live_workers(p)
        if (child := os.fork()) == 0:
            try:
                with deliveries, pytest.raises(WrongState, match="before a fork"):
                    next(deliveries)
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert live_workers(p) == before


def test_nothing_says_that_work_has_nowhere_to_go_while_a_worker_takes_it(p, clock):
    def reasons_for(user):
        task = p.tasks.schedule("more", "now", assistant=user)
        warnings = " ".join((*task.warnings, *p.send(user, "hello").warnings))
        p.tick()
        waits = {run.reason for run in p.runs.list(assistant=user, status="waiting")}
        return {p.why(task).reason, p.why(user).reason, *waits}, "nowhere" in warnings

    with_users(p, 2)
    with p.deliveries("u0") as deliveries:
        p.outbox.answer(next(deliveries), "done")
        assert reasons_for("u0") == ({"awaiting-worker"}, False)
        assert reasons_for("u1") == ({"no-target"}, True)
        [finding] = [each for each in p.status().findings if each.reason == "no-target"]
        assert "u1" in finding.detail
        taken = next(deliveries)
    assert "nowhere" in " ".join(p.tasks.schedule("more", "now", assistant="u0").warnings)
    p.outbox.answer(taken, "done")


def test_a_service_with_a_worker_needs_no_tick(p, clock):
    with_users(p, 1)
    with p.deliveries() as deliveries:
        p.outbox.answer(next(deliveries), "done")
        clock.advance("1h")
        assert not p.tasks.schedule("later", "1h", assistant="u0").warnings
        assert p.status().reasons == ()
