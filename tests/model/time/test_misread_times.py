"""Zones, cron steps and durations that look like one thing and would run as another."""

import re
from datetime import timedelta

import pytest

from pactive_core import InvalidValue, Pactive
from support.histories import lay_out
from support.ledger import sealed


def suggestions(p, zone):
    with pytest.raises(InvalidValue) as refusal:
        p.tasks.schedule("x", "9:00", tz=zone)
    return re.findall("'(.+?)'", refusal.value.next_step)


@pytest.mark.parametrize("typed", ["GMT+8", "UTC+8", "utc +08:00", "+08:00", "+0800", "ＧＭＴ＋８"])
def test_an_offset_is_answered_with_zones_that_have_that_offset(p, typed):
    zones = suggestions(p, typed)
    assert {"Asia/Shanghai", "Etc/GMT-8"} <= set(zones)
    assert {p.when("9:00", tz=zone)[0].hour for zone in zones} == {1}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("UTC+5:30", ["Asia/Kolkata"]),
        ("GMT-10", ["Pacific/Honolulu", "Etc/GMT+10"]),
        ("UTC+99", []),
        ("CST", ["America/Chicago", "America/Mexico_City", "Asia/Shanghai"]),
        ("EST", ["America/New_York", "America/Panama"]),
        ("mst", ["America/Denver", "America/Phoenix"]),
        ("IST", ["Europe/Dublin", "Asia/Jerusalem", "Asia/Kolkata"]),
        ("PDT", ["America/Los_Angeles"]),
        ("Eastern Time", ["America/New_York"]),
        ("Asia/Beijing", ["Asia/Shanghai"]),
        ("NewYork", ["America/New_York"]),
        ("Europe/Munich", []),
        ("Etc/GMT+13", []),
        ("UTV", []),
    ],
)
def test_a_zone_is_suggested_by_its_meaning_and_not_by_its_spelling(p, typed, meant):
    assert suggestions(p, typed) == meant


@pytest.mark.parametrize(
    ("rule", "offer"),
    [
        ("*/90 * * * *", "every 90m"),
        ("0,5/61 * * * *", "every 61m"),
        ("0 */36 * * *", "every 36h"),
        ("0 0 */45 * *", "every 45d"),
        ("0 0 1 */18 *", "every 540d"),
        ("0 9 * * mon/14", "every 14d"),
    ],
)
def test_a_step_beyond_its_field_is_refused_and_the_interval_offered(p, rule, offer):
    with pytest.raises(InvalidValue, match=f"write '{offer}'"):
        p.tasks.schedule("x", rule)
    assert p.tasks.schedule("x", offer).kind == "interval"


@pytest.mark.parametrize(("rule", "hours"), [("*/60 * * * *", 1), ("0 */24 * * *", 24)])
def test_a_step_as_long_as_its_field_means_what_it_says(p, rule, hours):
    first, second = p.when(rule, count=2)
    assert second - first == timedelta(hours=hours)


@pytest.mark.parametrize(
    "call",
    [
        lambda p: p.when("every 3M"),
        lambda p: p.when("in 3 M"),
        lambda p: p.when("every 3Ｍ"),
        lambda p: p.when("3M2D"),
        *(
            lambda p, option=option: p.tasks.schedule("x", "every 1m", **{option: "3M"})
            for option in ("grace", "until", "timeout", "expect")
        ),
        lambda p: p.config.set("policy.cooldownSeconds", "3M", confirm=True),
        lambda p: p.runs.list(since="3M ago"),
        lambda p: p.usage("3M"),
        lambda p: p.forecast(for_="3M"),
    ],
)
def test_a_capital_m_is_refused_wherever_a_duration_goes(p, call):
    with pytest.raises(InvalidValue, match=r"ambiguous: write 3m for minutes.* 90d"):
        call(p)


@pytest.mark.parametrize("typed", ["90m", "1H30M", "90 MIN", "IN 90 Minutes", "1:30 A.M."])
def test_capitals_with_one_meaning_are_taken(p, typed):
    assert p.when(typed) == [p.now() + timedelta(minutes=90)]


@pytest.mark.parametrize("date", ["01/03/2028", "1.3.2028", "01-03-2028"])
def test_a_date_that_reads_two_ways_is_refused(p, date):
    with pytest.raises(InvalidValue, match="could be swapped"):
        p.when(f"{date} 9:00")


STORED = {"steps": "*/90 * * * *", "months": "every 3M"}


