import pytest

from model.scenes import at, configure, drain, drain_at, last_run


@pytest.mark.parametrize("when", ["every 1h", "0 * * * *"])
def test_twelve_occurrences_slept_through_are_one_run_on_the_same_grid(p, clock, when):
    task = p.tasks.schedule("x", when)
    assert drain_at(p, clock, "12:20") == ["x"]
    [run] = p.runs.list()
    assert (run.missed, run.due_at) == (11, at("01:00"))
    assert p.tasks.get(task.id).next_due_at == at("13:00")


@pytest.mark.parametrize("when", ["every 1m", "* * * * *"])
@pytest.mark.parametrize("missed", [0, 1, 999, 1000])
def test_missed_is_exact_up_to_a_thousand(p, clock, when, missed):
    task = p.tasks.schedule("x", when)
    clock.advance((missed + 1) * 60)
    drain(p)
    assert last_run(p).missed == missed
    assert (p.tasks.get(task.id).next_due_at - clock.now).total_seconds() == 60


def test_occurrences_that_fall_due_while_a_run_waits_merge_into_it(p, clock):
    configure(p, quietHours="00:30-04:30")
    task = p.tasks.schedule("x", "every 1h")
    for time in "01:00", "02:00", "03:00":
        assert drain_at(p, clock, time) == []
    assert last_run(p).missed == 2
    assert drain_at(p, clock, "04:30") == ["x"]
    assert [(run.status, run.missed) for run in p.runs.list()] == [("ok", 3)]
    assert p.tasks.get(task.id).next_due_at == at("05:00")


def test_occurrences_that_fall_due_in_flight_become_one_run_after_it(p, clock):
    p.tasks.schedule("x", "every 5m")
    clock.set(at("00:05"))
    long_turn = p.outbox.take()
    for time in "00:10", "00:15", "00:21":
        assert drain_at(p, clock, time) == []
    assert len(p.runs.list()) == 1
    p.outbox.answer(long_turn.id, "done")
    assert drain(p) == ["x"]
    assert [(run.due_at, run.missed) for run in p.runs.list()] == [
        (at("00:10"), 2),
        (at("00:05"), 0),
    ]


def test_occurrences_after_the_end_are_not_counted(p, clock):
    p.tasks.schedule("x", "every 1h", until="03:00")
    assert drain_at(p, clock, "12:00") == ["x"]
    assert last_run(p).missed == 2
    assert p.tasks.list() == []


def test_the_repeated_hour_counts_once_for_a_fixed_time(p, clock):
    clock.set(at("11-05T12:00"))
    p.tasks.schedule("x", "30 1 * * *", tz="America/New_York")
    drain_at(p, clock, "11-08T12:00")
    assert last_run(p).missed == 2
