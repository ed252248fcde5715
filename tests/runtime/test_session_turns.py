"""How a turn in a session ends, and what the ledger keeps of it."""

from datetime import timedelta

import pytest

from pactive_core import InvalidValue, Usage, WrongState
from support.agents import lift_limits
from support.ledger import events
from support.secrets import all_bytes
from support.sessions import begin_turn, carry, outcome
from support.turns import steps


@pytest.fixture(autouse=True)
def _a_task_is_due(p):
    lift_limits(p)
    p.tasks.schedule("Check", "now", timeout="10m")


def test_the_last_reply_is_the_answer_and_all_replies_are_paid_for(p, root, session):
    run = begin_turn(session).id
    session.replied("Let me look.", {"inputTokens": 10, "outputTokens": 1, "cost": 0.1})
    session.replied("Green.", {"inputTokens": 20, "outputTokens": 2, "cost": 0.2})
    session.settled()
    view = p.runs.get(run)
    assert (view.status, view.answer, view.usage) == ("ok", "Green.", Usage(30, 3, 33, 0.3))
    assert steps(root, run) == ["triggered", "claimed", "delivered", "answered", "outcome"]


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        (lambda s: s.settled(), ("noop", "no-reply")),
        (lambda s: s.settled("aborted"), ("interrupted", "aborted")),
        (lambda s: s.settled("error", "HTTP 500"), ("failed", "model-error")),
        (lambda s: s.settled("cut-off"), ("failed", "cut-off")),
        (lambda s: s.prompted(), ("interrupted", "typed-into")),
        (lambda s: s.close(), ("unknown", "session-closed")),
    ],
)
def test_each_end_has_its_outcome_with_its_usage_and_no_second_send(
    p, clock, session, open_session, end, expected
):
    run = begin_turn(session).id
    session.replied("NO_REPLY", {"totalTokens": 7})
    end(session)
    assert (outcome(p, run), p.runs.get(run).usage.total_tokens) == (expected, 7)
    clock.advance("1d")
    assert open_session().take() is None


def test_a_prompt_that_was_sent_and_never_seen_is_unknown(p, root, session):
    run = session.take().id
    session.sent(run)
    session.settled()
    assert outcome(p, run) == ("unknown", "lost")
    assert "delivered" not in steps(root, run)


def test_a_refused_run_is_not_counted_and_goes_out_soon_after(p, clock, session):
    p.config.set("policy.hourlyLimit", 1, confirm=True)
    run = session.take().id
    session.refused(run, "input-pending")
    assert (session.take(), session.wake_at) == (None, clock.now + timedelta(seconds=1))
    clock.advance(1)
    assert session.take().id == run


def test_the_ledger_holds_nothing_of_a_persons_own_turns(root, session):
    session.prompted()
    session.replied("private one", {"totalTokens": 5})
    session.settled("error", "private two")
    begin_turn(session)
    session.prompted()
    session.replied("private three")
    session.settled()
    stored = all_bytes(root)
    assert b"private" not in stored
    for event in events(root, "prompted", "settled"):
        assert event.keys() == {"type", "seq", "at", "sessionId", "assistantId"}


def test_a_turn_is_stopped_at_its_deadline(p, clock, session):
    delivery = begin_turn(session)
    clock.advance(599)
    assert (session.run_to_stop(), session.take()) == (None, None)
    assert session.wake_at == delivery.deadline
    clock.advance(1)
    assert (session.run_to_stop(), session.run_to_stop()) == (delivery.id, None)
    session.settled("aborted")
    assert outcome(p, delivery.id) == ("failed", "timeout")


def test_a_clock_that_is_set_back_takes_the_deadline_with_it(clock, session):
    run = begin_turn(session).id
    clock.now -= timedelta(hours=3)
    assert (session.take(), session.run_to_stop()) == (None, None)
    clock.advance("10m")
    assert session.run_to_stop() == run


def test_a_cancelled_run_is_stopped_and_not_recorded_as_a_failure(p, root, session):
    run = begin_turn(session).id
    assert p.runs.cancel(run).status == "cancelled"
    assert session.run_to_stop() == run
    assert [late["evidence"] for late in events(root, "late")] == ["interrupted"]


@pytest.mark.parametrize("cause", ["cancel", "timeout"])
@pytest.mark.parametrize("end", ["settled", "prompted"])
def test_what_a_turn_uses_until_the_host_has_stopped_it_is_counted(p, clock, session, cause, end):
    run = begin_turn(session).id
    session.replied("Looking", {"totalTokens": 100})
    p.runs.cancel(run) if cause == "cancel" else clock.advance("10m")
    assert session.run_to_stop() == run
    session.used({"totalTokens": 20})
    session.replied("Done", {"totalTokens": 3})
    getattr(session, end)()
    session.replied("An answer to the person", {"totalTokens": 5000})
    assert p.usage().total_tokens == p.runs.get(run).usage.total_tokens == 123


def test_an_answer_after_a_cancel_is_late_and_frees_the_session(p, root, session):
    run = session.take().id
    p.runs.cancel(run)
    p.tasks.schedule("Next", "now")
    assert session.take() is None
    session.answer(run, "Done anyway")
    assert (p.runs.get(run).status, steps(root, run)[-1]) == ("cancelled", "late")
    assert carry(session) == "Next"


def test_a_bad_report_changes_nothing(p, session):
    run = session.take().id
    with pytest.raises(WrongState):
        session.answer("r-0000000000", "Green")
    with pytest.raises(InvalidValue):
        session.answer(run, "Green", usage={"totalTokens": -1})
    session.answer(run, "Green")
    assert p.runs.get(run).answer == "Green"


@pytest.mark.parametrize("shown", ["busy", "input_pending"])
def test_waiting_neither_grows_the_ledger_nor_spins(p, root, clock, session, shown):
    p.tasks.schedule("Poll", "every 1m")
    session.show(**{shown: True})
    sizes = set()
    for _ in range(20):
        clock.advance("7m")
        assert session.take() is None
        assert session.seconds_to_wake() >= 1
        p.tick()
        sizes.add(len(events(root)))
    assert len(sizes) == 1
    session.show()
    assert carry(session) == "Check"


@pytest.mark.parametrize("end", ["answer", "fail"])
@pytest.mark.parametrize(("total", "counted"), [(None, 7), ({"totalTokens": 9}, 9)])
def test_a_turn_ended_in_one_call_keeps_the_usage_of_its_steps(p, session, end, total, counted):
    run = begin_turn(session).id
    session.used({"totalTokens": 7})
    getattr(session, end)(run, "text", usage=total)
    assert p.runs.get(run).usage.total_tokens == counted


@pytest.mark.parametrize("report", ["answer", "fail"])
@pytest.mark.parametrize("cut", ["cancelled", "interrupted", "unknown"])
def test_a_whole_turn_that_is_reported_after_its_run_closed_is_counted(p, session, cut, report):
    session.arrived(run := session.take())
    session.replied("So far", {"totalTokens": 3})
    if cut == "cancelled":
        p.runs.cancel(run)
        assert session.run_to_stop()
    else:
        session.prompted() if cut == "interrupted" else session.close()
    getattr(session, report)(run, "Green", usage={"totalTokens": 7})
    with pytest.raises(WrongState):
        session.answer(run, "Green", usage={"totalTokens": 7})
    assert (p.runs.get(run).status, p.usage().total_tokens) == (cut, 7)
