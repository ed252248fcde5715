"""The zone of a phrase, and of an assistant."""

import pytest

from model.scenes import add, at, configure, drain
from pactive_core import InvalidValue, Pactive


@pytest.mark.parametrize(
    ("when", "zone", "due"),
    [
        ("tomorrow 9:00 Europe/Berlin", "Europe/Berlin", "01-02T08:00"),
        ("tomorrow 9:00 UTC", "UTC", "01-02T09:00"),
        ("9am tomorrow in america/new_york", "America/New_York", "01-01T14:00"),
        ("daily at 9am London time", "Europe/London", "09:00"),
        ("北京时间明天早上九点", "Asia/Shanghai", "01-02T01:00"),
        ("0 9 * * * Asia/Kolkata", "Asia/Kolkata", "03:30"),
        ("DTSTART;TZID=CET:20270105T090000 RRULE:FREQ=DAILY", "CET", "01-05T08:00"),
        ("tomorrow 9:00 UTC+8", "Asia/Tokyo", "01-02T01:00"),
        ("2027-07-01 09:00 UTC", "Asia/Tokyo", "07-01T09:00"),
    ],
)  # fmt: skip
def test_a_zone_in_the_phrase_becomes_the_tasks(p, when, zone, due):
    p.config.set("timezone", "Asia/Tokyo", confirm=True)
    task = p.tasks.schedule("x", when)
    assert (task.timezone, task.next_due_at) == (zone, at(due))
    edited = p.tasks.edit(p.tasks.schedule("x", "1h").id, when=when)
    assert (edited.timezone, edited.next_due_at) == (zone, at(due))


def test_a_tz_that_differs_from_the_phrases_is_refused(p):
    task = p.tasks.schedule("x", "daily at 9 UTC", tz="utc")
    for call in (
        lambda: p.tasks.schedule("x", "daily at 9 UTC", tz="Asia/Tokyo"),
        lambda: p.when("daily at 9 UTC", tz="Asia/Tokyo"),
        lambda: p.tasks.edit(task.id, tz="Asia/Tokyo"),
    ):
        with pytest.raises(InvalidValue, match="is in UTC, but --tz is Asia/Tokyo"):
            call()


def test_until_takes_a_phrase(p):
    assert p.tasks.schedule("x", "hourly", until="周一下午5点").until == at("01-04T17:00")


@pytest.mark.parametrize("since", ["friday 5pm", "jan 15 9:00", "1 month"])
def test_since_never_reads_a_phrase_as_a_time_to_come(p, since):
    with pytest.raises(InvalidValue, match="a time to come"):
        p.runs.list(since=since)


@pytest.fixture
def tokyo(p):
    add(p, "ops", "tokyo")
    p.config.set("timezone", "Asia/Tokyo", assistant="tokyo", confirm=True)


@pytest.mark.usefixtures("tokyo")
def test_an_assistants_tasks_and_tools_are_in_its_zone(p):
    assert p.tasks.schedule("x", "10:00", assistant="tokyo").next_due_at == at("01:00")
    assert p.tasks.schedule("x", "10:00", assistant="ops").next_due_at == at("10:00")
    assert p.preview("10:00", assistant="tokyo").occurrences == (at("01:00"),)
    tools = p.as_agent(assistant="tokyo").tools
    assert (
        "2027-01-01 18:00 JST"
        in tools.call("pactive_schedule", {"prompt": "x", "when": "6pm"}).text
    )
    assert "It is Fri 2027-01-01 09:00 JST" in tools.call("pactive_status").text


@pytest.mark.usefixtures("tokyo")
def test_its_quiet_hours_are_too(p, clock):
    configure(p, quietHours="08:00-10:00")
    for name in "ops", "tokyo":
        p.tasks.schedule(name, "now", assistant=name)
    assert drain(p, "ops") + drain(p, "tokyo") == ["ops"]
    clock.set(at("01:00"))
    assert drain(p, "tokyo") == ["tokyo"]


def test_a_file_holds_it(p, clock, tmp_path):
    (file := tmp_path / "pactive.toml").write_text(
        """
        [assistants.tokyo]
        timezone = "Asia/Tokyo"
        tasks.own = { prompt = "x", when = "daily at 10" }
        tasks.other = { prompt = "x", when = "daily at 10", tz = "UTC" }
        """
    )
    p.apply(file, confirm=True)
    file.write_text(p.export().text)
    assert p.apply(file, confirm=True).changes == ()
    elsewhere = Pactive(tmp_path / "elsewhere", clock=clock)
    elsewhere.apply(file, confirm=True)
    due = {task.name: task.next_due_at for task in elsewhere.tasks.list()}
    assert due == {"own": at("01:00"), "other": at("10:00")}
