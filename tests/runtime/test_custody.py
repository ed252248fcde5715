"""Turns that outlive the call that started them: `poll` and `deadline` custody."""

import pytest

from pactive_core import Answer, Arrived, MaybeSent, Pactive
from support.agents import lift_limits, with_recorder
from support.ledger import events
from support.turns import steps


def in_flight(root, clock, custody, receipt):
    p, agent = with_recorder(root, clock, reply=lambda handover: [receipt])
    lift_limits(p)
    agent.custody = custody
    p.tasks.schedule("first", "now", timeout="10m")
    p.tick()
    return p, agent, p.runs.list()[0].id


def test_a_later_round_in_another_process_polls_the_answer_and_frees_the_target(root, clock):
    p, agent, run_id = in_flight(root, clock, "poll", Arrived(memo="job-7"))
    p.tasks.schedule("second", "now")
    p.tick()
    assert agent.texts == ["first"]

    agent.poll = lambda binding, run_id, memo: [Answer(f"{run_id} was {memo}")]
    Pactive(root, clock=clock, adapters={"recorder": agent}).tick()

    assert p.runs.get(run_id).answer == f"{run_id} was job-7"
    assert agent.texts == ["first", "second"]


def test_an_answer_that_a_poll_finds_after_the_deadline_still_counts(root, clock):
    p, agent, run_id = in_flight(root, clock, "poll", Arrived())
    agent.poll = lambda binding, run_id, memo: [Answer("done long ago")]

    clock.advance("8h")
    p.tick()

    assert p.runs.get(run_id).status == "ok"


@pytest.mark.parametrize(
    "poll",
    [lambda *asked: [], lambda *asked: [Arrived(memo="job-7")], lambda *asked: 1 / 0],
    ids=["nothing", "the same again", "an exception"],
)
def test_polls_without_news_leave_the_run_in_flight_and_the_ledger_as_it_was(root, clock, poll):
    p, agent, run_id = in_flight(root, clock, "poll", Arrived(memo="job-7"))
    agent.poll = poll
    before = events(root)

    for _ in range(5):
        clock.advance("1m")
        p.tick()

    assert events(root) == before
    assert p.runs.get(run_id).state == "in-flight"


@pytest.mark.parametrize(
    ("custody", "receipt"),
    [("poll", Arrived()), ("deadline", Arrived()), ("process", MaybeSent("connection reset"))],
)
def test_without_evidence_a_run_is_unknown_at_its_deadline_and_never_sent_again(
    root, clock, custody, receipt
):
    p, agent, run_id = in_flight(root, clock, custody, receipt)

    clock.advance("9m59s")
    p.tick()
    assert p.runs.get(run_id).state == "in-flight"

    clock.advance("1s")
    p.tick()
    assert (p.runs.get(run_id).status, p.runs.get(run_id).reason) == ("unknown", "deadline")
    assert events(root, "claimed")[0]["custody"] == custody

    clock.advance("1d")
    p.tick()
    assert agent.texts == ["first"]


def test_a_polled_turn_is_recorded_after_its_assistant_was_removed(root, clock):
    p, agent, run_id = in_flight(root, clock, "poll", Arrived())
    p.assistants.remove("default", confirm=True)
    agent.poll = lambda binding, run_id, memo: [Answer("finished")]

    p.tick()

    assert p.runs.get(run_id).answer == "finished"
    assert p.assistants.list() == []


@pytest.mark.parametrize("custody", ["poll", "deadline"])
def test_cancelling_a_turn_that_outlives_its_tick_closes_it_once(root, clock, custody):
    p, _, run_id = in_flight(root, clock, custody, Arrived())

    assert p.runs.cancel(run_id).status == "cancelled"
    clock.advance("1h")
    p.tick()

    assert steps(root, run_id).count("outcome") == 1
