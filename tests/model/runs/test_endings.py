"""How a run ends when its done test, its destination or its purpose gives way."""

import pytest

from model.scenes import add, at, configure, drain, hold, last_run, steps
from pactive_core import Answer, Ended, NotSent, Usage
from pactive_core.model.events.runs import Answered, Delivered
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.round import Observations, close_finished
from pactive_core.model.runs import checks
from pactive_core.model.runs.finished import Finished as Result
from support.agents import lift_limits, with_recorder
from support.jobs import TIMES_OUT, Commands

CANNOT_START = Result(None, "", "no such program")


@pytest.fixture
def commands(monkeypatch):
    monkeypatch.setattr(
        "pactive_core.runtime.dispatch.command_job.run_stored", stand_in := Commands()
    )
    return stand_in


@pytest.mark.parametrize(
    ("results", "sent", "reason", "detail"),
    [
        ([CANNOT_START], [], "done-error", "no such program"),
        ([TIMES_OUT], [], "done-timeout", "it was stopped at its time limit"),
        ([1, CANNOT_START], ["go"], "done-error", "no such program"),
        ([1, 1], ["go"], "not-done", "its done test exits 1"),
    ],
)
def test_a_done_test_that_does_not_pass_fails_the_run(
    root, clock, commands, results, sent, reason, detail
):
    p, agent = with_recorder(root, clock)
    commands.give("done", *results)
    p.tasks.schedule("go", "now", done="done", confirm=True)
    p.tick()

    run = last_run(p)
    assert (agent.texts, run.status, run.reason, run.detail) == (sent, "failed", reason, detail)


@pytest.mark.parametrize(("exit_code", "status"), [(0, "ended"), (1, "failed")])
def test_a_turn_that_shows_no_answer_is_judged_by_its_done_test_and_counts_its_usage(
    root, clock, commands, exit_code, status
):
    p, _ = with_recorder(
        root, clock, reply=lambda handover: [Ended("ended", usage={"totalTokens": 9})]
    )
    lift_limits(p)
    configure(p, dailyTokenLimit=9)
    commands.give("done", 1, exit_code)
    p.tasks.schedule("go", "now", done="done", confirm=True)
    p.tick()

    assert (last_run(p).status, last_run(p).usage.total_tokens) == (status, 9)
    assert hold(p, p.tasks.schedule("next", "now"))[0] == "token-limit"


def test_nothing_that_follows_an_answer_spares_it_its_done_test(root, clock, commands):
    p, _ = with_recorder(
        root, clock, reply=lambda handover: [Answer("yes"), Ended("failed"), Answer("no")]
    )
    commands.give("done", 1, 0)
    p.tasks.schedule("go", "now", done="done", confirm=True)
    p.tick()

    assert (last_run(p).status, last_run(p).answer, commands.ran) == ("ok", "yes", ["done"] * 2)


def test_why_says_checking_while_either_test_runs(root, clock, commands):
    p, _ = with_recorder(root, clock)
    task, reasons = p.tasks.schedule("go", "now", done="done", confirm=True), []

    def noting(exit_code):
        return lambda: reasons.append(hold(p, task)[0]) or exit_code

    commands.give("done", noting(1), noting(0))
    p.tick()

    assert reasons == ["checking", "checking"]


def test_a_check_is_run_again_only_once_its_process_is_known_to_be_gone(p, root, commands):
    p.tasks.schedule("go", "now", check="check", confirm=True)
    p.tick()
    change = p._context.store.change
    reserved, _ = change(lambda c: checks.reserve(c, *c.state.runs.values()))

    change(lambda c: close_finished(c, Observations(abandoned={reserved.seq + 1: "another"})))
    assert steps(root, reserved.run_id)[-1] == "reserved"
    change(lambda c: close_finished(c, Observations(abandoned={reserved.seq: "carrier-died"})))
    assert steps(root, reserved.run_id)[-1] == "unreserved"
    assert drain(p) == ["go"]


def test_an_answers_usage_counts_once_if_its_process_dies_before_the_done_test(p):
    p.tasks.schedule("go", "now")
    taken, change, usage = p.outbox.take(), p._context.store.change, Usage(total_tokens=9)

    def answer_and_die(c):
        run = c.state.runs[taken.id]
        run.done = StoredCommand(("true",), "/", {})
        c.step(run, Delivered)
        c.step(run, Answered, text="yes", usage=usage)
        close_finished(c, Observations({run.claim.seq: "carrier-died"}, {run.claim.seq: usage}))

    change(answer_and_die)
    assert (last_run(p).status, p.usage().total_tokens) == ("unknown", 9)
    configure(p, minIntervalSeconds=0, cooldownSeconds=0, dailyTokenLimit=10)
    p.tasks.schedule("next", "now")
    assert drain(p) == ["next"]


@pytest.mark.parametrize("reason", ["task-cancelled", "assistant-removed"])
def test_a_run_that_comes_back_unsent_is_closed_if_its_purpose_has_gone(root, clock, reason):
    def refuse(handover):
        if reason == "task-cancelled":
            p.tasks.cancel(handover.task_id)
        else:
            p.assistants.remove("ops", confirm=True)
        return [NotSent("shut")]

    p, _ = with_recorder(root, clock, "ops", reply=refuse)
    p.tasks.schedule("go", "every 1h", assistant="ops")
    clock.advance("1h")
    p.tick()

    assert (last_run(p).status, last_run(p).reason) == ("cancelled", reason)


def test_a_hand_over_that_came_back_unsent_is_not_one_of_a_tasks_times(root, clock):
    replies = iter([Answer("1"), NotSent("shut"), Answer("2"), Answer("3")])
    p, agent = with_recorder(root, clock, reply=lambda handover: [next(replies)])
    p.tasks.schedule("go", "every 1h", times=3)
    for _ in range(6):
        clock.advance("1h")
        p.tick()

    assert [run.answer for run in p.runs.list()] == ["3", "2", "1"]
    assert len(agent.received) == 4


@pytest.mark.parametrize("paused", ["task", "assistant"])
def test_a_pause_that_comes_after_the_trigger_holds_the_run(p, clock, paused):
    add(p, "ops")
    task = p.tasks.schedule("go", "every 1h", assistant="ops")
    clock.set(at("01:00"))
    p.tick()
    p.tasks.pause(task.id) if paused == "task" else p.assistants.pause("ops")

    assert drain(p) == []
