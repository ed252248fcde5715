"""A clock that is set back, beside a task's end and its last occurrence."""

import pytest

from model.scenes import at, drain, drain_at
from model.steps_of_the_clock import step_back
from support.agents import lift_limits


def test_an_end_that_was_given_as_a_length_moves_back_too(p, clock):
    clock.set(at("10:00"))
    task = p.tasks.schedule("go", "every 1h", until="90m")
    step_back(p, clock, "08:00")
    step_back(p, clock, "07:00")

    assert p.tasks.get(task.id).until == at("08:30")
    step_back(p, clock, "07:30")  # Without this, an hour's gap would undo the hour's step.
    assert drain_at(p, clock, "08:00") == ["go"]
    assert p.tasks.list() == []


@pytest.mark.parametrize(("until", "lives"), [("150m", True), ("149m", False)])
def test_a_task_ends_if_its_end_moves_to_before_its_next_time(p, clock, until, lives):
    clock.set(at("10:00"))
    p.tasks.schedule("go", "0 11 * * *", until=until)
    step_back(p, clock, "08:30")

    assert bool(p.tasks.list()) == lives


def test_the_end_of_an_agents_poller_moves_back_too(p, clock):
    clock.set(at("01-05T00:00"))
    task = p.as_agent().tasks.schedule("poll", "every 10m")
    step_back(p, clock, "01-02T00:00")

    assert p.tasks.get(task.id).until == at("01-03T00:00")


@pytest.mark.parametrize(("step_to", "next_time"), [("08:20", "09:00"), ("09:20", "11:00")])
def test_an_interval_goes_on_at_the_nearest_point_of_its_grid_that_was_not_sent(
    p, clock, step_to, next_time
):
    task = p.tasks.schedule("go", "every 1h")
    drain_at(p, clock, "10:00")
    step_back(p, clock, step_to)

    assert p.tasks.get(task.id).next_due_at == at(next_time)


def test_a_fixed_time_whose_run_still_waits_is_not_due_again(p, clock):
    lift_limits(p)
    p.tasks.schedule("go", "0 9 * * *")
    clock.set(at("09:00"))
    p.tick()
    step_back(p, clock, "08:00")

    assert drain(p) == ["go"]
    assert drain_at(p, clock, "09:00") == []


def test_a_fixed_time_that_was_never_sent_is_due_again(p, clock):
    p.tasks.schedule("go", "0 9 * * *", grace="1m")
    assert drain_at(p, clock, "09:30") == []
    step_back(p, clock, "08:00")

    assert drain_at(p, clock, "09:00") == ["go"]


def test_after_a_step_of_a_whole_day_a_fixed_time_does_not_come_again(p, clock):
    p.tasks.schedule("go", "0 9 * * *")
    assert drain_at(p, clock, "01-02T09:00") == ["go"]
    step_back(p, clock, "01-01T09:00")

    assert drain_at(p, clock, "01-02T09:00") == []
    assert drain_at(p, clock, "01-03T09:00") == ["go"]


def test_a_delay_moves_back_with_each_step(p, clock):
    clock.set(at("10:00"))
    task = p.tasks.schedule("go", "1h")
    step_back(p, clock, "08:00")
    step_back(p, clock, "07:00")

    assert p.tasks.get(task.id).next_due_at == at("08:00")


def test_a_delay_that_began_before_the_new_time_stays(p, clock):
    clock.set(at("10:00"))
    task = p.tasks.schedule("go", "1h")
    step_back(p, clock, "08:00")
    clock.set(at("08:30"))
    p.tasks.edit(task.id, prompt="later")
    step_back(p, clock, "08:00:00")

    assert p.tasks.get(task.id).next_due_at == at("09:00")
