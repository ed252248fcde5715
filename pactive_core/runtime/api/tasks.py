"""`Pactive.tasks`."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model.access import permissions
from pactive_core.model.access.reach import EVERYTHING
from pactive_core.model.events.sessions import Session
from pactive_core.model.explain.views import TaskView, task_view
from pactive_core.model.lookup import readable_filter, task_named
from pactive_core.model.runs.destination import busy_slots, destination_of
from pactive_core.model.runs.guards import WaitReason
from pactive_core.model.runs.queue import AWAITING_SESSION, group_key, reason_now
from pactive_core.runtime.api.arguments import (
    AssistantRef,
    Command,
    Path,
    TaskRef,
    checks_arguments,
    id_of,
)
from pactive_core.runtime.context import Context

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from datetime import datetime

    from pactive_core.model.change import Change
    from pactive_core.model.events.assistants import StoredCommand
    from pactive_core.model.events.runs import Run
    from pactive_core.model.events.tasks import Task
    from pactive_core.model.explain.views import RunView
    from pactive_core.model.state import State
    from pactive_core.model.time.durations import Duration
    from pactive_core.model.time.when import When


@checks_arguments
class Tasks:
    """A `task` argument is a task's id, its name or its `TaskView`."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def schedule(
        self,
        prompt: str,
        when: When,
        *,
        assistant: AssistantRef | None = None,
        name: str | None = None,
        tz: str | None = None,
        grace: Duration | None = None,
        until: When | None = None,
        times: int | str | None = None,
        timeout: Duration | None = None,
        priority: int = 0,
        urgent: bool = False,
        check: Command | None = None,
        done: Command | None = None,
        cwd: Path | None = None,
        env_file: Path | None = None,
        retries: int | str = 0,
        expect: Duration | None = None,
        outbound: bool = False,
        confirm: bool = False,
    ) -> TaskView:
        """Make a task. With the `name` of a live task of that assistant, redefine that one.

        The result's `replaced` then says what was lost. An agent must keep the prompt.
        `check`, `done` and `retries` need `confirm`. `cwd` and `env_file` are for the two commands.
        """
        from pactive_core.model.tasks import define
        from pactive_core.model.tasks.options import Options

        tests, warnings = _stored(self._context, check, done, cwd, env_file)
        options = Options(
            name,
            grace,
            until,
            times,
            timeout,
            priority,
            urgent,
            tests[0],
            tests[1],
            retries,
            expect,
            outbound,
            confirm=confirm,
        )

        def decide(change: Change) -> TaskView:
            ref = self._context.assignee(change, id_of(assistant))
            old = define.namesake(change.state, ref, name)
            before = old.spec if old else None
            task = define.schedule(
                change, ref, prompt, when, tz, options, self._context.chain_of(change)
            )
            view = self._with_cautions(change, task, warnings)
            if before is None:
                return view
            from pactive_core.model.tasks.replace import replaced_parts

            return replace(view, replaced=replaced_parts(before, task.spec))

        return self._context.change(decide)

    def edit(
        self,
        task: TaskRef,
        *,
        prompt: str | None = None,
        when: When | None = None,
        tz: str | None = None,
        name: str | UnsetType | None = UNSET,
        grace: Duration | UnsetType | None = UNSET,
        until: When | UnsetType | None = UNSET,
        times: int | str | UnsetType | None = UNSET,
        timeout: Duration | UnsetType | None = UNSET,
        priority: int | UnsetType = UNSET,
        urgent: bool | UnsetType = UNSET,
        check: Command | UnsetType | None = UNSET,
        done: Command | UnsetType | None = UNSET,
        cwd: Path | None = None,
        env_file: Path | None = None,
        retries: int | str | UnsetType | None = UNSET,
        expect: Duration | UnsetType | None = UNSET,
        outbound: bool | UnsetType = UNSET,
        confirm: bool = False,
    ) -> TaskView:
        """Change only what is given. None clears an option."""
        from pactive_core.model.tasks import define
        from pactive_core.model.tasks.options import Options

        tests, warnings = _stored(self._context, check, done, cwd, env_file)
        options = Options(
            name,
            grace,
            until,
            times,
            timeout,
            priority,
            urgent,
            tests[0],
            tests[1],
            retries,
            expect,
            outbound,
            confirm=confirm,
        )

        def decide(change: Change) -> TaskView:
            edited = define.edit(
                change, id_of(task), prompt, when, tz, options, self._context.chain_of(change)
            )
            return self._with_cautions(change, edited, warnings)

        return self._context.change(decide)

    def list(self, assistant: AssistantRef | None = None) -> builtins.list[TaskView]:
        """The live tasks, in the order in which they were made."""
        with self._context.store.read() as (state, now):
            reach = self._context.reach(state)
            tasks = state.tasks_of(readable_filter(state, id_of(assistant), reach))
            if reach is not EVERYTHING:
                tasks = [task for task in tasks if reach.reads(task.assistant_id)]
            if room := permissions.confined_to(self._context.actor_in(state)):
                tasks = [task for task in tasks if task.spec.room == room]
            hold_of = self._holds(state, now)
            return [task_view(state, task, now, (), hold_of) for task in tasks]

    def get(self, task: TaskRef) -> TaskView:
        with self._context.store.read() as (state, now):
            actor, reach = self._context.actor_in(state), self._context.reach(state)
            found = task_named(state, id_of(task), actor.assistant, reach)
            reach.require_reads(found.assistant_id)
            permissions.require_sight(actor, found.spec.room)
            return task_view(state, found, now, (), self._holds(state, now))

    def cancel(self, task: TaskRef) -> TaskView:
        """End the task and close its waiting run. A run in flight finishes and is recorded."""
        from pactive_core.model.tasks import define

        def decide(change: Change) -> TaskView:
            cancelled = define.cancel(change, id_of(task))
            return task_view(change.state, cancelled, change.now)

        return self._context.change(decide)

    def approve(self, task: TaskRef, *, confirm: bool = False) -> TaskView:
        """Let a recurring task that an agent proposed run."""
        from pactive_core.model.tasks import define

        def decide(change: Change) -> TaskView:
            return self._with_cautions(change, define.approve(change, id_of(task)))

        return self._context.confirmed(decide, confirm, "approve a task")

    def pause(self, task: TaskRef) -> TaskView:
        from pactive_core.model.tasks import pause as pausing

        def decide(change: Change) -> TaskView:
            found = permissions.task_to_change(change, id_of(task))
            pausing.pause(change, found.assistant_id, found.id)
            return task_view(change.state, found, change.now)

        return self._context.change(decide)

    def resume(self, task: TaskRef) -> TaskView:
        """Go on from the next occurrence, and forget any back-off."""
        from pactive_core.model.tasks import pause as pausing

        def decide(change: Change) -> TaskView:
            found = permissions.task_to_change(change, id_of(task))
            pausing.resume(change, found.assistant_id, found.id)
            return self._with_cautions(change, found)

        return self._context.change(decide)

    def run(self, task: TaskRef) -> RunView:
        """Run the task now and wait for it. Only a pause or a limit holds it back."""
        from pactive_core.runtime.api.runs import Runs
        from pactive_core.runtime.tick import run_by_hand

        return Runs(self._context).wait(run_by_hand(self._context, id_of(task)))

    def _holds(self, state: State, now: datetime) -> Callable[[Run], WaitReason]:
        """Return a function that says why a run waits, asking once for runs that are alike."""
        busy, known = busy_slots(state), dict[object, WaitReason]()

        def hold_of(run: Run) -> WaitReason:
            task = state.task_of(run)
            is_unique = run.reserved or (task and task.handovers and task.spec.is_paced)
            key = run.id if is_unique else group_key(state, run)
            if key not in known:
                known[key] = hold = reason_now(state, run, now, busy)
                if hold is AWAITING_SESSION and isinstance(
                    place := destination_of(state, run), Session
                ):
                    from pactive_core.runtime.api.sessions import presence_of

                    known[key] = presence_of(self._context.store.root, place).hold or hold
            return known[key]

        return hold_of

    def _with_cautions(self, change: Change, task: Task, more: Sequence[str] = ()) -> TaskView:
        from pactive_core.model.explain.warnings import about_task

        cautions = about_task(change.state, task, change.now, self._context.store.stamps())
        return task_view(change.state, task, change.now, (*cautions, *more))


def _stored(
    context: Context,
    check: Command | UnsetType | None,
    done: Command | UnsetType | None,
    cwd: Path | None,
    env_file: Path | None,
) -> tuple[builtins.list[StoredCommand | UnsetType | None], builtins.list[str]]:
    """The two commands as they will be stored, and what a person should know of them."""
    tests: builtins.list[StoredCommand | UnsetType | None] = []
    warnings: builtins.list[str | None] = []
    for given in check, done:
        if given is None or isinstance(given, UnsetType):
            tests.append(given)
            continue
        from pactive_core.runtime.process import stored_command

        stored = stored_command.store(given, cwd, env_file, secrets=context.store.secrets)
        tests.append(stored)
        warnings += *stored_command.cautions(stored), stored_command.obstacle(stored)
    if (cwd or env_file) and not any(tests):
        raise InvalidValue("--cwd and --env-file go with --check or --done")
    return tests, [*dict.fromkeys(filter(None, warnings))]
