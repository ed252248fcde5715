"""Times of day at the edges of the twelve-hour clock, and of daylight saving."""

import pytest

from model.scenes import at
from pactive_core import InvalidValue


@pytest.mark.parametrize("text", ["0am", "13pm", "0:30pm"])
def test_the_twelve_hour_clock_has_no_hour_0_or_13(p, text):
    with pytest.raises(InvalidValue, match="no time of day"):
        p.when(text)


@pytest.mark.parametrize(
    ("now", "text", "due"),
    [
        ("11-07T05:00", "today 1:30", "11-07T05:30"),
        ("11-07T05:45", "today 1:30", "11-07T06:30"),
        ("03-14T05:00", "2:30:45.5", "03-14T07:00"),
        ("01-02T01:00", "21:00", "01-02T02:00"),
    ],
)
def test_a_time_in_new_york_is_the_first_instant_to_come_that_shows_it(p, clock, now, text, due):
    clock.set(at(now))
    assert p.when(text, tz="America/New_York") == [at(due)]


@pytest.mark.parametrize(
    ("text", "repair"),
    [
        ("明天三点二十", "明天下午三点二十"),
        ("3点30", "下午3点30"),
        ("每天5点40分", "每天下午5点40分"),
        ("every day at five thirty", "five thirty pm"),
        ("every hour from 6pm to 12", "6pm to 12am"),
        ("每天下午6点到12点每小时", "到晚上12点"),
        ("每天20点到12点每小时", "到晚上12点"),
        ("every hour from 18:00 to 12", "to 12am"),
        ("every hour from 12 to 6am", "from 12am to 6am"),
        ("every hour from 10 to 6am", "from 10pm to 6am"),
        ("每天10点到凌晨2点每小时", "晚上10点到凌晨2点"),
        ("every hour from 8 to 8", "8 to 8pm"),
        ("每天9点到9点每小时", "到晚上9点"),
        ("every day at 8 and 8", "8 and 8pm"),
        ("每天8点和8点", "和晚上8点"),
    ],
)
def test_an_hour_that_could_be_in_either_half_of_the_day_is_refused(p, text, repair):
    with pytest.raises(InvalidValue, match="which part of the day") as refusal:
        p.when(text)
    assert repair in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "repair"),
    [
        ("两个半月后", "75 days"),
        ("in 1.5 months", "45 days"),
        ("every 1.5 months", "every 45 days"),
    ],
)
def test_a_part_of_a_month_is_offered_in_days(p, text, repair):
    with pytest.raises(InvalidValue) as refusal:
        p.when(text)
    assert repair in str(refusal.value)
