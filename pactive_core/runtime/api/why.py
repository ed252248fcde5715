"""`Pactive.why`: finds what a name refers to, and explains why that waits."""

from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from pactive_core.errors import AmbiguousName, NotFound
from pactive_core.model.access.reach import Reach
from pactive_core.model.events.assistants import Assistant, Binding
from pactive_core.model.events.endings import Late
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.tasks import Task
from pactive_core.model.explain.open_runs import AWAITING_SESSION, AWAITING_TICK, reason_now
from pactive_core.model.explain.views import RunView
from pactive_core.model.explain.why import Why, in_words, why_assistant_waits, why_task_waits
from pactive_core.model.literals import Reason
from pactive_core.model.lookup import find_assistant, find_task
from pactive_core.model.machines import place_of
from pactive_core.model.runs.destination import WaitReason, busy_slots, destination_of
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, is_run_id, name_key
from pactive_core.runtime.adapters import targets
from pactive_core.runtime.api.runs import Runs
from pactive_core.runtime.api.sessions import presence_of
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch.orphans import orphaned_runs
from pactive_core.runtime.machines import other_machines

_Kind = Literal["task", "run", "assistant"]
_FOUND_BY_PROBE: tuple[Reason, ...] = "unreachable", "settings"
_DEPENDS_ON_DESTINATION = (AWAITING_TICK, AWAITING_SESSION, *map(WaitReason, _FOUND_BY_PROBE))


def why(context: Context, ref: str, assistant: str | None = None) -> Why:
    """Explain why the task, run or assistant named `ref` is waiting, if it is `assistant`'s."""
    with context.store.read() as (state, _):
        ref = _in_full(context, state, _own(context, state, ref, assistant) if assistant else ref)
    found = _explain(context, ref)
    with context.store.read() as (state, _):
        if found.kind == "task":
            names = context.store.history.task_names(state, [found.id])
            return replace(found, name=names.get(found.id))
        return replace(found, name=state.name_of(found.id)) if found.kind == "assistant" else found


def _explain(context: Context, ref: str) -> Why:
    with context.store.read() as (state, now):
        kind, found_id, wait, subject, last_run_id = _find(context, state, now, name_key(ref))
        last_run = Runs(context).view_in(state, now, last_run_id) if last_run_id else None
        assistant = _assistant_of(state, subject)
        if wait is None or assistant is None:
            return _nothing_to_come(kind, found_id, wait, last_run)
        task = state.task_of(subject) if isinstance(subject, Run) else subject
        destination = other = None
        if isinstance(subject, Run | Task) and state.machines.here:
            wait = other_machines(context.store, state, now).reason_for(subject, wait)
            other = state.machines.other(place_of(state, subject))
        if isinstance(subject, Run | Task) and wait in _DEPENDS_ON_DESTINATION and not other:
            destination, own = destination_of(state, subject), state.own_settings(subject)
    if isinstance(subject, Run) and subject.claim and subject.id in orphaned_runs(context.store):
        detail = "the process that sent it has gone; the next tick stops its turn and closes it"
        return Why(found_id, kind, "carrier-died", None, detail, command_line("tick"), last_run)
    if isinstance(destination, Binding):
        answer = targets.ask(context, destination, [own])
        wait = answer.wait_reason or answer.obstacles[own.key] or AWAITING_TICK
    elif isinstance(destination, SessionState):
        wait = presence_of(context.store, destination).wait_reason or wait
    if wait.reason in _FOUND_BY_PROBE and context.actor.kind == "agent":
        wait = replace(wait, detail=None)  # It may quote the stored command.
    detail, action = in_words(state, wait, assistant, task if isinstance(task, Task) else None)
    if other and other not in detail:
        detail = f"{detail} (on the machine {other})"
    if last_run and last_run.state == "waiting" and subject and last_run.id == subject.id:
        last_run = replace(last_run, reason=wait.reason)
    tests = task.spec.tests if isinstance(task, Task) else None
    checked = tests and (tests.check or tests.on_change)
    quiet = task.quiet_checks if isinstance(task, Task) and checked else None
    return Why(found_id, kind, wait.reason, wait.retry_at, detail, action, last_run, quiet)


