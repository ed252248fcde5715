from datetime import timedelta

import pytest

from pactive_core import InvalidValue
from support.histories import lines_of


def tasks(found):
    return {task.name: task for assistant in found.assistants for task in assistant.tasks}


def turn(p, clock, name, usage, length="1m"):
    clock.advance("1h")
    delivery = p.outbox.take()
    assert delivery.task_id == p.tasks.get(name).id
    clock.advance(length)
    p.outbox.answer(delivery.id, "done", usage=usage)


def test_a_forecast_writes_nothing_and_can_try_a_file(p, root, tmp_path):
    file = tmp_path / "pactive.toml"
    file.write_text('[assistants.ops.tasks.job]\nprompt = "x"\nwhen = "0 9 * * *"')
    found = p.forecast(file)
    assert (found.runs, found.expected_tokens, root.exists()) == (7, None, False)
    p.apply(file, confirm=True)
    before = lines_of(root), p.tasks.list()
    assert p.forecast(for_="2d").runs == 2
    assert (lines_of(root), p.tasks.list()) == before


def test_it_names_the_guard_that_delays_and_merges(p):
    p.config.set("policy.quietHours", "02:00-06:00", confirm=True)
    p.tasks.schedule("x", "30 * * * *", name="hourly")
    found = tasks(p.forecast(for_="1d"))["hourly"]
    assert (found.runs, found.delayed_by) == (21, {"quiet-hours": 1})
    assert found.merged_by == {"quiet-hours": 3}
    assert [f"{at:%R}" for at in found.at[:4]] == ["00:30", "01:30", "06:00", "06:30"]


def test_a_backlog_drains_at_the_global_limit_oldest_first(p):
    p.config.set("globalGuard.hourlyLimit", 1, confirm=True)
    for n in range(5):
        p.tasks.schedule("x", f"{n}m", name=f"t{n}")
    found = p.forecast(for_="1d")
    assert [task.at[0].hour for task in tasks(found).values()] == [0, 1, 2, 3, 4]
    assert found.delayed_by == {"global-limit": 4}


def test_the_daemon_does_not_wait_for_the_next_minute(p, clock):
    for name in "ab":
        p.tasks.schedule("x", "now", name=name)
    waits = [tasks(p.forecast(every=every))["b"].at[0] - clock.now for every in ("1m", "0s")]
    assert waits == [timedelta(seconds=60), timedelta(seconds=30)]


def test_tokens_come_from_a_tasks_past_runs_else_from_its_assistants(p, clock):
    p.tasks.schedule("x", "every 1h", name="old")
    turn(p, clock, "old", {"totalTokens": 100, "cost": 0.1})
    turn(p, clock, "old", {"totalTokens": 300, "cost": 0.3})
    p.tasks.schedule("x", "10m", name="new")
    found = p.forecast(for_="3h")
    assert {name: t.expected_tokens for name, t in tasks(found).items()} == {"old": 600, "new": 200}
    assert (found.expected_tokens, found.expected_cost) == (800, 0.8)
    p.config.set("policy.dailyCostLimit", 0.6, confirm=True)
    capped = p.forecast(for_="3h")
    assert (capped.runs, capped.delayed_by) == (1, {"cost-limit": 1})


def test_a_forecast_covers_at_most_a_year(p):
    with pytest.raises(InvalidValue, match="at most 366 days"):
        p.forecast(for_="367d")


def test_usage_sums_what_was_reported_and_names_targets_that_report_none(p, clock):
    p.tasks.schedule("x", "every 1h", name="job")
    turn(p, clock, "job", {"inputTokens": 70, "outputTokens": 30, "cost": 0.5})
    turn(p, clock, "job", {"totalTokens": 20})
    turn(p, clock, "job", None)
    p.assistants.bind("default", command="cat", confirm=True)
    found = p.usage()
    assert (found.runs, found.unreported_runs, found.total_tokens, found.cost) == (3, 1, 120, 0.5)
    assert [(task.name, task.input_tokens) for task in found.assistants[0].tasks] == [("job", 70)]
    assert found.targets_without_usage == ("default",)
    assert p.usage("90m").total_tokens == 20
