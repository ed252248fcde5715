import pytest

from model.scenes import configure
from pactive_core import Pactive
from support.agents import Recorder, with_recorder


@pytest.fixture
def ready(root, clock):
    """A state root with a target, that has just ticked."""
    p, _ = with_recorder(root, clock)
    p.tick()
    return p


@pytest.mark.parametrize("when", ["now", "every 1h", "*/5 * * * *", "every day at 9:00"])
def test_a_task_that_will_simply_run_gets_no_warning(ready, when):
    assert ready.tasks.schedule("x", when).warnings == ()


def test_a_first_task_is_told_that_it_has_nowhere_to_go_and_that_nothing_ticks(p):
    nowhere, silence = p.tasks.schedule("x", "1h").warnings
    assert "pactive assistant bind default" in nowhere
    assert "nothing has ticked" in silence


def test_a_task_is_told_how_long_nothing_has_ticked(ready, clock):
    clock.advance("3h")
    [warning] = ready.tasks.schedule("x", "1h").warnings
    assert "for 3 h" in warning


@pytest.mark.parametrize(
    ("policy", "when", "reason"),
    [
        ({"quietHours": "22:00-07:00"}, "23:00", "quiet-hours"),
        ({"hourlyLimit": 0}, "1h", "hourly-limit"),
        ({"dailyTokenLimit": 0}, "1h", "token-limit"),
        ({}, "every 3m", "hourly-limit"),
        ({"minIntervalSeconds": 900}, "*/10 * * * *", "min-interval"),
        ({"minIntervalSeconds": 7200}, "every 1h", "min-interval"),
        ({"minIntervalSeconds": 7200}, "@hourly", "min-interval"),
        ({"minIntervalSeconds": 600}, "0,5 * * * *", "min-interval"),
    ],
)
def test_a_task_is_told_which_guard_will_hold_it(ready, policy, when, reason):
    configure(ready, **policy)
    [warning] = ready.tasks.schedule("x", when).warnings
    assert reason in warning


def test_a_guard_that_will_not_apply_is_not_mentioned(ready):
    configure(ready, quietHours="22:00-07:00", minIntervalSeconds=7200)
    assert ready.tasks.schedule("x", "every day at 9:00").warnings == ()
    assert ready.tasks.schedule("x", "23:00", urgent=True).warnings == ()


def test_a_task_made_during_a_pause_is_told_how_to_resume(ready):
    ready.pause()
    [warning] = ready.tasks.schedule("x", "1h").warnings
    assert "pactive resume --all" in warning


def test_a_budget_on_a_target_that_reports_no_usage_warns(root, clock):
    agent = Recorder()
    agent.reports_usage = False
    p = Pactive(root, clock=clock, adapters={"mute": agent})
    p.assistants.bind("default", adapter="mute", confirm=True)
    [warning] = p.config.set("policy.dailyTokenLimit", 1000, confirm=True).warnings
    assert "reports no usage" in warning


def test_disabling_says_which_tasks_still_run_and_how_to_pause_them(p):
    for name in "build", "resting":
        p.tasks.schedule("x", "every 1h", name=name)
    p.tasks.pause("resting")
    [warning] = p.assistants.disable("default", confirm=True).warnings
    assert "1 task will still run (build)" in warning
    assert "pactive pause --assistant default" in warning


def test_a_grace_that_is_shorter_than_crons_minute_gets_a_warning(ready):
    [warning] = ready.tasks.schedule("x", "1h", grace="59s").warnings
    assert "--grace" in warning
    assert ready.tasks.schedule("x", "1h", grace="1m").warnings == ()


def test_a_task_is_told_that_others_due_with_it_will_fill_the_global_limit(ready):
    ready.config.set("globalGuard.hourlyLimit", 2, confirm=True)
    ready.tasks.pause(ready.tasks.schedule("paused", "5h"))
    assert [ready.tasks.schedule("x", when).warnings for when in ("270m", "5h")] == [(), ()]

    [warning] = ready.tasks.schedule("x", "5h").warnings

    assert "(global-limit): globalGuard.hourlyLimit is 2" in warning
    assert ready.tasks.schedule("earlier", "4h").warnings == ()
    assert ready.tasks.schedule("an hour on", "6h").warnings == ()


def test_runs_that_were_sent_and_runs_that_wait_count_toward_that(ready, clock):
    ready.config.set("globalGuard.hourlyLimit", 2, confirm=True)
    for _ in range(2):
        ready.tasks.schedule("x", "now")
    ready.tick()

    third = ready.tasks.schedule("x", "10m")

    assert "(global-limit)" in third.warnings[0]
    for _ in range(2):
        clock.advance("6m")
        ready.tick()
    assert ready.why(third).reason == "global-limit"
