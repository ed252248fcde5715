"""A clock that is wrong for a while, and is then corrected."""

from contextlib import contextmanager
from datetime import timedelta
from random import Random

import pytest

from model.scenes import at, configure, drain, hold, last_run, send
from pactive_core import Pactive
from pactive_core.ledger import posix
from pactive_core.testing import ManualClock
from support.agents import lift_limits, with_recorder
from support.ledger import events

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
ERRORS = [3 * HOUR, DAY, 26 * HOUR, 2 * DAY, 40 * DAY, 365 * DAY, 3650 * DAY]
WHENS = ["every day at 9:00", "every mon at 9:00", "every 1d", "every 7h", "2d", "2027-01-06T12:00"]


@contextmanager
def wrong_by(clock, error):
    clock.now += error
    yield
    clock.now -= error


def live_until(p, clock, time):
    """Takes the outbox at each time that pactive names. Returns what went, and when."""
    sent = []
    while (wake := p.next_wake()) and wake <= at(time):
        clock.set(wake)
        sent += ((text, clock.now) for text in drain(p))
    clock.set(at(time))
    return sent


@pytest.mark.parametrize("error", ERRORS, ids=str)
def test_a_clock_that_was_behind_leaves_no_trace(p, clock, error):
    lift_limits(p)
    p.tasks.schedule("daily", "every day at 9:00")
    live_until(p, clock, "01-05T09:05")
    for text, when in {
        "delay": "2d",
        "weekly": "every fri at 12:00",
        "monthly": "0 8 20 * *",
        "interval": "every 3d",
    }.items():
        p.tasks.schedule(text, when)
    before = p.tasks.list()

    with wrong_by(clock, -error):
        assert drain(p) == []
    clock.advance("1m")

    assert drain(p) == []
    assert p.tasks.list() == before
    assert live_until(p, clock, "01-07T10:00") == [
        ("daily", at("01-06T09:00")),
        ("daily", at("01-07T09:00")),
        ("delay", at("01-07T09:05")),
    ]


@pytest.mark.parametrize("error", [*ERRORS, *(-each for each in ERRORS)], ids=str)
def test_what_was_spent_counts_again_once_the_clock_is_right(p, clock, error):
    configure(p, dailyTokenLimit=100)
    clock.set(at("01-05T09:00"))
    send(p, usage={"totalTokens": 100})
    clock.advance("5m")

    with wrong_by(clock, error):
        p.assistants.add("seen-by-the-ledger", confirm=True)
    task = p.tasks.schedule("next", "now")

    assert hold(p, task) == ("token-limit", at("01-06T09:00"))


@pytest.mark.parametrize("too_far", [5, 50, 300], ids="{}s too far".format)
@pytest.mark.parametrize("seconds_wrong", [0, 61, 600])
def test_a_correction_that_goes_a_little_too_far_frees_no_limit(p, clock, too_far, seconds_wrong):
    lift_limits(p)
    configure(p, dailyTokenLimit=100)
    clock.set(at("01-09T09:00"))  # An older gap, which is longer than the jump.
    send(p, usage={"totalTokens": 100})

    with wrong_by(clock, 2 * DAY):
        p.assistants.add("as the clock jumped", confirm=True)
        clock.now += timedelta(seconds=seconds_wrong)
        p.assistants.add("before the correction", confirm=True)
    clock.now -= timedelta(seconds=too_far)
    task = p.tasks.schedule("next", "now")

    reason, until = hold(p, task)
    assert reason == "token-limit"
    assert at("01-10T09:00") - timedelta(seconds=too_far) <= until <= at("01-10T09:00")


def test_what_is_spent_just_below_a_step_back_counts_once_that_is_undone(p, clock):
    lift_limits(p)
    configure(p, dailyTokenLimit=100)
    clock.advance("3h")  # A gap that is about as long as the step.
    p.assistants.add("after the gap", confirm=True)

    with wrong_by(clock, -3 * HOUR - timedelta(seconds=20)):
        send(p, usage={"totalTokens": 100})

    assert hold(p, p.tasks.schedule("next", "now")) == ("token-limit", at("01-02T03:00"))


def test_a_budget_holds_while_the_clock_is_behind(p, clock):
    configure(p, dailyTokenLimit=100)
    send(p, usage={"totalTokens": 100})

    with wrong_by(clock, -400 * DAY):
        p.tasks.schedule("next", "now")
        assert drain(p) == []


