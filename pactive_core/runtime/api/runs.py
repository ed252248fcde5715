"""`Pactive.runs`: lists, waits for, retries and cancels runs."""

import builtins
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import cache
from heapq import merge
from itertools import islice
from typing import get_args

from msgspec.structs import replace

from pactive_core.errors import InvalidValue, NotFound, UnknownAssistant, WrongState
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.runs import Claimed, Reserved, Run, Status
from pactive_core.model.explain.open_runs import reason_now
from pactive_core.model.explain.summaries import for_an_agent, run_view
from pactive_core.model.explain.views import RunFilter, RunState, RunView
from pactive_core.model.machines import runs_here
from pactive_core.model.past import PastRun
from pactive_core.model.runs import outcome
from pactive_core.model.runs.by_hand import retry
from pactive_core.model.runs.destination import busy_slots
from pactive_core.model.runs.notes import requeue_notes, require_whole
from pactive_core.model.runs.occurrences import LATE
from pactive_core.model.runs.queue import BY_HAND_TIMEOUT
from pactive_core.model.state import State
from pactive_core.model.tasks.rooms import typed_room
from pactive_core.model.text.limits import checked_number, several, tidy
from pactive_core.model.time.when import When, parse_since
from pactive_core.runtime.api.arguments import AssistantRef, RunRef, TaskRef, id_of
from pactive_core.runtime.context import Api
from pactive_core.runtime.machines import give_up, is_at_work, other_machines, wait_for_stop

_OUTCOMES = get_args(Status)
_STATUSES = (*_OUTCOMES, *get_args(RunState))


