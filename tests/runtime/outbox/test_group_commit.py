"""Claims and reports that are made at once share a change, and fail apart."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import get_ident

import pytest

from pactive_core import InvalidValue, NotFound, Pactive
from pactive_core.runtime.outbox import group_commit
from support.deliveries import with_users
from support.ledger import PATIENCE, events, wait_for


def at_once(p, calls):
    """Start the calls while the ledger is locked, free it, and return their futures."""
    store = p._context.store
    group = group_commit._Group.of(store)
    with ThreadPoolExecutor(len(calls)) as pool, Pactive(p.state_dir)._context.store.lock():
        futures = []
        for call in calls:
            futures.append(pool.submit(call))
            wait_for(lambda: len(group._waiting) == len(futures))
    return futures


@pytest.fixture
def p(root):
    """On the real clock, by which the events of one change have one time."""
    with_users(made := Pactive(root), 4)
    return made


def changes(root, kind):
    return len({event["at"] for event in events(root, kind)})


def test_consumers_share_a_claim_and_reporters_a_write(p, root):
    with p.deliveries() as one, p.deliveries() as other:
        claims = at_once(p, [partial(next, each) for each in (one, one, other, other)])
        taken = [each.result() for each in claims]
        answers = at_once(p, [partial(p.outbox.answer, each, each.text) for each in taken])
    assert len({each.id for each in taken}) == 4
    assert [each.result().answer for each in answers] == [each.text for each in taken]
    assert changes(root, "claimed") == changes(root, "outcome") == 1


def test_a_bad_report_fails_no_other(p, root):
    first, second, third = (p.outbox.take() for _ in range(3))
    missing, good, bad, failed = at_once(
        p,
        [
            partial(p.outbox.answer, "r-0000000000", "lost"),
            partial(p.outbox.answer, first, "fine"),
            partial(p.outbox.limited, second, "no-such-limit"),
            partial(p.outbox.fail, third, "it broke"),
        ],
    )
    assert (type(missing.exception()), type(bad.exception())) == (NotFound, InvalidValue)
    assert (good.result().status, failed.result().status) == ("ok", "failed")
    assert changes(root, "outcome") == 1


@pytest.mark.parametrize("fault", [ValueError, KeyboardInterrupt])
def test_a_decision_that_spoils_the_change_is_left_out_of_the_next(p, root, fault):
    def spoil(change):
        change.record_outcome(change.state.runs[third.id], "failed", "spoiled")
        raise fault

    first, second, third = (p.outbox.take() for _ in range(3))
    calls = [partial(p.outbox.answer, each, "fine") for each in (first, second)]
    spoiled, *others = at_once(p, [partial(group_commit.commit, p._context, spoil), *calls])
    assert type(spoiled.exception()) is fault
    assert [each.result().status for each in others] == ["ok", "ok"]
    assert [event["status"] for event in events(root, "outcome")] == ["ok", "ok"]


def test_a_turn_that_is_reported_twice_at_once_counts_once(p):
    answer = partial(p.outbox.answer, taken := p.outbox.take(), "done", usage={"totalTokens": 9})
    at_once(p, [answer, answer])
    assert p.runs.get(taken).usage.total_tokens == 9


def test_a_listener_may_report(root):
    def on_event(event):
        if event.type == "claimed":
            p.outbox.fail(event.run_id, "refused")

    with_users(p := Pactive(root, on_event=on_event), 1)
    with p.deliveries() as deliveries:
        assert p.runs.get(next(deliveries)).status == "failed"


def test_a_report_returns_what_the_history_has(p):
    p.tasks.schedule("named", "now", assistant="u0", name="named")
    p.tasks.schedule("long", "now", assistant="u1")
    p.outbox.release(p.outbox.take())  # These steps come before the worker.
    with p.deliveries() as deliveries:
        p.outbox.release(next(deliveries))
        for _ in range(6):
            taken = next(deliveries)
            text = "x" * (70_000 if taken.text == "long" else 1)
            assert p.outbox.answer(taken, text, usage={"totalTokens": 5}) == p.runs.get(taken)


@pytest.mark.slow
def test_many_threads_get_each_run_once(p, root):
    def consume():
        for delivery in deliveries:
            received.append(p.outbox.answer(delivery, str(get_ident())).id)
            if len(received) == 404:
                deliveries.stop()

    received = []
    with ThreadPoolExecutor(12) as pool, p.deliveries() as deliveries:
        consumers = [pool.submit(consume) for _ in range(12)]
        for number in range(400):
            p.tasks.schedule("go", "now", assistant=f"u{number % 4}")
        for each in consumers:
            each.result(PATIENCE)
    assert len(set(received)) == len(events(root, "claimed")) == 404
    assert not p.ledger.verify().findings
