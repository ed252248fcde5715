"""Builds the board's rows, from the live state and the index's sums."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, tzinfo
from typing import Literal

from pactive_core.model.events.results import Status
from pactive_core.model.events.runs import FAILURES, SUCCESSES
from pactive_core.model.explain.views import TaskView
from pactive_core.model.records import View
from pactive_core.model.runs.totals import Totals

Mark = Literal["ok", "quiet", "mixed", "failed", "skipped", "none"]
"""A day: an answer, nothing to say, a failure and a success, only failure, only runs that were
stale, cancelled or interrupted, or no run."""
Outcomes = Sequence[tuple[datetime, Status]]


class BoardRow(View, frozen=True, kw_only=True):
    """One task on the board, or all of an assistant's runs that have no task."""

    assistant_id: str
    assistant: str
    task: TaskView | None
    marks: tuple[Mark, ...]
    """One for each of the board's days."""
    last_status: Status | None
    last_closed_at: datetime | None
    cost: float | None
    cost_estimated: bool


def row_of(
    assistant_id: str,
    assistant: str,
    task: TaskView | None,
    outcomes: Outcomes,
    totals: Totals,
    days: Sequence[date],
    zone: tzinfo,
) -> BoardRow:
    by_day: dict[date, set[Status]] = {}
    for at, status in outcomes:
        by_day.setdefault(at.astimezone(zone).date(), set()).add(status)
    last_at, last_status = outcomes[-1] if outcomes else (None, None)
    if task and task.last_status:
        last_at, last_status = task.last_closed_at, task.last_status
    return BoardRow(
        assistant_id=assistant_id,
        assistant=assistant,
        task=task,
        marks=tuple(_mark(by_day, day) for day in days),
        last_status=last_status,
        last_closed_at=last_at,
        cost=totals.cost,
        cost_estimated=bool(totals.with_estimate),
    )


def _mark(by_day: Mapping[date, set[Status]], day: date) -> Mark:
    if not (statuses := by_day.get(day)):
        return "none"
    if statuses.intersection(FAILURES):
        return "mixed" if statuses.intersection(SUCCESSES) else "failed"
    if statuses & {"ok", "ended"}:
        return "ok"
    return "quiet" if "noop" in statuses else "skipped"
