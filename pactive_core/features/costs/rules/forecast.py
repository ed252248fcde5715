"""What a span of time will bring and cost: the simulation's events, summed up."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from pactive_core.features.costs.rules.cycles import Cycles
from pactive_core.features.costs.rules.simulation import Expectation, Simulation
from pactive_core.features.costs.rules.tally import Tallies, Tally
from pactive_core.features.costs.rules.usage import PastTurn
from pactive_core.model.access.reach import Reach
from pactive_core.model.change import Change
from pactive_core.model.events.tasks import TaskSpec
from pactive_core.model.events.usage import Usage
from pactive_core.model.records import View

USUAL_TURN = timedelta(seconds=20)
_DEPENDS_ON = {
    "manual": "it runs only when a person runs it",
    "after": "it runs only after ok runs of the task that it follows, and all are counted as ok",
}


class Expected(View, frozen=True, kw_only=True):
    """The counts that a forecast gives for a task, an assistant or everything."""

    runs: int
    delayed: int
    delayed_by: dict[str, int]
    """How many runs each guard holds, and `busy` for those behind another turn."""
    merged: int
    merged_by: dict[str, int]
    stale: int
    expected_tokens: int | None
    """None if no past run reported any."""
    expected_cost: float | None


class TaskForecast(Expected, frozen=True, kw_only=True):
    task_id: str | None
    name: str | None
    when: str | None
    checked: bool
    """Its `--check`, `--done` or `--on-change` may leave out any of these runs."""
    script: bool
    depends_on: str | None
    """What else decides its runs, which no forecast can know."""
    at: tuple[datetime, ...]
    """When its prompts would be sent."""


class AssistantForecast(Expected, frozen=True, kw_only=True):
    assistant_id: str
    assistant: str
    has_target: bool
    tasks: tuple[TaskForecast, ...]


class Forecast(Expected, frozen=True, kw_only=True):
    start: datetime
    end: datetime
    assistants: tuple[AssistantForecast, ...]


def _learn(
    past: Iterable[PastTurn], length: timedelta | None, scripts: Container[str | None]
) -> Expectation:
    """Expect a task's turns to be like its past ones, or but for `scripts` like its assistant's."""
    seconds: defaultdict[str | None, list[float]] = defaultdict(list)
    usages: defaultdict[str | None, list[Usage]] = defaultdict(list)
    for turn in past:
        owner = None if turn.task_id in scripts else turn.assistant_id
        for key in filter(None, (owner, turn.task_id)):
            seconds[key] += [] if turn.seconds is None else [turn.seconds]
            usages[key] += [turn.usage] if turn.usage else []

    @cache
    def expect(assistant_id: str, task_id: str | None) -> tuple[timedelta, Usage | None]:
        if task_id in scripts:
            own = seconds[task_id] or [1]
            return timedelta(seconds=sum(own) / len(own)), None
        took = seconds[task_id] or seconds[assistant_id]
        usual = timedelta(seconds=sum(took) / len(took)) if took else USUAL_TURN
        return usual if length is None else length, _mean(usages[task_id] or usages[assistant_id])

    return expect


def _mean(usages: list[Usage]) -> Usage | None:
    if not usages:
        return None
    costs = [usage.cost for usage in usages if usage.cost is not None]
    tokens = round(sum(usage.total_tokens for usage in usages) / len(usages))
    return Usage(total_tokens=tokens, cost=sum(costs) / len(costs) if costs else None)


def simulate(
    change: Change,
    span: timedelta,
    every: timedelta | None,
    turn: timedelta | None,
    turns: Iterable[PastTurn],
    reach: Reach,
) -> Forecast:
    """Simulate a span of time, and sum up its runs and costs. `change` must hold a copy.

    All assistants are simulated, since they share a limit. Only those in `reach` are shown.
    """
    state, start = change.state, change.now
    specs = {task.id: task.spec for task in state.tasks.values()}
    expect = _learn(turns, turn, {key for key, spec in specs.items() if spec.script})
    keys = [(task.assistant_id, task.id) for task in state.tasks.values()]
    run_keys = [(run.assistant_id, run.task_id) for run in state.runs.values()]
    tallies = Tallies((*keys, *run_keys))
    cycles = Cycles(state, start, start + span, tallies.start_counting)
    change.actor = None
    tallies.count(Simulation(change, every, expect).events_until(start + span, cycles))
    by_assistant: defaultdict[str, list[TaskForecast]] = defaultdict(list)
    for (assistant_id, task_id), tally in tallies.by_user.items():
        spec, (_, usage) = specs.get(task_id or ""), expect(assistant_id, task_id)
        by_assistant[assistant_id].append(_task_forecast(task_id, spec, tally, usage))
    assistants = [
        AssistantForecast(
            assistant_id=key,
            assistant=state.name_of(key),
            has_target=key in state.assistants and state.assistants[key].target is not None,
            tasks=tuple(tasks),
            **_total(tasks),
        )
        for key, tasks in by_assistant.items()
        if reach.reads(key)
    ]
    return Forecast(start=start, end=start + span, assistants=(*assistants,), **_total(assistants))


def _task_forecast(
    task_id: str | None, spec: TaskSpec | None, tally: Tally, usage: Usage | None
) -> TaskForecast:
    sent = len(tally.at)
    return TaskForecast(
        task_id=task_id,
        name=spec.name if spec else None,
        when=spec.when if spec else None,
        checked=bool(spec and spec.may_skip),
        script=bool(spec and spec.script),
        depends_on=_DEPENDS_ON.get(spec.rule.kind) if spec else None,
        at=tuple(tally.at),
        runs=sent,
        delayed=tally.delayed,
        delayed_by=dict(tally.delayed_by),
        merged=tally.merged_by.total(),
        merged_by=dict(tally.merged_by),
        stale=tally.stale,
        expected_tokens=sent * usage.total_tokens if usage else None,
        expected_cost=round(sent * usage.cost, 6) if usage and usage.cost is not None else None,
    )


def _total(parts: Sequence[Expected]) -> dict[str, Any]:
    total: dict[str, Any] = dict.fromkeys(Expected.__struct_fields__)
    for field in total:
        values = [value for part in parts if (value := getattr(part, field)) is not None]
        if field.endswith("_by"):
            total[field] = dict(sum(map(Counter, values), Counter[str]()))
        elif values or not field.startswith("expected"):
            total[field] = round(sum(values), 6)
    return total
