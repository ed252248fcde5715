"""Runs that a person asks for, with `run` and `retry`."""

import pytest

from model.scenes import add, at, configure, drain, fail_next, hold, last_run
from pactive_core import NotReady, WrongState
from pactive_core.model.runs.by_hand import fire_by_hand
from pactive_core.model.text.limits import is_run_id
from support.agents import lift_limits, with_recorder
from support.jobs import Commands
from support.ledger import events
from support.sessions import ask_for, carry, switch_idle_on, talk


def request(p, task_id):
    """`pactive run`, up to where it waits for the session."""
    return p._context.change(lambda change: fire_by_hand(change, change.state.tasks[task_id]))


@pytest.mark.parametrize(("waited", "sent"), [(0, "go"), (4, "go"), (5, None)])
def test_a_session_passes_quiet_hours_only_while_the_person_waits(
    p, root, clock, session, waited, sent
):
    task_id = ask_for(session, "go", "every 1d")
    configure(p, quietHours="00:00-07:00")
    request(p, task_id)
    clock.advance(waited)

    assert carry(session) == sent
    assert [claim["byHand"] for claim in events(root, "claimed")] == ([True] if sent else [])


def test_a_run_past_its_grace_still_goes_to_a_session_by_hand(p, clock, session):
    task_id = ask_for(session, "go", "1m")
    p.tasks.edit(task_id, grace="1m")
    clock.advance("1h")
    request(p, task_id)

    assert carry(session) == "go"


def test_a_run_by_hand_takes_what_is_due_past_its_grace_and_a_targets_hint(root, clock):
    p, agent = with_recorder(root, clock)
    agent.ready = lambda binding: NotReady("it may be typing", "busy", patience=86400)
    task = p.tasks.schedule("go", "every 1h", grace="1m")
    clock.advance("150m")

    run = p.tasks.run(task.id)

    assert (run.status, run.due_at, run.missed) == ("ok", at("01:00"), 1)
    assert p.tasks.get(task.id).next_due_at == at("03:00")


def test_an_extra_run_stands_for_no_occurrence(root, clock):
    p, _ = with_recorder(root, clock)
    task = p.tasks.schedule("go", "every 1h")

    by_hand = p.tasks.run(task.id)
    again = p.runs.retry(by_hand.id)

    assert (by_hand.missed, by_hand.retry_of) == (0, None)
    assert (again.missed, again.retry_of) == (0, by_hand.id)


def test_a_one_off_whose_session_has_gone_keeps_its_time_though_there_is_a_target(
    root, clock, tmp_path
):
    p, _ = with_recorder(root, clock)
    with p.sessions.open("chat", cwd=tmp_path) as session:
        task_id = ask_for(session, when="1h")

    with pytest.raises(WrongState, match="keeps its time"):
        p.tasks.run(task_id)


def test_a_retry_of_an_ended_task_keeps_its_priority_and_its_timeout(p, clock):
    lift_limits(p)
    p.tasks.schedule("pressing", "now", priority=1, timeout="5m")
    failed = fail_next(p)
    p.tasks.schedule("usual", "now")
    p.tick()

    again = p.runs.retry(failed.id)
    delivery = p.outbox.take()

    assert is_run_id(again.id)
    assert (again.retry_of, delivery.id, delivery.deadline) == (failed.id, again.id, at("00:05"))


def test_a_retry_of_an_ended_task_is_no_poller(p, clock):
    lift_limits(p)
    p.tasks.schedule("once", "now")
    failed = fail_next(p)
    p.tasks.schedule("poll", "every 1m")
    clock.advance("1m")
    p.tick()
    p.runs.retry(failed.id)

    assert drain(p) == ["once", "poll"]


def test_a_retry_of_an_ended_task_must_pass_its_check(p, monkeypatch):
    monkeypatch.setattr(
        "pactive_core.runtime.dispatch.command_job.run_stored", commands := Commands()
    )
    lift_limits(p)
    commands.give("check", 0, 1)
    p.tasks.schedule("go", "now", check="check", confirm=True)
    again = p.runs.retry(fail_next(p).id)

    assert drain(p) == []
    assert p.runs.get(again.id).status == "noop"


def test_an_idle_run_cannot_be_retried(p, clock, session):
    switch_idle_on(p)
    talk(session)
    clock.advance("5m")
    carry(session)

    with pytest.raises(WrongState, match="idle run"):
        p.runs.retry(last_run(p).id)


def test_a_retry_is_not_held_by_another_tasks_run(p):
    add(p, "ops")
    p.tasks.schedule("fails", "now")
    failed = fail_next(p)
    other = p.tasks.schedule("other", "now", assistant="ops")
    p.outbox.take("ops")

    assert p.runs.retry(failed.id).state == "waiting"
    assert hold(p, other)[0] == "in-flight"
