import pytest

from model.scenes import add, at, configure, drain, drain_at, last_run, text_of
from pactive_core import AmbiguousName, DuplicateName, InvalidValue, NotFound, UnknownAssistant
from support.ledger import events


def test_a_task_goes_to_the_named_assistant_else_the_environments_else_default(p, monkeypatch):
    add(p, "ops", "docs")
    assert p.tasks.schedule("x", "1h").assistant == "default"
    monkeypatch.setenv("PACTIVE_ASSISTANT", "ops")
    assert p.tasks.schedule("x", "1h").assistant == "ops"
    assert p.tasks.schedule("x", "1h", assistant="docs").assistant == "docs"
    with pytest.raises(UnknownAssistant, match="Did you mean 'docs'"):
        p.tasks.schedule("x", "1h", assistant="doc")


def test_scheduling_the_same_named_task_again_writes_nothing(p, root, clock):
    first = p.tasks.schedule("x", "every 1h", name="build", grace="5m")
    before = events(root)
    clock.advance("20m")
    assert p.tasks.schedule("x", "every 1h", name="build", grace="5m").id == first.id
    assert events(root) == before


@pytest.mark.parametrize(
    ("first", "second", "due"),
    [
        ("every 1h", "every 1h", "01:00"),
        ("every 1h", "Every 60 minutes", "01:00"),
        ("every 1h", "every 2h", "02:20"),
        ("1h", "1h", "01:20"),
        ("1:00", "1:00", "01:00"),
        ("1h", "2h", "02:20"),
        ("every 1h", "9:00", "09:00"),
    ],
)
def test_a_named_task_is_updated_and_keeps_its_time_if_when_is_the_same(
    p, clock, first, second, due
):
    old = p.tasks.schedule("old", first, name="build")
    clock.advance("20m")
    p.tasks.schedule("new", second, name="build")
    assert [(t.id, t.prompt, t.next_due_at) for t in p.tasks.list()] == [(old.id, "new", at(due))]


def test_scheduling_a_named_task_again_does_not_lose_an_occurrence_that_is_due(p, clock):
    p.tasks.schedule("old", "0 9 * * *", name="report")
    clock.set(at("09:00:30"))
    p.tasks.schedule("new", "every day at 9:00", name="report")
    assert drain(p) == ["new"]


def test_a_named_task_stays_paused_when_it_is_updated(p):
    p.tasks.schedule("old", "every 1h", name="build")
    p.tasks.pause("build")
    assert p.tasks.schedule("new", "every 2h", name="build").paused


def test_a_name_is_free_again_once_its_task_has_ended(p):
    first = p.tasks.schedule("x", "now", name="once")
    drain(p)
    assert p.tasks.schedule("x", "now", name="once").id != first.id


def test_a_name_that_two_assistants_use_is_refused_with_both_ids(p):
    add(p, "ops", "docs")
    ids = [p.tasks.schedule("x", "1h", name="n", assistant=each).id for each in ("ops", "docs")]
    with pytest.raises(AmbiguousName, match=f"{ids[0]}.*{ids[1]}"):
        p.tasks.cancel("n")
    assert len(p.tasks.list()) == 2


def test_a_task_cannot_take_the_name_of_another(p):
    p.tasks.schedule("x", "1h", name="a")
    p.tasks.schedule("x", "1h", name="b")
    with pytest.raises(DuplicateName):
        p.tasks.edit("b", name="a")
    p.tasks.edit("b", name="c")
    assert [task.name for task in p.tasks.list()] == ["a", "c"]
    with pytest.raises(NotFound):
        p.tasks.get("b")


def test_until_includes_an_occurrence_at_that_very_time(p, clock):
    p.tasks.schedule("x", "every 1h", until="2h")
    assert [drain_at(p, clock, t) for t in ("01:00", "02:00", "03:00")] == [["x"], ["x"], []]
    assert p.tasks.list() == []


def test_times_counts_hand_overs_and_not_occurrences_or_stale_runs(p, clock):
    p.tasks.schedule("x", "every 1h", times=2, grace="10m")
    sent = [drain_at(p, clock, time) for time in ("05:00", "06:30", "07:00", "08:00")]
    assert sent == [["x"], [], ["x"], []]
    assert p.tasks.list() == []


def test_times_cannot_be_lowered_to_what_has_been_sent(p, clock):
    task = p.tasks.schedule("x", "every 1h", times=5)
    drain_at(p, clock, "01:00")
    with pytest.raises(InvalidValue, match="it has had 1"):
        p.tasks.edit(task.id, times=1)


def test_a_tasks_timeout_comes_before_its_assistants_and_the_default(p, clock):
    for policy, own, seconds in (None, None, 1800), (600, None, 600), (600, "2m", 120):
        if policy:
            configure(p, "default", timeoutSeconds=policy)
        p.tasks.schedule("x", "now", timeout=own)
        delivery = p.outbox.take()
        assert (delivery.deadline - clock.now).total_seconds() == seconds
        p.outbox.answer(delivery.id, "done")
        clock.advance("1m")


def test_a_task_takes_the_configured_zone_unless_given_its_own(p):
    p.config.set("timezone", "Asia/Shanghai", confirm=True)
    usual, own = p.tasks.schedule("x", "9:00"), p.tasks.schedule("x", "9:00", tz="Europe/Berlin")
    assert (usual.timezone, usual.next_due_at) == ("Asia/Shanghai", at("01:00"))
    assert (own.timezone, own.next_due_at) == ("Europe/Berlin", at("08:00"))


