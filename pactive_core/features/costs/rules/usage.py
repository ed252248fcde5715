"""What runs really used, from the ledger's record of them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.runs import Answered, RunEvent
from pactive_core.model.events.usage import Usage
from pactive_core.model.explain.steps import claim_in, usage_in
from pactive_core.model.records import View
from pactive_core.model.runs.totals import Totals
from pactive_core.model.state import State


class PastTurn(NamedTuple):
    assistant_id: str
    task_id: str | None
    seconds: float | None
    """None while it runs, and if its end is not known."""
    usage: Usage | None


class Spent(View, frozen=True, kw_only=True):
    """What a task, an assistant or everything has used."""

    runs: int
    unreported_runs: int
    input_tokens: int
    output_tokens: int
    total_tokens: int
    cost: float | None
    cost_estimated: bool
    """Some of the cost comes from a model's list price."""


class TaskSpent(Spent, frozen=True, kw_only=True):
    task_id: str | None
    name: str | None


class AssistantSpent(Spent, frozen=True, kw_only=True):
    assistant_id: str
    assistant: str
    tasks: tuple[TaskSpent, ...]


class Spending(Spent, frozen=True, kw_only=True):
    since: datetime
    assistants: tuple[AssistantSpent, ...]
    targets_without_usage: tuple[str, ...]
    """The assistants whose target reports none."""


def turn_in(steps: Sequence[RunEvent]) -> PastTurn | None:
    """Return the turn in a run's steps, or None if its prompt was never sent."""
    claim, seconds, usage = claim_in(steps), None, usage_in(steps)
    for step in steps:
        if claim and seconds is None and isinstance(step, Answered | Outcome):
            known = isinstance(step, Answered) or step.status in ("failed", "ended")
            seconds = max(0, (step.at - claim.at).total_seconds()) if known else None
    return PastTurn(claim.assistant_id, claim.task_id, seconds, usage) if claim else None


def spending(
    state: State,
    since: datetime,
    totals: Mapping[tuple[str, str | None], Totals],
    names: Mapping[str | None, str | None],
) -> Spending:
    """Sum up the totals of tasks by assistant, the one with the most tokens first."""
    grouped: dict[str, dict[str | None, Totals]] = {}
    for (assistant_id, task_id), own in totals.items():
        grouped.setdefault(assistant_id, {})[task_id] = own
    assistants = [
        AssistantSpent(
            assistant_id=assistant_id,
            assistant=state.name_of(assistant_id),
            tasks=tuple(
                TaskSpent(task_id=task_id, name=names.get(task_id), **_sum([own]))
                for task_id, own in by_task.items()
            ),
            **_sum(by_task.values()),
        )
        for assistant_id, by_task in grouped.items()
    ]
    silent = (a.name for a in state.assistants.values() if a.target_hides_usage)
    assistants.sort(key=lambda each: -each.total_tokens)
    return Spending(
        since=since,
        assistants=(*assistants,),
        targets_without_usage=(*silent,),
        **_sum(totals.values()),
    )


def _sum(parts: Iterable[Totals]) -> dict[str, Any]:
    totals = Totals.of(parts)
    return {
        "runs": totals.turns,
        "unreported_runs": totals.turns - totals.with_usage,
        "input_tokens": totals.input_tokens,
        "output_tokens": totals.output_tokens,
        "total_tokens": totals.total_tokens,
        "cost": totals.cost,
        "cost_estimated": bool(totals.with_estimate),
    }
