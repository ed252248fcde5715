import json
import random
from datetime import timedelta
from itertools import combinations

import pytest

from pactive_core import InvalidValue, Pactive
from pactive_core.testing import ManualClock
from support.slow import slow_after

ZONES = ["UTC", "Europe/Berlin", "Europe/London", "America/New_York", "Australia/Lord_Howe"]
ZONES += ["America/Santiago", "Asia/Kolkata"]
STARTS = ["2027-01-01T00:00:00Z", "2027-03-13T06:30:00Z", "2027-10-31T00:30:00Z"]
STARTS += ["2027-03-27T23:59:30.250Z"]


def outbound(folder, *tasks):
    lines = []
    for number, task in enumerate(tasks):
        keys = {"prompt": "Post it", "outbound": True, "done": "true", **task}
        lines.append(f"[assistants.ops.tasks.t{number}]")
        lines += (f"{key} = {json.dumps(value)}" for key, value in keys.items() if value)
    (folder / "pactive.toml").write_text("\n".join(lines))
    return folder / "pactive.toml"


def test_plan_exits_2_and_names_both_tasks_and_the_instant(cli, tmp_path, root):
    outbound(tmp_path, {"when": "0 9 * * *", "tz": "Asia/Shanghai"}, {"when": "0 1 * * *"})
    said = cli("plan", code=2).stderr
    assert "ops/t0 and ops/t1" in said
    assert "T01:00:00Z" in said
    assert "ops/t0 and ops/t1" in cli("apply", "--confirm", code=2).stderr
    assert not root.exists()


@pytest.mark.parametrize(
    ("first", "second", "at"),
    [
        ({"when": "0 9 * * *", "tz": "Asia/Shanghai"}, {"when": "0 1 * * *"}, "2027-01-01 01:00"),
        ({"when": "0 0-6 * * *"}, {"when": "0 23 * * *"}, None),
        ({"when": "0 9 * * *", "tz": "Europe/Berlin"}, {"when": "0 7 * * *"}, "2027-03-28 07:00"),
        ({"when": "30 2 * * *", "tz": "Europe/Berlin"}, {"when": "0 1 * * *"}, "2027-03-28 01:00"),
        ({"when": "0 9 * * *"}, {"when": "0 9 * * *", "outbound": False}, None),
        ({"when": "0 9 * * *"}, {"when": "2028-02-01T09:00"}, None),
        ({"when": "now"}, {"when": "now"}, "2027-01-01 00:00"),
    ],
)
def test_two_outbound_tasks_collide_only_at_one_real_instant(p, tmp_path, first, second, at):
    problems = p.plan(outbound(tmp_path, first, second)).problems
    assert [f"{each.at:%F %R}" for each in problems] == ([at] if at else [])


def test_an_outbound_task_needs_a_done_test(p, tmp_path):
    file = outbound(tmp_path, {"when": "@daily", "done": None})
    assert [(each.reason, each.tasks) for each in p.plan(file).problems] == [
        ("no-done-test", ("ops/t0",))
    ]
    with pytest.raises(InvalidValue, match="no done test"):
        p.apply(file, confirm=True)


def test_occurrences_that_merged_do_not_use_up_a_tasks_times(p, clock, tmp_path):
    twice = {"when": "0 9 * * *", "times": 2}
    p.apply(outbound(tmp_path, twice), confirm=True)
    clock.advance(timedelta(days=5))
    assert p.plan(outbound(tmp_path, twice, {"when": "2027-01-06T09:00"})).problems
    assert not p.plan(outbound(tmp_path, twice, {"when": "2027-01-07T09:00"})).problems


def any_task(pick):
    kind = pick(["cron"] * 4 + ["interval", "once"])
    if kind == "once":
        when = pick(["now", "36h", "90m", "2027-11-07T01:30", "2027-12-05T02:00"])
        return {"when": when, "tz": pick(ZONES)}
    minute, hour = (
        pick(["0", "30", "0,30", "*/30"]),
        pick(["0", "1", "2", "3", "1-2", "23", "*/12"]),
    )
    days = pick(["* * *", "* * 0", "* * 6", "1-7 * 0", "*/2 * 0", "* 3,4,10,11 *"])
    when = f"{minute} {hour} {days}" if kind == "cron" else f"every {pick([9, 12, 25, 168])}h"
    end = pick([{}, {}, {"until": "100d"}, {"times": pick([1, 3, 40])}])
    return {"when": when, "tz": pick(ZONES), **end, **({"until": "300d"} if "3,4" in when else {})}


def instants(p, now, task):
    end = now + timedelta(days=int(task.get("until", "366d")[:-1]))
    listed = p.when(task["when"], tz=task["tz"], count=task.get("times", 1500))
    assert "times" in task or len(listed) == 1 or listed[-1] > end
    return {at for at in listed if at <= end}


@pytest.mark.parametrize("seed", slow_after(8, range(24)))
@pytest.mark.slow
def test_collisions_are_those_that_listing_every_occurrence_finds(root, tmp_path, seed):
    pick, clock = random.Random(seed).choice, ManualClock(STARTS[seed % len(STARTS)])
    p, tasks = Pactive(root, clock=clock), [any_task(pick) for _ in range(6)]
    listed = {f"ops/t{n}": instants(p, clock.now, task) for n, task in enumerate(tasks)}
    shared = {
        frozenset(pair): listed[pair[0]] & listed[pair[1]] for pair in combinations(listed, 2)
    }
    found = {frozenset(each.tasks): each.at for each in p.plan(outbound(tmp_path, *tasks)).problems}
    assert found == {pair: min(both) for pair, both in shared.items() if both}


@pytest.mark.parametrize(
    ("later", "at"), [("1h", "2027-01-01 16:00"), ("30m", None), ("8h", "2027-01-03 08:00")]
)
def test_intervals_made_at_different_times_meet_only_if_their_grids_do(
    p, clock, tmp_path, later, at
):
    first = {"when": "every 8h"}
    p.apply(outbound(tmp_path, first), confirm=True)
    clock.advance(later)
    second = {"when": "every 48h" if later == "8h" else "every 5h"}
    problems = p.plan(outbound(tmp_path, first, second)).problems
    assert [f"{each.at:%F %R}" for each in problems] == ([at] if at else [])
