"""The very instants at which a run becomes late, and stale."""

from datetime import timedelta

import pytest

from model.scenes import add, at, configure, drain, last_run

JUST = timedelta(microseconds=1)


@pytest.mark.parametrize(("late", "told"), [(timedelta(0), False), (JUST, True)])
def test_only_a_late_run_records_when_the_previous_tick_was(p, clock, late, told):
    p.tasks.schedule("go", "1m")
    p.tick()
    clock.set(at("00:02:30") + late)
    p.tick()

    assert last_run(p).previous_tick_at == (at("00:00") if told else None)


@pytest.mark.parametrize(("late", "sent"), [(timedelta(0), ["go"]), (JUST, [])])
def test_a_run_goes_out_up_to_the_last_instant_of_its_grace(p, clock, late, sent):
    p.tasks.schedule("go", "1h", grace="10m")
    clock.set(at("01:10") + late)

    assert drain(p) == sent


def test_a_loop_wakes_when_a_held_run_becomes_stale(p, clock):
    configure(p, hourlyLimit=0)
    p.tasks.schedule("go", "now", grace="10m")
    p.tick()

    assert p.next_wake() == at("00:10") + JUST


def test_an_occurrence_that_joins_a_waiting_run_renews_its_grace(p, clock):
    p.tasks.schedule("go", "every 1h", grace="10m")
    clock.set(at("01:00"))
    p.tick()
    clock.set(at("02:05"))

    assert drain(p) == ["go"]
    assert last_run(p).missed == 1


@pytest.mark.parametrize(("now", "missed"), [("00:03", 2), ("01-03T00:00", 1000)])
def test_an_occurrence_at_this_very_instant_is_the_latest(p, clock, now, missed):
    task = p.tasks.schedule("go", "* * * * *", grace="1s")
    clock.set(at(now))

    assert drain(p) == ["go"]
    assert last_run(p).missed == missed
    assert p.tasks.get(task.id).next_due_at == at(now) + timedelta(minutes=1)


def test_an_interval_counts_every_missed_occurrence(p, clock):
    p.tasks.schedule("go", "every 1m")
    clock.advance("2d")
    drain(p)

    assert last_run(p).missed == 2879


def test_what_falls_due_during_a_pause_does_not_join_a_waiting_run(p, clock):
    task = p.tasks.schedule("go", "every 1h")
    clock.set(at("01:00"))
    p.tick()
    p.tasks.pause(task.id)
    clock.set(at("05:00"))

    assert p.runs.cancel(last_run(p).id).missed == 0


def test_a_stale_run_does_not_keep_the_next_from_its_turn(p, clock):
    p.tasks.schedule("stale", "1m", grace="1m")
    p.tasks.schedule("fresh", "2m")
    clock.advance("1h")

    assert p.outbox.take().prompt.endswith("fresh")


def test_a_tick_for_one_assistant_leaves_anothers_task_unfired(p):
    add(p, "ops", "dev")
    for name in ("ops", "dev"):
        p.tasks.schedule("go", "now", assistant=name)
    p.tick("ops")

    assert [run.assistant for run in p.runs.list()] == ["ops"]
