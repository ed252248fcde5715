"""What a receipt says is kept with its run, also when it comes after the outcome."""

from datetime import timedelta

import pytest

from model.scenes import at, configure, hold, last_run
from pactive_core import Answer, Arrived, Ended, InvalidValue, MaybeSent, NotReady, NotSent
from pactive_core.model.events.runs import Stopping
from pactive_core.model.runs import receipts
from support.agents import lift_limits, with_recorder
from support.ledger import events


def ticked(root, clock, *said):
    p, _ = with_recorder(root, clock, reply=lambda handover: said)
    task = p.tasks.schedule("go", "now")
    p.tick()
    return p, task


def reporter(p):
    """Reports on the claim of the one run in flight, as its sender would at any later time."""
    store = p._context.store
    with store.read() as (state, _):
        [claim] = state.leases()
    return lambda receipt: store.change(lambda change: receipts.report(change, claim, receipt))


@pytest.fixture
def report(p):
    lift_limits(p)
    p.tasks.schedule("go", "now")
    p.outbox.take()
    return reporter(p)


@pytest.mark.parametrize(
    ("said", "outcome"),
    [
        ([Answer("yes", detail="cut")], ("ok", None, "cut")),
        ([Answer("NO_REPLY", detail="cut")], ("noop", "no-reply", "cut")),
        ([Arrived(), NotSent("shut")], ("unknown", "contradicting-receipts", "shut")),
        ([Ended("failed", "exit", "half \ud83d")], ("failed", "exit", "half \ufffd\ufffd\ufffd")),
    ],
)
def test_an_outcome_has_its_reason_and_the_targets_words(root, clock, said, outcome):
    run = last_run(ticked(root, clock, *said)[0])
    assert (run.status, run.reason, run.detail) == outcome


@pytest.mark.parametrize(
    ("receipt", "kind", "key"),
    [
        (Arrived, "delivered", "paneId"),
        (MaybeSent, "queued", "detail"),
        (NotSent, "released", "detail"),
    ],
)
def test_a_step_has_the_targets_words(root, clock, receipt, kind, key):
    ticked(root, clock, receipt("words"))
    assert [event[key] for event in events(root, kind)] == ["words"]


def test_doubt_is_recorded_once_and_is_why_the_run_is_open(root, clock):
    p, task = ticked(root, clock, MaybeSent("reset"), MaybeSent("reset again"))

    assert len(events(root, "queued")) == 1
    assert hold(p, task) == ("ambiguous", at("00:30"))


def test_a_target_that_only_hints_is_waited_for_no_longer_than_its_patience(root, clock):
    p, agent = with_recorder(root, clock)
    agent.ready = lambda binding: NotReady("it may be typing", "busy", patience=60)
    p.tasks.schedule("go", "now")
    clock.advance(timedelta(seconds=59.999))
    p.tick()
    assert agent.texts == []
    assert [event["detail"] for event in events(root, "queued")] == ["it may be typing"]

    clock.set(at("00:01"))
    p.tick()
    assert agent.texts == ["go"]


@pytest.mark.parametrize(
    ("receipt", "evidence", "text"),
    [
        (Arrived(), "delivered", None),
        (NotSent("shut"), "not-sent", "shut"),
        (Ended("failed", "exit", "it broke"), "failed", "it broke"),
    ],
)
def test_late_evidence_is_kept_and_changes_nothing(p, root, clock, report, receipt, evidence, text):
    clock.advance("30m")
    p.tick()
    report(receipt)

    assert [(e["evidence"], e.get("text")) for e in events(root, "late")] == [(evidence, text)]
    assert last_run(p).status == "unknown"


def test_what_a_turn_spent_counts_though_it_failed_late(p, clock, report):
    configure(p, dailyTokenLimit=10)
    clock.advance("30m")
    p.tick()
    report(Ended("failed", usage={"totalTokens": 10}))

    assert hold(p, p.tasks.schedule("next", "now"))[0] == "token-limit"


def test_a_refusal_that_is_reported_twice_leaves_the_run_waiting(p, report):
    report(NotSent("shut"))
    report(NotSent("shut"))

    assert last_run(p).state == "waiting"


def test_an_answer_that_comes_once_a_person_has_stopped_the_run_is_only_late(p, root, report):
    p._context.change(_ask_to_stop)
    report(Answer("half of it", {"totalTokens": 7}))

    run = last_run(p)
    assert (run.status, run.reason, run.usage.total_tokens) == ("cancelled", "stopped", 7)
    assert [event["text"] for event in events(root, "late")] == ["half of it"]


def _ask_to_stop(change):
    change.step(*change.state.runs_in_flight(), Stopping, status="cancelled")


def test_a_long_answer_that_is_late_or_silent_is_still_that(p, root, clock):
    lift_limits(p)
    p.tasks.schedule("silent", "now")
    p.outbox.answer(p.outbox.take().id, " " * 70_000 + "NO_REPLY")
    assert last_run(p).status == "noop"
    p.tasks.schedule("not silent", "now")
    p.outbox.answer(p.outbox.take().id, " " * 70_000 + "yes")
    assert last_run(p).status == "ok"

    p.tasks.schedule("late", "now")
    late = p.outbox.take()
    clock.advance("30m")
    p.tick()
    p.outbox.answer(late.id, "x" * 70_000)
    assert (root / events(root, "late")[0]["file"]).read_text() == "x" * 70_000


def test_usage_stays_within_what_json_readers_count_exactly(p):
    p.tasks.schedule("go", "now")
    run = p.outbox.take()
    with pytest.raises(InvalidValue):
        p.outbox.answer(run.id, "done", usage={"totalTokens": 2**53})
    assert p.outbox.answer(run.id, "done", usage={"totalTokens": 2**53 - 1}).status == "ok"
