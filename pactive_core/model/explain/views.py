"""The views of assistants, tasks, runs and config that the library returns."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec.structs import replace

from pactive_core.model.config import Key
from pactive_core.model.events import runs as events
from pactive_core.model.events.assistants import Assistant, Binding, ConfigValue
from pactive_core.model.events.provenance import Room, Sender
from pactive_core.model.events.runs import Artifact, Run, RunEvent, Source, Status, Triggered, Usage
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.records import View
from pactive_core.model.runs.destination import busy_slots
from pactive_core.model.runs.guards import WaitReason
from pactive_core.model.runs.queue import reason_now
from pactive_core.model.state import State

RunState = Literal["waiting", "in-flight", "closed"]
TaskState = Literal["scheduled", "proposed", "paused", "waiting", "in-flight", "ended"]

Level = Literal["fail", "warn", "note", "ok"]


class AssistantView(View, frozen=True):
    """An assistant, with its target and a summary of its work."""

    id: str
    name: str
    title: str | None
    role: str | None
    scope: str | None
    enabled: bool
    paused: bool
    target: Binding | None
    tasks: int | None
    triggered: int | None
    """Both are None for an agent that may not read this assistant."""
    next_due_at: datetime | None
    last_delivery_at: datetime | None
    reason: str | None
    """Why its work waits: `paused`, also under `pause --all`, or why its oldest run waits."""
    warnings: tuple[str, ...] = ()


class TaskView(View, frozen=True, kw_only=True):
    """A task, with its options and its current state."""

    id: str
    name: str | None
    assistant_id: str
    assistant: str
    kind: str
    when: str
    timezone: str
    next_due_at: datetime | None
    prompt: str
    paused: bool
    proposed: bool = False
    by_agent: bool = False
    open_run_id: str | None
    grace_seconds: int | None = None
    until: datetime | None = None
    times: int | None = None
    handovers: int
    timeout_seconds: int | None = None
    priority: int = 0
    urgent: bool = False
    session_id: str | None = None
    folder: str | None = None
    check: bool = False
    done: bool = False
    """Whether the task has these commands. `pactive export` shows them."""
    retries: int = 0
    expect_seconds: int | None = None
    outbound: bool = False
    declared_in: str | None = None
    state: TaskState
    """`paused` also when its assistant or everything is, which the field `paused` leaves out."""
    reason: str | None
    """Why its run waits, as `why` names it."""
    warnings: tuple[str, ...] = ()
    replaced: tuple[str, ...] = ()
    """From `schedule`: what the task of the same name had, and has no longer."""

    @property
    def held(self) -> str | None:
        """What keeps the task from running at its time, if anything does."""
        if self.state == "waiting":
            return f"waiting ({self.reason})"
        return self.state if self.state in ("proposed", "paused") else None


class Finding(View, frozen=True):
    """One result of `status` or `doctor`. `fail` means unhealthy, and `warn` means not ready."""

    level: Level
    reason: str
    detail: str
    next_action: str | None = None


class RunView(View, frozen=True, kw_only=True):
    """A run, open or closed."""

    id: str
    assistant_id: str
    assistant: str
    source: Source
    task_id: str | None
    state: RunState
    status: Status | None = None
    reason: str | None = None
    detail: str | None = None
    due_at: datetime
    missed: int
    triggered_at: datetime
    previous_tick_at: datetime | None
    retry_of: str | None
    retry_at: datetime | None = None
    closed_at: datetime | None = None
    answer: str | None = None
    answer_file: str | None = None
    usage: Usage | None = None
    artifacts: tuple[Artifact, ...] = ()
    sender: Sender | None = None
    room: Room | None = None
    steps: tuple[RunEvent, ...] = ()


class Setting(View, frozen=True):
    """A config key, with its value and where that was set."""

    key: str
    value: ConfigValue
    default: ConfigValue
    set_on: Literal["assistant", "root"] | None
    help: str
    warnings: tuple[str, ...] = ()


def coming_due_at(state: State, task: Task, now: datetime) -> datetime | None:
    """Return the task's next occurrence that will get a run of its own."""
    due, spec = task.next_due_at, task.spec
    if due is None or (task.run_id and task.spent):
        return None
    if due > now or not spec.recurs or state.can_fire(task):
        return due
    run = state.runs.get(task.run_id or "")
    return due if run and run.phase != "waiting" else spec.after(now)