class Runs(Api):
    """Lists, retries and cancels runs.

    A `run` argument is an id or its start, a result that has one, `last`, or a task for its latest.
    With `assistant`, a call finds only that assistant's runs.
    """

    def list(
        self,
        *,
        assistant: AssistantRef | None = None,
        task: TaskRef | None = None,
        status: RunFilter | Sequence[RunFilter] | None = None,
        since: When | None = None,
        limit: int | None = 20,
    ) -> builtins.list[RunView]:
        """Return runs, newest first.

        `status` is an outcome, `waiting`, `in-flight` or `closed`, or several of these.
        """
        assistant, wanted = id_of(assistant), None if status is None else _statuses(status)
        if limit is not None:
            limit = checked_number(limit, "--limit", 0, 10**9)
        with self._store.read() as (state, now):
            history, busy = self._store.history, busy_slots(state)
            actor, reach = self._context.actor_in(state), self._context.reach(state)
            assistant_id = history.assistant_id(state, assistant, reach)
            own = assistant or actor.assistant
            task_id, owner = None, None
            if task is not None:
                ref = self._own_task_first(state, task, assistant_id)
                task_id, owner = history.task_ids(state, ref, own, reach)
            start = None if since is None else parse_since(since, now, TIMEZONE.of(state))
            if owner and assistant_id not in (None, owner):
                return []
            groups = self._context.references(state).groups(task_id, assistant_id)
            found = self._candidates(state, groups, wanted, start)
            views = (
                run_view(state, trigger, now, steps, busy)
                for trigger, steps in found
                if assistant_id in (None, trigger.assistant_id)
                and task_id in (None, trigger.task_id)
                and permissions.may_see(actor, trigger.room)
                and reach.reads_run(trigger)
                and (start is None or trigger.at >= start)
            )
            matching = (each for each in views if not wanted or wanted & {each.status, each.state})
            listed = [replace(view, steps=()) for view in islice(matching, limit)]
            return self._for_caller(state, listed)

    def _own_task_first(self, state: State, task: TaskRef, assistant_id: str | None) -> str:
        with suppress(NotFound, UnknownAssistant):
            return self._context.task_ref(state, task, assistant_id)
        return self._context.task_ref(state, task)

    def _candidates(
        self, state: State, groups: Sequence[str], wanted: set[str] | None, start: datetime | None
    ) -> Iterable[PastRun]:
        """Return, newest first, the runs that may have one of the wanted statuses."""
        if wanted is None:
            return self._store.history.runs(groups, None, start)
        outcomes = [each for each in _OUTCOMES if wanted & {each, "closed"}]
        closed = self._store.history.runs(groups, outcomes, start) if outcomes else ()
        runs = reversed(state.runs.values()) if wanted & {"waiting", "in-flight"} else ()
        still_open: Iterable[PastRun] = ((run.trigger, []) for run in runs)
        return merge(still_open, closed, key=lambda each: -each[0].seq)

    def get(self, run: RunRef, *, assistant: AssistantRef | None = None) -> RunView:
        """Return one run, with its steps."""
        with self._store.read() as (state, now):
            return self.view_in(state, now, self._context.run_id(state, run, assistant))

    def wait(self, run: RunRef, *, assistant: AssistantRef | None = None) -> RunView:
        """Wait until a run started by hand has closed or is delayed, whichever process sends it."""
        from pactive_core.runtime.waiting import Waiter

        run = run if assistant is None else self.get(run, assistant=assistant)
        deadline = time.monotonic() + BY_HAND_TIMEOUT.seconds
        coming, steps_seen = {"awaiting-session", "checking"}, None
        closed_by: float | None = None
        with closing(Waiter(self._store)) as watch:
            while True:
                watch.mark()
                with self._store.read() as (state, now):
                    run = view = self.view_in(state, now, run)  # `last` must not move on.
                    is_running = False
                    if open_run := state.runs.get(view.id):
                        view = self._with_wait_reason(state, now, open_run, view)
                        is_running = self._is_running(state, now, open_run)
                        lease = open_run.reserved
                        if is_being_checked := lease and is_at_work(self._store, state, now, lease):
                            is_running, deadline = True, time.monotonic() + BY_HAND_TIMEOUT.seconds
                        if is_being_checked or open_run.passed or not runs_here(state, open_run):
                            coming.add("awaiting-tick")  # The process that checks it sends it next.
                    elif view.id in state.worktrees:
                        # Its workspace is not final, and another process may be about to close it.
                        closed_by = closed_by or time.monotonic() + BY_HAND_TIMEOUT.seconds
                        is_closing = self._store.liveness.is_held(("worktree", view.id))
                        is_running = is_closing or time.monotonic() < closed_by
                if is_running or (view.reason in coming and time.monotonic() < deadline):
                    watch.wait(1)
                elif view.state == "closed" or len(view.steps) == steps_seen:
                    return view
                # A process reports before it releases its lock, so a second look sees the report.
                steps_seen = len(view.steps)

    def _is_running(self, state: State, now: datetime, run: Run) -> bool:
        """Say whether the run's turn is under way, in a session or in a live process."""
        if not run.claim:
            return False
        if run.claim.session_id in state.sessions:
            return bool(run.deadline and now < run.deadline + LATE)
        return is_at_work(self._store, state, now, run.claim)

    def _with_wait_reason(self, state: State, now: datetime, run: Run, view: RunView) -> RunView:
        from pactive_core.model.explain.why import in_words
        from pactive_core.runtime.api.wait_reasons import with_presence

        if (assistant := state.assistants.get(run.assistant_id)) is None:
            return view
        wait = reason_now(state, run, now, busy_slots(state), by_hand=True)
        wait = with_presence(self._store, state, run, wait)
        wait = other_machines(self._store, state, now).reason_for(run, wait)
        detail, action = in_words(state, wait, assistant, state.task_of(run))
        detail = f"{detail}\nNext: {action}" if action else detail
        return replace(view, reason=wait.reason, retry_at=wait.retry_at, detail=detail)

    def view_in(self, state: State, now: datetime, run: RunRef) -> RunView:
        """Return a run's view, for a caller that is already reading the state."""
        run_id = self._context.run_id(state, run)
        trigger, steps = self._store.history.readable_run(run_id, self._context.reach(state))
        permissions.require_visible(self._context.actor_in(state), trigger.room)
        return self._for_caller(state, [run_view(state, trigger, now, steps)])[0]

    def retry(self, run: RunRef, *, assistant: AssistantRef | None = None) -> RunView:
        """Send a closed run's prompt again, as a new run that waits for the next tick."""
        permissions.require_person(self._context.actor, "retry a run")

        def decide(change: Change) -> RunView:
            closed, steps = self._store.history.readable_run(
                self._context.run_id(change.state, run, assistant)
            )
            last = None
            if closed.task_id and closed.task_id not in change.state.tasks:
                last = self._store.history.last_definition(closed.task_id)
            again = retry(change, closed, steps, last)
            notes = self._store.history.notes_of(steps)
            require_whole(change.state, again, notes)
            requeue_notes(change, notes, again.id if again.trigger.note_id else None)
            return run_view(change.state, again.trigger, change.now)

        return self._context.change(decide)

    def cancel(self, run: RunRef, *, assistant: AssistantRef | None = None) -> RunView:
        """Stop a run and the processes that it started. Its task goes on.

        A message that has joined a turn cannot be taken out again, so that turn is stopped. Another
        machine stops its own turn. If it is away, a second call closes the run as `unknown`.
        """
        from pactive_core.runtime.dispatch import orphans

        def decide(change: Change) -> tuple[str, builtins.list[Claimed], Reserved | None]:
            run_id = self._context.run_id(change.state, run, assistant)
            found = change.state.runs.get(run_id)
            if found is None:
                reach = self._context.reach(change.state)
                self._store.history.readable_run(run_id, reach)
                raise WrongState(f"{run_id} has closed already", f"pactive why {run_id}")
            permissions.require_may_change(change, found.assistant_id, change.state.task_of(found))
            if not found.claim:
                outcome.close_waiting(change, found, "cancelled", "stopped")
                return run_id, [], found.reserved
            turn = change.state.runs.get(found.claim.into_run_id or "")
            if give_up(self._store, change, turn or found):
                return run_id, [], None
            claims = [each.claim for each in (turn, found) if each and each.claim]
            for claim in claims:
                outcome.begin_stopping(change, change.state.runs[claim.run_id], "cancelled")
            return run_id, claims, found.reserved

        run_id, claims, reserved = self._context.change(decide)
        if reserved:
            orphans.stop_command(self._store, reserved)
        if claims:
            orphans.finish_stopping(self._store, claims)
            wait_for_stop(self._store, run_id)
        with self._store.read() as (state, now):
            view, left = self.view_in(state, now, run_id), state.runs.get(run_id)
            if left and (where := other_machines(self._store, state, now).until_away(left.claim)):
                again = "If that has gone for good, cancel again then"
                return replace(view, detail=f"it is up to {where}. {again}")
            return self._with_wait_reason(state, now, left, view) if left else view

    def _for_caller(self, state: State, views: Sequence[RunView]) -> builtins.list[RunView]:
        """Add tasks' names and whole answers, and remove what the caller may not see."""
        names = self._store.history.task_names(state, {view.task_id for view in views})
        busy = cache(lambda: busy_slots(state))
        others = cache(lambda: other_machines(self._store, state, self._store.now()))

        def completed(view: RunView) -> RunView:
            if (run := state.runs.get(view.id)) and not runs_here(state, run):
                wait = others().reason_for(run, reason_now(state, run, others().now, busy()))
                view = replace(view, reason=wait.reason, retry_at=wait.retry_at)
            whole = view.answer_file and self._store.storage.read_answer(view.answer_file)
            room_name = view.room and typed_room(state, view.room)
            named = replace(view, task_name=names.get(view.task_id), room_name=room_name)
            return replace(named, answer=whole or view.answer)

        is_agent = self._context.actor.kind == "agent"
        return [completed(for_an_agent(view) if is_agent else view) for view in views]


def _statuses(given: str | Sequence[str]) -> set[str]:
    words = re.findall("[^,、 ]+", tidy(",".join(several(given)))) or [""]
    for word in words:
        if word.lower() not in _STATUSES:
            raise InvalidValue(f"{word!r} is no status", f"Choose from {', '.join(_STATUSES)}.")
    return {word.lower() for word in words}
