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