def task_view(
    state: State,
    task: Task,
    now: datetime,
    warnings: tuple[str, ...] = (),
    why_waiting: Callable[[Run], WaitReason] | None = None,
) -> TaskView:
    """Return a task's view. `why_waiting` is for a caller that knows more than the ledger."""
    spec, run = task.spec, state.runs.get(task.run_id) if task.run_id else None
    assistant, wait = state.assistants[task.assistant_id], None
    # Listing is bound by this function, and most tasks only wait for their time.
    is_held = spec.proposed or task.paused or assistant.paused or state.paused
    task_state = (
        _state_of(state, task, run) if run or is_held or not task.next_due_at else "scheduled"
    )
    if run and task_state == "waiting":
        wait = why_waiting(run) if why_waiting else reason_now(state, run, now, busy_slots(state))
    view = TaskView(
        id=task.id,
        name=spec.name,
        assistant_id=task.assistant_id,
        assistant=assistant.name,
        kind=spec.rule.kind,
        when=spec.when,
        timezone=spec.timezone,
        next_due_at=coming_due_at(state, task, now),
        prompt=spec.prompt,
        paused=task.paused,
        open_run_id=run.id if run else None,
        handovers=task.handovers,
        state=task_state,
        reason=wait.reason if wait else None,
        warnings=warnings,
    )
    return _with_options(view, spec)


def _with_options(view: TaskView, spec: TaskSpec) -> TaskView:
    """Fill in the rest. One call would take twice as long: CPython is slow past 15 keywords."""
    if origin := spec.origin:
        view = replace(view, session_id=origin.session_id, folder=origin.folder)
    if checks := spec.tests:
        view = replace(view, check=bool(checks.check), done=bool(checks.done))
    return replace(
        view,
        proposed=spec.proposed,
        by_agent=spec.by_agent,
        grace_seconds=spec.grace_seconds,
        until=spec.until and spec.until.at,
        times=spec.times,
        timeout_seconds=spec.timeout_seconds,
        priority=spec.priority,
        urgent=spec.urgent,
        retries=spec.retries,
        expect_seconds=spec.expect_seconds,
        outbound=spec.outbound,
        declared_in=spec.declarer and spec.declarer.file,
    )


def _state_of(state: State, task: Task, run: Run | None) -> TaskState:
    is_in_flight = run is not None and run.phase != "waiting"
    if is_in_flight and task.spent:
        return "in-flight"
    if task.id not in state.tasks:
        return "ended"
    if task.spec.proposed:
        return "proposed"
    if state.is_paused(task):
        return "paused"
    return "in-flight" if is_in_flight else "waiting" if run else "scheduled"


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

    def reason_of(assistant: Assistant) -> str | None:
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
        )
        for a in assistants
    ]


def name_only(view: AssistantView) -> AssistantView:
    """Return what an agent sees of an assistant that it may only write to."""
    shown = "id", "name", "title", "enabled", "paused", "warnings"
    return replace(view, **{key: None for key in view.__struct_fields__ if key not in shown})


def setting(state: State, key: Key[ConfigValue], assistant: Assistant | None) -> Setting:
    set_on: Literal["assistant", "root"] | None = "root" if key.name in state.config else None
    if assistant and key.name in assistant.config:
        set_on = "assistant"
    return Setting(key.name, key.of(state, assistant), key.default(state), set_on, key.help)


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
    return RunView(
        id=trigger.run_id,
        assistant_id=trigger.assistant_id,
        assistant=state.name_of(trigger.assistant_id),
        source=trigger.source,
        task_id=trigger.task_id,
        due_at=trigger.due_at,
        triggered_at=trigger.at,
        previous_tick_at=trigger.previous_tick_at,
        retry_of=trigger.retry_of,
        sender=trigger.sender,
        room=trigger.room,
        steps=tuple(steps),
        **progress,
    )


def _open(state: State, run: Run, now: datetime, busy: set[str]) -> dict[str, Any]:
    from pactive_core.model.runs.occurrences import due_since_trigger  # Not for a task's view.

    wait, due = reason_now(state, run, now, busy), due_since_trigger(state, run, now)
    return {
        "state": "waiting" if run.phase == "waiting" else "in-flight",
        "reason": wait.reason,
        "retry_at": wait.retry_at,
        "missed": run.missed + (due.number if due else 0),
        "artifacts": run.artifacts,
    }


def _closed(trigger: Triggered, steps: Sequence[RunEvent]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "state": "closed",
        "missed": trigger.missed,
        "usage": events.usage_in(steps),
    }
    for step in steps:
        if isinstance(step, events.Merged):
            fields["missed"] = step.missed
        elif artifact := getattr(step, "artifact", None):
            fields["artifacts"] = (*fields.get("artifacts", ()), artifact)
        elif isinstance(step, events.Answered):
            fields.update(answer=step.text, answer_file=step.file)
        elif isinstance(step, events.Outcome):
            fields.update(status=step.status, reason=step.reason, detail=step.detail)
            fields["closed_at"] = step.at
    return fields