def _own(context: Context, state: State, ref: str, assistant: str) -> str:
    """Return the id of the assistant itself, or of a run or a task of its own."""
    own = context.reach_within(state, assistant)
    if itself := find_assistant(state, ref, own):
        return itself.id
    is_run = replace(context.references(state), reach=own).means_run(ref)
    return (context.run_id if is_run else context.task_ref)(state, ref, assistant)


def _in_full(context: Context, state: State, ref: str) -> str:
    """Return the id for a short form. An assistant's exact name wins too."""
    references = context.references(state)
    is_assistant = find_assistant(state, ref, references.reach) is not None
    if not is_assistant and references.means_run(ref):
        return references.run(ref)
    context.require_unconfined("ask about tasks and assistants")
    return ref if is_assistant else references.task(ref)


def _find(
    context: Context, state: State, now: datetime, ref: str
) -> tuple[_Kind, str, WaitReason | None, Run | Task | Assistant | None, str | None]:
    """Return what `ref` is, its id, why it waits, what exactly waits, and the last run's id."""
    reach = context.reach(state)
    task = find_task(state, ref, context.actor_in(state).assistant, reach)
    assistant = find_assistant(state, ref, reach)
    if task and assistant and not reach.reads(assistant.id):
        assistant = None
    reach.require_reads(task.assistant_id if task else assistant.id if assistant else None)
    if task and assistant:
        raise AmbiguousName(
            f"{ref!r} names both a task and an assistant",
            f"Give one of the ids: {task.id}, {assistant.id}",
        )
    if assistant:
        wait, waiting = why_assistant_waits(state, assistant, now)
        return "assistant", assistant.id, wait, waiting or assistant, assistant.last_run_id
    if task and not task.run_id:
        return "task", task.id, why_task_waits(state, task, now), task, task.last_run_id
    kind: _Kind
    kind, found_id, run_id = ("task", task.id, task.run_id) if task else _ended(context, ref, reach)
    run = state.runs.get(run_id or "")
    wait = reason_now(state, run, now, busy_slots(state)) if run else None
    return kind, found_id, wait, run, run_id


def _ended(context: Context, ref: str, reach: Reach) -> tuple[_Kind, str, str | None]:
    history = context.store.history
    if is_run_id(ref):
        return "run", ref, ref
    if definition := history.last_definition(ref, reach):
        runs = (trigger.run_id for trigger, _ in history.runs([definition.task_id]))
        return "task", definition.task_id, next(runs, None)
    raise NotFound(
        f"there is no task, run or assistant {ref!r}",
        "`pactive tasks`, `pactive runs` and `pactive assistant ls` list them.",
    )


def _assistant_of(state: State, subject: Run | Task | Assistant | None) -> Assistant | None:
    if subject is None or isinstance(subject, Assistant):
        return subject
    return state.assistants.get(subject.assistant_id)


def _nothing_to_come(
    kind: _Kind, found_id: str, wait: WaitReason | None, run: RunView | None
) -> Why:
    if wait:
        detail = "its assistant was removed while it was in flight"
        return Why(found_id, kind, wait.reason, wait.retry_at, detail, None, run)
    detail = {"assistant": "it has no tasks", "task": "it has ended", "run": "it has closed"}[kind]
    failed = (
        run and run.source != "idle" and run.status in ("failed", "unknown", "stale", "interrupted")
    )
    if run and any(isinstance(step, Late) and step.evidence == "answered" for step in run.steps):
        detail, failed = f"{detail}; its answer came late, and is its last step", False
    action = command_line("retry", run.id) if run and failed else None
    return Why(found_id, kind, None, None, detail, action, run)
