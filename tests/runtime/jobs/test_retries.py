"""`--retries`, and the budget in money."""

from datetime import timedelta

import pytest

from pactive_core import Answer, Ended, InvalidValue

FAILS = [Ended("failed", "exit-1", "it broke")]


def drain(p, clock):
    """Tick at each wake, until nothing is to come. Returns the seconds between the ticks."""
    waits = []
    while wake := p.next_wake():
        waits.append((wake - clock.now).total_seconds())
        assert len(waits) < 20
        clock.set(wake)
        p.tick()
    return [wait for wait in waits if wait]


def test_a_one_off_is_retried_as_linked_runs_with_a_growing_wait(p, agent, clock):
    p.config.set("policy.cooldownSeconds", 60, confirm=True)
    agent.reply = lambda handover: FAILS
    p.tasks.schedule("Mend", "now", retries=2, confirm=True)

    assert drain(p, clock) == [60, 120]

    third, second, first = p.runs.list()
    assert [run.retry_of for run in (first, second, third)] == [None, first.id, second.id]
    assert "this is retry 2" in agent.received[2].prompt
    assert p.tasks.list() == []


def test_the_retries_end_with_the_first_success(p, agent, clock):
    replies = iter([FAILS, [Answer("mended")]])
    agent.reply = lambda handover: next(replies)
    p.tasks.schedule("Mend", "now", retries=5, confirm=True)

    drain(p, clock)

    assert [run.status for run in p.runs.list()] == ["ok", "failed"]


def test_each_occurrence_has_its_own_retries_and_the_grid_stays(p, agent, clock):
    agent.reply = lambda handover: FAILS
    task = p.tasks.schedule("Mend", "every 1h", retries=1, confirm=True)

    for _ in range(2):
        clock.advance("1h")
        for _ in range(3):
            p.tick()

    assert [bool(run.retry_of) for run in p.runs.list()] == [True, False, True, False]
    assert p.tasks.get(task.id).next_due_at == task.next_due_at + timedelta(hours=2)


@pytest.mark.parametrize(
    "ending", [Ended("failed", "timeout"), Ended("interrupted"), Ended("unknown")], ids=repr
)
def test_what_may_have_been_done_in_part_is_never_retried(p, agent, clock, ending):
    agent.reply = lambda handover: [ending]
    p.tasks.schedule("Mend", "now", retries=3, confirm=True)

    drain(p, clock)

    assert [run.status for run in p.runs.list()] == [ending.status]


def test_work_that_is_not_done_is_retried_unless_it_is_done_by_then(p, agent, clock, commands):
    commands.give("done", 1, 1, 0)
    p.tasks.schedule("Mend", "now", done="true done", retries=3, confirm=True)

    drain(p, clock)

    assert [run.reason for run in p.runs.list()] == ["already-done", "not-done"]
    assert len(agent.received) == 1


def test_a_retry_that_a_pause_put_off_wakes_the_loop_after_resume(p, agent, clock):
    agent.reply = lambda handover: p.pause() or FAILS
    p.tasks.schedule("Mend", "now", retries=1, confirm=True)
    drain(p, clock)
    assert len(agent.received) == 1

    p.resume()
    drain(p, clock)

    assert len(agent.received) == 2


def test_a_task_that_was_cancelled_in_flight_is_not_retried(p, agent, clock):
    agent.reply = lambda handover: p.tasks.cancel("job") and FAILS
    p.tasks.schedule("Mend", "now", name="job", retries=1, confirm=True)

    drain(p, clock)

    assert len(p.runs.list()) == 1


def test_a_spent_cost_limit_holds_the_next_run_for_a_day(p, agent, clock):
    agent.reply = lambda handover: [Answer("done", {"totalTokens": 1, "cost": 0.1})]
    assert p.config.set("policy.dailyCostLimit", "0.3", confirm=True).warnings == ()
    for name in "abcd":
        p.tasks.schedule("Mend", "now", name=name)

    p.tick()

    held = p.why("d")
    assert (held.reason, held.retry_at) == ("cost-limit", clock.now + timedelta(days=1))
    assert p.tasks.run("d").reason == "cost-limit"
    assert "cost-limit" in p.status().reasons
    assert drain(p, clock) == [86_400]
    assert len(agent.received) == 4


@pytest.mark.parametrize("value", ["-1", "nan", "inf", "five", True])
def test_a_cost_limit_is_an_amount(p, value):
    with pytest.raises(InvalidValue):
        p.config.set("policy.dailyCostLimit", value, confirm=True)


def test_a_cost_limit_on_a_target_that_reports_no_cost_warns(p):
    p.assistants.bind("default", command="cat", confirm=True)

    [warning] = p.config.set("policy.dailyCostLimit", 5, confirm=True).warnings

    assert "reports no cost" in warning
    assert "budget-not-enforced" in p.status().reasons


def test_a_run_that_reports_tokens_and_no_cost_shows_that_the_limit_cannot_hold(p, agent):
    agent.reply = lambda handover: [Answer("done", {"totalTokens": 9})]
    p.config.set("policy.dailyCostLimit", 5, confirm=True)
    p.tasks.schedule("Mend", "now")
    assert "budget-not-enforced" not in p.status().reasons

    p.tick()

    assert "budget-not-enforced" in p.status().reasons


def test_no_retry_goes_past_times(p, agent, clock):
    agent.reply = lambda handover: FAILS
    p.tasks.schedule("Mend", "every 1h", times=2, retries=5, confirm=True)

    drain(p, clock)

    assert len(agent.received) == 2
    assert p.tasks.list() == []
