"""Builds the views of assistants and runs. They need the queue, which a task's seldom does."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from pactive_core.model.events import endings
from pactive_core.model.events import runs as events
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.runs import Run, RunEvent, Triggered
from pactive_core.model.events.waiting import Checked, Merged
from pactive_core.model.explain.open_runs import reason_now
from pactive_core.model.explain.steps import claim_in, usage_in
from pactive_core.model.explain.views import AssistantView, RunView, coming_due_at
from pactive_core.model.literals import Reason
from pactive_core.model.records import loaded
from pactive_core.model.runs.destination import busy_slots
from pactive_core.model.runs.occurrences import due_since_trigger
from pactive_core.model.state import State
from pactive_core.model.worktrees.view import workspace_of

_AGENTS_OWN_REASONS = ("model-error", "cut-off", "reported")


def assistant_views(
    state: State, assistants: Sequence[Assistant], now: datetime
) -> list[AssistantView]:
    counts = Counter(task.assistant_id for task in state.tasks.values())
    soonest: dict[str, datetime] = {}
    for task in state.tasks.values():
        if not (task.spec.proposed or state.is_paused(task)):
            due = coming_due_at(state, task, now)
            if due and due <= soonest.get(task.assistant_id, due):
                soonest[task.assistant_id] = due
    waiting = (run for run in reversed(state.runs.values()) if run.phase == "waiting")
    oldest, busy = {run.assistant_id: run for run in waiting}, busy_slots(state)

    def reason_of(assistant: Assistant) -> Reason | None:
        if state.paused or assistant.paused:
            return "paused"
        run = oldest.get(assistant.id)
        return reason_now(state, run, now, busy).reason if run else None

    return [
        AssistantView(
            a.id,
            a.name,
            a.title,
            a.role,
            a.scope,
            a.enabled,
            a.paused,
            a.target,
            counts[a.id],
            a.triggered,
            soonest.get(a.id),
            a.delivered_at,
            reason_of(a),
            paused_until=state.paused_until(a.id),
            metadata=loaded(a.metadata),
            other_machine=state.machines.other(a.target),
        )
        for a in assistants
    ]


def name_only(view: AssistantView) -> AssistantView:
    """Return what an agent sees of an assistant that it may only write to."""
    shown = "id", "name", "title", "enabled", "paused", "warnings"
    hidden: dict[str, Any] = {key: None for key in view.__struct_fields__ if key not in shown}
    return replace(view, **hidden | {"metadata": {}})


def run_view(
    state: State,
    trigger: Triggered,
    now: datetime,
    steps: Sequence[RunEvent] = (),
    busy: set[str] | None = None,
) -> RunView:
    """Return a run's view: from the state if it is open, else from its `steps`."""
    if run := state.runs.get(trigger.run_id):
        progress = _open(state, run, now, busy_slots(state) if busy is None else busy)
    else:
        progress = _closed(trigger, steps)
    claim = run.claim if run else claim_in(steps)
    task = state.tasks.get(trigger.task_id or "")
    return RunView(
        id=trigger.run_id,
        assistant_id=trigger.assistant_id,
        assistant=state.name_of(trigger.assistant_id),
        source=trigger.source,
        task_id=trigger.task_id,
        task_name=task.spec.name if task else run.trigger.name if run else None,
        due_at=trigger.due_at,
        triggered_at=trigger.at,
        previous_tick_at=trigger.previous_tick_at,
        retry_of=trigger.retry_of,
        reply_to=trigger.continues.run_id if trigger.continues else None,
        sender=trigger.sender,
        room=trigger.room,
        other_machine=state.machines.other(claim),
        steps=tuple(steps),
        workspace=workspace_of(state, trigger.run_id, steps),
        **progress,
    )


def _open(state: State, run: Run, now: datetime, busy: set[str]) -> dict[str, Any]:
    wait, due = reason_now(state, run, now, busy), due_since_trigger(state, run, now)
    return {
        "state": "waiting" if run.phase == "waiting" else "in-flight",
        "reason": wait.reason,
        "retry_at": wait.retry_at,
        "missed": run.missed + (due.number if due else 0),
        "artifacts": run.artifacts,
    }


def _closed(trigger: Triggered, steps: Sequence[RunEvent]) -> dict[str, Any]:
    fields: dict[str, Any] = {"state": "closed", "missed": trigger.missed, "usage": usage_in(steps)}
    for step in steps:
        if isinstance(step, Merged):
            fields["missed"] = step.missed
        elif artifact := getattr(step, "artifact", None):
            fields["artifacts"] = (*fields.get("artifacts", ()), artifact)
        elif isinstance(step, events.Answered):
            fields.update(answer=step.text, answer_file=step.file)
        elif isinstance(step, endings.Outcome):
            fields.update(status=step.status, reason=step.reason, detail=step.detail)
            fields["closed_at"] = step.at
    return fields


def for_an_agent(view: RunView) -> RunView:
    """Remove stored commands from a view, and failed commands' output, which may quote them."""
    detail = view.detail if view.reason in _AGENTS_OWN_REASONS else None

    def shown(step: RunEvent) -> RunEvent:
        if isinstance(step, Triggered):  # A retry or a reply has stored commands of its own.
            settings = replace(step.settings, setup=None)
            return replace(step, tests=None, script=None, settings=settings)
        if isinstance(step, Checked):
            return replace(step, stderr="")
        if isinstance(step, endings.Outcome):
            return replace(step, detail=detail)
        if isinstance(step, endings.Late) and step.evidence != "answered":
            return replace(step, text=None)
        return replace(step, detail="") if getattr(step, "detail", None) else step

    return replace(view, detail=detail, steps=tuple(map(shown, view.steps)))
