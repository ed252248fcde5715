"""What happens to one run, session or file leaves the others as they were."""

import pytest

from model.scenes import add, configure, drain, last_run
from pactive_core.model.runs.finished import Finished as Result
from support.agents import lift_limits
from support.jobs import Commands
from support.ledger import events
from support.sessions import ask_for, begin_turn, carry, outcome, switch_idle_on, talk


@pytest.fixture
def commands(p, monkeypatch):
    lift_limits(p)
    monkeypatch.setattr(
        "pactive_core.runtime.dispatch.command_job.run_stored", stand_in := Commands()
    )
    return stand_in


def test_a_draft_calls_off_no_run_but_a_waiting_idle_one(p, clock, session):
    switch_idle_on(p)
    ask_for(session, "reminder", "1m")
    clock.advance("1m")
    session.show(input_pending=True)
    assert session.take() is None

    session.show()
    assert carry(session) == "reminder"


def test_a_draft_does_not_close_an_idle_run_that_has_been_handed_over(p, clock, session):
    switch_idle_on(p)
    talk(session)
    clock.advance("5m")
    run = begin_turn(session)
    session.show(input_pending=True)
    session.take()

    assert outcome(p, run.id)[0] is None


def test_a_sessions_own_task_does_not_use_up_its_idle_run(p, clock, session):
    switch_idle_on(p)
    configure(p, idlePrompt="Well?")
    ask_for(session, "reminder", "1m")
    clock.advance("1m")
    assert carry(session) == "reminder"
    clock.advance("5m")

    assert carry(session) == "Well?"


def test_a_session_that_opens_has_no_part_in_anothers_turn(p, clock, session, open_session):
    ask_for(session, when="1m")
    clock.advance("1m")
    begin_turn(session)
    open_session("other")

    assert not p.as_agent(session_id="other").tasks.schedule("go", "every 1d").proposed
    assert p.as_agent(session_id="chat").tasks.schedule("go", "every 1d").proposed


def test_a_failed_done_test_does_not_let_a_run_skip_its_check(p, root, commands):
    commands.give("done", Result(1, "the done test's words", ""))
    commands.give("check", Result(2, "the check's words", "no network"))
    p.tasks.schedule("go", "now", check="check", done="done", confirm=True)

    assert drain(p) == []
    assert last_run(p).detail == "it exits 2: no network"
    assert [(e.get("passed"), e.get("output")) for e in events(root, "checked")] == [
        (None, None)
    ] * 2


def test_what_a_done_test_prints_is_no_part_of_the_prompt(p, commands):
    commands.give("done", Result(1, "the done test's words", ""))
    p.tasks.schedule("go", "now", done="done", confirm=True)

    assert p.outbox.take().prompt.endswith("go")


def test_a_task_that_has_ended_frees_its_name_for_another(p):
    p.tasks.cancel(p.tasks.schedule("first", "1h", name="job").id)
    second = p.tasks.schedule("second", "1h")

    assert p.tasks.edit(second.id, name="job").name == "job"


def test_runs_name_a_renamed_assistant_as_it_is_now_and_a_removed_one_as_it_began(p):
    add(p, "ops")
    p.tasks.schedule("go", "now", assistant="ops")
    drain(p)
    p.assistants.rename("ops", "dev", confirm=True)
    assert last_run(p).assistant == "dev"
    p.assistants.remove("dev", confirm=True)
    assert last_run(p).assistant == "ops"


def test_a_file_does_not_forget_that_anothers_one_off_has_run(p, tmp_path):
    ours, theirs = tmp_path / "ours.toml", tmp_path / "theirs.toml"
    ours.write_text('assistants.ops.tasks.a = { prompt = "a", when = "1d" }')
    theirs.write_text('assistants.ops.tasks.b = { prompt = "b", when = "now" }')
    p.apply(theirs, confirm=True)
    assert drain(p) == ["b"]
    p.apply(ours, confirm=True)

    assert p.plan(theirs).changes == ()
