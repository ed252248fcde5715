"""Rules that cron cannot say, as tasks."""

import time
from datetime import UTC, datetime
from itertools import islice

import pytest
from dateutil.rrule import rrulestr

from model.scenes import at, drain
from pactive_core import InvalidValue, Pactive

NEW_YORK = "America/New_York"
OTHER_FRIDAY = "every other friday at 16:00"


@pytest.mark.parametrize(
    ("when", "kind"),
    [
        ("hourly", "interval"),
        ("RRULE:FREQ=MINUTELY;INTERVAL=90", "interval"),
        ("every day at 9 and 17", "cron"),
        ("last friday of the month at 9", "cron"),
        ("every hour from 9 to 17 on working days", "cron"),
        ("RRULE:FREQ=WEEKLY;BYDAY=MO;BYHOUR=9", "cron"),
        ("every day at 9 and 17:30", "rrule"),
        (OTHER_FRIDAY, "rrule"),
    ],
)
def test_a_rule_has_the_simplest_kind_that_can_say_it(p, when, kind):
    assert p.tasks.schedule("x", when).kind == kind
    assert p.ledger.verify().ok


@pytest.mark.parametrize(
    "parts",
    [
        "FREQ=DAILY;INTERVAL=11;BYMONTH=1,6",
        "FREQ=WEEKLY;INTERVAL=3;BYDAY=SU,TU;WKST=SU",
        "FREQ=WEEKLY;INTERVAL=2;BYDAY=SU,TU",
        "FREQ=MONTHLY;INTERVAL=5;BYDAY=-2FR,1MO",
        "FREQ=MONTHLY;INTERVAL=2",
        "FREQ=MONTHLY;BYDAY=SA,SU;BYSETPOS=-1,2",
        "FREQ=YEARLY;INTERVAL=2;BYWEEKNO=20;BYDAY=MO",
        "FREQ=YEARLY;BYDAY=20MO",
        "FREQ=YEARLY;BYYEARDAY=-1,100",
        "FREQ=HOURLY;INTERVAL=8;BYDAY=WE",
    ],
)
def test_an_old_rule_has_the_times_that_counting_from_its_start_gives(p, parts):
    text = f"DTSTART:20110331T073000Z\nRRULE:{parts}"
    assert p.when(text, count=30) == list(islice(rrulestr(text).xafter(p.now()), 30))


@pytest.mark.parametrize(
    ("when", "start", "expected"),
    [
        ("every 2 days at 2:30", "03-12T00:00", "03-12T07:30 03-14T07:00 03-16T06:30"),
        ("every 2 days at 1:30", "11-05T00:00", "11-05T05:30 11-07T05:30 11-09T06:30"),
        ("every 3 days at 11:00", "03-12T00:00", "03-12T16:00 03-15T15:00"),
        ("every 30m from 1:00 to 2:00", "11-07T05:10", "11-07T05:30 11-07T06:00 11-07T06:30"),
        ("every 30m from 1:30 to 3:00", "03-14T06:10", "03-14T06:30 03-14T07:00 03-15T05:30"),
    ],
)
def test_daylight_saving_is_as_for_cron(p, when, start, expected):
    instants = [at(each) for each in expected.split()]
    assert p.when(when, start=at(start), count=len(instants), tz=NEW_YORK) == instants


def test_a_span_ends_with_its_last_time(p):
    when = "every 30 minutes from 9:00 to 17:00 on weekdays"
    assert p.when(when, start=at("16:40"), count=2) == [at("17:00"), at("01-04T09:00")]


def test_no_rule_is_slow_however_rare_or_old(p):
    began = time.process_time()
    with pytest.raises(InvalidValue, match="never matches"):
        p.when("RRULE:FREQ=MINUTELY;BYMONTH=2;BYMONTHDAY=30;BYDAY=MO")
    old = "DTSTART:19700101T090000Z RRULE:FREQ=DAILY;INTERVAL=2"
    assert p.when(old, start="2900-01-01 00:00", count=1)[0].year == 2900
    assert time.process_time() - began < 2


def test_missed_occurrences_merge_into_one_run(p, clock):
    p.tasks.schedule("x", OTHER_FRIDAY, name="t")
    clock.set(at("02-01T00:00"))
    assert drain(p) == ["x"]
    assert p.runs.list()[0].missed == 2
    assert p.tasks.get("t").next_due_at == at("02-12T16:00")


def test_a_clock_that_is_set_back_repeats_no_occurrence(p, clock):
    p.tasks.schedule("x", "every day at 9 and 17:30", name="t")
    clock.set(at("09:01"))
    assert drain(p) == ["x"]
    clock.set(at("08:00"))
    p.tick()
    assert p.tasks.get("t").next_due_at == at("17:30")


@pytest.fixture
def a_week_on(p, clock):
    """A task of 1, 15 and 29 January, at a time when the same words would begin on the 8th."""
    p.tasks.schedule("x", OTHER_FRIDAY, name="t")
    clock.set(at("01-05T00:00"))
    drain(p)


@pytest.mark.usefixtures("a_week_on")
def test_every_other_friday_keeps_its_fridays(p):
    assert p.tasks.schedule("x", OTHER_FRIDAY, name="t").next_due_at == at("01-15T16:00")
    assert p.tasks.schedule("x", "每两周的周五16点", name="t").next_due_at == at("01-15T16:00")
    assert p.tasks.edit("t", when="every other fri 5pm").next_due_at == at("01-15T17:00")
    assert p.tasks.edit("t", tz="Europe/Berlin").next_due_at == at("01-15T16:00")
    moved = p.tasks.edit("t", when=f"{OTHER_FRIDAY} starting jan 8")
    assert moved.next_due_at == at("01-08T15:00")


@pytest.mark.usefixtures("a_week_on")
def test_an_export_and_a_restore_command_keep_them_too(p, clock, tmp_path):
    words = p.tasks.schedule("x", OTHER_FRIDAY, name="other").understood
    assert words in p.tasks.cancel("other").restore_command
    (file := tmp_path / "pactive.toml").write_text(p.export().text)
    assert [c for c in p.apply(file, confirm=True).changes if c.kind == "task"] == []
    elsewhere = Pactive(tmp_path / "elsewhere", clock=clock)
    elsewhere.apply(file, confirm=True)
    assert elsewhere.tasks.get("t").next_due_at == at("01-15T16:00")


def test_a_file_that_is_applied_again_keeps_them(p, clock, tmp_path):
    file = tmp_path / "pactive.toml"
    file.write_text(f"[assistants.ops.tasks.t]\nprompt = 'x'\nwhen = '{OTHER_FRIDAY} Asia/Tokyo'")
    p.apply(file, confirm=True)
    clock.set(datetime(2027, 1, 5, tzinfo=UTC))
    drain(p, "ops")
    assert p.apply(file, confirm=True).changes == ()
    assert p.tasks.list()[0].next_due_at == at("01-15T07:00")


def test_plan_finds_where_such_a_rule_meets_a_cron_rule(p, tmp_path):
    tasks = {"a": OTHER_FRIDAY, "b": "0 16 29 * *"}
    (file := tmp_path / "pactive.toml").write_text(
        "".join(
            f"[assistants.ops.tasks.{name}]\nprompt='x'\nwhen='{when}'\noutbound=true\ndone='true'\n"
            for name, when in tasks.items()
        )
    )
    assert "2027-01-29T16:00" in str(p.plan(file).problems)
