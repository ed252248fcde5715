import pytest

from model.scenes import (
    add,
    at,
    configure,
    drain,
    drain_at,
    fail_next,
    hold,
    last_run,
    send,
    unpaced,
)
from pactive_core import Answer, NotSent, Pactive
from support.agents import lift_limits, with_recorder
from support.ledger import events

GLOBAL = "globalGuard.hourlyLimit"


def test_guards_are_asked_in_order_and_each_says_when_to_retry(p, root):
    p.tasks.schedule("first", "now")
    first = p.outbox.take()
    task = p.as_agent(run_id=first.id).tasks.schedule("x", "now")
    p.outbox.fail(first.id, "it broke", usage={"totalTokens": 10})
    p.config.set(GLOBAL, 1, confirm=True)
    configure(p, quietHours="22:00-07:00", hourlyLimit=1, dailyTokenLimit=10)
    p.tick()
    p.pause()
    assert hold(p, task) == ("paused", None)
    p.resume()
    assert hold(p, task) == ("assistant-disabled", None)
    p.assistants.enable("default", confirm=True)
    for reason, retry_at, key, off in [
        ("global-limit", "01:00", GLOBAL, None),
        ("quiet-hours", "07:00", "policy.quietHours", None),
        ("min-interval", "00:00:30", "policy.minIntervalSeconds", 0),
        ("hourly-limit", "01:00", "policy.hourlyLimit", None),
        ("token-limit", "01-02T00:00", "policy.dailyTokenLimit", None),
    ]:
        assert drain(p) == []
        assert hold(p, task) == (reason, at(retry_at))
        blocked = events(root, "blocked")[-1]
        assert (blocked["reason"], at(blocked["retryAt"][:-1])) == (reason, at(retry_at))
        p.config.set(key, off, confirm=True)
    assert drain(p) == ["x"]


def test_the_cooldown_comes_between_quiet_hours_and_the_interval(p):
    p.tasks.schedule("x", "now")
    fail_next(p)
    task = p.tasks.schedule("x", "now")
    configure(p, quietHours="22:00-07:00")
    assert hold(p, task) == ("quiet-hours", at("07:00"))
    configure(p, quietHours=None)
    assert hold(p, task) == ("cooldown", at("00:01"))
    configure(p, cooldownSeconds=0)
    assert hold(p, task) == ("min-interval", at("00:00:30"))


def test_by_default_an_assistant_gets_15_an_hour_and_all_together_24(p):
    configure(p, minIntervalSeconds=0)
    add(p, "a", "b")
    last = {name: [p.tasks.schedule(name, "now", assistant=name) for _ in range(16)][-1]
            for name in "ab"}  # fmt: skip
    assert len(drain(p, "a")) == 15
    assert hold(p, last["a"]) == ("hourly-limit", at("01:00"))
    assert len(drain(p, "b")) == 9
    assert hold(p, last["b"]) == ("global-limit", at("01:00"))


@pytest.mark.parametrize("key", [GLOBAL, "policy.hourlyLimit"])
def test_an_hourly_window_slides_from_claim_to_claim(p, clock, key):
    p.config.set(key, 2, confirm=True)
    for time in "00:40", "00:50":
        clock.set(at(time))
        send(p)
    for text in "xy":
        p.tasks.schedule(text, "now")
    times = "01:00", "01:39:59", "01:40", "01:49:59", "01:50"
    assert [drain_at(p, clock, time) for time in times] == [[], [], ["x"], [], ["y"]]


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        (GLOBAL, "global-limit"),
        ("policy.hourlyLimit", "hourly-limit"),
        ("policy.dailyTokenLimit", "token-limit"),
    ],
)
def test_a_limit_of_zero_allows_nothing_and_none_lifts_it(p, root, clock, key, reason):
    p.config.set(key, 0, confirm=True)
    task = p.tasks.schedule("x", "now", urgent=True)
    assert drain(p) + drain_at(p, clock, "02-01T00:00") == []
    assert hold(p, task) == (reason, None)
    assert len(events(root, "blocked")) == 1
    p.config.set(key, "none", confirm=True)
    assert drain(p) == ["x"]


def test_the_interval_is_per_assistant(p, clock):
    add(p, "a", "b")
    for name in "aab":
        p.tasks.schedule(name, "now", assistant=name)
    times = "00:00", "00:00:29", "00:00:30"
    assert [drain_at(p, clock, time) for time in times] == [["a", "b"], [], ["a"]]


