"""Explains why a task, a run or an assistant waits, with the command that would help."""

from datetime import datetime
from typing import Literal

from pactive_core.model.config import Key
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.following import After
from pactive_core.model.events.root import RESTORED_IN_WORDS
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.tasks import Task
from pactive_core.model.explain.machines import way_out
from pactive_core.model.explain.open_runs import reason_at, reason_now
from pactive_core.model.explain.views import RunView, coming_due_at
from pactive_core.model.idle import target_check_ins
from pactive_core.model.literals import Reason
from pactive_core.model.lookup import source_named
from pactive_core.model.machines import place_of
from pactive_core.model.records import ERASED, View
from pactive_core.model.runs.destination import (
    NEEDS_TARGET,
    NO_TARGET,
    WaitReason,
    busy_slots,
    destination_for,
    destination_of,
)
from pactive_core.model.runs.guards import GUARDS, GuardInput, first_wait_reason
from pactive_core.model.runs.queue import in_order
from pactive_core.model.runs.takers import is_taken
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, shell_word, visible

_KEYS: dict[str, Key[object]] = {guard.reason: guard.key for guard in GUARDS if guard.key}
_SENTENCES = {
    "after": "it runs after each ok run of the task that it follows",
    "after-ended": "the task that it follows has ended; schedule or retry that, or cancel this",
    "manual": "it runs only when a person runs it",
    "assistant-disabled": "{name} is disabled, so it takes no event, check-in or agent's request",
    "ambiguous": "it may have arrived; it closes on more evidence, or at its deadline",
    "approval": "its turn waits for a person to answer a request",
    "awaiting-session": "nothing holds it; its session takes it next",
    "no-session": "its session has closed, and {name} has no session or target in that folder",
    "awaiting-tick": "nothing holds it; the next tick sends it",
    "awaiting-worker": "nothing holds it; a worker takes it from the outbox next",
    "busy": "{name} has a turn in progress",
    "check-in": "its target gets an idle check-in, unless other work comes first",
    "checking": "its check, its set-up or its done test is running, or is next",
    "debounce": "more of the owner's message may follow",
    "folder-busy": "one turn at a time may write in a folder, or on a branch",
    "in-flight": "it was sent, and its turn has not ended",
    "input-pending": "a person is typing there",
    "usage-limit": "the login of {name} met a usage limit; at its reset, one run tries first",
    "login": "the login of {name} was refused; log in, or put a key in its --env-file, and resume",
    "overloaded": "the model's service is overloaded, and one run tries it now and then",
    "offline": "the model's service cannot be reached, and one run tries it now and then",
    "no-target": "{name} has no target and no open session, so its runs wait in the outbox",
    "no-worktree": "it needs a worktree, unless you give it --in-place",
    "not-due": "nothing holds it; it is not due yet",
    "pacing": "more of its kind are due than the hourly limits allow, so they are spread evenly",
    "settings": "it is not sent with a setting ignored",
    "unreachable": "the target of {name} cannot be reached",
}


class Why(View, frozen=True):
    """Why a task, a run or an assistant is waiting, and what would help."""

    id: str
    kind: Literal["task", "run", "assistant"]
    reason: Reason | None
    """None when nothing is open and nothing is to come."""
    retry_at: datetime | None
    detail: str
    next_action: str | None
    last_run: RunView | None
    quiet_checks: int | None = None
    """How many of a task's checks in a row have found nothing to do."""
    name: str | None = None
    """The task's or the assistant's."""


def why_task_waits(state: State, task: Task, now: datetime) -> WaitReason:
    """Return why a task that has no open run is waiting."""
    if task.spec.proposed:
        return WaitReason("proposed")
    if state.is_paused(task):
        return WaitReason("paused", state.paused_until(task.assistant_id, task))
    if not (task.spec.has_times or task.owed or task.retry_of):
        if not isinstance(rule := task.spec.rule, After):
            return WaitReason("manual")
        return WaitReason("after" if rule.task_id in state.tasks else "after-ended")
    due = max(now, coming_due_at(state, task, now) or now)
    # A guard that time will lift may well be lifted, or renewed, by the time the task is due.
    if wait := first_wait_reason(GuardInput.for_task(state, task, due)):
        return wait
    if due > now:
        return WaitReason("not-due", due)
    return reason_at(state, task.assistant_id, destination_of(state, task))


def why_assistant_waits(
    state: State, assistant: Assistant, now: datetime
) -> tuple[WaitReason | None, Run | Task | None]:
    """Return why the assistant's next run waits, and the run or the task that is next."""
    runs = state.runs_of(assistant.id)
    if run := next(iter(in_order(state, runs) or runs), None):
        return reason_now(state, run, now, busy_slots(state)), run
    if wait := first_wait_reason(GuardInput(state, assistant, now)):
        return wait, None
    tasks = state.tasks_of(assistant.id)
    task = min(tasks, key=lambda t: (not state.can_fire(t), t.next_due_at or now), default=None)
    if check_in_at := target_check_ins(state, now).get(assistant.id):
        due = state.due_at(task, now) if task and state.can_fire(task) else None
        if due is None or check_in_at < due:
            return WaitReason("check-in", check_in_at), None
    if task:
        return why_task_waits(state, task, now), task
    has_none = destination_for(state, assistant.id) is NO_TARGET
    return NO_TARGET if has_none and not is_taken(state, assistant.id) else None, None


