"""`deliveries()` wakes when something is due, and loses nothing when it ends."""

import os
import time

import pytest

from pactive_core import InvalidValue, Pactive, PactiveError, UnknownAssistant
from pactive_core.ledger import store
from pactive_core.model import round as rounds
from pactive_core.model.runs import outbox
from pactive_core.runtime.outbox import worker
from support.deliveries import waiting, with_users
from support.ledger import events, wait_for
from support.turns import steps


@pytest.fixture(autouse=True)
def _no_round_by_routine(monkeypatch):
    """So a missed wake-up fails a test, and does not only slow it."""
    monkeypatch.setattr(worker, "_QUIET_SECONDS", 3600)


@pytest.fixture
def deliveries(p):
    with p.deliveries() as each:
        yield each


def test_it_wakes_when_another_handle_schedules(root, clock, deliveries):
    with waiting(deliveries) as batch:
        Pactive(root, clock=clock).tasks.schedule("go", "now")
        assert [each.text for each in batch()] == ["go"]


@pytest.mark.slow
def test_it_wakes_when_the_time_comes_on_the_real_clock(root):
    p = Pactive(root)
    p.tasks.schedule("soon", "1s")
    with p.deliveries() as deliveries:
        assert next(deliveries).due_at <= p.now()


@pytest.mark.parametrize("hold", ["slot", "min-interval", "global-limit", "pause", "deadline"])
def test_it_wakes_when_what_held_a_run_is_lifted(p, clock, deliveries, hold):
    with_users(p, 1)
    p.tasks.schedule("second", "now", assistant="u0")
    first = next(deliveries)
    if hold == "min-interval":
        p.config.set("policy.minIntervalSeconds", 30, confirm=True)
    elif hold == "global-limit":
        p.config.set("globalGuard.hourlyLimit", 1, confirm=True)
    elif hold == "pause":
        p.pause(until="1h")
    if hold not in ("slot", "deadline"):
        p.outbox.answer(first, "done")
    with waiting(deliveries) as batch:
        p.outbox.answer(first, "done") if hold == "slot" else clock.advance("1h")
        if hold == "deadline":
            wait_for(lambda: p.runs.get(first).status == "unknown")
            clock.advance("1h")  # The failure's cooldown.
        assert [each.text for each in batch()] == ["second"]


def test_a_held_run_goes_once_its_limit_is_raised(p, deliveries):
    with_users(p, 2)
    p.config.set("policy.hourlyLimit", 0, assistant="u0", confirm=True)
    assert next(deliveries).assistant == "u1"
    with waiting(deliveries) as batch:
        p.config.unset("policy.hourlyLimit", assistant="u0", confirm=True)
        assert [each.assistant for each in batch()] == ["u0"]


def test_it_claims_no_more_than_it_is_asked_for(p, root, deliveries):
    with_users(p, 5)
    next(deliveries)
    assert len(events(root, "claimed")) == 1
    assert [each.assistant for each in deliveries.next_batch(3)] == ["u1", "u2", "u3"]
    assert len(events(root, "claimed")) == 4
    assert len(deliveries.next_batch(3)) == 1


def test_a_backlog_is_triggered_in_steps_and_still_goes_in_order(p, deliveries, monkeypatch):
    monkeypatch.setattr(outbox, "_MOST_TRIGGERED", 2)
    with_users(p, 5)
    p.tasks.schedule("first of all", "now", assistant="u4", priority=5)
    assert next(deliveries).text == "first of all"


def test_it_takes_only_its_assistants_runs_under_any_name(p):
    with_users(p, 2)
    with p.deliveries("u1") as deliveries:
        p.outbox.answer(next(deliveries), "done")
        p.assistants.rename("u1", "other", confirm=True)
        with waiting(deliveries) as batch:
            p.tasks.schedule("again", "now", assistant="other")
            assert [each.text for each in batch()] == ["again"]
    assert p.outbox.take().assistant == "u0"


