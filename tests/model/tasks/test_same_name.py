"""Nothing is replaced, or edited to no effect, without a word."""

from datetime import timedelta

import pytest

from model.scenes import at, drain_at
from pactive_core import DuplicateName, WrongState


@pytest.fixture
def agent(session):
    session.prompted()
    return session.tools


def schedule(agent, prompt, when="10m"):
    return agent.call("pactive_schedule", {"prompt": prompt, "when": when, "name": "reminder"})


def test_an_agent_cannot_lose_one_reminder_to_another_of_the_same_name(p, agent):
    schedule(agent, "Tea")
    reply = schedule(agent, "Dentist", "2h")
    assert (reply.is_error, "pactive_edit" in reply.text) == (True, True)
    assert [task.prompt for task in p.tasks.list()] == ["Tea"]


def test_an_agent_cannot_take_the_name_of_a_persons_task(p):
    p.tasks.schedule("Report", "every 1d", name="reminder")
    with pytest.raises(DuplicateName, match="edit"):
        p.as_agent().tasks.schedule("Tea", "10m", name="reminder")
    assert "may not edit" in schedule(p.tools, "Tea").text
    assert p.tasks.get("reminder").prompt == "Report"


def test_an_agent_that_moves_a_persons_task_clears_none_of_its_options(p, agent):
    p.tasks.schedule("Report", "every 1d", name="reminder", grace="1h", priority=3, times=9)
    reply = schedule(agent, "Report", "every 2d")
    task = p.tasks.get("reminder")
    assert (task.when, task.grace_seconds, task.priority, task.times) == ("every 2d", 3600, 3, 9)
    assert reply.text.startswith("Replaced")
    assert 'no longer has: --when "every 1d".' in reply.text


def test_an_agent_may_use_the_name_of_its_one_off_that_has_gone_out(p, clock):
    p.as_agent().tasks.schedule("First", "now", name="reminder")
    running = p.outbox.take()
    p.assistants.enable("default", confirm=True)
    p.as_agent(run_id=running.id).tasks.schedule("Second", "10m", name="reminder")
    p.outbox.answer(running.id, "done")
    assert drain_at(p, clock, "00:10") == ["Second"]


def test_a_person_is_told_what_was_replaced(cli):
    same = "schedule", "--name", "report", "--when", "every 1d"
    cli(*same, "Old words", "--grace", "15m", "--urgent")
    said = cli(*same, "New words").stderr
    assert said.startswith("Replaced")
    assert 'the prompt "Old words", --grace 15m, --urgent' in said
    assert cli(*same, "New words").stderr.startswith("Scheduled")


@pytest.mark.parametrize(("when", "later"), [("10m", "6m"), ("tomorrow 9:00", "1d")])
def test_a_time_that_counts_from_now_starts_anew(p, clock, when, later):
    first = p.tasks.schedule("Tea", when, name="reminder")
    clock.advance(later)
    again = p.tasks.schedule("Tea", when, name="reminder")
    assert again.next_due_at - first.next_due_at == clock.now - at("00:00") > timedelta()
    assert again.replaced == (f'--when "{when}"',)


@pytest.mark.parametrize("change", [{"prompt": "New"}, {"timeout": "1h"}, {"urgent": True}])
@pytest.mark.parametrize("timing", [{"when": "1h"}, {"when": "every 1h", "times": 1}])
def test_an_edit_that_no_run_would_see_is_refused(p, clock, timing, change):
    task = p.tasks.schedule("Old", **timing)
    clock.advance("1h")
    p.outbox.take()
    with pytest.raises(WrongState, match="would have no effect"):
        p.tasks.edit(task.id, **change)


def test_with_a_new_time_the_new_prompt_of_a_one_off_in_flight_is_sent(p, clock):
    task = p.tasks.schedule("Old", "now")
    running = p.outbox.take()
    p.tasks.edit(task.id, prompt="New", when="5m")
    p.outbox.answer(running.id, "done")
    assert drain_at(p, clock, "00:05") == ["New"]


def test_apply_leaves_a_one_off_in_flight_as_it_is_and_says_so(p, tmp_path):
    file = tmp_path / "pactive.toml"
    text = '[assistants.ops.tasks.once]\nwhen = "now"\nprompt = "{}"\n'
    file.write_text(text.format("Old"))
    p.apply(file, confirm=True)
    p.outbox.take()
    file.write_text(text.format("New"))
    done = p.apply(file, confirm=True)
    assert not done.changes
    assert any("would have no effect" in warning for warning in done.warnings)