@pytest.mark.parametrize(
    ("window", "zone", "now", "until"),
    [
        ("22:00-07:00", "UTC", "21:59:59", None),
        ("22:00-07:00", "UTC", "22:00", "01-02T07:00"),
        ("22:00-07:00", "UTC", "06:59:59", "07:00"),
        ("22:00-07:00", "UTC", "07:00", None),
        ("12:00-13:00", "UTC", "12:30", "13:00"),
        ("12:00-13:00", "UTC", "23:00", None),
        ("22:00-07:00", "Asia/Shanghai", "15:00", "23:00"),
        ("22:00-07:00", "America/New_York", "03-14T04:00", "03-14T11:00"),
        ("22:00-02:30", "America/New_York", "03-14T04:00", "03-14T07:00"),
    ],
)
def test_quiet_hours_follow_the_wall_clock(p, clock, window, zone, now, until):
    clock.set(at(now))
    p.config.set("timezone", zone, confirm=True)
    configure(p, quietHours=window)
    task = p.tasks.schedule("x", "now")
    if until:
        assert (drain(p), hold(p, task)) == ([], ("quiet-hours", at(until)))
    assert drain_at(p, clock, until or now) == ["x"]


def test_an_urgent_task_passes_quiet_hours_and_no_other_guard(p):
    configure(p, quietHours="22:00-07:00")
    p.tasks.schedule("usual", "now")
    p.tasks.schedule("urgent", "now", urgent=True)
    second = p.tasks.schedule("urgent too", "now", urgent=True)
    assert drain(p) == ["urgent"]
    assert hold(p, second)[0] == "min-interval"


def test_a_failing_tasks_cooldown_doubles_up_to_six_hours_and_a_success_resets_it(p, clock):
    unpaced(p)
    task = p.tasks.schedule("x", "every 10s")
    clock.advance("10s")

    def minutes_after_failing():
        fail_next(p)
        failed_at = clock.now
        clock.set(hold(p, task)[1])
        return (clock.now - failed_at).total_seconds() / 60

    waits = [minutes_after_failing() for _ in range(11)]
    assert waits == [1, 2, 4, 8, 16, 32, 64, 128, 256, 360, 360]
    assert drain(p) == ["x"]
    clock.advance("1m")
    assert minutes_after_failing() == 1


def test_an_unknown_outcome_starts_the_cooldown_for_that_assistant_alone(p, clock):
    add(p, "ops")
    p.tasks.schedule("lost", "now")
    p.outbox.take()
    task = p.tasks.schedule("held", "30m")
    p.tasks.schedule("free", "30m", assistant="ops")
    assert drain_at(p, clock, "00:30") == ["free"]
    assert hold(p, task) == ("cooldown", at("00:31"))


def test_reported_tokens_stop_the_next_run_until_enough_are_a_day_old(p, clock):
    configure(p, dailyTokenLimit=1000)
    for time, tokens in ("00:00", 100), ("01:00", 899), ("02:00", 500):
        clock.set(at(time))
        send(p, usage={"inputTokens": tokens - 1, "outputTokens": 1})
    task = p.tasks.schedule("x", "1h")
    assert drain_at(p, clock, "01-02T00:00") == []
    assert hold(p, task) == ("token-limit", at("01-02T01:00"))
    assert drain_at(p, clock, "01-02T01:00") == ["x"]


@pytest.mark.parametrize("key", [GLOBAL, "policy.hourlyLimit"])
@pytest.mark.parametrize(("limit", "share"), [(4, 4), (15, 12), (24, 20)])
def test_a_poller_leaves_the_last_fifth_of_a_limit(p, clock, key, limit, share):
    lift_limits(p)
    p.config.set(key, limit, confirm=True)
    p.tasks.schedule("poll", "* * * * *")
    assert sum(len(drain_at(p, clock, f"00:{m:02}")) for m in range(1, 60)) == share
    for _ in range(5):
        p.tasks.schedule("reminder", "now")
    assert drain(p) == ["reminder"] * (limit - share)


def test_an_hourly_task_is_no_poller(p, clock):
    configure(p, hourlyLimit=10, minIntervalSeconds=0)
    for when in ["every 1h", "@hourly"] * 6:
        p.tasks.schedule("x", when)
    assert len(drain_at(p, clock, "01:00")) == 10


def test_neither_a_restart_nor_a_new_name_resets_a_limit(p, root, clock):
    add(p, "ops")
    configure(p, "ops", hourlyLimit=1)
    send(p, "ops")
    p.assistants.rename("ops", "sre", confirm=True)
    clock.advance("10m")
    restarted = Pactive(root, clock=clock)
    task = restarted.tasks.schedule("x", "now", assistant="sre")
    assert (drain(restarted), hold(restarted, task)) == ([], ("hourly-limit", at("01:00")))


def test_a_claim_that_sent_nothing_uses_up_neither_a_limit_nor_times(root, clock):
    replies = iter([NotSent("refused"), Answer("done")])
    p, _ = with_recorder(root, clock, reply=lambda handover: [next(replies)])
    configure(p, hourlyLimit=1)
    p.tasks.schedule("x", "every 1h", times=1)
    for time in "01:00", "01:01":
        clock.set(at(time))
        p.tick()
    assert (last_run(p).status, p.tasks.list()) == ("ok", [])
