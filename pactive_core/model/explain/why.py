"""What holds a task, a run or an assistant now, in words, with the command that would help."""

from datetime import datetime
from typing import Literal

from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import Session
from pactive_core.model.events.tasks import Task
from pactive_core.model.explain.views import RunView, coming_due_at
from pactive_core.model.records import View
from pactive_core.model.runs.destination import (
    NO_TARGET,
    NOT_A_PERSONS,
    busy_slots,
    destination_for,
    destination_of,
)
from pactive_core.model.runs.guards import GUARDS, GuardInput, WaitReason, first_wait_reason
from pactive_core.model.runs.queue import in_order, reason_at, reason_now
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, shell_word, visible

_KEYS = {guard.reason: guard.key for guard in GUARDS if guard.key}
_PLAIN = {
    "assistant-disabled": "no person asked for it, and {name} is disabled",
    "ambiguous": "it may have arrived; it closes on more evidence, or at its deadline",
    "awaiting-session": "nothing holds it; its session takes it next",
    "no-session": "its session has closed, and {name} has no session or target in that folder",
    "awaiting-tick": "nothing holds it; the next tick hands it over",
    "busy": "{name} has a turn in progress",
    "checking": "its check or its done test is running, or is next",
    "in-flight": "it was handed over, and its turn has not ended",
    "input-pending": "a person is typing there",
    "no-target": "{name} has no target and no open session, so its runs wait in the outbox",
    "not-due": "nothing holds it; it is not due yet",
    "pacing": "more of its kind are due than the hourly limits allow, so they are spread evenly",
    "unreachable": "the target of {name} cannot be reached",
}


class Why(View, frozen=True):
    id: str
    kind: Literal["task", "run", "assistant"]
    reason: str | None
    """None when nothing is open and nothing is to come."""
    retry_at: datetime | None
    detail: str
    next_action: str | None
    last_run: RunView | None
    quiet_checks: int | None = None
    """Of a task with a check: how many in a row have found nothing to do."""


def hold_of_task(state: State, task: Task, now: datetime) -> WaitReason:
    """For a task that has no open run."""
    if task.spec.proposed:
        return WaitReason("proposed")
    if state.is_paused(task):
        return WaitReason("paused")
    due = max(now, coming_due_at(state, task, now) or now)
    # A guard that time will lift may well be lifted, or renewed, by the time the task is due.
    hold = first_wait_reason(GuardInput.for_task(state, task, due))
    if hold:
        return hold
    if due > now:
        return WaitReason("not-due", due)
    return reason_at(destination_of(state, task))


def hold_of_assistant(
    state: State, assistant: Assistant, now: datetime
) -> tuple[WaitReason | None, Run | Task | None]:
    """What holds the assistant's next run, and the run or task that this is."""
    runs = state.runs_of(assistant.id)
    if run := next(iter(in_order(state, runs) or runs), None):
        return reason_now(state, run, now, busy_slots(state)), run
    if hold := first_wait_reason(GuardInput(state, assistant, None, now)):
        return hold, None
    if destination_for(state, assistant.id) is NO_TARGET and not state.tasks_of(assistant.id):
        return NO_TARGET, None
    tasks = state.tasks_of(assistant.id)
    if task := min(
        tasks, key=lambda t: (not state.can_fire(t), t.next_due_at or now), default=None
    ):
        return hold_of_task(state, task, now), task
    return None, None


def in_words(
    state: State, hold: WaitReason, assistant: Assistant, task: Task | None
) -> tuple[str, str | None]:
    """A hold as a sentence, and the command that lifts it, if there is one."""
    name = assistant.name
    if hold.reason == "paused" and hold.source:
        resume = command_line("source", "resume", hold.source, "--confirm")
        return f"the source {hold.source} is paused", resume
    if hold.reason in ("paused", "proposed"):
        return _pause_in_words(state, assistant, task)
    if key := _KEYS.get(hold.reason):
        detail = f"{key.name} is {key.of(state, assistant)} ({key.help})"
        scope = ("--assistant", name) if key.per_assistant else ()
        if hold.reason == "cooldown":
            target = (task.id,) if task and task.failed_at else scope
            return "a run failed, and the next waits a while", command_line("resume", *target)
        set_on = scope if key.name in assistant.config else ()
        lift = command_line("config", "unset", key.name, *set_on, "--confirm")
        return detail, None if hold.retry_at else lift
    detail = _PLAIN.get(hold.reason, hold.reason).format(name=name)
    if hold.reason == "no-session" and hold.detail:
        return hold.detail, command_line("fleet", "ls")
    if hold.reason == "no-session" and task and task.spec.origin:
        folder, host = task.spec.origin.folder, task.spec.origin.host
        launch = command_line("--assistant", name, host)
        return f"{detail} ({folder})", f"cd {shell_word(folder)} && {launch}"
    action = {
        "assistant-disabled": ("assistant", "enable", name, "--confirm"),
        "awaiting-tick": ("tick",),
        "no-target": ("assistant", "bind", name, "--host", "claude", "--confirm"),
        "unreachable": ("doctor",),
    }.get(hold.reason)
    if hold is NOT_A_PERSONS or hold.source:
        detail = f"{name} has no target for it"
    if hold.detail:
        detail = f"{detail}: {hold.detail}"
    if hold.source:
        action = "source", "edit", hold.source, "--to-session", "--confirm"
    return detail, command_line(*action) if action else None


def where_in_words(state: State, task: Task) -> str:
    """Where the task will run, and while what."""
    name, origin = state.name_of(task.assistant_id), task.spec.origin
    place = destination_of(state, task)
    whose = f"{name} in {visible(origin.folder)}" if origin else name
    if isinstance(place, WaitReason):
        return f"It has nowhere to run until there is a session or a target of {whose}."
    if not isinstance(place, Session):
        return f"It will run in the {place.adapter} target of {name}, while `pactive tick` runs."
    if origin is None or origin.session_id != place.id:
        return f"It will run in the session of {whose} that was used last, while one is open."
    return (
        "It will run in the conversation in which it was made, while that is open, and never"
        " during a turn or while the person types. Once that is closed, it goes to another"
        f" session or a target of {whose}, and waits if there is none."
    )


def _pause_in_words(state: State, assistant: Assistant, task: Task | None) -> tuple[str, str]:
    if task and task.spec.proposed:
        approve = command_line("approve", task.id, "--confirm")
        return "an agent proposed it, and it runs once a person approves", approve
    if state.paused:
        return "everything is paused", command_line("resume", "--all")
    if assistant.paused or task is None:
        return f"{assistant.name} is paused", command_line("resume", "--assistant", assistant.name)
    return "the task is paused", command_line("resume", task.id)
