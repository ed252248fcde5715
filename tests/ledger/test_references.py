"""Short ways to name a task or a run, and a task's name after it has ended."""

from collections import Counter

import pytest

from pactive_core import AmbiguousName, InvalidValue, NotFound
from support.agents import lift_limits


@pytest.fixture(autouse=True)
def _two_assistants(p):
    lift_limits(p)
    for name in "ops", "dev":
        p.assistants.add(name, confirm=True)


def done(p, name=None, assistant="ops", how="answer"):
    """Return the closed run of a one-off."""
    p.tasks.schedule("Look", "now", name=name, assistant=assistant)
    return getattr(p.outbox, how)(p.outbox.take(), "said")


def test_last_is_the_task_made_last_and_never_an_older_one(p):
    older, newer = (p.tasks.schedule("Look", "every 1h") for _ in range(2))
    p.tasks.edit(older, prompt="Look again")
    assert p.tasks.cancel("last").id == newer.id
    with pytest.raises(NotFound):
        p.tasks.cancel("last")
    assert p.tasks.report("last").state == "ended"


def test_a_run_is_named_by_last_the_start_of_its_id_or_its_task(p):
    first, second = done(p, "look"), done(p, how="fail")
    assert p.runs.get("last").id == p.why("last").id == second.id
    for ref in first.id[:9], "look", "ops/look", first.task_id[:9], f" {first.id} ":
        assert p.runs.get(ref).id == first.id
    assert p.runs.retry("last").retry_of == second.id
    assert p.runs.cancel("last").status == "cancelled"


def test_a_summary_takes_a_short_name_for_its_task(p):
    p.tasks.schedule("Look", "every 1h", name="look")
    p.summaries.set("All is well.", thread="task:last")
    assert p.summaries.show(thread="task:default/look").text == "All is well."


def test_a_task_without_a_run_says_so(p):
    p.tasks.schedule("Look", "1h", name="look")
    with pytest.raises(NotFound, match="has had no run yet"):
        p.runs.get("look")


def test_the_assistant_tells_tasks_of_one_name_apart(p):
    for owner in "ops", "dev":
        task = p.tasks.schedule("Look", "every 1h", assistant=owner, name="a/b")
    assert p.tasks.pause("dev/a/b").id == p.why("dev/a/b").id == task.id
    p.tasks.edit("dev/a/b", name="c")
    with pytest.raises(NotFound):
        p.tasks.cancel("dev/a/b")


@pytest.mark.parametrize("form", ["last", "ops/other", "task prefix", "run prefix"])
def test_an_exact_name_wins_also_after_its_task_has_ended(p, form):
    other = p.tasks.schedule("Other", "every 1h", assistant="ops", name="other")
    name = {"task prefix": other.id[:8], "run prefix": done(p).id[:8]}.get(form, form)
    run = done(p, name, assistant="dev")
    done(p)
    p.tasks.schedule("Newer", "every 1h")

    assert p.runs.get(name).id == run.id
    assert p.why(name).id == p.tasks.report(name).id == run.task_id
    with pytest.raises(NotFound):
        p.tasks.cancel(name)


@pytest.mark.parametrize("key", ["id", "task_id"])
def test_an_ambiguous_start_lists_the_candidates(p, key):
    ids = sorted(getattr(done(p, f"n{number}"), key) for number in range(37))
    [(start, _)] = Counter(each[:3] for each in ids).most_common(1)  # An id has 36 signs at most.
    with pytest.raises(AmbiguousName) as refusal:
        p.why(start)
    assert all(f"{i} (ops/n" in refusal.value.next_step for i in ids if i.startswith(start))


def test_short_forms_find_nothing_out_of_an_agents_reach(p):
    own, other = done(p, "own", "dev"), done(p, "secret")
    p.config.set("policy.reach", "own", assistant="dev", confirm=True)
    agent = p.as_agent(assistant="dev")
    assert agent.runs.get("last").id == own.id
    assert agent.tasks.report("last").id == own.task_id
    assert agent.tasks.name_of(other.task_id) is None
    for ref in other.id[:9], other.task_id[:9], "ops/secret", "secret":
        with pytest.raises(NotFound):
            agent.runs.get(ref)


def test_an_ended_task_keeps_its_name_in_runs_usage_and_notices(p):
    p.notify.set("true", confirm=True)
    run = done(p, "迁移")
    p.runs.retry(run)
    p.outbox.fail(p.outbox.take(), "no")
    assert [each.task_name for each in p.runs.list()] == ["迁移"] * 2
    assert p.why(run.task_id).name == p.usage().assistants[0].tasks[0].name == "迁移"
    notices = [event for event in p.ledger.events() if event.type == "noticed"]
    assert ["迁移" in notice.text for notice in notices] == [True, True]


def test_runs_are_listed_by_several_statuses(p):
    failed, _ = done(p, how="fail"), done(p)
    p.tasks.schedule("Look", "now")
    flying = p.outbox.take()
    for statuses in "failed,in-flight", "Failed， in-flight", ["in-flight", "failed"]:
        assert [run.id for run in p.runs.list(status=statuses)] == [flying.id, failed.id]
    with pytest.raises(InvalidValue, match="'fine' is no status"):
        p.runs.list(status="failed,fine")
