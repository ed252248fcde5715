"""The `/pactive` commands. Each method takes what was typed after its name, and gives the reply."""

import builtins
from collections.abc import Callable, Iterable

from pactive_core import audience
from pactive_core.errors import AmbiguousName, InvalidValue, NotAllowed, NotFound
from pactive_core.model import config
from pactive_core.model.assistants import set_config, switch
from pactive_core.model.change import Change
from pactive_core.model.explain.views import TaskView
from pactive_core.model.runs.guards import GuardInput, first_wait_reason
from pactive_core.model.runs.prompt import REMINDER
from pactive_core.model.tasks import pause
from pactive_core.model.text.limits import command_line, counted
from pactive_core.model.time.durations import spoken
from pactive_core.model.time.recurrence import Once
from pactive_core.model.time.when import parse_when
from pactive_core.model.time.zones import Dates
from pactive_core.runtime.api.runs import Runs
from pactive_core.runtime.api.tasks import Tasks
from pactive_core.runtime.context import Context
from pactive_core.slash.choosing import Chooser
from pactive_core.slash.times import task_and_time, time_and_text
from pactive_core.slash.wording import (
    held_in_words,
    in_session_terms,
    label,
    table,
    title,
    when_it_runs,
)

_TASKS_LISTED = 30
_EVERYTHING = ("all", "--all")


class Commands:
    """The commands of one caller, typed in one session."""

    def __init__(self, context: Context, session_id: str | None) -> None:
        self._context, self._session_id = context, session_id
        with context.store.read() as (state, now):
            own = context.own_assistant(state)
            self._is_in_session = session_id in state.sessions
            self._is_one_user = context.reach(state).level == "own" and not audience.is_command_line
            self._own = own.id if own else None
            self._now, self._zone = now, config.TIMEZONE.of(state, own)
            self._calendar = config.CALENDAR.of(state, own)
        self._dates, self._tasks = Dates(now, self._zone), Tasks(context)
        self._choose = Chooser(context, session_id, self._own)

    def status(self, _: str) -> str:
        from pactive_core.slash.status import status_in_words

        return status_in_words(self._context, self._session_id)

    def list(self, rest: str) -> str:
        if rest and rest.lower() not in _EVERYTHING:
            raise InvalidValue("list takes nothing, or `all`")
        here, everywhere = self._choose.tasks, self._tasks.list(self._own) if self._own else []
        tasks = sorted(everywhere if rest else here, key=lambda t: t.next_due_at or self._now)
        lines = table(tasks[:_TASKS_LISTED], self._dates, with_folders=bool(rest))
        if tasks[_TASKS_LISTED:]:
            lines.append(f"and {len(tasks) - len(lines)} more, which `pactive tasks` lists")
        lines += (f"To come again: {title(*each)}" for each in self._choose.retries.values())
        if hidden := len(everywhere) - len(tasks):
            lines.append(f"Other folders have {hidden} more: /pactive list all")
        heading = f"{counted(len(tasks), 'task')}:" if tasks else "There are no live tasks."
        return "\n  ".join((heading, *lines))

    def remind(self, rest: str) -> str:
        when, text = time_and_text(rest)
        recurs = not isinstance(parse_when(when, self._now, self._zone, self._calendar), Once)
        task = self._tasks.schedule(REMINDER + text, when, must_answer=recurs)
        where = "" if self._is_in_session else "\nThis is no open session, so it comes elsewhere."
        return self._about("Will remind you of", task) + where

    def snooze(self, rest: str) -> str:
        ref, when = task_and_time(rest, {task.name for task in self._choose.tasks})
        return self._about("Snoozed", self._tasks.snooze(self._choose.task_or_run(ref), when))

    def cancel(self, rest: str) -> str:
        ref = self._choose.task_or_retry(rest)
        if retry := self._choose.retries.get(ref):
            Runs(self._context).cancel(ref)
            return f'Cancelled the retry of "{title(*retry)}".'
        task = self._tasks.cancel(ref)
        return "\n".join(filter(None, (f"Cancelled {label(task)}.", _way_back(task))))

    def pause(self, rest: str) -> str:
        if rest.lower() in _EVERYTHING:
            self._require_whole_root()
            self._context.change(pause.pause)
            return "Paused everything, for all assistants and folders, until: /pactive resume all"
        if rest:
            return f"Paused {label(self._tasks.pause(self._choose.task(rest)))}."
        running = [task for task in self._choose.tasks if task.folder and not task.paused]
        return (
            _for_each(running, self._tasks.pause, "Paused")
            or "No task of this folder is left to pause."
        )

    def resume(self, rest: str) -> str:
        if rest.lower() in _EVERYTHING:
            self._require_whole_root()
            self._context.change(pause.resume)
            return "Resumed. Tasks and assistants that were paused one by one stay paused."
        if rest:
            return self._about("Resumed", self._tasks.resume(self._choose.task(rest)))
        paused = [
            task
            for task in self._choose.tasks
            if task.folder and (task.paused or task.state == "paused")
        ]
        if len(paused) == 1:
            return self._about("Resumed", self._tasks.resume(paused[0]))
        return (
            _for_each(paused, self._tasks.resume, "Resumed") or "No task of this folder is paused."
        )

    def approve(self, rest: str) -> str:
        proposed = [task for task in self._choose.tasks if task.proposed]
        if not rest and not proposed:
            raise NotFound("no task here waits for your approval")
        if not rest and proposed[1:]:
            lines = "\n  ".join(("Name one:", *table(proposed, self._dates, with_folders=False)))
            raise AmbiguousName("several tasks wait for your approval", lines)
        task = self._tasks.approve(self._choose.task(rest) if rest else proposed[0], confirm=True)
        return f"{self._about('Approved', task)}\nIts prompt is: {task.prompt}"

    def retry(self, rest: str) -> str:
        run = Runs(self._context).retry(self._choose.task_or_run(rest))
        with self._context.store.read() as (state, now):
            again = state.runs.get(run.id)
            wait = again and first_wait_reason(GuardInput.for_run(state, again, now))
            spec = state.definition_of(again) if again else None
        what = f'"{title(spec.name, spec.prompt)}"' if spec and spec.prompt else run.retry_of
        return f"{what} will come again" + (
            f", but is {held_in_words(wait, self._dates)}." if wait else "."
        )

    def idle(self, rest: str) -> str:
        if rest.lower() not in ("on", "off"):
            raise InvalidValue("idle takes on or off")
        self._require_whole_root()
        turn = _idle_on if rest.lower() == "on" else _idle_off

        def decide(change: Change) -> str:
            return turn(change, self._context.assignee(change, None))

        return self._context.confirmed(decide, True, "change the config")

    def _require_whole_root(self) -> None:
        if self._is_one_user:
            raise NotAllowed("that would hold for all users")

    def _about(self, verb: str, task: TaskView) -> str:
        is_timed = task.next_due_at and not task.held
        due = self._dates.in_full(task.next_due_at) if task.next_due_at else ""
        rule = "" if task.kind == "once" else f"{task.understood}, next "
        timing = f"{rule}{due}" if is_timed else when_it_runs(task, self._dates)
        warnings = (f"Warning: {in_session_terms(warning)}" for warning in task.warnings)
        return "\n".join((f"{verb} {label(task)}: {timing}", *warnings))


