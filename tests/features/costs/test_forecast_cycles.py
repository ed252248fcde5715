"""A forecast that skips repeated periods, held against one that simulates every round."""

import tempfile
from datetime import timedelta
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pactive_core import Limited, LimitExceeded, Pactive, WindowUsed
from pactive_core.features.costs.rules import simulation
from pactive_core.features.costs.rules.cycles import Cycles
from pactive_core.testing import ManualClock
from support.slow import slow_after

USAGE = {"totalTokens": 100, "cost": 0.25}
SPRING, AUTUMN, WINTER = "2027-03-22T10:00:17Z", "2027-10-25T22:30:00Z", "2027-01-04T10:00:00Z"
"""Berlin's clocks change on the sixth day after each of the first two."""
BERLIN = "Europe/Berlin"

RECURRING = ["every 1h", "every 90m", "every 6h", "every 1d", "0 * * * *", "30 2 * * *"]
RECURRING += ["0 9-17 * * 1-5", "15 */4 * * *", "*/10 8 * * *"]
RECURRING += ["0 6 1 * *", "every other friday at 9"]
TASKS = st.fixed_dictionaries(
    {"when": st.sampled_from([*RECURRING, "4d", "after t0"]), "assistant": st.sampled_from("aab")},
    optional={
        "tz": st.sampled_from([BERLIN, "Asia/Kolkata"]),
        "priority": st.integers(0, 2),
        "urgent": st.booleans(),
        "grace": st.sampled_from(["4m", "3h"]),
        "pause": st.sampled_from(["50h", "6d"]),
        "end": st.sampled_from([{"until": "40d"}, {"until": "197h"}, {"times": 30}]),
    },
)
CONFIG = st.fixed_dictionaries(
    {},
    optional={
        "timezone": st.just(BERLIN),
        "globalGuard.hourlyLimit": st.sampled_from([1, 2, 5]),
        "policy.hourlyLimit": st.sampled_from([1, 3]),
        "policy.minIntervalSeconds": st.sampled_from([0, 600, 10_800]),
        "policy.quietHours": st.sampled_from(["22:00-07:00", "02:15-02:45"]),
        "policy.dailyTokenLimit": st.sampled_from([450, 2000]),
        "policy.dailyCostLimit": st.just(3),
        "policy.idleTargets": st.just(True),
    },
)


def prepared(root, start, tasks, config):
    clock = ManualClock(start)
    p = Pactive(root, clock=clock)
    for name in "ab":  # A past run each, from which the forecast learns their usage.
        p.assistants.add(name, confirm=True)
        p.assistants.enable(name, confirm=True)
        p.tasks.schedule("x", "now", assistant=name)
        p.outbox.answer(p.outbox.take(name).id, "done", usage=USAGE)
    p.assistants.bind("b", command="true", confirm=True)
    for key, value in {"idle.enabled": True, "policy.idleSeconds": 7200, **config}.items():
        p.config.set(key, value, confirm=True)
    for number, task in enumerate(tasks):
        options = {"assistant": "a", "name": f"t{number}", **task}
        end, pause = options.pop("end", {}), options.pop("pause", None)
        made = p.tasks.schedule("x", **options, **end)
        if pause:
            p.tasks.pause(made.id, until=pause)
    return p


def share_simulated(p, **options):
    """Checks the forecast against the plain one, and returns how many of its rounds it made."""
    with mock.patch.object(simulation, "run_round", wraps=simulation.run_round) as rounds:
        found, made = p.forecast(**options), rounds.call_count
        with mock.patch.object(Cycles, "skip", return_value=timedelta()):
            assert found == p.forecast(**options)
        return made / max(1, rounds.call_count - made)