def test_what_is_sent_while_the_clock_is_ahead_does_not_push_out_what_was_spent(p, clock):
    lift_limits(p)
    for _ in range(40):
        send(p, usage={"totalTokens": 1})
    with wrong_by(clock, 365 * DAY):
        for _ in range(40):
            send(p, usage={"totalTokens": 1})

    configure(p, dailyTokenLimit=80)
    assert hold(p, p.tasks.schedule("next", "now"))[0] == "token-limit"


@pytest.mark.parametrize("first", [3 * HOUR, -3 * HOUR, 2 * DAY])
def test_what_was_spent_outlasts_one_wrong_clock_after_another(p, clock, first):
    configure(p, dailyTokenLimit=100)
    send(p, usage={"totalTokens": 100})

    for error in first, 365 * DAY, -40 * DAY:
        clock.advance("5m")
        with wrong_by(clock, error):
            p.assistants.add(f"during {error}", confirm=True)
        p.assistants.add(f"after {error}", confirm=True)

    assert hold(p, p.tasks.schedule("next", "now"))[0] == "token-limit"


def test_two_jumps_ahead_are_undone_by_one_correction(p, clock):
    configure(p, dailyTokenLimit=100)
    send(p, usage={"totalTokens": 100})
    task = p.tasks.schedule("daily", "every day at 9:00", until="30d")
    clock.advance("5m")

    with wrong_by(clock, 40 * DAY):
        drain(p)
        with wrong_by(clock, 325 * DAY):
            send(p)
    assert drain(p) == []
    clock.advance("1m")

    assert p.tasks.get(task.id).until == task.until
    assert hold(p, p.tasks.schedule("next", "now"))[0] == "token-limit"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_one_tick_on_a_clock_that_is_behind_changes_nothing_sent(tmp_path, seed, monkeypatch):
    monkeypatch.setattr(posix, "sync", lambda fd: None)

    def life(root, is_wrong):
        random, clock = Random(seed), ManualClock()
        p = Pactive(root, clock=clock)
        for number, when in enumerate(random.sample(WHENS, 3)):
            until = random.choice([None, "5d", "2027-01-07T00:00"]) if "every" in when else None
            p.tasks.schedule(f"{number}", when, until=until)
            clock.advance("7m")
        sent = live_until(p, clock, f"01-0{random.randint(2, 5)}T{random.randint(10, 23)}:00")
        clock.sleep(random.choice([0, 10, 50]) * HOUR)
        sent += ((text, clock.now) for text in drain(p))
        with wrong_by(clock, -random.choice(ERRORS) * is_wrong):
            assert drain(p) == []
        sent += live_until(p, clock, "01-16T00:00")
        # Tasks that are due together may swap places.
        return sorted((text, f"{at:%d %H}") for text, at in sent)

    assert life(tmp_path / "wrong", is_wrong=True) == life(tmp_path / "right", is_wrong=False)


def test_a_daily_task_goes_once_a_day_through_days_on_a_clock_that_is_behind(p, clock):
    p.tasks.schedule("daily", "every day at 9:00")
    live_until(p, clock, "01-20T09:00")

    with wrong_by(clock, -10 * DAY):
        assert drain(p) == []
        assert len(live_until(p, clock, "01-12T10:00")) == 2

    assert drain(p) == []
    assert live_until(p, clock, "01-23T10:00") == [("daily", at("01-23T09:00"))]


def test_a_delay_that_begins_on_a_clock_that_is_behind_keeps_its_length(p, clock):
    send(p)
    with wrong_by(clock, -2 * DAY):
        p.tasks.schedule("tea", "10m")

    assert live_until(p, clock, "01:00") == [("tea", at("00:10"))]


@pytest.mark.parametrize("until", ["30d", "2027-02-01T00:00"])
def test_a_task_that_a_clock_far_ahead_ended_goes_on(p, clock, until):
    task = p.tasks.schedule("daily", "every day at 9:00", until=until, name="daily")
    p.summaries.set("so far", thread="task:daily")
    live_until(p, clock, "01-02T10:00")

    with wrong_by(clock, 365 * DAY):
        assert drain(p) == ["daily"]
        assert p.tasks.list() == []

    assert drain(p) == []
    assert (p.tasks.get("daily").id, p.tasks.get("daily").until) == (task.id, task.until)
    assert p.summaries.show(thread="task:daily").text == "so far"
    assert live_until(p, clock, "01-04T10:00") == [
        ("daily", at("01-03T09:00")),
        ("daily", at("01-04T09:00")),
    ]
    assert p.ledger.verify().ok


def test_a_task_that_ended_in_its_time_stays_ended(p, clock):
    p.tasks.schedule("daily", "every day at 9:00", until="2027-01-05T12:00")
    live_until(p, clock, "01-05T13:00")

    with wrong_by(clock, -2 * DAY):
        assert (drain(p), p.tasks.list()) == ([], [])


