"""Which words of `/pactive remind` and `/pactive snooze` are the time."""

import pytest

from pactive_core import InvalidValue
from pactive_core.slash.times import task_and_time, time_and_text


@pytest.mark.parametrize(
    ("typed", "when", "text"),
    [
        ("10m stretch", "10m", "stretch"),
        ("me in 2 hours to check the oven", "in 2 hours", "check the oven"),
        ("me to call mum at 6pm", "at 6pm", "call mum"),
        ("friday 5pm send the report", "friday 5pm", "send the report"),
        ("tomorrow at 9:30, buy milk", "tomorrow at 9:30,", "buy milk"),
        ("every weekday at 9am that it is stand-up", "every weekday at 9am", "it is stand-up"),
        ("friday 5pm: 3 things", "friday 5pm", "3 things"),
        ('"0 9 * * 1-5" 5 push-ups', "0 9 * * 1-5", "5 push-ups"),
        ("10m note: tea\nand  $(cake)", "10m", "note: tea\nand  $(cake)"),
        ("10m monitor the build", "10m", "monitor the build"),
        ('me "take a break" in 40 min', "in 40 min", "take a break"),
        ("to check PR 12 in 10m", "in 10m", "check PR 12"),
        ("10m review PR 1532", "10m", "review PR 1532"),
        ("5pm: call mum tomorrow", "5pm", "call mum tomorrow"),
        ("明天早上九点开会", "明天早上九点", "开会"),
        ("我10分钟后喝水", "10分钟后", "喝水"),
        ("10分钟后提醒我喝水", "10分钟后", "喝水"),
        ("明天早上九点一起吃饭", "明天早上九点", "一起吃饭"),
    ],
)
def test_the_time_is_told_from_the_text(typed, when, text):
    assert time_and_text(typed) == (when, text)


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "10m",
        "stretch",
        "明天九点三楼开会",
        "10m 5 push-ups",
        "to call on fri or at 6pm 7pm",
        "x " * 99_999,
    ],
    ids=lambda typed: typed[:30],
)
def test_a_line_that_could_be_misread_is_refused(typed):
    with pytest.raises(InvalidValue, match="Write "):
        time_and_text(typed)


@pytest.mark.parametrize(
    "typed",
    [
        "me at 5pm to call mum tomorrow",
        "me at 9am to take pills every day",
        "at 9am standup every weekday",
        "me tomorrow to call the bank at 3pm",
        "3pm PST call Bob",
        "5pm pst call mum",
        "5pm Pacific call mum",
        "every day 9am for a week take pills",
        "every 2h till five drink",
        "10m before 5pm leave",
        "1h after lunch walk",
        "every 30m during work hours drink",
    ],
)
def test_a_time_that_goes_on_elsewhere_in_the_line_is_refused(typed):
    with pytest.raises(InvalidValue, match="cannot tell whether the time is"):
        time_and_text(typed)


@pytest.mark.parametrize(
    ("typed", "task", "when"),
    [
        ("", "", "10m"),
        ("By 5m", "", "5m"),
        ("till 3pm", "", "3pm"),
        ("for another 10 minutes", "", "10 minutes"),
        ("it for 1h", "it", "1h"),
        ("1h stretch", "stretch", "1h"),
        ("PR 1532", "PR 1532", "10m"),
        ("call the bank tomorrow 9am", "call the bank", "tomorrow 9am"),
    ],
)
def test_a_snoozes_time_is_told_from_its_task(typed, task, when):
    assert task_and_time(typed) == (task, when)


def test_a_snooze_by_a_bare_number_is_refused():
    with pytest.raises(InvalidValue, match="Write 15m for minutes"):
        task_and_time("15")