def test_a_wrong_request_is_refused(p, deliveries):
    with_users(p, 2)
    with pytest.raises(UnknownAssistant):
        next(p.deliveries("nobody"))
    with pytest.raises(PactiveError, match="only for its own assistant"):
        next(p.as_agent(assistant="u0").deliveries("u1"))
    with pytest.raises(InvalidValue, match="a batch's size"):
        deliveries.next_batch(0)


def test_stop_ends_every_wait_and_every_later_step(p, deliveries):
    with waiting(deliveries) as one, waiting(deliveries) as other:
        deliveries.stop()
        assert one() == other() == []
    p.tasks.schedule("go", "now")
    assert list(deliveries) == []
    assert p.outbox.take()


def test_stopping_one_loop_leaves_another_waiting(p, deliveries):
    with p.deliveries() as second, waiting(deliveries) as one, waiting(second) as other:
        deliveries.stop()
        assert one() == []
        p.tasks.schedule("go", "now")
        assert len(other()) == 1


@pytest.mark.parametrize("how", ["stop", "interrupt"])
def test_a_run_that_is_claimed_as_the_loop_ends_is_given_back(root, clock, how):
    def on_event(event):
        if event.type == "claimed" and event.worker_id:
            if how == "interrupt":
                raise KeyboardInterrupt
            deliveries.stop()

    p = Pactive(root, clock=clock, on_event=on_event)
    p.tasks.schedule("go", "now")
    with p.deliveries() as deliveries, pytest.raises((KeyboardInterrupt, StopIteration)):
        next(deliveries)
    assert steps(root, p.outbox.take().id) == ["triggered", "claimed", "released", "claimed"]


def test_a_slow_check_holds_up_no_other_run(p, tmp_path, deliveries):
    os.mkfifo(gate := tmp_path / "gate")
    p.tasks.schedule("checked", "now", check=["cat", str(gate)], confirm=True)
    with_users(p, 1)
    assert next(deliveries).assistant == "u0"
    with waiting(deliveries) as batch:
        gate.write_text("found")
        assert "found" in batch()[0].prompt


def test_it_makes_no_round_while_it_waits(p, deliveries, monkeypatch):
    monkeypatch.setattr(worker, "LOOK_SECONDS", 0.001)
    with_users(p, 3)
    p.tasks.schedule("behind a turn", "now", assistant="u0")
    p.outbox.take("u1")
    made, run_round = [], outbox.run_round
    monkeypatch.setattr(outbox, "run_round", lambda *given: made.append(1) or run_round(*given))
    with p.deliveries("u0") as own:
        next(own)
        with waiting(own):
            time.sleep(0.2)
    assert len(made) <= 4  # One after each of its own writes.


def test_held_runs_cost_a_round_nothing(p, deliveries, monkeypatch):
    with_users(p, 21)
    for number in range(20):
        p.tasks.schedule("behind a turn", "now", assistant=f"u{number}")
    *_, last = deliveries.next_batch(21)
    looked_at, destination_of = [], rounds.destination_of
    monkeypatch.setattr(
        rounds, "destination_of", lambda s, run: looked_at.append(run) or destination_of(s, run)
    )
    for _ in range(3):
        looked_at.clear()
        p.outbox.answer(last, "done")
        p.tasks.schedule("free", "now", assistant="u20")
        last = next(deliveries)
    assert [run.id for run in looked_at] == [last.id]


def test_the_history_is_indexed_once_there_is_nothing_to_claim(p, root, deliveries, monkeypatch):
    monkeypatch.setattr(store, "_BYTES_BETWEEN_INDEXING", 4096)
    p.tasks.schedule("go", "now")
    p.outbox.answer(next(deliveries), "x" * 5000)
    assert not [*root.glob("cache/index*")]
    with waiting(deliveries):
        wait_for(lambda: [*root.glob("cache/index*")])


def test_nothing_stays_open_after_the_loop(p):
    with_users(p, 1)
    before = set(os.listdir("/dev/fd"))
    for delivery in p.deliveries():
        p.outbox.answer(delivery, "done")
        break
    assert set(os.listdir("/dev/fd")) <= before
