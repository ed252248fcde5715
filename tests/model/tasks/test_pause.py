import pytest

from model.scenes import add, at, configure, drain, drain_at, fail_next, hold, unpaced
from support.agents import lift_limits
from support.ledger import events


@pytest.fixture(params=["task", "assistant", "everything"])
def scope(request, p):
    """Pauses and resumes the task named `n` of `default`, at each of the three scopes."""
    part, names = {
        "task": (p.tasks, ["n"]),
        "assistant": (p.assistants, ["default"]),
        "everything": (p, []),
    }[request.param]
    return lambda verb: getattr(part, verb)(*names)


def test_a_recurring_task_fires_nothing_while_paused_and_goes_on_from_its_next_time(
    p, clock, scope
):
    task = p.tasks.schedule("x", "every 1h", name="n")
    scope("pause")
    assert drain_at(p, clock, "03:30") == p.runs.list() == []
    assert hold(p, task) == ("paused", None)
    scope("resume")
    assert (drain(p), drain_at(p, clock, "04:00")) == ([], ["x"])
    assert [run.missed for run in p.runs.list()] == [0]


def test_a_one_off_goes_out_late_after_resume(p, clock, scope):
    p.tasks.schedule("x", "1h", name="n")
    scope("pause")
    assert drain_at(p, clock, "03:30") == []
    scope("resume")
    assert drain(p) == ["x"]


def test_a_waiting_run_is_held_and_goes_out_late_after_resume(p, clock, scope):
    p.tasks.schedule("x", "every 1h", name="n")
    clock.set(at("01:00"))
    p.tick()
    scope("pause")
    assert drain_at(p, clock, "03:30") == []
    scope("resume")
    assert drain(p) == ["x"]
    assert [(run.due_at, run.missed) for run in p.runs.list()] == [(at("01:00"), 0)]
    assert p.tasks.get("n").next_due_at == at("04:00")


def test_resume_forgets_the_back_off(p, clock, scope):
    unpaced(p)
    configure(p, cooldownSeconds=3600)
    p.tasks.schedule("x", "every 1m", name="n")
    clock.advance("1m")
    fail_next(p)
    assert drain_at(p, clock, "00:02") == []
    scope("pause")
    scope("resume")
    assert drain(p) == ["x"]


def test_a_task_whose_end_passed_during_the_pause_ends(p, clock, scope):
    p.tasks.schedule("x", "every 1h", name="n", until="2h")
    scope("pause")
    clock.advance("5h")
    scope("resume")
    assert drain(p) == p.tasks.list() == []


def test_a_run_in_flight_is_recorded_during_a_pause(p, scope):
    p.tasks.schedule("x", "now", name="n")
    delivery = p.outbox.take()
    scope("pause")
    assert p.outbox.answer(delivery.id, "done").status == "ok"


def test_pausing_twice_is_recorded_once(p, root, scope):
    p.tasks.schedule("x", "1h", name="n")
    scope("pause")
    scope("pause")
    assert len(events(root, "paused")) == 1


def test_resuming_what_is_not_paused_skips_no_occurrence(p, clock, scope):
    p.tasks.schedule("x", "every 1h", name="n")
    clock.set(at("01:00:30"))
    scope("resume")
    assert drain(p) == ["x"]


def test_a_pause_holds_only_its_scope_and_outlasts_a_wider_resume(p):
    lift_limits(p)
    add(p, "ops")
    for name, assistant in ("a", None), ("b", None), ("c", "ops"):
        p.tasks.schedule(name, "now", name=name, assistant=assistant)
    p.tasks.pause("a")
    p.assistants.pause("ops")
    p.pause()
    p.resume()
    assert drain(p) == ["b"]