@pytest.fixture
def stored(p, root, clock, tmp_path):
    """A state root that holds what is now refused, as version 0.1.0 wrote it."""
    p.config.set("timezone", "Etc/GMT+5", confirm=True)
    p.tasks.schedule("x", "*/59 * * * *", name="steps")
    p.tasks.schedule("x", "every 3m", name="months")
    text = (root / "ledger.jsonl").read_text()
    for written, old in (
        ("*/59", "*/90"),
        ('"perHour":2', '"perHour":1'),
        ("00:59:00", "01:00:00"),
        ("every 3m", "every 3M"),
        ("Etc/GMT+5", "EST"),
    ):
        assert written in text
        text = text.replace(written, old)
    return Pactive(lay_out(tmp_path / "old", sealed(text.encode())), clock=clock)


def timings(p):
    return {task.name: (task.when, task.timezone, task.next_due_at) for task in p.tasks.list()}


def test_stored_tasks_go_on_and_can_be_verified_edited_and_scheduled_again(stored, clock):
    before = timings(stored)
    assert stored.ledger.verify().ok
    assert stored.when("9:00")[0].hour == 14
    for name, when in STORED.items():
        stored.tasks.edit(name, prompt="edited")
        stored.tasks.schedule("again", when, name=name, tz="EST")
    assert timings(stored) == before

    stored.tasks.cancel("months")
    clock.advance("1h")
    assert stored.outbox.answer(stored.outbox.take().id, "done").status == "ok"
    assert stored.tasks.get("steps").next_due_at == clock() + timedelta(hours=1)


def test_an_export_of_stored_tasks_applies_here_and_elsewhere(stored, clock, tmp_path):
    (file := tmp_path / "pactive.toml").write_text(stored.export().text)
    assert stored.apply(file, confirm=True).changes == ()

    elsewhere = Pactive(tmp_path / "elsewhere", clock=clock)
    elsewhere.apply(file, confirm=True)
    for name in STORED:
        assert elsewhere.tasks.get(name).next_due_at == stored.tasks.get(name).next_due_at


def test_a_file_that_says_what_is_stored_is_told_how_it_runs(stored, tmp_path):
    (file := tmp_path / "pactive.toml").write_text(
        "".join(
            f'assistants.default.tasks.{name} = {{prompt = "x", when = "{when}", tz = "EST"}}\n'
            for name, when in STORED.items()
        )
    )
    plan = stored.apply(file, confirm=True)
    assert plan.changes == ()
    assert [each.partition("runs as ")[2] for each in plan.warnings] == [
        "'*/60 * * * *'",
        "'every 3m'",
    ]


def test_a_capital_m_is_not_taken_for_the_minutes_that_a_task_has(p):
    p.tasks.schedule("x", "every 3m", name="job")
    with pytest.raises(InvalidValue, match="ambiguous"):
        p.tasks.schedule("x", "every 3M", name="job")


@pytest.mark.parametrize("rule", ["0,30 9 * * 1", "*/15 9 * * *", "*/30 9-17 * * 1-5"])
def test_an_agents_task_that_is_no_more_than_hourly_over_its_day_has_no_end(p, rule):
    task = p.as_agent().tasks.schedule("x", rule)
    assert task.until is None
    assert not any("hourly" in warning for warning in task.warnings)


def test_the_day_of_an_agents_poller_starts_with_its_first_run(p):
    task = p.as_agent().tasks.schedule("x", "*/10 * * * mon")
    assert task.until == task.next_due_at + timedelta(days=1)
    assert any("ends in 4 d" in warning for warning in task.warnings)


def test_an_end_that_nobody_gave_is_not_called_their_until(p):
    task = p.as_agent().tasks.schedule("x", "every 10m")
    with pytest.raises(InvalidValue) as refusal:
        p.tasks.edit(task.id, when="every monday at 9:00")
    assert refusal.value.cause == "the task ends in 1 d, before its next occurrence"
    assert p.tasks.edit(task.id, when="every monday at 9:00", until=None).until is None


def test_a_task_that_runs_twice_a_week_may_use_all_of_the_hourly_limit(p, clock):
    p.config.set("policy.hourlyLimit", 10, confirm=True)
    task = p.tasks.schedule("x", "20,50 0 * * fri")
    for _ in range(9):
        p.tasks.schedule("reminder", "now")
        p.outbox.answer(p.outbox.take().id, "done")
        clock.advance("1m")
    clock.set(task.next_due_at)
    assert p.outbox.take()
