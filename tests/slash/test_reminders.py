"""Where the time of `/pactive remind` ends and its text begins."""

import pytest

from pactive_core import InvalidValue
from pactive_core.slash.reminders import time_and_text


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
        ("明天早上九点开会", "明天早上九点", "开会"),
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
    with pytest.raises(InvalidValue, match="Write it as in"):
        time_and_text(typed)
