"""`tasks.snooze`: nothing comes of a task until a later time, and then it comes."""

import pytest

from pactive_core import InvalidValue, PersonRequired, WrongState
from support.agents import lift_limits


@pytest.fixture(autouse=True)
def _no_limits(p):
    lift_limits(p)


def sent_until(p, clock, end):
    """The times at which a prompt goes, with a round each five minutes."""
    times = []
    while f"{clock.now:%H:%M}" < end:
        clock.advance("5m")
        if delivery := p.outbox.take():
            p.outbox.answer(delivery.id, "done")
            times.append(f"{clock.now:%H:%M}")
            assert "missed" not in delivery.prompt
    return times


def test_a_delay_counts_from_when_a_one_off_is_due(p, clock):
    p.tasks.snooze(p.tasks.schedule("x", "1h"), "30m")
    assert sent_until(p, clock, "03:00") == ["01:30"]


def test_a_time_before_it_is_due_is_refused(p):
    with pytest.raises(InvalidValue, match="not due until Fri 2027-01-01 02:00 UTC"):
        p.tasks.snooze(p.tasks.schedule("x", "2h"), "01:00")


def test_a_run_that_waits_is_put_off_and_not_doubled(p, clock):
    task = p.tasks.schedule("x", "now")
    p.tick()
    p.tasks.snooze(task)
    assert [(run.status, run.reason) for run in p.runs.list()] == [("cancelled", "snoozed")]
    assert sent_until(p, clock, "01:00") == ["00:10"]


def test_an_ended_one_off_comes_again_with_its_name_and_options(p, clock):
    p.tasks.schedule("x", "5m", name="tea", timeout="2m")
    sent_until(p, clock, "00:05")
    again = p.tasks.snooze("tea", "15m")
    assert (again.name, again.timeout_seconds, again.prompt) == ("tea", 120, "x")
    assert sent_until(p, clock, "01:00") == ["00:20"]


@pytest.mark.parametrize("rule", ["every 1h", "0 * * * *"])
@pytest.mark.parametrize(
    ("at", "delay", "times"),
    [
        ("01:05", "10m", ["01:15", "02:00", "03:00", "04:00"]),
        ("01:05", "100m", ["02:45", "03:00", "04:00"]),
        ("00:50", "15m", ["01:15", "02:00", "03:00", "04:00"]),
    ],
)
def test_a_recurring_task_comes_at_the_snoozed_time_and_goes_on_as_before(
    p, clock, rule, at, delay, times
):
    task = p.tasks.schedule("x", rule)
    sent_until(p, clock, at)
    p.tasks.snooze(task, delay)
    assert sent_until(p, clock, "04:00") == times


@pytest.mark.parametrize("end", [{"times": 2}, {"until": "02:05"}])
def test_a_snoozed_run_takes_none_of_the_tasks_own_away_however_often_it_is_snoozed(p, clock, end):
    task = p.tasks.schedule("x", "every 1h", **end)
    sent_until(p, clock, "01:00")
    for delay in ("20m", "5m", "10m"):
        p.tasks.snooze(task, delay)
    assert sent_until(p, clock, "02:00") == ["01:10", "02:00"]
    p.tasks.snooze(task)
    assert (sent_until(p, clock, "05:00"), p.tasks.list()) == (["02:10"], [])


def test_a_task_whose_last_run_is_hours_old_gets_no_run_more(p, clock):
    task = p.tasks.schedule("x", "every day at 1:00")
    sent_until(p, clock, "03:00")
    assert f"{p.tasks.snooze(task, '1h').next_due_at:%d %H:%M}" == "02 02:00"
    assert len(p.tasks.list()) == 1


def test_a_declared_task_stays_as_its_file_has_it(p, clock, tmp_path):
    (file := tmp_path / "pactive.toml").write_text(
        '[assistants.ops.tasks.a]\nprompt = "x"\nwhen = "every 1h"\ntimes = 2\n'
    )
    p.apply(file, confirm=True)
    for end in ("01:00", "02:00"):
        sent_until(p, clock, end)
        p.tasks.snooze("a")
        assert not p.plan(file).changes
    assert sent_until(p, clock, "05:00") == ["02:10"]


def test_a_snoozed_delay_keeps_its_length_when_the_clock_is_set_back(p, clock):
    clock.set("2027-01-02T00:00:00Z")
    p.tasks.snooze(p.tasks.schedule("x", "10m"), "5m")
    clock.set("2027-01-01T00:00:00Z")
    p.tick()
    assert sent_until(p, clock, "01:00") == ["00:15"]