@pytest.mark.parametrize(
    ("when", "options", "cause"),
    [
        ("1h", {"times": 2}, "one-off"),
        ("1h", {"until": "2h"}, "one-off"),
        ("every 1h", {"until": "30m"}, "before the task's next occurrence"),
        ("every 1h", {"until": "2026-01-01T00:00"}, "before the task's next occurrence"),
        ("every 1h", {"until": "every 2h"}, "takes one time"),
        ("every 1h", {"times": 0}, "--times"),
        ("every 1h", {"grace": "10"}, "no unit"),
        ("every 1h", {"grace": "-1m"}, "negative"),
        ("every 1h", {"timeout": "0s"}, "--timeout"),
        ("every 1h", {"timeout": "8d"}, "--timeout"),
        ("every 1h", {"priority": 1.5}, "`priority` takes a whole number"),
        ("every 1h", {"name": ""}, "empty"),
    ],
)
def test_an_option_that_makes_no_sense_is_refused(p, root, when, options, cause):
    with pytest.raises(InvalidValue, match=cause):
        p.tasks.schedule("x", when, **options)
    assert not root.exists()


def test_edit_changes_only_what_is_given(p, clock):
    options = {"grace": "5m", "until": "1d", "times": 9, "timeout": "1m", "priority": 3}
    task = p.tasks.schedule("old", "every 1h", name="n", tz="Asia/Tokyo", urgent=True, **options)
    clock.advance("20m")
    new = p.tasks.edit("n", prompt="new")
    changed = [name for name in new.__struct_fields__ if getattr(new, name) != getattr(task, name)]
    assert changed == ["prompt"]


def test_edit_clears_an_option_that_is_given_as_none(p):
    task = p.tasks.schedule("x", "every 1h", name="n", grace="5m", until="1d", times=9)
    new = p.tasks.edit(task.id, name=None, grace=None, until=None, times=None)
    assert (new.name, new.grace_seconds, new.until, new.times) == (None,) * 4


@pytest.mark.parametrize(
    ("when", "due"),
    [
        ("0 9 * * *", "08:00"),
        ("9:00", "08:00"),
        ("2027-01-01T09:00Z", "09:00"),
        ("9h", "09:00"),
        ("every 9h", "09:00"),
    ],
)
def test_a_new_zone_moves_wall_times_and_nothing_else(p, clock, when, due):
    task = p.tasks.schedule("x", when)
    clock.advance("20m")
    assert p.tasks.edit(task.id, tz="Europe/Berlin").next_due_at == at(due)


def test_a_refused_edit_changes_nothing(p):
    task = p.tasks.schedule("old", "every 1h")
    with pytest.raises(InvalidValue):
        p.tasks.edit(task.id, prompt="new", when="2020-01-01T00:00")
    assert (p.tasks.get(task.id).prompt, p.tasks.get(task.id).when) == ("old", "every 1h")


def test_a_waiting_run_goes_out_with_the_edited_prompt(p):
    task = p.tasks.schedule("old", "now")
    p.tick()
    p.tasks.edit(task.id, prompt="new")
    assert drain(p) == ["new"]


def test_a_one_off_that_is_moved_does_not_also_go_out_at_its_old_time(p, clock):
    task = p.tasks.schedule("x", "now")
    p.tick()
    p.tasks.edit(task.id, when="1h")
    assert drain(p) == []
    assert drain_at(p, clock, "01:00") == ["x"]
    assert [run.status for run in p.runs.list()] == ["ok", "cancelled"]


@pytest.mark.parametrize("when", ["1h", "every 1h"])
def test_an_edit_in_flight_keeps_the_outcome_and_the_new_version(p, clock, when):
    task = p.tasks.schedule("old", when)
    clock.set(at("01:00"))
    delivery = p.outbox.take()
    p.tasks.edit(task.id, prompt="new", when="3h")
    assert (text_of(delivery), p.outbox.answer(delivery.id, "done").status) == ("old", "ok")
    assert [drain_at(p, clock, t) for t in ("02:00", "04:00", "09:00")] == [[], ["new"], []]


def test_cancel_closes_the_waiting_run(p, clock):
    task = p.tasks.schedule("x", "every 1h")
    clock.set(at("01:00"))
    p.tick()
    p.tasks.cancel(task.id)
    assert (last_run(p).status, p.tasks.list(), drain_at(p, clock, "02:00")) == (
        "cancelled",
        [],
        [],
    )
    with pytest.raises(NotFound):
        p.tasks.cancel(task.id)


def test_a_run_in_flight_finishes_after_its_task_is_cancelled(p, clock):
    task = p.tasks.schedule("x", "every 1h")
    clock.set(at("01:00"))
    delivery = p.outbox.take()
    p.tasks.cancel(task.id)
    assert p.outbox.answer(delivery.id, "done").status == "ok"
    assert (p.tasks.list(), drain_at(p, clock, "02:00")) == ([], [])


def test_cancelling_a_run_leaves_its_task_going(p, clock):
    p.tasks.schedule("x", "every 1h")
    clock.set(at("01:00"))
    p.tick()
    clock.set(at("03:30"))
    assert p.runs.cancel(last_run(p).id).status == "cancelled"
    assert (drain(p), drain_at(p, clock, "04:00")) == ([], ["x"])


def test_a_new_rule_does_not_drop_an_occurrence_that_is_due(p, clock):
    task = p.tasks.schedule("x", "every 1h")
    clock.advance("1h30s")

    p.tasks.edit(task.id, when="every day at 9:00")

    assert [run.due_at for run in p.runs.list()] == [task.next_due_at]
    assert p.outbox.take().task_id == task.id
    assert p.tasks.get(task.id).next_due_at.hour == 9
