"""The commands that an owner writes in a chat. Each method takes the words after its name."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf

from pactive_core.admin.status import status
from pactive_core.errors import InvalidValue, NotFound, PactiveError, WrongState
from pactive_core.features.approvals.api import Approvals, ApprovalView
from pactive_core.features.approvals.events import ApprovalAsked
from pactive_core.features.inbox.events import CommandReceived, Replied
from pactive_core.features.inbox.rules.intake import source_named
from pactive_core.features.inbox.rules.owners import command_in
from pactive_core.ledger.posix import wait_until
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.base import Actor
from pactive_core.model.events.runs import Run
from pactive_core.model.explain.views import TaskView
from pactive_core.model.lookup import is_id_prefix
from pactive_core.model.runs.guards import FOREVER
from pactive_core.model.runs.summary import summary_of
from pactive_core.model.state import State
from pactive_core.model.tasks import pause
from pactive_core.model.text.limits import counted, is_run_id, tidy
from pactive_core.model.time.zones import Dates
from pactive_core.runtime.api.runs import Runs
from pactive_core.runtime.api.tasks import Tasks
from pactive_core.runtime.context import Context
from pactive_core.slash.choosing import Chooser
from pactive_core.slash.commands import Commands
from pactive_core.slash.wording import in_session_terms, label, title, when_it_runs

_HELP = """Write to {assistant} here, or send a command:

- `/status`: is all well, and what is running
- `/tasks`: the tasks
- `/cancel`: stop this room's turn. `/cancel TASK` ends a task
- `/pause`, `/resume`: {assistant}, a `TASK`, or `all`
- `/approve ID`, `/deny ID`: answer a request, or a proposed task

This room is `{room}`."""
_TASKS_LISTED = 30
_POST_SECONDS = 3
_BESIDE_THE_POINT = ("no-tasks", "never-ticked")


def answer_to(context: Context, received: CommandReceived) -> str:
    """Carry out the command with a person's rights, and return what to tell its room."""
    name, rest = command_in(received.heard.text) or ("help", "")
    try:
        text: str = getattr(ChatCommands(context, received), name)(rest)
    except PactiveError as error:
        text = in_session_terms(str(error))
    return text.replace("/pactive list", "/tasks").replace("/pactive ", "/")


