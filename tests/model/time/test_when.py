from datetime import datetime, timedelta, timezone

import pytest

from model.scenes import at
from pactive_core import InvalidValue

NEW_YORK = "America/New_York"


def coming(p, when, count=1, start="00:00", tz="UTC"):
    return p.when(when, start=at(start), count=count, tz=tz)


@pytest.mark.parametrize(
    ("when", "zone", "after", "expected"),
    [
        ("30 2 * * *", NEW_YORK, "03-13T12:00", "03-14T07:00 03-15T06:30"),
        ("0,30 2 * * *", NEW_YORK, "03-13T12:00", "03-14T07:00 03-15T06:00"),
        ("30 1 * * *", NEW_YORK, "11-06T12:00", "11-07T05:30 11-08T06:30"),
        ("30 1 * * *", NEW_YORK, "11-07T06:10", "11-08T06:30"),
        ("*/30 * * * *", NEW_YORK, "11-07T05:10",
         "11-07T05:30 11-07T06:00 11-07T06:30 11-07T07:00"),
        ("0 9 * * 1-5", "Europe/Berlin", "03-26T08:00", "03-29T07:00"),
        ("2h", NEW_YORK, "11-07T04:30", "11-07T06:30"),
        ("2027-07-01T09:00", "Asia/Kolkata", "00:00", "07-01T03:30"),
        ("0 9 * * 0", "UTC", "00:00", "01-03T09:00"),
        ("0 9 * * 7", "UTC", "00:00", "01-03T09:00"),
        ("0 9 * * sun", "UTC", "00:00", "01-03T09:00"),
        ("0 9 15 * 1", "UTC", "01-04T12:00", "01-11T09:00 01-15T09:00 01-18T09:00"),
        ("0 9 */2 * 1", "UTC", "01-04T12:00", "01-11T09:00 01-25T09:00 02-01T09:00"),
        ("0 0 29 2 *", "UTC", "00:00", "2028-02-29T00:00"),
        ("0 0 30 2 mon", "UTC", "00:00", "02-01T00:00 02-08T00:00"),
        ("0 0 31 4,6 fri", "UTC", "04-24T00:00", "04-30T00:00 06-04T00:00"),
        ("every 1d", NEW_YORK, "03-13T12:00", "03-14T12:00 03-15T12:00"),
        ("tomorrow 9:00", NEW_YORK, "03-13T14:00", "03-14T13:00"),
        ("tomorrow 9:00", "Asia/Shanghai", "17:00", "01-03T01:00"),
        ("2:30", NEW_YORK, "03-14T05:00", "03-14T07:00"),
        ("2027-03-14 02:30", NEW_YORK, "00:00", "03-14T07:00"),
        ("2027-11-07 01:30", NEW_YORK, "00:00", "11-07T05:30"),
        ("9:00", "UTC", "09:01", "01-02T09:00"),
    ],
)  # fmt: skip
def test_a_task_falls_due_at_the_right_instants(p, clock, when, zone, after, expected):
    instants = [at(each) for each in expected.split()]
    assert coming(p, when, len(instants), after, zone) == instants
    clock.set(at(after))
    assert p.tasks.schedule("x", when, tz=zone).next_due_at == instants[0]


# 1 January 2027 is a Friday.
SPELLINGS = {
    ("once", "00:00"): ["now", " NOW ", "0s"],
    ("once", "00:10"): ["10m", "10 min", "in 10 minutes", "600s", "１０ｍ", "In  10  Mins"],
    ("once", "01:30"): ["1h30m", "1h 30m", "90 min", "1.5h", "in 1 hour and 30 minutes", "1:30am"],
    ("once", "02:00"): ["in 2 hours", "2 hrs", "2H", timedelta(hours=2)],
    ("once", "01-10T00:00"): ["1w2d", "9 days", "in 1 week, 2 days"],
    ("once", "18:30"): ["18:30", "6:30pm", "6:30 PM", "6:30 p.m.", "at 18:30", "１８：３０"],
    ("once", "12:00"): ["12pm", "12:00", "today 12:00", "today at 12 pm"],
    ("once", "01-02T00:00"): ["12am", "0:00", "00:00"],
    ("once", "01-02T09:00"): ["tomorrow 9:00", "Tomorrow at 9am", "tomorrow\u300009:00"],
    ("once", "07-01T09:00"): [
        "2027-07-01T09:00", "2027-07-01 09:00", "2027-07-01t09:00:00z", "2027-7-1 9:00",
        "2027-07-01T09:00:00.000Z", "2027-07-01 17:00+08:00", "2027-07-01T17:00 +0800",
        "2027-07-01T04:00-05:00", "2027-07-01 at 9am", "２０２７－０７－０１ ０９：００",
        datetime(2027, 7, 1, 9), datetime(2027, 7, 1, 11, tzinfo=timezone(timedelta(hours=2))),
    ],
    ("interval", "01:00 02:00"): ["every 1h", "every hour", "Every 60 Minutes", "every  1  hour"],
    ("interval", "01:30 03:00"): ["every 90 minutes", "every 90 min", "every 1h30m"],
    ("cron", "09:00 01-02T09:00"): [
        "every day at 9:00", "every day at 9am", "EVERY DAY 09:00", "0 9 * * *", "０ ９ ＊ ＊ ＊",
        "0  9\t* * *",
    ],
    ("cron", "09:00 01-04T09:00 01-05T09:00"): [
        "every weekday at 9:00", "every weekdays at 9am", "every mon-fri at 9:00", "0 9 * * 1-5",
        "every Monday to Friday at 9:00", "0 9 * * MON-FRI", "0 9 * * monday-friday",
    ],
    ("cron", "01-04T18:30 01-07T18:30 01-11T18:30"): [
        "every mon,thu at 18:30", "every Mon, Thu at 6:30pm", "every mon，thu at １８：３０",
        "every Monday and Thursday at 18:30", "every thurs & mon at 18:30", "30 18 * * 1,4",
    ],
    ("cron", "12:00 01-08T12:00"): ["every Friday at 12:00", "every fridays at 12pm"],
    ("cron", "01-02T09:00 01-03T09:00 01-09T09:00"): ["every weekend at 9:00", "0 9 * * sat-sun"],
    ("cron", "01-02T00:00 01-03T00:00"): ["@daily", "@Midnight"],
    ("cron", "01:00 02:00"): ["@hourly"],
    ("cron", "01-03T00:00 01-10T00:00"): ["@weekly"],
    ("cron", "02-01T00:00 03-01T00:00"): ["@monthly"],
    ("cron", "2028-01-01T00:00"): ["@yearly", "@annually", "0 0 1 jan *"],
}  # fmt: skip


