import pytest

from model.scenes import at, configure, drain, drain_at, fail_next, last_run, send
from pactive_core import WrongState
from support.agents import with_recorder
from support.ledger import events


def test_a_one_off_that_fell_due_while_nothing_ticked_is_still_delivered(root, clock):
    p, agent = with_recorder(root, clock)
    p.tasks.schedule("x", "10m")
    clock.set(at("00:01"))
    p.tick()
    clock.set(at("01-04T00:10"))
    p.tick()
    run = last_run(p)
    assert (run.status, run.due_at, run.previous_tick_at) == ("ok", at("00:10"), at("00:01"))
    assert "3 d late" in agent.received[0].prompt
    assert p.tasks.list() == []


@pytest.mark.parametrize("when", ["9:00", "every 9h", "0 9 * * *"])
def test_a_tick_a_moment_early_does_not_fire_and_the_next_fires_once(root, clock, when):
    p, agent = with_recorder(root, clock)
    p.tasks.schedule("x", when)
    for time, sent in ("08:59:59.996", 0), ("09:00", 1), ("09:00:00.004", 1), ("09:01", 1):
        clock.set(at(time))
        p.tick()
        assert len(agent.received) == len(p.runs.list()) == sent


def test_a_one_off_is_listed_until_its_run_closes(p):
    task = p.tasks.schedule("x", "now")
    delivery = p.outbox.take()
    assert [each.id for each in p.tasks.list()] == [task.id]
    p.outbox.answer(delivery.id, "done")
    assert p.tasks.list() == []


def test_running_a_recurring_task_by_hand_leaves_its_grid(root, clock):
    p, _ = with_recorder(root, clock)
    task = p.tasks.schedule("x", "every 1h")
    clock.set(at("00:20"))
    assert p.tasks.run(task.id).answer == "done"
    assert p.tasks.get(task.id).next_due_at == at("01:00")


def test_running_by_hand_passes_quiet_hours_and_the_interval_but_no_limit(root, clock):
    p, _ = with_recorder(root, clock)
    configure(p, quietHours="22:00-07:00", hourlyLimit=2)
    task = p.tasks.schedule("x", "every 1d")
    runs = [p.tasks.run(task.id) for _ in range(3)]
    assert [run.status for run in runs] == ["ok", "ok", None]
    assert runs[2].reason == "hourly-limit"
    assert [event["reason"] for event in events(root, "blocked")] == ["hourly-limit"]


def test_a_pause_holds_a_run_by_hand(root, clock):
    p, agent = with_recorder(root, clock)
    task = p.tasks.schedule("x", "every 1h")
    p.pause()
    assert (p.tasks.run(task.id).reason, agent.received) == ("paused", [])


def test_a_failed_one_off_is_sent_again_only_when_a_person_asks(p, clock):
    p.tasks.schedule("x", "now")
    failed = fail_next(p)
    assert drain_at(p, clock, "12:00") == []
    assert p.runs.retry(failed.id).retry_of == failed.id
    assert drain(p) == ["x"]


def test_a_retry_is_refused_while_its_task_has_an_open_run(p):
    send(p)
    first = last_run(p)
    p.runs.retry(first.id)
    with pytest.raises(WrongState, match="still open"):
        p.runs.retry(first.id)
