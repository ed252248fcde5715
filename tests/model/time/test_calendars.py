"""Working days and holidays, under the key `calendar`."""

import subprocess
import sys

import pytest

from model.scenes import add, at
from pactive_core import InvalidValue

WORKING = "every working day at 9:00"


def use(p, country, **options):
    return p.config.set("calendar", country, confirm=True, **options)


def days(p, when, start, count):
    return " ".join(f"{each:%m-%d}" for each in p.when(when, start=f"{start} 0:00", count=count))


def reasons(p):
    return [each.reason for each in p.status().findings if each.reason.startswith("calendar")]


@pytest.mark.parametrize(
    ("country", "when", "start", "expected"),
    [
        (None, WORKING, "2025-09-26", "09-26 09-29 09-30 10-01"),
        ("CN", "每个工作日9点", "2025-09-26", "09-26 09-28 09-29 09-30 10-09 10-10 10-11 10-13"),
        (
            "CN",
            "weekdays at 9 except holidays",
            "2025-09-26",
            "09-26 09-29 09-30 10-09 10-10 10-13",
        ),
        ("CN", "weekdays at 9", "2025-09-30", "09-30 10-01"),
        ("CN", "每月第一个工作日9点", "2025-09-26", "10-09 11-03"),
        ("CN", "每天9点,节假日除外", "2025-09-27", "09-27 09-28 09-29 09-30 10-09"),
        ("CN", "next working day at 9", "2025-09-30", "10-09"),
        ("US", "every day at 9:00 except holidays", "2027-11-24", "11-24 11-26 11-27"),
        ("DE-BY", WORKING, "2027-01-05", "01-05 01-07"),
        ("DE", WORKING, "2027-01-05", "01-05 01-06"),
        ("SA", WORKING, "2027-01-07", "01-07 01-10"),
    ],
)
def test_holidays_are_out_and_make_up_days_in(p, country, when, start, expected):
    use(p, country)
    assert days(p, when, start, len(expected.split())) == expected


@pytest.mark.parametrize(("typed", "code"), [("cn", "CN"), ("China", "CN"), (" de-by ", "DE-BY")])
def test_a_country_is_stored_by_its_code(p, typed, code):
    assert use(p, typed).value == code
    assert p.ledger.verify().ok


@pytest.mark.parametrize("typed", ["XX", "DE-XX", "NYSE", "utils"])
def test_an_unknown_country_is_refused(p, typed):
    with pytest.raises(InvalidValue, match="no calendar"):
        use(p, typed)


def test_a_year_that_is_not_known_yet_is_reported(p, clock):
    use(p, "CN")
    clock.set(at("2025-06-01T00:00"))
    assert not any("not known" in each for each in p.tasks.schedule("x", WORKING).warnings)
    assert reasons(p) == []
    clock.set(at("2060-06-01T00:00"))
    assert any("CN for 2060 is not known" in w for w in p.tasks.schedule("x", WORKING).warnings)
    assert reasons(p) == ["calendar-unknown"]


def test_a_task_keeps_its_calendar_until_it_is_scheduled_again(p):
    p.tasks.schedule("x", WORKING, name="t")
    p.tasks.schedule("x", "weekdays at 9")
    assert "does not hold for 1 task" in use(p, "US").warnings[0]
    assert (p.tasks.get("t").next_due_at, reasons(p)) == (at("09:00"), ["calendar-changed"])
    assert p.tasks.schedule("x", WORKING, name="t").next_due_at == at("01-04T09:00")
    assert reasons(p) == []


def test_a_file_gives_its_tasks_its_calendar(p, tmp_path):
    file, task = (
        tmp_path / "pactive.toml",
        f"[assistants.ops.tasks.t]\nprompt='x'\nwhen='{WORKING}'",
    )
    for key, due in ("", "09:00"), ("calendar = 'US'", "01-04T09:00"):
        file.write_text(f"{key}\n{task}")
        p.apply(file, confirm=True)
        assert p.tasks.list()[0].next_due_at == at(due)
    assert p.apply(file, confirm=True).changes == ()


def test_an_end_goes_by_it_too(p, clock):
    use(p, "US")
    clock.set(at("01-15T12:00"))
    task = p.tasks.schedule("x", "every 1h", until="next working day at 9")
    assert task.until == at("01-19T09:00")
    assert p.tasks.pause(task, until="next working day at 9").paused_until == task.until


def test_an_assistant_can_have_its_own(p):
    add(p, "ops")
    use(p, "US", assistant="ops")
    assert p.tasks.schedule("x", WORKING, assistant="ops").next_due_at == at("01-04T09:00")
    assert p.tasks.schedule("x", WORKING, assistant="default").next_due_at == at("09:00")


def test_a_library_is_loaded_only_for_a_rule_that_needs_it(p, root):
    use(p, "US")
    script = """
import sys, pactive_core
p = pactive_core.Pactive(sys.argv[1])
for when in "weekdays at 9", "jan 15 9:30", "every other friday at 9", "workdays at 9":
    p.tasks.schedule("x", when)
    print(*sorted({"dateutil", "holidays"} & set(sys.modules)), end="|")
"""
    said = subprocess.run([sys.executable, "-c", script, root], capture_output=True, text=True)
    assert said.stdout == "||dateutil|dateutil holidays|", said.stderr