@pytest.mark.parametrize(("kind", "expected"), SPELLINGS)
def test_every_way_to_write_a_time_means_the_same(p, kind, expected):
    instants = [at(each) for each in expected.split()]
    for when in SPELLINGS[kind, expected]:
        assert coming(p, when, len(instants)) == instants, when
        assert p.tasks.schedule("x", when).kind == kind, when


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("0 0 30 2 *", "never matches"),
        ("0 0 31 4,6 *", "never matches"),
        ("0 0 30 2 */2", "never matches"),
        ("0 0 9 * * *", "five fields.*not 6"),
        ("0 9 * *", "five fields.*not 4"),
        ("60 9 * * *", "bad minute"),
        ("*/0 * * * *", "bad minute"),
        ("0 24 * * *", "bad hour"),
        ("0 9 32 * *", "bad day-of-month"),
        ("0 9 * 13 *", "bad month"),
        ("0 9 * * 8", "bad day-of-week"),
        ("@reboot", "the macros are"),
        ("every 0s", "at least 1 s"),
        ("every 10", "no unit"),
        ("every -5m", "negative"),
        ("every monday", "need a time"),
        ("every funday at 9:00", "'funday' is not a day"),
        ("every day at 25:00", "no time of day 25:00"),
        ("every day at 9:00:30", "has seconds"),
        ("-5m", "negative"),
        ("10", "no unit"),
        ("in 10", "no unit"),
        ("1.5 months", "months differ in length"),
        ("0.5s", "whole number of seconds"),
        ("999999999w", "100 years"),
        ("25:00", "no time of day 25:00"),
        ("9:60", "no time of day"),
        ("13pm", "no time of day"),
        ("tomorrow", "needs a time"),
        ("2027-07-01", "date needs a time"),
        ("2027-02-30T09:00", "no such date"),
        ("2027-07-01T09:00+25:00", "no such date or offset"),
        ("2027-07-01T09:00+08:75", "no such date or offset"),
        ("9999-12-31T23:59", "year must be"),
        ("2026-12-31T23:59", "in the past"),
        ("", "none of the accepted forms"),
        ("whenever", "'whenever' is not a day"),
        ("\udcff", "is not a day"),
        pytest.param("1" * 2000, "at most 1000 characters", id="very long"),
    ],
)
def test_a_refusal_names_its_cause_and_the_accepted_forms(p, root, when, cause):
    with pytest.raises(InvalidValue, match=cause) as refusal:
        p.tasks.schedule("x", when)
    assert refusal.value.exit_code == 2
    assert "every 1h" in refusal.value.next_step
    assert not root.exists()


def test_a_time_earlier_today_is_in_the_past(p):
    with pytest.raises(InvalidValue, match="in the past"):
        coming(p, "today 9:00", start="10:00")


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", "America", "localtime", "../etc", "+08:00"])
def test_an_unknown_zone_is_refused(p, zone):
    with pytest.raises(InvalidValue, match="unknown time zone"):
        p.tasks.schedule("x", "9:00", tz=zone)


@pytest.mark.parametrize("typed", ["Berlin", "Europe/Berlim"])
def test_a_zone_that_is_nearly_right_gets_a_suggestion(p, typed):
    with pytest.raises(InvalidValue, match="Did you mean 'Europe/Berlin'"):
        p.tasks.schedule("x", "9:00", tz=typed)


@pytest.mark.parametrize("typed", ["america/new_york", " America/New York ", "AMERICA/NEW_YORK"])
def test_a_zone_is_stored_under_its_iana_name(p, typed):
    assert p.tasks.schedule("x", "9:00", tz=typed).timezone == NEW_YORK


def test_a_one_off_has_one_occurrence_however_many_are_asked_for(p):
    assert coming(p, "10m", count=5) == [at("00:10")]


@pytest.mark.parametrize(
    ("since", "found"),
    [("90m", 1), ("2 hours ago", 2), ("1d", 3), ("2027-01-01T00:30", 2), ("2027-01-01", 3)],
)
def test_since_takes_a_duration_or_an_instant(p, clock, since, found):
    for _ in range(3):
        p.tasks.schedule("x", "now")
        p.tick()
        clock.advance("1h")
    assert len(p.runs.list(since=since)) == found