def test_a_task_is_not_revived_beside_the_one_that_took_its_name(p, clock):
    p.tasks.schedule("old", "every day at 9:00", until="30d", name="daily")
    with wrong_by(clock, 365 * DAY):
        drain(p)
        p.tasks.schedule("new", "every day at 9:00", name="daily")

    assert [task.prompt for task in p.tasks.list()] == ["new"]


def test_a_reminder_that_a_clock_far_ahead_made_stale_comes_at_its_time(p, clock):
    p.tasks.schedule("meeting", "2027-01-03T15:00", grace="10m")
    with wrong_by(clock, 365 * DAY):
        assert drain(p) == []
        assert last_run(p).status == "stale"

    assert live_until(p, clock, "01-04T00:00") == [("meeting", at("01-03T15:00"))]


def test_what_the_jump_made_due_and_did_not_send_waits_for_its_time(p, clock):
    p.tasks.schedule("first", "2027-01-02T09:00")
    p.tasks.schedule("second", "2027-01-03T09:00")
    p.tasks.schedule("weekly", "every mon at 9:00")
    with wrong_by(clock, 365 * DAY):
        assert drain(p) == ["first"]

    assert live_until(p, clock, "01-05T00:00") == [
        ("second", at("01-03T09:00")),
        ("weekly", at("01-04T09:00")),
    ]
    assert {run.reason for run in p.runs.list(status="cancelled")} == {"clock-corrected"}


def test_so_it_does_on_a_clock_that_moves_on_between_two_writes(root, clock):
    def moving():
        clock.advance(0.001)
        return clock.now

    p, agent = with_recorder(root, moving)
    p.tasks.schedule("daily", "every day at 9:00")
    p.tasks.schedule("march", "2027-03-01T09:00", name="march")
    with wrong_by(clock, 365 * DAY):
        p.tick()

    for _ in range(3):
        p.tick()
        clock.advance("1m")

    assert (agent.texts, p.tasks.get("march").next_due_at) == (["daily"], at("03-01T09:00"))


def test_an_occurrence_that_went_out_on_a_clock_that_was_ahead_does_not_come_again(p, clock):
    p.tasks.schedule("weekly", "every wed at 9:00")
    with wrong_by(clock, 6 * DAY):
        assert drain(p) == ["weekly"]

    assert live_until(p, clock, "01-14T00:00") == [("weekly", at("01-13T09:00"))]


def test_the_machines_uptime_tells_a_long_silence_from_a_correction(root, monkeypatch):
    """On the real clock: the ledger is from three hours ahead, and then four hours pass."""
    now = Pactive(root).now()
    Pactive(root, clock=lambda: now + 3 * HOUR).assistants.add("ahead", confirm=True)
    task = Pactive(root).tasks.schedule("later", "5h")

    class Later:
        now = staticmethod(lambda zone: now + 4 * HOUR)

    asleep = posix.suspended_seconds() + 4 * 3600
    monkeypatch.setattr("pactive_core.ledger.reader.datetime", Later)
    monkeypatch.setattr(posix, "suspended_seconds", lambda: asleep)
    Pactive(root).assistants.add("later", confirm=True)

    assert Pactive(root).tasks.get(task.id).next_due_at == task.next_due_at
    assert (len(events(root, "clockStepped")), events(root, "clockRestored")) == (1, [])


def test_a_jump_that_undoes_two_steps_back_keeps_what_was_scheduled_after_them(p, clock):
    lift_limits(p)
    p.tasks.schedule("other", "300d")
    for step in (timedelta(minutes=2), 3 * DAY):
        clock.now -= step
        p.tick()
    p.tasks.schedule("daily", "every day at 9:00", until="20d")

    clock.now += 40 * DAY

    assert drain(p) == ["daily"]


@pytest.mark.parametrize("second", [26 * HOUR, 3 * DAY], ids=str)
def test_an_occurrence_that_went_out_early_does_not_come_again_after_a_second_jump(
    p, clock, second
):
    lift_limits(p)
    clock.set(at("01-01T08:00"))
    p.tasks.schedule("daily", "every day at 9:00")
    for error in (7.5 * HOUR, second):
        with wrong_by(clock, error):
            assert drain(p) == ["daily"]
        assert drain(p) == []

    assert live_until(p, clock, "01-01T23:00") == []
    assert live_until(p, clock, "01-05T23:00")[-1] == ("daily", at("01-05T09:00"))