def test_what_was_cancelled_or_erased_does_not_come_again(p, tmp_path):
    p.tasks.cancel(p.tasks.schedule("x", "1h", name="gone"))
    with pytest.raises(WrongState, match="was cancelled"):
        p.tasks.snooze("gone")
    p.tasks.schedule(when="now", name="s", script="echo hunter2hunter2", cwd=tmp_path, confirm=True)
    p.tick()
    p.ledger.erase(text="hunter2hunter2", confirm=True)
    with pytest.raises(WrongState, match=r"\[erased\] in it"):
        p.tasks.snooze("s")


def test_what_cannot_be_snoozed_says_why(p):
    with pytest.raises(InvalidValue, match="no time to put off"):
        p.tasks.snooze(p.tasks.schedule("x", "manual"))
    with pytest.raises(InvalidValue, match="takes one time"):
        p.tasks.snooze(task := p.tasks.schedule("x", "1h"), "every 1h")
    with pytest.raises(InvalidValue, match="not a task's run"):
        p.tasks.snooze(p.send("default", "Hello").id)
    with pytest.raises(InvalidValue, match="ends before that time"):
        p.tasks.snooze(p.tasks.schedule("x", "every 1h", until="3h"), "1d")
    with pytest.raises(PersonRequired):
        p.as_agent(session_id="chat").tasks.snooze(task)
    with pytest.raises(WrongState, match="only proposed"):
        p.tasks.snooze(p.as_agent(run_id="unknown").tasks.schedule("x", "every 2h"))


def test_the_command_takes_its_time_in_several_words(cli):
    cli("schedule", "x", "--when", "10m", "--name", "tea")
    assert "(in 20 min)" in cli("snooze", "tea").stderr
    assert "(in 2 h 20 min)" in cli("snooze", "tea", "for", "2", "hours").stderr


@pytest.fixture
def snoozed(p, clock):
    """A daily task that came at 01:00, and is to come once more at 03:00."""
    task = p.tasks.schedule("Deploy to prod", "every day at 1:00", name="deploy")
    sent_until(p, clock, "01:00")
    assert p.tasks.snooze(task, "2h").repeats == task.id
    return task


def test_a_snoozed_run_is_cancelled_with_its_task(p, snoozed):
    p.tasks.cancel(snoozed)
    assert p.tasks.list() == []


def test_a_snoozed_run_is_paused_resumed_and_edited_with_its_task(p, clock, snoozed):
    p.tasks.pause(snoozed)
    assert sent_until(p, clock, "04:00") == []
    p.tasks.edit(snoozed, prompt="Deploy to staging")
    p.tasks.resume(snoozed)
    assert p.outbox.take().summary == "Deploy to staging"


def test_a_later_snooze_moves_the_snoozed_run_and_not_tomorrows(p, clock, snoozed):
    sent_until(p, clock, "02:30")
    p.tasks.snooze(snoozed, "30m")
    assert sent_until(p, clock, "05:00") == ["03:30"]
    assert f"{p.tasks.get(snoozed).next_due_at:%H:%M}" == "01:00"


def test_a_reminder_that_is_snoozed_each_time_it_comes_stays_one_and_is_erased_as_one(
    p, root, clock
):
    p.tasks.schedule("Call the clinic", "5m")
    sent_until(p, clock, "00:05")
    p.tasks.snooze((first := p.runs.list()[0]).id)
    sent_until(p, clock, "00:15")
    p.tasks.snooze(p.runs.list()[0].id)
    p.tasks.snooze(first.id, "20m")
    assert sent_until(p, clock, "01:00") == ["00:35"]
    p.ledger.erase(run=first.id, confirm=True)
    assert b"clinic" not in (root / "ledger.jsonl").read_bytes()


def test_a_poll_that_said_nothing_gets_no_run_more(p, clock):
    task = p.tasks.schedule("x", "every 2h")
    clock.advance("2h")
    p.outbox.answer(p.outbox.take().id, "NO_REPLY")
    p.tasks.snooze(task, "1h")
    assert sent_until(p, clock, "05:30") == ["05:00"]


def test_a_delay_that_is_no_round_figure_is_shown_as_its_time(p, clock):
    task = p.tasks.schedule("x", "3d")
    clock.advance(58)

    assert p.tasks.snooze(task, "5d").when.startswith("2027-01-09T00:00")
