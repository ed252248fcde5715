"""What a span of time will bring and cost: the simulation's events, summed up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from pactive_core.errors import LimitExceeded
from pactive_core.features.costs.rules.simulation import Simulation
from pactive_core.features.costs.rules.usage import PastTurn
from pactive_core.model.access.reach import Reach
from pactive_core.model.change import Change
from pactive_core.model.events import runs as events
from pactive_core.model.events.runs import Claimed, Usage
from pactive_core.model.records import View

MOST_RUNS = 1_000_000
USUAL_TURN = timedelta(seconds=20)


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
    """Its `--check` or `--done` may leave out any of these runs."""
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


class _Tally:
    def __init__(self, usage: Usage | None) -> None:
        self.usage = usage
        self.at: list[datetime] = []
        self.delayed = self.stale = 0
        self.delayed_by: Counter[str] = Counter()
        self.merged_by: Counter[str] = Counter()


class _Past:
    """Expects a task's turns to be like its past ones, or else like its assistant's."""

    def __init__(self, turns: Iterable[PastTurn], length: timedelta | None) -> None:
        self._length = length
        self._turns: defaultdict[str | None, list[PastTurn]] = defaultdict(list)
        self._known: dict[tuple[str, str | None], tuple[timedelta, Usage | None]] = {}
        for turn in turns:
            self._turns[turn.assistant_id].append(turn)
            self._turns[turn.task_id].append(turn)

    def expect(self, assistant_id: str, task_id: str | None) -> tuple[timedelta, Usage | None]:
        if (assistant_id, task_id) not in self._known:
            own = self._turns[task_id] if task_id else []
            self._known[assistant_id, task_id] = self._average((own, self._turns[assistant_id]))
        return self._known[assistant_id, task_id]

    def _average(self, groups: Sequence[list[PastTurn]]) -> tuple[timedelta, Usage | None]:
        lengths = next(
            filter(None, ([t.seconds for t in g if t.seconds is not None] for g in groups)), []
        )
        usages = next(filter(None, ([t.usage for t in g if t.usage] for g in groups)), [])
        length = timedelta(seconds=sum(lengths) / len(lengths)) if lengths else USUAL_TURN
        length = length if self._length is None else self._length
        if not usages:
            return length, None
        costs = [usage.cost for usage in usages if usage.cost is not None]
        tokens = round(sum(usage.total_tokens for usage in usages) / len(usages))
        return length, Usage(total_tokens=tokens, cost=sum(costs) / len(costs) if costs else None)


def forecast(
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
    state, start, past = change.state, change.now, _Past(turns, turn)
    specs = {task.id: task.spec for task in state.tasks.values()}
    keys = [(task.assistant_id, task.id) for task in state.tasks.values()]
    tallies = {
        key: _Tally(past.expect(*key)[1])
        for key in (*keys, *((r.assistant_id, r.task_id) for r in state.runs.values()))
    }
    change.actor = None
    simulation = Simulation(
        change, every, lambda claim: past.expect(claim.assistant_id, claim.task_id)
    )
    _count(simulation.events_until(start + span), tallies)
    by_assistant: defaultdict[str, list[TaskForecast]] = defaultdict(list)
    for (assistant_id, task_id), tally in tallies.items():
        spec = specs.get(task_id or "")
        by_assistant[assistant_id].append(
            TaskForecast(
                task_id=task_id,
                name=spec.name if spec else None,
                when=spec.when if spec else None,
                checked=bool(spec and spec.tests),
                at=tuple(tally.at),
                **_fields(tally),
            )
        )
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
    return Forecast(
        start=start, end=start + span, assistants=tuple(assistants), **_total(assistants)
    )


def _count(simulated: Iterable[object], tallies: dict[tuple[str, str | None], _Tally]) -> None:
    held_by: dict[str, str] = {}
    missed: dict[str, int] = {}
    runs = 0
    for event in simulated:
        if not isinstance(event, events.RunEvent):
            continue
        tally = tallies[event.assistant_id, event.task_id]
        if isinstance(event, Claimed):
            tally.at.append(event.at)
            if (runs := runs + 1) > MOST_RUNS:
                raise LimitExceeded(
                    f"a forecast covers at most {MOST_RUNS:,} runs", "Shorten --for."
                )
        elif isinstance(event, events.Blocked | events.Queued):
            tally.delayed += event.run_id not in held_by
            tally.delayed_by[event.reason] += 1
            held_by[event.run_id] = event.reason
        elif isinstance(event, events.Triggered | events.Merged) and event.missed:
            # Occurrences pile up before a trigger during the task's own turn, or between ticks.
            more, missed[event.run_id] = event.missed - missed.get(event.run_id, 0), event.missed
            tally.merged_by[held_by.get(event.run_id, "busy")] += more
        elif isinstance(event, events.Outcome):
            tally.stale += event.status == "stale"
            held_by.pop(event.run_id, None)
            missed.pop(event.run_id, None)


def _fields(tally: _Tally) -> dict[str, Any]:
    runs, usage = len(tally.at), tally.usage
    return {
        "runs": runs,
        "delayed": tally.delayed,
        "delayed_by": dict(tally.delayed_by),
        "merged": tally.merged_by.total(),
        "merged_by": dict(tally.merged_by),
        "stale": tally.stale,
        "expected_tokens": runs * usage.total_tokens if usage else None,
        "expected_cost": round(runs * usage.cost, 6) if usage and usage.cost is not None else None,
    }


def _total(parts: Sequence[Expected]) -> dict[str, Any]:
    total: dict[str, Any] = {}
    for field in Expected.__struct_fields__:
        values = [value for part in parts if (value := getattr(part, field)) is not None]
        if field.endswith("_by"):
            total[field] = dict(sum(map(Counter, values), Counter[str]()))
        else:
            total[field] = (
                round(sum(values), 6) if values or not field.startswith("expected") else None
            )
    return total
