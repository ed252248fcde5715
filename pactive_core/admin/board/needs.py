"""Finds what is running, and what waits for a person."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal

from pactive_core.admin.board.rows import BoardRow
from pactive_core.admin.status import quick_checks
from pactive_core.features.approvals.api import waiting
from pactive_core.model.events.runs import FAILURES, Run
from pactive_core.model.events.tasks import Unscheduled
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line
from pactive_core.model.text.quoting import quoted
from pactive_core.runtime.context import Context

_SHOWN_BETTER_HERE = ("failing", "proposed", "no-tasks", "approval")
_ENDINGS = {"unknown": "its end is not known", "stale": "it was never sent"}


class BoardItem(View, frozen=True, kw_only=True):
    """Something that is running or needs a person, with the command for it."""

    kind: Literal["running", "request", "problem", "failure", "hold", "proposal", "branch"]
    detail: str
    next_action: str
    assistant_id: str | None = None
    assistant: str | None = None
    task_id: str | None = None
    task_name: str | None = None
    run_id: str | None = None
    at: datetime | None = None
    """When the run began, asked, failed or left its branch."""


def running(context: Context, state: State) -> Iterator[BoardItem]:
    """Yield the runs whose turn, set-up or test is under way."""
    for run in map(state.runs.__getitem__, state.in_flight | state.reserved):
        yield BoardItem(
            kind="running",
            detail="checking" if run.reserved else "in flight",
            next_action=command_line("watch" if context.actor.kind == "person" else "why", run.id),
            at=run.reserved.at if run.reserved else run.claimed_at,
            **_names_of(state, run),
        )


def requests(context: Context, state: State, now: datetime) -> Iterator[BoardItem]:
    """Yield the requests for approval. The command shows the whole input, which no line could."""
    for request in waiting(context.store, state, now):
        yield BoardItem(
            kind="request",
            detail=f"waits for you to let it use {request.tool}",
            next_action=command_line("approve", request.id),
            at=request.at,
            **_names_of(state, state.runs[request.run_id]),
        )


def _names_of(state: State, run: Run) -> dict[str, Any]:
    task = state.task_of(run)
    return {
        "assistant_id": run.assistant_id,
        "assistant": state.name_of(run.assistant_id),
        "task_id": run.task_id,
        "task_name": task.spec.name if task else run.trigger.name,
        "run_id": run.id,
    }


def problems_and_holds(context: Context) -> Iterator[BoardItem]:
    """Yield what `status` would fail on or warn of."""
    for found in dict.fromkeys(quick_checks(context)):
        if found.level in ("fail", "warn") and found.reason not in _SHOWN_BETTER_HERE:
            yield BoardItem(
                kind="problem" if found.level == "fail" else "hold",
                detail=found.detail,
                next_action=found.next_action or command_line("status"),
            )


def proposals(rows: Iterable[BoardRow]) -> Iterator[BoardItem]:
    for task in (row.task for row in rows if row.task and row.task.state == "proposed"):
        yield BoardItem(
            kind="proposal",
            detail=f"{task.when}, {quoted(task.prompt)}",
            next_action=command_line("approve", task.id, "--confirm"),
            assistant_id=task.assistant_id,
            assistant=task.assistant,
            task_id=task.id,
            task_name=task.name,
        )


def failures(context: Context, state: State, rows: Sequence[BoardRow]) -> Iterator[BoardItem]:
    """Yield the failure of each row that has not succeeded since, nor been cancelled."""
    for row in rows:
        if statuses := _unresolved(context, state, row):
            from pactive_core.runtime.api.runs import Runs  # Most days have no failure.

            task_id = row.task.id if row.task else None
            group = task_id or row.assistant_id
            found = (trigger for trigger, _ in context.store.history.runs([group], statuses))
            if trigger := next((each for each in found if each.task_id == task_id), None):
                run = Runs(context).get(trigger.run_id)
                parts = _ENDINGS.get(run.status or ""), run.reason, run.detail
                yield BoardItem(
                    kind="failure",
                    detail=": ".join(filter(None, parts)) or "failed",
                    next_action=command_line("why", run.id),
                    assistant_id=run.assistant_id,
                    assistant=run.assistant,
                    task_id=run.task_id,
                    task_name=run.task_name,
                    run_id=run.id,
                    at=run.closed_at,
                )


def _unresolved(context: Context, state: State, row: BoardRow) -> Sequence[str]:
    """Return the statuses among which the row's newest run is a failure that still stands."""
    if row.task and (live := state.tasks.get(row.task.id)):
        return FAILURES if live.is_failing else ()
    if row.task is None:
        return FAILURES if row.last_status in FAILURES else ()
    if row.last_status not in (*FAILURES, "stale") or row.task.open_run_id:
        return ()
    ended = next(context.store.history.find(Unscheduled, Unscheduled.key(row.task.id)), None)
    return () if ended and ended.actor else (row.last_status,)
