"""One round among several runs, each of which must get its own verdict."""

import pytest

from model.scenes import add, configure, drain, hold, text_of
from pactive_core import Pactive
from pactive_core.model.events.usage import checked_usage
from pactive_core.model.round import Observations, run_round
from pactive_core.model.scopes import OutboxScope
from support.agents import lift_limits
from support.histories import lines_of
from support.ledger import events
from support.sessions import begin_turn, outcome


def one_round(p, capacity=0, **seen):
    scope = OutboxScope(capacity=capacity)
    return p._context.store.change(lambda change: run_round(change, scope, Observations(**seen)))


def taken(p, assistant, **options):
    add(p, assistant)
    p.tasks.schedule("x", "now", assistant=assistant, **options)
    return p.outbox.take(assistant).id


def died_after_using(root, tokens):
    """What a round observes once the process of the last claim is gone."""
    seq = events(root, "claimed")[-1]["seq"]
    usage = checked_usage({"totalTokens": tokens})
    return {"abandoned": {seq: "carrier-died"}, "usage": {seq: usage}}


def test_only_the_dead_and_the_overdue_are_closed_and_what_they_used_counts(
    p, root, clock, session
):
    p.tasks.schedule("x", "now", timeout="1m")
    reports_itself = begin_turn(session).id
    in_time, overdue, dead = taken(p, "a"), taken(p, "b", timeout="1m"), taken(p, "c")
    clock.advance("90s")

    one_round(p, **died_after_using(root, 100))

    assert outcome(p, reports_itself) == outcome(p, in_time) == (None, "in-flight")
    assert outcome(p, overdue) == ("unknown", "deadline")
    assert outcome(p, dead) == ("unknown", "carrier-died")
    configure(p, dailyTokenLimit=100, cooldownSeconds=0)
    assert hold(p, p.tasks.schedule("next", "now", assistant="c"))[0] == "token-limit"


@pytest.mark.parametrize("is_known_dead", [False, True])
def test_an_answer_whose_outcome_a_crash_cut_off_is_ok_and_counts_once(
    p, root, clock, is_known_dead
):
    run_id = taken(p, "a")
    p.outbox.answer(run_id, "done", usage={"totalTokens": 60})
    (root / "ledger.jsonl").write_bytes(b"".join(lines_of(root)[:-1]))
    p = Pactive(root, clock=clock)

    one_round(p, **died_after_using(root, 60) if is_known_dead else {})

    run = p.runs.get(run_id)
    assert (run.status, run.usage.total_tokens) == ("ok", 60)


@pytest.mark.parametrize("capacity", [0, 1, 2])
@pytest.mark.parametrize("check", [None, "true"])
def test_a_round_takes_as_many_runs_as_its_caller_has_room_for(p, capacity, check):
    add(p, "a", "b", "c")
    for name in "abc":
        p.tasks.schedule("x", "now", assistant=name, check=check, confirm=True)

    result = one_round(p, capacity)

    assert len(result.reservations if check else result.deliveries) == capacity


def test_a_run_that_waits_for_its_busy_assistant_holds_up_no_other(p, clock):
    lift_limits(p)
    taken(p, "busy")
    p.tasks.schedule("behind a turn", "now", assistant="busy")
    assert drain(p) == []
    clock.advance("1m")
    p.tasks.schedule("free", "now")

    assert text_of(p.outbox.take()) == "free"
