"""What pactive says that it understood."""

import json
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pactive_core import InvalidValue, Pactive
from pactive_core.testing import ManualClock


@pytest.mark.parametrize(
    ("when", "words"),
    [
        ("周五下午5点", "once on Friday 1 January 2027 at 17:00"),
        ("90m", "once on Friday 1 January 2027 at 02:30"),
        ("2027-10-31T02:30+01:00", "once on Sunday 31 October 2027 at 02:30 UTC+01:00"),
        ("every 1h30m", "every 90 minutes"),
        ("0 9 * * 1-5", "every Monday to Friday at 09:00"),
        ("*/15 9-17 * * 6,0", "every Saturday and Sunday, every 15 minutes from 09:00 to 17:45"),
        ("0 18 L * *", "every month on the last day at 18:00"),
        ("每月第一个周一9点", "every month on the 1st Monday at 09:00"),
        ("每年3月3日9点", "every year on the 3rd of March at 09:00"),
        ("隔周周一16点", "every 2 weeks on Monday at 16:00, starting Monday 4 January 2027"),
        ("0 9 15 * 1", "cron 0 9 15 * 1"),
    ],
)
def test_the_reply_has_the_schedule_in_words_with_its_zone(p, when, words):
    task = p.tasks.schedule("x", when, tz="Europe/Berlin")
    assert task.understood == f"{words} (Europe/Berlin)"
    assert p.tasks.edit(task.id, prompt="y").understood == task.understood
    assert p.tasks.get(task.id).understood == task.understood


def test_the_command_and_the_tool_say_it_too(p, cli):
    words = "every Monday at 09:00 (Asia/Tokyo)"
    assert words in cli("schedule", "x", "--when", "mondays 9am Tokyo time").stderr
    assert "once on Friday " in cli("schedule", "x", "--when", "friday 5pm").stderr
    assert words in cli("when", "每周一9点", "--tz", "Asia/Tokyo").stderr
    made = json.loads(cli("schedule", "x", "--when", "mondays 9am Asia/Tokyo", "--json").stdout)
    assert made["understood"] == words
    reply = p.as_agent().tools.call("pactive_schedule", {"prompt": "x", "when": "周一9点东京时间"})
    assert "once on Monday " in reply.text
    assert "at 09:00 (Asia/Tokyo)" in reply.text


def joined(*parts, by=" "):
    return st.tuples(*(st.sampled_from(part.split("|")) for part in parts)).map(by.join)


TIMES = "at 9|at 2:30|at 1:30 and 17:00|at noon, 14:15 and 8pm|at 0:00"
STEPS = (
    "every 30 minutes|every 2 hours from 1:00 to 9:00|every 45m from 22:00 to 3:00|hourly at :15"
)
WHENS = st.one_of(
    joined("|tomorrow|sunday|march 28|oct 31|in 3 months|last sun of may", "at 2:30|at 1:30|8pm"),
    joined("in|every", "1|45|36|400", "seconds|minutes|hours|days|weeks"),
    joined(
        "daily|every 3 days|every other week on mon and sun|weekdays|every working day|fri-mon"
        "|monthly on the 1st, 30th and last day|every 5 months on the 2nd last tuesday"
        "|last working day of the month|first weekday of the week|every 2 years on feb 28"
        "|every sunday in march and october|first day of each quarter",
        f"{TIMES}|{STEPS}",
        "||except holidays|except mondays",
        "||starting march 20|starting 2026-12-01",
    ),
    joined("0|30|*/20|5,35", "2|*|*/5|1-3|9,17", "*|*|1,L|*/10|LW", "*|3,10", "*|*|1-5|0L|2#2,5"),
    joined(
        "RRULE:FREQ=DAILY|RRULE:FREQ=WEEKLY|RRULE:FREQ=MONTHLY|RRULE:FREQ=YEARLY|RRULE:FREQ=HOURLY",
        "|INTERVAL=2|INTERVAL=3;WKST=SU",
        "|BYDAY=SU,MO|BYDAY=-1SU|BYMONTHDAY=1,-3|BYYEARDAY=100|BYDAY=MO,TU,WE,TH,FR;BYSETPOS=2",
        "|BYMONTH=3,10",
        "BYHOUR=2|BYHOUR=1,9;BYMINUTE=0,30",
        by=";",
    ),
)  # fmt: skip


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    when=WHENS,
    zone=st.sampled_from(["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "UTC"]),
    hours=st.integers(0, 24 * 366),
)
@pytest.mark.slow
def test_what_was_understood_parses_to_the_same_times(roots, when, zone, hours):
    with_calendar, plain, clock = roots
    clock.set(datetime.fromisoformat("2027-01-01T00:20Z") + timedelta(hours=hours))
    try:
        first = with_calendar.preview(when, tz=zone, count=60)
    except InvalidValue:
        return
    assert plain.preview(first.understood, count=60).occurrences == first.occurrences, (
        first.understood
    )


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    clock = ManualClock(datetime.fromisoformat("2027-01-01T00:00Z"))
    with_calendar, plain = (Pactive(tmp_path_factory.mktemp(n) / "root", clock=clock) for n in "ab")
    with_calendar.config.set("calendar", "CN", confirm=True)
    return with_calendar, plain, clock
