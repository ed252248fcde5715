"""What a live task keeps, and whose it becomes, when it is defined again."""

import pytest

from model.scenes import add, at, drain, drain_at, last_run
from pactive_core import DuplicateName, InvalidValue, PersonRequired
from support.agents import lift_limits
from support.sessions import ask_for


@pytest.fixture
def in_a_run(p):
    """An agent in a turn that pactive started."""
    lift_limits(p)
    p.tasks.schedule("start", "now")
    run = p.outbox.take()
    return p.as_agent(run_id=run.id)


def test_a_proposal_that_a_person_schedules_again_is_theirs_and_starts_from_now(p, clock, in_a_run):
    in_a_run.tasks.schedule("go", "every 1h", name="job")
    clock.set(at("05:30"))

    task = p.tasks.schedule("go", "every 1h", name="job")

    assert (task.by_agent, task.proposed, task.next_due_at) == (False, False, at("06:00"))
    assert drain(p) == []


def test_a_follow_up_that_a_person_schedules_again_needs_no_switch(p, clock, in_a_run):
    follow_up = in_a_run.tasks.schedule("go", "1h", name="job")
    assert any("assistant enable" in warning for warning in follow_up.warnings)

    p.tasks.schedule("go", "1h", name="job")

    assert drain_at(p, clock, "01:00") == ["go"]


def test_a_new_end_lets_a_task_go_on_whose_last_run_is_in_flight(p, clock):
    task = p.tasks.schedule("go", "0 9 * * *", tz="Asia/Tokyo", until="36h")
    clock.set(at("01-02T00:00"))
    p.outbox.take()

    assert p.tasks.edit(task.id, name="its last").next_due_at is None
    assert p.tasks.edit(task.id, until="3d").next_due_at == at("01-03T00:00")


def test_an_end_before_the_next_occurrence_is_refused(p):
    task = p.tasks.schedule("go", "every 1h")
    with pytest.raises(InvalidValue, match="--until comes before"):
        p.tasks.edit(task.id, until="10m")


@pytest.mark.parametrize(("old", "new"), [("1h", "every 2h"), ("every 1h", "2h")])
def test_a_change_between_once_and_recurring_calls_off_the_waiting_run(p, clock, old, new):
    task = p.tasks.schedule("go", old)
    clock.advance("1h")
    p.tick()
    p.tasks.edit(task.id, when=new)

    assert (last_run(p).status, last_run(p).reason) == ("cancelled", "rescheduled")


def test_the_same_cron_rule_in_other_words_keeps_its_occurrence(p, clock):
    task = p.tasks.schedule("go", "0 9 * * *")
    clock.set(at("10:00"))

    assert p.tasks.edit(task.id, when="every day at 9:00").next_due_at == at("09:00")
    assert p.runs.list() == []


def test_a_one_off_whose_run_only_waits_is_not_moved_by_the_same_when(p, clock):
    p.tasks.schedule("go", "1:00", name="job")
    clock.advance("1h")
    p.tick()
    p.tasks.schedule("go", "1:00", name="job")

    assert drain(p) == ["go"]
    assert p.tasks.list() == []


def test_a_task_stays_its_sessions_when_a_person_or_that_session_defines_it_again(p, session):
    ask_for(session, name="job")
    ask_for(session, name="job", when="20m")

    assert p.tasks.schedule("go", "30m", name="job").session_id == "chat"


def test_only_a_session_in_the_same_folder_takes_over_from_one_that_has_closed(p, open_session):
    with open_session("first") as first:
        ask_for(first, "go", name="job")
    open_session("elsewhere", "another folder")
    open_session("second")

    with pytest.raises(DuplicateName):
        p.as_agent(session_id="elsewhere").tasks.schedule("go", "1h", name="job")
    assert (
        p.as_agent(session_id="second").tasks.schedule("go", "1h", name="job").session_id
        == "second"
    )


def test_to_an_agent_a_name_means_its_own_assistants_task(p):
    add(p, "ops", "dev")
    ours, _ = (p.tasks.schedule("go", "1h", name="job", assistant=a) for a in ("ops", "dev"))

    assert p.as_agent(assistant="ops").tasks.cancel("job").id == ours.id


def test_an_agent_is_told_whether_the_person_too_must_confirm(p):
    agent, task = p.as_agent(), p.tasks.schedule("go", "1h")
    with pytest.raises(PersonRequired) as standing_order:
        agent.tasks.edit(task.id, retries=1)
    with pytest.raises(PersonRequired) as priority:
        agent.tasks.edit(task.id, priority=1)

    assert (standing_order.value.needs_confirm, priority.value.needs_confirm) == (True, False)
