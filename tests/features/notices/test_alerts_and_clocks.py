"""The waits before alerts and all-clears keep their length when the clock is set back."""

from datetime import timedelta

import pytest

from pactive_core import Ended
from support.notices import QUIET, kinds, reply, tick_after

BROKE = [Ended("failed", "exit-1", "it broke")]


@pytest.fixture
def set_back(p, clock):
    def set_back():
        clock.set(clock.now - timedelta(hours=10))
        p.assistants.add("other", confirm=True)  # A step is recorded only with the next event.

    return set_back


def run_with(p, agent, *endings):
    for ending in endings:
        reply(agent, ending)
        p.tasks.run("job")


def test_the_hour_after_a_resume(p, clock, told, set_back):
    p.assistants.unbind("default", confirm=True)
    p.tasks.schedule("Report", "now")
    p.tick()
    p.pause()
    clock.advance("2h")
    p.resume()
    set_back()

    tick_after(p, clock, "59m")
    assert told == []
    tick_after(p, clock, "1m")
    assert kinds(told) == ["alert"]


def test_a_pause_that_covers_a_grace(p, clock, told, set_back):
    p.assistants.unbind("default", confirm=True)
    p.tasks.schedule("Report", "now", grace="3h")
    p.tick()
    p.pause()
    set_back()

    tick_after(p, clock, "14h")

    assert (told, p.runs.list()[0].status) == ([], "stale")


def test_the_wait_for_an_overdue_tasks_run(p, clock, told, set_back):
    p.config.set("policy.minIntervalSeconds", 86400, confirm=True)
    p.tasks.schedule("Report", "every 1h", expect="2h")
    tick_after(p, clock, "1h", "3h")
    set_back()

    tick_after(p, clock, "59m")
    assert kinds(told) == ["answer"]
    tick_after(p, clock, "1m")
    assert kinds(told) == ["answer", "alert"]


def test_the_wait_for_a_recovery_to_last(p, agent, clock, told, set_back):
    p.tasks.schedule("Report", "every 7d", name="job")
    run_with(p, agent, BROKE, QUIET, BROKE, QUIET)
    set_back()

    tick_after(p, clock, "59m")
    assert len(told) == 3
    tick_after(p, clock, "1m")
    assert kinds(told) == ["alert", "all-clear"] * 2


@pytest.mark.parametrize(("later", "is_flapping"), [("5h", True), ("7h", False)])
def test_the_hours_in_which_a_relapse_is_flapping(
    p, agent, clock, told, set_back, later, is_flapping
):
    p.tasks.schedule("Report", "every 7d", name="job")
    run_with(p, agent, BROKE, QUIET)
    set_back()

    tick_after(p, clock, later)
    run_with(p, agent, BROKE)
    p.tick()

    assert ("comes and goes" in told[2]) == is_flapping