def _way_back(task: TaskView) -> str | None:
    """Say how to bring back a cancelled task. A terminal's command would lose its project."""
    if not task.restore_command:
        return None
    if not task.folder:
        return f"To bring it back, in a terminal: {task.restore_command}"
    if task.prompt.startswith(REMINDER):
        return (
            f'To bring it back: /pactive remind "{task.when}" {task.prompt.removeprefix(REMINDER)}'
        )
    return f"To bring it back, ask the agent to schedule this {task.when}: {task.prompt}"


def _for_each(
    tasks: builtins.list[TaskView], change: Callable[[TaskView], TaskView], verb: str
) -> str | None:
    """Change each task, and name them all, with each warning once."""
    changed = [*map(change, tasks)]
    warnings: Iterable[str] = dict.fromkeys(each for task in changed for each in task.warnings)
    lines = (
        f"{verb} {', '.join(map(label, changed))}.",
        *(f"Warning: {in_session_terms(w)}" for w in warnings),
    )
    return "\n".join(lines) if changed else None


def _idle_on(change: Change, assistant_id: str) -> str:
    state, assistant = change.state, change.state.assistants[assistant_id]
    quiet = spoken(config.IDLE_SECONDS.of(state, assistant))
    lines = [f"Check-ins are on, after {quiet} of quiet, in the sessions of enabled assistants."]
    set_config(change, config.IDLE_ENABLED.name, True, None)
    if not assistant.enabled:
        switch(change, assistant_id, True)
        undo = command_line("assistant", "disable", assistant.name, "--confirm")
        lines.append(
            f"This has enabled {assistant.name}, which also lets events and other agents prompt"
            f" it. To undo that: {undo}"
        )
    return "\n".join(lines)


def _idle_off(change: Change, assistant_id: str) -> str:
    set_config(change, config.IDLE_ENABLED.name, False, None)
    return "Check-ins are off, in all sessions."
