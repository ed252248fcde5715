"""`Pactive.tasks`. What only a change needs is imported late, so that listing starts fast."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Unpack

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model.access import permissions, projects
from pactive_core.model.access.reach import EVERYTHING
from pactive_core.model.explain.views import RunView, TaskView, task_view
from pactive_core.model.lookup import readable_filter, task_named
from pactive_core.runtime.api.arguments import AssistantRef, TaskRef, id_of
from pactive_core.runtime.api.task_options import TaskOptions
from pactive_core.runtime.context import Api

if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import datetime

    from pactive_core.model.change import Change
    from pactive_core.model.events.runs import Run
    from pactive_core.model.runs.destination import WaitReason
    from pactive_core.model.state import State
    from pactive_core.model.time.when import When
    from pactive_core.runtime.api.task_report import TaskReport


class Tasks(Api):
    """Schedules and manages tasks.

    A `task` argument is a `TaskView`, a name, `ASSISTANT/NAME`, an id or its start, or `last`.
    With `assistant`, a call finds only that assistant's tasks, even by id.
    """

    def schedule(
        self,
        prompt: str | None = None,
        when: When | None = None,
        *,
        assistant: AssistantRef | None = None,
        confirm: bool = False,
        **options: Unpack[TaskOptions],
    ) -> TaskView:
        """Make a task. With the `name` of a live task of that assistant, redefine that one.

        The result's `replaced` then says what was lost. An agent must give the same prompt.
        A `script` or a `prompt_file` takes the place of the prompt. Those, the task's other
        commands, `retries` and `access` need `confirm`. `cwd` and `env_file` are for its commands.
        """
        from pactive_core.runtime.api.task_changes import schedule

        if when is None:
            raise InvalidValue("a task needs a `when`, such as 10m, every day at 9:00 or manual")
        return schedule(self._context, prompt, when, id_of(assistant), options, confirm)

    def edit(
        self,
        task: TaskRef,
        *,
        prompt: str | None = None,
        when: When | None = None,
        assistant: AssistantRef | None = None,
        confirm: bool = False,
        **options: Unpack[TaskOptions],
    ) -> TaskView:
        """Change a task. What is not given stays as it is, and None clears an option."""
        from pactive_core.runtime.api.task_changes import edit

        return edit(self._context, task, prompt, when, id_of(assistant), options, confirm)

    def list(self, assistant: AssistantRef | None = None) -> builtins.list[TaskView]:
        """Return the live tasks, in the order in which they were made.

        A caller in a session gets those of other projects only if it names the `assistant`.
        """
        with self._store.read() as (state, now):
            reach = self._context.reach(state)
            tasks = state.tasks_of(readable_filter(state, id_of(assistant), reach))
            if reach is not EVERYTHING:
                tasks = [task for task in tasks if reach.reads(task.assistant_id)]
            if room := permissions.confined_to(actor := self._context.actor_in(state)):
                tasks = [task for task in tasks if task.spec.room == room]
            if assistant is None and (session := projects.session_of(state, actor)):
                tasks = projects.tasks_here(session, tasks)
            why_waiting = self._wait_reasons(state, now)
            return [task_view(state, task, now, (), why_waiting) for task in tasks]

    def get(self, task: TaskRef, *, assistant: AssistantRef | None = None) -> TaskView:
        from pactive_core.model.tasks.wording import understood

        with self._store.read() as (state, now):
            actor, reach = self._context.actor_in(state), self._context.reach(state)
            ref = self._context.task_ref(state, task, assistant)
            found = task_named(state, ref, actor.assistant, reach)
            reach.require_reads(found.assistant_id)
            permissions.require_visible(actor, found.spec.room)
            view = task_view(state, found, now, (), self._wait_reasons(state, now))
            return replace(view, understood=understood(state, found))

    def report(self, task: TaskRef, *, assistant: AssistantRef | None = None) -> TaskReport:
        """Return all of a task, also of one that has ended, with its latest runs."""
        from pactive_core.runtime.api.task_report import report

        return report(self._context, task, assistant)

    def name_of(self, task_id: str, *, assistant: AssistantRef | None = None) -> str | None:
        """Return a task's name, given the id in an event. The task may have ended."""
        with self._store.read() as (state, _):
            if live := state.tasks.get(task_id):
                owner, spec = live.assistant_id, live.spec
            elif ended := self._store.history.last_definition(task_id):
                owner, spec = ended.assistant_id, ended.task
            else:
                return None
            is_visible = permissions.may_see(self._context.actor_in(state), spec.room)
            reach = self._context.reach_within(state, assistant)
            return spec.name if is_visible and reach.reads(owner) else None

    def cancel(self, task: TaskRef, *, assistant: AssistantRef | None = None) -> TaskView:
        """End the task and close its waiting run. A run in flight finishes and is recorded."""
        from pactive_core.model.explain.warnings import about_cancelling
        from pactive_core.model.tasks import define
        from pactive_core.model.tasks.restate import restore_command

        def decide(change: Change) -> TaskView:
            found = permissions.task_to_change(change, self._ref(change, task, assistant))
            command, ended = restore_command(change, found), define.cancel(change, found.id)
            warnings = tuple(about_cancelling(change.state, ended))
            view = task_view(change.state, ended, change.now, warnings)
            return replace(view, restore_command=command)

        return self._context.change(decide)

    def approve(
        self, task: TaskRef, *, assistant: AssistantRef | None = None, confirm: bool = False
    ) -> TaskView:
        """Approve a recurring task that an agent proposed."""
        from pactive_core.model.tasks import define
        from pactive_core.runtime.api.task_changes import view_with_warnings

        def decide(change: Change) -> TaskView:
            return view_with_warnings(
                self._context, change, define.approve(change, self._ref(change, task, assistant))
            )

        return self._context.confirmed(decide, confirm, "approve a task")

    def pause(
        self, task: TaskRef, *, until: When | None = None, assistant: AssistantRef | None = None
    ) -> TaskView:
        """Keep a task from firing, and its waiting run from being sent, for good or `until`."""
        from pactive_core.model.tasks import pause

        def decide(change: Change) -> TaskView:
            found = permissions.task_to_change(change, self._ref(change, task, assistant))
            pause.pause(change, found.assistant_id, found.id, until)
            return task_view(change.state, found, change.now)

        return self._context.change(decide)

    def resume(self, task: TaskRef, *, assistant: AssistantRef | None = None) -> TaskView:
        """Resume a task from its next occurrence, and reset any back-off."""
        from pactive_core.model.tasks import pause
        from pactive_core.runtime.api.task_changes import view_with_warnings

        def decide(change: Change) -> TaskView:
            found = permissions.task_to_change(change, self._ref(change, task, assistant))
            pause.resume(change, found.assistant_id, found.id)
            return view_with_warnings(self._context, change, found)

        return self._context.change(decide)

    def snooze(
        self, task: TaskRef, when: When = "10m", *, assistant: AssistantRef | None = None
    ) -> TaskView:
        """Put a task off, or have one that has just come again. `task` may be its run's id.

        A delay counts from now if the task has just come, and otherwise from when it is due.
        What comes again does so as a one-off of its own, which is returned.
        """
        from pactive_core.runtime.api.task_snooze import snooze

        permissions.require_person(self._context.actor, "snooze a task")
        return snooze(self._context, id_of(task), when, id_of(assistant))

    def run(self, task: TaskRef, *, assistant: AssistantRef | None = None) -> RunView:
        """Run a task now and wait for it. Only a pause or a limit can delay the run."""
        from pactive_core.model.runs.by_hand import fire_by_hand
        from pactive_core.runtime.api.runs import Runs
        from pactive_core.runtime.tick import run_by_hand

        def fire(change: Change) -> Run:
            return fire_by_hand(
                change, task_named(change.state, self._ref(change, task, assistant))
            )

        permissions.require_person(self._context.actor, "run a task by hand")
        return Runs(self._context).wait(run_by_hand(self._context, fire))

    def _ref(self, change: Change, task: TaskRef, assistant: AssistantRef | None) -> str:
        return self._context.task_to_change(change.state, task, assistant)

    def _wait_reasons(self, state: State, now: datetime) -> Callable[[Run], WaitReason] | None:
        if not state.runs:
            return None
        from pactive_core.runtime.api.wait_reasons import wait_reasons

        return wait_reasons(self._store, state, now)
