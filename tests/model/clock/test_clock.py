import time

import pytest

from model.scenes import at, configure, drain, drain_at, fail_next, hold, last_run, send, unpaced
from pactive_core import Pactive
from support.agents import with_recorder
from support.ledger import events

FAR = "2037-01-01T00:00"


def test_a_jump_of_ten_years_is_one_run_and_the_jump_back_loses_no_minute(root, clock):
    p, agent = with_recorder(root, clock)
    unpaced(p)
    p.tasks.schedule("x", "* * * * *")
    clock.set(at(FAR))
    p.tick()
    assert (len(agent.received), last_run(p).missed) == (1, 1000)
    for instant in "00:05:10", "00:06":
        clock.set(at(instant))
        p.tick()
    assert len(agent.received) == 2
    assert len(events(root, "clockStepped")) == 1


def test_the_command_line_goes_on_after_a_clock_that_was_far_ahead(cli, root, clock):
    clock.set("2100-01-01T00:00:00Z")
    p = Pactive(root, clock=clock)
    p.tasks.schedule("x", "* * * * *")
    clock.advance("1m")
    assert drain(p) == ["x"]
    cli("tick")
    [step] = events(root, "clockStepped")
    [due] = step["nextDueAt"].values()
    assert 0 < (at(due[:-1]) - at(step["at"][:-1])).total_seconds() <= 60


def test_no_guard_stays_ten_years_away(p, clock):
    clock.set(at(FAR))
    configure(p, hourlyLimit=1, dailyTokenLimit=10, minIntervalSeconds=600)
    p.tasks.schedule("x", "now")
    p.outbox.fail(p.outbox.take().id, "it broke", usage={"totalTokens": 10})
    clock.set(at("00:00"))
    task = p.tasks.schedule("y", "now")
    for reason, until in [
        ("cooldown", "00:01"),
        ("min-interval", "00:10"),
        ("hourly-limit", "01:00"),
        ("token-limit", "01-02T00:00"),
    ]:
        assert hold(p, task) == (reason, at(until))
        clock.set(at(until))
    assert drain(p) == ["y"]


def test_a_deadline_moves_back_with_the_clock(p, clock):
    clock.set(at(FAR))
    p.tasks.schedule("x", "now")
    p.outbox.take()
    for instant, status in ("00:00", None), ("00:29", None), ("00:30", "unknown"):
        drain_at(p, clock, instant)
        assert last_run(p).status == status


def test_a_failing_tasks_back_off_moves_back_with_the_clock(p, clock):
    clock.set(at(FAR))
    unpaced(p)
    p.tasks.schedule("x", "every 10s")
    clock.advance("10s")
    fail_next(p)
    assert drain_at(p, clock, "00:00") == []
    assert drain_at(p, clock, "00:01") == ["x"]


def test_a_delay_moves_back_with_the_clock_and_a_date_does_not(p, clock):
    clock.set(at("10:00"))
    p.tasks.schedule("delay", "10m")
    p.tasks.schedule("date", "2027-01-01T11:00")
    drain_at(p, clock, "06:00")
    assert [task.next_due_at for task in p.tasks.list()] == [at("06:10"), at("11:00")]


@pytest.mark.parametrize("back_to", ["08:55", "05:00"])
def test_a_step_back_does_not_repeat_the_nine_oclock_run(p, clock, back_to):
    p.tasks.schedule("x", "0 9 * * *")
    assert drain_at(p, clock, "09:00") == ["x"]
    for instant in back_to, "08:59", "09:00", "09:01", "01-02T08:59":
        assert drain_at(p, clock, instant) == []
    assert drain_at(p, clock, "01-02T09:00") == ["x"]


def test_a_step_back_skips_every_fixed_time_up_to_the_latest_delivered(p, clock):
    task = p.tasks.schedule("x", "0 7,8,9,10 * * *")
    drain_at(p, clock, "09:00")
    for instant in "06:30", "05:00":
        drain_at(p, clock, instant)
        assert p.tasks.get(task.id).next_due_at == at("10:00")


@pytest.mark.parametrize(("back_to", "frees_at"), [("08:55", "09:55"), ("05:00", "06:00")])
def test_a_step_back_resets_no_limit(p, clock, back_to, frees_at):
    clock.set(at("09:00"))
    configure(p, hourlyLimit=1, minIntervalSeconds=0)
    send(p)
    clock.set(at(back_to))
    task = p.tasks.schedule("x", "now")
    assert drain(p) == []
    assert hold(p, task) == ("hourly-limit", at(frees_at))


@pytest.mark.parametrize(
    ("when", "back_to", "due"),
    [
        ("every 1h", "08:55", "10:00"),
        ("every 1h", "05:00", "06:00"),
        ("*/10 * * * *", "05:03", "05:10"),
        ("0 9 * * *", "2026-12-20T05:00", "2026-12-21T09:00"),
    ],
)
def test_a_recurring_task_goes_on_from_the_new_time(p, clock, when, back_to, due):
    task = p.tasks.schedule("x", when)
    assert drain_at(p, clock, "09:00") == ["x"]
    assert drain_at(p, clock, back_to) == []
    assert p.tasks.get(task.id).next_due_at == at(due)


def test_a_step_of_a_minute_or_less_is_not_recorded_and_repeats_nothing(p, root, clock):
    p.tasks.schedule("x", "* * * * *")
    assert drain_at(p, clock, "09:00") == ["x"]
    assert drain_at(p, clock, "08:59") + drain_at(p, clock, "09:00:40") == []
    assert events(root, "clockStepped") == []


def test_a_change_of_the_machines_zone_moves_no_stored_task(p, root, clock):
    p.config.set("timezone", "Asia/Shanghai", confirm=True)
    task = p.tasks.schedule("x", "0 9 * * *")
    p.config.unset("timezone", confirm=True)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "America/New_York")
            time.tzset()
            restarted = Pactive(root, clock=clock)
            assert restarted.timezone() == "UTC"
            assert drain_at(restarted, clock, "01:00") == ["x"]
            assert restarted.tasks.get(task.id).next_due_at == at("01-02T01:00")
    finally:
        time.tzset()
