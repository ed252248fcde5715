"""The views of assistants, tasks, runs and config that the library returns."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from pactive_core.model.config import Key
from pactive_core.model.events.assistants import Assistant, Binding, ConfigValue
from pactive_core.model.events.provenance import Room, Sender
from pactive_core.model.events.runs import Artifact, Run, RunEvent, Source, Status
from pactive_core.model.events.settings import NO_SETTINGS, Access
from pactive_core.model.events.tasks import Notify, Task, TaskSpec
from pactive_core.model.events.usage import Usage
from pactive_core.model.literals import ConfigKey, FindingReason, Reason, RunReason
from pactive_core.model.records import View, loaded
from pactive_core.model.state import State
from pactive_core.model.tasks.rooms import typed_room
from pactive_core.model.worktrees.view import Workspace

if TYPE_CHECKING:
    from pactive_core.model.runs.destination import WaitReason

RunState = Literal["waiting", "in-flight", "closed"]
TaskState = Literal["scheduled", "proposed", "paused", "waiting", "in-flight", "ended"]
RunFilter = Literal[Status, RunState]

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
    reason: Reason | None
    """Why its work waits: `paused`, also under `pause --all`, or why its oldest run waits."""
    warnings: tuple[str, ...] = ()
    paused_until: datetime | None = None
    """When the pauses that hold it end, if they all do."""
    metadata: dict[str, Any] = {}
    other_machine: str | None = None
    """The machine that has its target, unless that is this one."""

    def __hash__(self) -> int:
        return hash(self.id)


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
    on_change: bool = False
    script: bool = False
    """Whether the task has these commands. `pactive export` shows them."""
    prompt_file: str | None = None
    notify: Notify = "always"
    to: str | None = None
    """The room of its answers and alerts, as `SOURCE/ROOM`."""
    must_answer: bool = False
    paused_until: datetime | None = None
    """When the pauses that hold it end, if they all do."""
    retries: int = 0
    expect_seconds: int | None = None
    outbound: bool = False
    access: Access | None = None
    model: str | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    workdir: str | None = None
    worktree: bool = False
    in_place: bool = False
    base: str | None = None
    setup: bool = False
    """These nine are the task's own settings. Its binding's hold where it has none."""
    metadata: dict[str, Any] = {}
    declared_in: str | None = None
    repeats: str | None = None
    """The id of the task whose run this one-off repeats, if `snooze` made it."""
    state: TaskState
    """`paused` also when its assistant or everything is, which the field `paused` leaves out."""
    reason: Reason | None
    """Why its run waits, as `why` names it."""
    last_status: Status | None = None
    last_reason: RunReason | None = None
    last_closed_at: datetime | None = None
    """These three are of its last run that has closed."""
    warnings: tuple[str, ...] = ()
    replaced: tuple[str, ...] = ()
    """From `schedule`: what the task of the same name had, and has no longer."""
    understood: str | None = None
    """Its schedule in words, with the zone. A list of tasks leaves this out."""
    restore_command: str | None = None
    """From `cancel` of a recurring task: the shell command that brings it back."""

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def held(self) -> str | None:
        """What keeps the task from running at its time, if anything does."""
        if self.state == "waiting":
            return f"waiting ({self.reason})"
        return self.state if self.state in ("proposed", "paused") else None


class Finding(View, frozen=True):
    """One result of `status` or `doctor`. `fail` means unhealthy, and `warn` means not ready."""

    level: Level
    reason: FindingReason
    detail: str
    next_action: str | None = None


class RunView(View, frozen=True, kw_only=True):
    """A run, open or closed."""

    id: str
    assistant_id: str
    assistant: str
    source: Source
    task_id: str | None
    task_name: str | None = None
    state: RunState
    status: Status | None = None
    reason: RunReason | None = None
    detail: str | None = None
    due_at: datetime
    missed: int
    triggered_at: datetime
    previous_tick_at: datetime | None
    retry_of: str | None
    reply_to: str | None = None
    retry_at: datetime | None = None
    closed_at: datetime | None = None
    answer: str | None = None
    answer_file: str | None = None
    usage: Usage | None = None
    artifacts: tuple[Artifact, ...] = ()
    workspace: Workspace | None = None
    sender: Sender | None = None
    room: Room | None = None
    room_name: str | None = None
    """That room as `SOURCE/ROOM`, with the source's present name."""
    other_machine: str | None = None
    """The machine that sent it, if that is not this one. Its transcript is there."""
    steps: tuple[RunEvent, ...] = ()


class Setting(View, frozen=True):
    """A config key, with its value and where that was set."""

    key: ConfigKey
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
    if state.pause_ends and (end := state.paused_until(task.assistant_id, task)) and end > due:
        return spec.after(end - timedelta.resolution) if spec.recurs else end
    if due > now or not spec.recurs or state.can_fire(task):
        return due
    run = state.run_of(task)
    return due if run and not run.is_unsent else spec.after(now)


def task_view(
    state: State,
    task: Task,
    now: datetime,
    warnings: tuple[str, ...] = (),
    why_waiting: Callable[[Run], "WaitReason"] | None = None,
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
        wait = why_waiting(run) if why_waiting else _why_waiting(state, run, now)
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
    if last := task.last_result:
        view = replace(
            view, last_status=last.status, last_reason=last.reason, last_closed_at=last.at
        )
    if is_held and state.pause_ends:
        view = replace(view, paused_until=state.paused_until(task.assistant_id, task))
    if spec.to:
        view = replace(view, to=typed_room(state, spec.to))
    has_options = spec != TaskSpec(spec.prompt, spec.when, spec.rule, spec.timezone, spec.name)
    return _with_options(view, spec) if has_options else view


def _why_waiting(state: State, run: Run, now: datetime) -> "WaitReason":
    from pactive_core.model.explain.open_runs import reason_now  # Most tasks have no waiting run.
    from pactive_core.model.runs import destination

    return reason_now(state, run, now, destination.busy_slots(state))


def _with_options(view: TaskView, spec: TaskSpec) -> TaskView:
    """Fill in the rest. One call would take twice as long: CPython is slow past 15 keywords."""
    if origin := spec.origin:
        view = replace(view, session_id=origin.session_id, folder=origin.folder)
    if checks := spec.tests:
        view = replace(view, check=bool(checks.check), done=bool(checks.done))
        view = replace(view, on_change=bool(checks.on_change), prompt_file=checks.prompt_file)
    if spec.metadata:
        view = replace(view, metadata=loaded(spec.metadata))
    if (settings := spec.settings) != NO_SETTINGS:
        view = replace(
            view,
            access=settings.access,
            model=settings.model,
            max_tokens=settings.max_tokens,
            max_cost=settings.max_cost,
            workdir=settings.workdir,
            worktree=settings.worktree is True,
            in_place=settings.worktree is False,
            base=settings.base,
            setup=bool(settings.setup),
        )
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
        script=spec.script is not None,
        notify=spec.notify,
        must_answer=spec.must_answer,
        declared_in=spec.declarer and spec.declarer.file,
        repeats=spec.repeats,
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


def setting(state: State, key: Key[ConfigValue], assistant: Assistant | None) -> Setting:
    set_on: Literal["assistant", "root"] | None = "root" if key.name in state.config else None
    if assistant and key.name in assistant.config:
        set_on = "assistant"
    return Setting(key.name, key.of(state, assistant), key.default(state), set_on, key.help)