def in_words(
    state: State, wait: WaitReason, assistant: Assistant, task: Task | None
) -> tuple[str, str | None]:
    """Return a wait reason as a sentence, and the command that lifts it, if there is one."""
    name = assistant.name
    if wait.reason in ("paused", "tools") and wait.source:
        return _source_in_words(state, wait.reason, wait.source, name)
    if wait.reason in ("paused", "proposed"):
        return _pause_in_words(state, assistant, task)
    if key := _KEYS.get(wait.reason):
        detail = f"{key.name} is {key.of(state, assistant)} ({key.help})"
        scope = ("--assistant", name) if key.per_assistant else ()
        if wait.reason == "cooldown":
            target = (task.id,) if task and task.failed_at else scope
            return "a run failed, and the next waits a while", command_line("resume", *target)
        set_on = scope if key.name in assistant.config else ()
        lift = command_line("config", "unset", key.name, *set_on, "--confirm")
        return detail, None if wait.retry_at else lift
    if wait.reason == "machine-away":
        return wait.detail or "", way_out(state, assistant, task)
    place = place_of(state, task) if task else assistant.target
    if wait.reason == "awaiting-tick" and (other := state.machines.other(place)):
        return f"nothing holds it; the next tick on the machine {other} sends it", None
    return _reason_in_words(wait, name, task)


def _reason_in_words(wait: WaitReason, name: str, task: Task | None) -> tuple[str, str | None]:
    detail = _SENTENCES.get(wait.reason, wait.reason).format(name=name)
    if wait.reason == "no-session" and wait.detail:
        return wait.detail, command_line("fleet", "ls")
    if wait.reason == "no-session" and task and task.spec.origin:
        folder, host = task.spec.origin.folder, task.spec.origin.host
        launch = command_line("--assistant", name, host)
        return f"{detail} ({folder})", f"cd {shell_word(folder)} && {launch}"
    action: tuple[str, ...] | None = {
        "assistant-disabled": ("assistant", "enable", name, "--confirm"),
        "approval": ("approve", wait.detail or ""),
        "awaiting-tick": ("tick",),
        "manual": ("run", task.id if task else ""),
        "no-target": ("assistant", "bind", name, "--host", "claude", "--confirm"),
        "unreachable": ("doctor",),
        "login": ("resume", "--assistant", name),
    }.get(wait.reason)
    if wait is NEEDS_TARGET or wait.source:
        detail = f"{name} has no target for it"
    if wait.detail:
        detail = f"{detail}: {wait.detail}"
    if wait.source:
        action = "source", "edit", wait.source, "--to-session", "--confirm"
    return detail, command_line(*action) if action else None


def where_in_words(state: State, task: Task) -> str:
    """Return a sentence on where the task will run, and what must be running for that."""
    name, origin = state.name_of(task.assistant_id), task.spec.origin
    destination = destination_of(state, task)
    whose = f"{name} in {visible(origin.folder)}" if origin else name
    if isinstance(destination, WaitReason):
        if is_taken(state, task.assistant_id):
            return f"It will run in the program that takes the runs of {name}."
        return f"It has nowhere to run until there is a session or a target of {whose}."
    if not isinstance(destination, SessionState):
        return (
            f"It will run in the {destination.adapter} target of {name}, while `pactive tick` runs."
        )
    if origin is None or origin.session_id != destination.id:
        return f"It will run in the session of {whose} that was used last, while one is open."
    return (
        "It will run in the conversation in which it was made, while that is open, and never"
        " during a turn or while the person types. Once that is closed, it goes to another"
        f" session or a target of {whose}, and waits if there is none."
    )


def _source_in_words(state: State, reason: str, source: str, assistant: str) -> tuple[str, str]:
    if reason == "paused":
        resume = command_line("source", "resume", source, "--confirm")
        return f"the source {source} is paused", resume
    allowed = ",".join((*source_named(state, source).allow, "tools"))
    detail = f"a stranger woke it, and the target of {assistant} cannot run a turn without tools"
    return detail, command_line("source", "edit", source, "--allow", allowed, "--confirm")


def _pause_in_words(state: State, assistant: Assistant, task: Task | None) -> tuple[str, str]:
    if task and task.spec.proposed:
        approve = command_line("approve", task.id, "--confirm")
        return "an agent proposed it, and it runs once a person approves", approve
    if state.move:
        return state.move.in_words, command_line("status")
    if state.paused:
        detail = RESTORED_IN_WORDS if state.restored_at else "everything is paused"
        return detail, command_line("resume", "--all")
    if assistant.paused or task is None:
        return f"{assistant.name} is paused", command_line("resume", "--assistant", assistant.name)
    if ERASED in task.spec.prompt:
        edit = command_line("edit", task.id, "--prompt", "TEXT")
        return "the task is paused, and text was erased from its prompt", edit
    return "the task is paused", command_line("resume", task.id)