HOURLY, SLOW = {"when": "every 1h"}, {"when": "every 6h"}
CASES = {
    "a skipped hour": (SPRING, [{"when": "30 2,8,14,20 * * *", "tz": BERLIN}], {}),
    "a queue at a limit": (WINTER, [{"when": "every 3h"}] * 4, {"globalGuard.hourlyLimit": 1}),
    "a one-off": (WINTER, [HOURLY, {"when": "5d"}], {}),
    "a task's end": (WINTER, [HOURLY, {**HOURLY, "until": "123h"}], {}),
    "a last run": (WINTER, [HOURLY, {**HOURLY, "times": 30}], {}),
    "a pause": (WINTER, [HOURLY, {**HOURLY, "pause": "5d"}], {}),
    "a follower": (WINTER, [HOURLY, {"when": "after t0"}], {"globalGuard.hourlyLimit": 2}),
    "a weekend": (WINTER, [{"when": "0 * * * 1-5"}], {}),
    "some hours": (WINTER, [{"when": "0 2-22 * * *"}], {}),
    "a repeated hour": (AUTUMN, [{"when": "30 */2 * * *", "tz": BERLIN}], {}),
    "quiet hours": (SPRING, [HOURLY], {"timezone": BERLIN, "policy.quietHours": "01:00-07:00"}),
    "a budget": (WINTER, [HOURLY], {"policy.dailyTokenLimit": 1500}),
    "a long gap": (WINTER, [HOURLY], {"policy.minIntervalSeconds": 18_000}),
    "pacing": (WINTER, [{"when": "every 20m"}], {"policy.hourlyLimit": 2}),
    "check-ins": (WINTER, [{**SLOW, "assistant": "b"}], {"policy.idleTargets": True}),
}


@pytest.mark.parametrize("case", slow_after(1, CASES))
def test_most_rounds_are_skipped_and_no_result_changes(root, case):
    assert share_simulated(prepared(root, *CASES[case]), for_="16d") < 0.6


@pytest.mark.parametrize("every", ["7m", "0s"])
@pytest.mark.slow
def test_a_period_fits_the_ticks(root, every):
    assert share_simulated(prepared(root, WINTER, [HOURLY], {}), for_="9d", every=every) < 0.6


@pytest.mark.parametrize("hold", ["cooldown", "usage-limit", "reserve"])
@pytest.mark.slow
def test_no_skip_passes_the_end_of_a_hold(root, hold):
    config = {"policy.cooldownSeconds": 100 * 3600, "policy.reservePercent": 50}
    p = prepared(root, WINTER, [], config)
    now = p.tasks.schedule("x", "now", assistant="a").next_due_at
    p.config.set("policy.minIntervalSeconds", 0, confirm=True)
    run, end = p.outbox.take("a"), now + timedelta(hours=100)
    if hold == "cooldown":
        p.outbox.fail(run.id, "it broke")
    else:
        receipt = WindowUsed("week", 90, end) if hold == "reserve" else Limited(hold, True, end)
        p._context.store.change(
            lambda change: simulation.deferral.report(
                change, change.state.runs[run.id].claim, receipt
            )
        )
    p.tasks.schedule("x", "every 1h", assistant="a", grace="10m")
    assert share_simulated(p, for_="9d") < 0.6
    assert p.forecast(for_="9d").delayed_by[hold] > 90


def test_skipped_runs_count_toward_the_most_that_a_forecast_covers(p):
    for key in ("globalGuard.hourlyLimit", "policy.hourlyLimit"):
        p.config.set(key, None, confirm=True)
    p.tasks.schedule("x", "every 30s")
    with pytest.raises(LimitExceeded, match="at most 1,000,000 runs"):
        p.forecast(for_="366d", every="0s")


@pytest.mark.slow
def test_skipping_changes_no_forecast(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)

    @settings(max_examples=settings().max_examples // 3)
    @given(
        st.sampled_from([SPRING, AUTUMN]),
        st.sampled_from(RECURRING[:6]),
        st.lists(TASKS, max_size=4),
        CONFIG,
        st.sampled_from(["1m", "0s", "7m"]),
        st.sampled_from(["20s", "25m", "31m"]),  # The last is over the timeout.
    )
    def holds(start, first, tasks, config, every, turn):
        with tempfile.TemporaryDirectory() as folder:
            p = prepared(folder, start, [{"when": first}, *map(allowed, tasks)], config)
            share_simulated(p, for_="12d", every=every, turn=turn)

    holds()


def allowed(task):
    """The task without the options that its `when` refuses."""
    if task["when"] == "after t0":
        return {"when": "after t0", "assistant": task["assistant"]}
    ends_too_soon = task["when"] in ("4d", *RECURRING[-2:])
    return {key: value for key, value in task.items() if not (key == "end" and ends_too_soon)}
