"""What limits a task that runs after another, and what it keeps when things change."""

import pytest

from pactive_core import Answer, Ended, WrongState


def runs_of(agent, task):
    return sum(each.task_id == task.id for each in agent.received)


def scheduled_by_an_agent(p, when, assistant="default"):
    with p.sessions.open("s", host="pi", cwd="/", assistant=assistant) as session:
        result = session.tools.call("pactive_schedule", {"prompt": "x", "when": when, "name": "b"})
    assert not result.is_error
    return p.tasks.get("b"), result.text


@pytest.mark.slow
@pytest.mark.parametrize("is_edited", [False, True])
def test_the_end_of_a_frequent_pipeline_leaves_other_tasks_their_share(p, agent, ticks, is_edited):
    p.config.set("policy.hourlyLimit", 10, confirm=True)
    when = "every 1d" if is_edited else "every 1m"
    p.tasks.schedule(when=when, name="a", script="echo new", confirm=True)
    p.tasks.schedule(when="after a", name="b", script="cat", confirm=True)
    last = p.tasks.schedule("Look", "after b")
    if is_edited:
        p.tasks.edit("a", when="every 1m")
    reminder = p.tasks.schedule("Stand-up", "40m")
    ticks(42)
    assert (runs_of(agent, reminder), 0 < runs_of(agent, last) <= 8) == (1, True)


def test_an_agents_follower_of_a_frequent_task_ends_after_a_days_runs(p):
    p.tasks.schedule(when="every 5m", name="a", script="echo new", confirm=True)
    task, said = scheduled_by_an_agent(p, "after a")
    assert (task.times, "in flight" in said) == (288, False)


@pytest.mark.parametrize("edit", [{"prompt": "y"}, {"when": "manual"}])
def test_an_agents_follower_gets_nothing_once_its_reach_is_narrowed(p, agent, ticks, edit):
    p.assistants.add("other", confirm=True)
    p.config.set("policy.reach", "all", confirm=True)
    first = p.tasks.schedule(when="manual", assistant="other", script="echo pay", confirm=True)
    task, _ = scheduled_by_an_agent(p, f"after {first.id}")
    p.config.set("policy.reach", "own", assistant="other", confirm=True)
    p.tasks.run(first)
    with p.sessions.open("s", host="pi", cwd="/") as session:
        assert not session.tools.call("pactive_edit", {"task": "b", **edit}).is_error
    ticks()
    assert ([run.reason for run in p.runs.list(task=task)], agent.received) == (
        ["out-of-reach"],
        [],
    )


def test_an_agent_cannot_change_when_a_script_runs(p):
    p.tasks.schedule(when="every 1d", name="a", script="true", confirm=True)
    with p.sessions.open("s", host="pi", cwd="/") as session:
        result = session.tools.call("pactive_edit", {"task": "a", "when": "now"})
    assert (result.is_error, "script" in result.text) == (True, True)


def test_a_follower_is_not_run_by_hand_without_an_answer(p, agent):
    first = p.tasks.schedule("First", "manual", name="a")
    p.tasks.schedule("Second", "after a", name="b")
    with pytest.raises(WrongState, match=f"pactive run {first.id}"):
        p.tasks.run("b")
    p.tasks.run("a")
    p.tasks.run("b")
    with pytest.raises(WrongState, match="pactive retry"):
        p.tasks.run("b")
    assert len(agent.received) == 2


@pytest.mark.parametrize("when", ["manual", "every 1d", "2d", "after c"])
def test_a_new_when_drops_no_run_that_was_owed(p, agent, ticks, when):
    p.tasks.schedule("Other", "manual", name="c")
    first = p.tasks.schedule("First", "manual", name="a")
    second = p.tasks.schedule("Second", "after a")
    for _ in range(3):
        p.tasks.run(first)
    p.config.set("policy.hourlyLimit", 0, confirm=True)
    ticks()
    due = p.tasks.edit(second, when=when)
    p.config.unset("policy.hourlyLimit", confirm=True)
    ticks(4)
    statuses = [run.status for run in p.runs.list(task=second)]
    assert (statuses, p.tasks.get(second).when) == (["ok"] * 3, due.when)


def test_a_retry_of_a_cancelled_task_does_not_end_its_followers(p, ticks):
    first = p.tasks.schedule("First", "manual", name="a")
    second = p.tasks.schedule("Second", "after a")
    run = p.tasks.run(first)
    p.tasks.cancel(first)
    p.runs.retry(run)
    ticks(4)
    assert p.why(second.id).reason == "after-ended"


def test_a_pipeline_that_a_wrong_clock_ended_comes_back_whole(p, clock, agent, ticks):
    p.tasks.schedule("First", "every 1d", name="a", until="10d")
    p.tasks.schedule("Second", "after a", name="b")
    last = p.tasks.schedule("Third", "after b", name="c")
    now = clock()
    clock.advance("365d")
    ticks(4)
    assert p.tasks.list() == []
    clock.set(now)
    ticks()
    assert {task.name for task in p.tasks.list()} == {"a", "b", "c"}
    before = runs_of(agent, last)
    clock.advance("3d")
    ticks(4)
    assert (runs_of(agent, last) - before, len(p.tasks.list())) == (1, 3)


def test_a_task_that_is_brought_back_takes_its_old_runs_retry(p, agent, ticks):
    agent.reply = lambda handover: [Ended("failed", "model-error")]
    old = p.tasks.run(p.tasks.schedule("Report", "every 1d", name="a"))
    p.tasks.cancel("a")
    new = p.tasks.schedule("Report", "every 1d", name="a")
    agent.reply = lambda handover: [Answer("done")]
    assert p.runs.get("a").id == old.id
    assert p.runs.retry("a").task_id == new.id


def test_a_retry_reaches_the_followers_of_a_task_that_an_agent_made_again(p, agent, ticks):
    agent.reply = lambda handover: [Ended("failed", "model-error")]
    first = p.tasks.schedule("x", "now", name="b")
    second = p.tasks.schedule("Second", "after b")
    failed = p.tasks.run(first)
    scheduled_by_an_agent(p, "2d")
    agent.reply = lambda handover: [Answer("done")]
    p.runs.retry(failed)
    ticks(30)
    assert runs_of(agent, second) == 1