class ChatCommands:
    """The commands of one message. They are about the assistant that its source feeds."""

    def __init__(self, context: Context, received: CommandReceived) -> None:
        with context.store.read() as (state, now):
            source = source_named(state, received.room.source_id)
            if (assistant := state.assistants.get(source.spec.assistant_id or "")) is None:
                raise NotFound(f"the source {source.name} has no assistant")
            self._id, self._name, self._source = assistant.id, assistant.name, source.name
            self._dates = Dates(now, config.TIMEZONE.of(state, assistant))
        self._received, self._room = received, received.room
        self._context = context.acting_as(Actor("person", assistant.id, room=received.room))
        self._in_a_session = Commands(self._context, None)

    def help(self, _: str) -> str:
        return _HELP.format(assistant=self._name, room=f"{self._source}/{self._room.name}")

    def status(self, _: str) -> str:
        faults = [
            f"- {each.detail}" + (f". Next: `{each.next_action}`" if each.next_action else "")
            for each in status(self._context).findings
            if each.level in ("fail", "warn") and each.reason not in _BESIDE_THE_POINT
        ]
        with self._context.store.read() as (state, _now):
            runs = state.runs_of(self._id)
            running = [f"- {run.id}: {self._about(state, run)}" for run in runs if run.claim]
            is_paused = state.paused or state.assistants[self._id].paused
        coming = [each for each in self._tasks() if each.next_due_at and not each.held]
        lines = ["\n".join(("Not all is well:", *faults)) if faults else "All is well."]
        lines += [f"{self._name} is paused."] if is_paused else []
        lines.append("\n".join(("Running:", *running)) if running else "Nothing is running.")
        lines += [f"Waiting: {counted(held, 'run')}."] if (held := len(runs) - len(running)) else []
        lines += (f"Waiting for you: {self._to_answer(each)}" for each in self._requests())
        lines += (f"Next: {label(t)}, {when_it_runs(t, self._dates)}" for t in coming[:1])
        return "\n\n".join(lines)

    def tasks(self, _: str) -> str:
        tasks = self._tasks()
        lines = [f"- {label(t)} ({t.id}): {when_it_runs(t, self._dates)}" for t in tasks]
        if lines[_TASKS_LISTED:]:
            lines[_TASKS_LISTED:] = [f"- and {len(lines) - _TASKS_LISTED} more"]
        return "\n".join((f"{self._name} has {counted(len(tasks), 'task')}.", *lines))

    def cancel(self, rest: str) -> str:
        runs = Runs(self._context)
        if is_run_id(rest) or is_id_prefix(rest, "r"):
            return f"Cancelled {runs.cancel(rest).id}."
        if rest:
            return self._in_a_session.cancel(rest)
        with self._context.store.read() as (state, _):
            here = [
                run.id
                for run in reversed(state.runs.values())  # Or the next would start meanwhile.
                if run.trigger.heard
                and (room := run.trigger.room)
                and room.thread == self._room.thread
                and run.trigger.seq < self._received.seq
            ]
        if not here:
            return "This room has no turn to stop. To end a task: `/cancel TASK`"
        for run_id in here:
            with suppress(WrongState):  # It has ended by itself.
                runs.cancel(run_id)
        return f"Cancelled {counted(len(here), 'turn')} of this room."

    def pause(self, rest: str) -> str:
        if rest:
            return self._in_a_session.pause(rest)
        self._context.change(lambda change: pause.pause(change, self._id))
        return f"Paused {self._name} until you send /resume. Messages are kept meanwhile."

    def resume(self, rest: str) -> str:
        if rest:
            return self._in_a_session.resume(rest)

        def decide(change: Change) -> bool:
            pause.resume(change, self._id)
            return change.state.paused

        if self._context.change(decide):
            return f"Resumed {self._name}, but everything is paused. To lift that: `/resume all`"
        return f"Resumed {self._name}."

    def approve(self, rest: str) -> str:
        answer = partial(Approvals(self._context).approve, confirm=True)
        return self._answer(rest, "Approved", answer) or self._in_a_session.approve(rest)

    def deny(self, rest: str) -> str:
        if said := self._answer(rest, "Denied", Approvals(self._context).deny):
            return said
        ref = Chooser(self._context, None, self._id).task(rest)
        if not Tasks(self._context).get(ref).proposed:
            raise InvalidValue("that task was not proposed", "To end it, send /cancel.")
        return self._in_a_session.cancel(ref)

    def _answer(self, rest: str, verb: str, answer: Callable[[str], ApprovalView]) -> str | None:
        """Answer the request that the words name. Return None if they can only name a task."""
        if rest and not tidy(rest).isdecimal():
            return None
        request = self._request(rest) if rest else self._the_one_shown()
        if verb == "Approved" and request.state == "waiting" and not self._was_shown(request):
            raise WrongState(
                f"request {request.id} was not posted whole, so it cannot be approved here",
                f"Send `/deny {request.id}`, or read it with `pactive approve {request.id}`.",
            )
        answer(request.id)
        return f"{verb} {request.tool} (request {request.id})."

    def _request(self, id: str) -> ApprovalView:
        if not self._is_ours(request := Approvals(self._context).get(id)):
            raise NotFound(f"{self._name} has no request {request.id}")
        return request

    def _was_shown(self, request: ApprovalView, before: float = inf) -> bool:
        """Return whether all of the request's post was in its room by that line of the ledger."""
        store, post_id = self._context.store, ApprovalAsked.post_id_of(request.id)

        def end_of_post() -> Replied | None:
            with store.read():
                return next(store.history.find(Replied, Replied.key_of_end(post_id)), None)

        if request.room and before == inf:  # A room may see a post before we hear that it has.
            wait_until(lambda: end_of_post() is not None, _POST_SECONDS)
        end = end_of_post()
        return bool(end and end.status == "sent" and end.seq < before)

    def _the_one_shown(self) -> ApprovalView:
        """Return the only request that the sender can have meant without naming it.

        One that the room had not been shown when they wrote is never meant.
        """
        requests = self._requests()
        room = requests[0].room if len(requests) == 1 else None
        is_here = room and room.thread == self._room.thread
        if is_here and self._was_shown(requests[0], before=self._received.seq):
            return requests[0]
        proposed = (f"{label(t)}: `/approve {t.id}`" for t in self._tasks() if t.proposed)
        if lines := [f"- {each}" for each in (*map(self._to_answer, requests), *proposed)]:
            raise InvalidValue("\n".join(("Name the one that you mean:", *lines)))
        raise NotFound("Nothing waits for your approval.")

    def _requests(self) -> list[ApprovalView]:
        return [*filter(self._is_ours, Approvals(self._context).list())]

    def _is_ours(self, request: ApprovalView) -> bool:
        """Return whether it is our assistant's, or the person has it posted through our source."""
        is_posted_here = request.room and request.room.source_id == self._room.source_id
        return bool(is_posted_here) or request.assistant_id == self._id

    def _about(self, state: State, run: Run) -> str:
        """Say what a run is. Others in a group are not shown what was said elsewhere."""
        is_from_here = run.trigger.room and run.trigger.room.thread == self._room.thread
        if self._room.shared and not (is_from_here or run.task_id):
            return "a turn from elsewhere"
        return title(run.task_name, summary_of(state, run))

    def _to_answer(self, request: ApprovalView) -> str:
        return f"{request.tool}: `/approve {request.id}` or `/deny {request.id}`"

    def _tasks(self) -> list[TaskView]:
        """Return the assistant's tasks, the next first."""
        tasks = Tasks(self._context).list(self._id)
        return sorted(tasks, key=lambda each: each.next_due_at or FOREVER)
