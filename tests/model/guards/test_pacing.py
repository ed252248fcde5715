"""How frequent tasks, strangers' events and all other runs share the default hourly limits."""

from collections import defaultdict
from datetime import timedelta
from itertools import cycle, pairwise

import pytest

from model.scenes import add, at, configure, drain, text_of
from support.slow import slow_after

MINUTE = timedelta(minutes=1)
CRON_JITTER = 0.9, 0, 0.4, 1, 0.1, 0, 0.7


@pytest.fixture(autouse=True)
def _no_syncs(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


@pytest.fixture(params=["cron", "daemon"])
def run_until(request, p, clock):
    """Answers each run as it goes out, and returns when each text went."""
    sent, jitter = defaultdict(list), cycle(CRON_JITTER)

    def next_round():
        if request.param == "cron":
            minute = clock.now.replace(second=0, microsecond=0) + MINUTE
            return minute + timedelta(seconds=next(jitter))
        return p.next_wake()

    def run_until(end):
        while (wake := next_round()) and wake < at(end):
            clock.set(wake)
            while delivery := p.outbox.take():
                p.outbox.answer(delivery.id, "done")
                sent[text_of(delivery).removeprefix("| ")].append(clock.now)
        clock.set(at(end))
        return sent

    return run_until


@pytest.fixture
def put(p):
    p.assistants.enable("default", confirm=True)
    p.sources.add("chat", assistant="default", owner_rooms=["me"], confirm=True)
    return lambda text, times=1, room="all": p.inbox.put_many(
        "chat", [{"text": text, "room": room}] * times
    )


def gaps(times):
    """In minutes, without the jitter."""
    return [round((later - earlier) / MINUTE, 1) for earlier, later in pairwise(times)]


def remind(p, *times):
    for time in times:
        p.tasks.schedule(time, at(time))
    return times


def lateness(sent, reminders):
    return max(round((sent[time][0] - at(time)) / MINUTE, 1) for time in reminders)


@pytest.mark.parametrize("first", slow_after(3, [1, 2, 7, 26, 49, 57, 62]))
@pytest.mark.parametrize("apart", [2, 5, 21])
@pytest.mark.slow
def test_a_task_over_the_limit_has_even_gaps_and_reminders_are_on_time(p, run_until, first, apart):
    p.tasks.schedule("poll", "every 2m")
    minutes = (first + apart * number for number in range(3))
    reminders = remind(p, *(f"{minute // 60:02}:{minute % 60:02}:10" for minute in minutes))

    sent = run_until("02:15")

    assert 4.9 <= min(gaps(sent["poll"])) <= max(gaps(sent["poll"])) <= 6
    assert lateness(sent, reminders) <= 1


def test_a_task_that_is_frequent_for_one_hour_a_day_leaves_room_for_reminders(p, run_until):
    p.tasks.schedule("poll", "*/3 0 * * *")
    reminders = remind(p, "00:50", "00:53", "00:56")

    assert lateness(run_until("01:30"), reminders) <= 1


def test_tasks_over_the_limit_get_equal_parts_of_what_a_modest_one_leaves(p, run_until):
    for text, when in ("a", "every 1m"), ("b", "every 2m"), ("modest", "every 30m"):
        p.tasks.schedule(text, when)
    reminders = remind(p, "01:10", "01:20", "01:30")

    sent = run_until("03:01")

    assert max(gaps(sent["a"]) + gaps(sent["b"])) <= 16
    assert abs(len(sent["a"]) - len(sent["b"])) <= 1
    assert len(sent["modest"]) >= 5
    assert lateness(sent, reminders) <= 1


def test_tasks_that_fit_in_the_share_are_not_spread(p, run_until):
    p.tasks.schedule("often", "*/10 * * * *")
    for text in "ab":
        p.tasks.schedule(text, "*/30 * * * *")
    run_until("03:00")
    assert "pacing" not in {getattr(event, "reason", None) for event in p.ledger.events()}


@pytest.mark.parametrize("end", [{"times": 5}, {"until": "330s"}])
def test_nor_is_a_task_that_ends_before_it_could_use_the_share_up(p, run_until, end):
    p.tasks.schedule("poll", "every 1m", **end)
    assert gaps(run_until("00:30")["poll"]) == [1] * 4


@pytest.mark.parametrize("flood_is_first", [False, True])
@pytest.mark.slow
def test_a_flood_starves_neither_a_frequent_task_nor_reminders(p, run_until, put, flood_is_first):
    put("event", 60)
    start = "01:30" if flood_is_first else "00:00"
    run_until(start)
    p.tasks.schedule("poll", "every 2m")
    reminders = remind(p, "02:03", "02:17", "02:41")

    sent = run_until("04:00")

    assert sent["poll"][0] - at(start) <= 10 * MINUTE
    for text in "poll", "event":
        assert 5 <= sum(time >= at("03:00") for time in sent[text]) <= 7
    assert lateness(sent, reminders) <= 1


def test_a_reminder_goes_ahead_of_a_flood_that_has_just_begun(p, run_until, put):
    put("event", 30)
    reminders = remind(p, "00:01:30")
    assert lateness(run_until("00:10"), reminders) <= 1


def test_a_few_events_go_at_once(run_until, put):
    put("event", 5)
    assert len(run_until("00:06")["event"]) == 5


def test_the_first_events_do_not_wait_for_a_task_that_has_used_the_share_up(p, run_until, put):
    p.tasks.schedule("poll", "every 2m")
    run_until("01:13")
    put("event", 2)
    assert len(run_until("01:15:30")["event"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["queue", "preempt"])
@pytest.mark.parametrize("when", ["00:00", "00:40"])
def test_an_owner_rooms_message_goes_before_strangers_events(p, run_until, put, policy, when):
    p.sources.room("chat", "all", policy=policy, confirm=True)
    put("event", 500)
    run_until(when)
    put("It is me", room="me")
    [went] = run_until("00:42")["It is me"]
    assert went - at(when) < 1.1 * MINUTE


def test_and_before_those_that_have_waited_for_hours(p, clock, put):
    put("event", 500)
    clock.advance("5h")
    put("It is me", room="me")
    assert text_of(p.outbox.take()) == "It is me"


def test_a_busy_hour_does_not_silence_a_frequent_task_for_the_next(p, run_until):
    remind(p, *(f"00:{minute:02}" for minute in range(1, 14)))
    run_until("00:55")
    p.tasks.schedule("poll", "every 2m")
    assert max(gaps(run_until("02:00")["poll"])) <= 11


@pytest.mark.parametrize("hourly", slow_after(1, [14, 15, 20]))
@pytest.mark.parametrize("paced", ["event", "flood", "every 30m", "every 2m"])
@pytest.mark.slow
def test_hourly_tasks_that_fill_the_limit_starve_no_paced_run(p, run_until, put, hourly, paced):
    for number in range(hourly):
        p.tasks.schedule(f"hourly {number}", "every 1h")
    run_until("01:30")
    if paced.startswith("every"):
        p.tasks.schedule("paced", paced)
    else:
        put("paced", 1 if paced == "event" else 40)

    sent = run_until("07:00")

    times = [at("01:30"), *sent["paced"], *([] if paced == "event" else [at("07:00")])]
    assert max(gaps(times)) <= (31 if (hourly, paced) == (14, "event") else 185)
    assert min(len(sent[f"hourly {number}"]) for number in range(hourly)) >= 3


@pytest.mark.slow
def test_a_flood_and_a_frequent_task_both_get_past_tasks_that_fill_the_limit(p, run_until, put):
    for _ in range(16):
        p.tasks.schedule("hourly", "every 1h")
    run_until("01:30")
    put("event", 60)
    p.tasks.schedule("poll", "every 2m")

    sent = run_until("07:00")

    assert min(len(sent["event"]), len(sent["poll"])) >= 2


def test_pollers_with_a_lower_priority_get_their_turn(p, run_until):
    for number in range(16):
        p.tasks.schedule(f"poll {number}", "every 5m", priority=5 if number < 14 else 0)
    assert len(run_until("04:00")) == 16


def test_the_forecast_of_a_flood_and_two_tasks_is_what_then_happens(p, request, run_until, put):
    put("event", 40)
    tasks = {p.tasks.schedule(when, when).id: when for when in ("every 2m", "every 7m")}
    remind(p, "00:20", "01:10")
    is_cron = request.node.callspec.params["run_until"] == "cron"
    [expected] = p.forecast(for_="150m", every="1m" if is_cron else 0, turn=0).assistants

    sent = run_until("02:30")

    for each in expected.tasks:
        if text := tasks.get(each.task_id) if each.task_id else "event":
            # The forecast's ticks have no jitter, and the first of them comes at once.
            assert abs(len(sent[text]) - len(each.at)) <= is_cron
            assert is_cron or tuple(sent[text]) == each.at


def test_the_pace_is_kept_when_the_clock_is_set_back(p, clock, run_until):
    clock.set(at("05:00"))
    p.tasks.schedule("poll", "every 2m")
    run_until("05:30")
    clock.set(at("01:00"))
    assert 5 <= sum(time < at("05:00") for time in run_until("01:30")["poll"]) <= 7


def test_messages_between_assistants_may_use_all_of_an_hourly_limit_at_once(p):
    configure(p, minIntervalSeconds=0, hourlyLimit=5)
    add(p, "ops")
    for number in range(6):
        p.send("ops", f"message {number}")
    assert len(drain(p, "ops")) == 5
