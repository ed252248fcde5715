"""The commands that an owner writes in a chat. Each method takes the words after its name."""

import re
from collections import Counter
from contextlib import suppress
from math import inf

from pactive_core.admin.status import status
from pactive_core.errors import InvalidValue, NotFound, PactiveError, WrongState
from pactive_core.features.approvals.api import Approvals, ApprovalView
from pactive_core.features.approvals.events import UNANSWERED, ApprovalAsked, ApprovalEnded
from pactive_core.features.inbox.events import CommandReceived, Replied
from pactive_core.features.inbox.rules.intake import source_named
from pactive_core.features.inbox.rules.owners import command_in
from pactive_core.ledger.posix import wait_until
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.base import Actor
from pactive_core.model.events.runs import Run
from pactive_core.model.explain.open_runs import reason_now
from pactive_core.model.explain.views import TaskView
from pactive_core.model.lookup import is_id_prefix
from pactive_core.model.runs.destination import busy_slots
from pactive_core.model.runs.guards import FOREVER
from pactive_core.model.runs.summary import summary_of
from pactive_core.model.state import State
from pactive_core.model.tasks import pause
from pactive_core.model.text.limits import command_line, counted, is_run_id, tidy
from pactive_core.model.time.durations import HOUR
from pactive_core.model.time.zones import Dates
from pactive_core.runtime.api.runs import Runs
from pactive_core.runtime.api.tasks import Tasks
from pactive_core.runtime.context import Context
from pactive_core.slash.choosing import Chooser
from pactive_core.slash.commands import Commands
from pactive_core.slash.wording import held_in_words, in_session_terms, label, title, when_it_runs

_HELP = """Write to {assistant} here, or send a command:

- `/status`: is all well, and what is running
- `/tasks`: the tasks
- `/cancel`: stop this room's turn. `/cancel TASK` ends a task
- `/pause`, `/resume`: {assistant}, a `TASK`, or `all`
- `/approve ID`, `/deny ID`: answer a request, or a proposed task

This room is `{room}`."""
_TASKS_LISTED = 30
_POST_SECONDS = 3
_BESIDE_THE_POINT = ("no-tasks", "never-ticked", "approval")
"""The findings that `/status` leaves out, or words in its own way."""


def answer_to(context: Context, received: CommandReceived) -> str:
    """Carry out the command with a person's rights, and return what to tell its room."""
    name, rest = command_in(received.heard.text) or ("help", "")
    try:
        text: str = getattr(ChatCommands(context, received), name)(rest)
    except PactiveError as error:
        text = str(error)
    return _in_chat_terms(text)


def _in_chat_terms(text: str) -> str:
    """Return a message with the chat's commands in place of others, where there are such."""
    text = in_session_terms(text).replace("/pactive list", "/tasks")
    text = re.sub("/pactive (?=approve|cancel|pause|resume)", "/", text)
    return text.replace("/pactive ", "pactive ")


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
        owner = Actor("person", assistant.id, room=received.room)
        self._context = context.acting_as(owner).showing_commands()
        self._in_a_session = Commands(self._context, None)

    def help(self, _: str) -> str:
        return _HELP.format(assistant=self._name, room=f"{self._source}/{self._room.name}")

    def status(self, _: str) -> str:
        faults = [
            f"- {each.detail}" + (f". Next: `{each.next_action}`" if each.next_action else "")
            for each in status(self._context).findings
            if each.level in ("fail", "warn") and each.reason not in _BESIDE_THE_POINT
        ]
        with self._context.store.read() as (state, now):
            runs = state.runs_of(self._id)
            running = [f"- {run.id}: {self._about(state, run)}" for run in runs if run.claim]
            is_paused, busy = state.assistants[self._id].paused, busy_slots(state)
            waits = (reason_now(state, run, now, busy) for run in runs if not run.claim)
            held = Counter(held_in_words(wait, self._dates) for wait in waits)
        coming = [each for each in self._tasks() if each.next_due_at and not each.held]
        lines = ["\n".join(("Not all is well:", *faults)) if faults else "All is well."]
        lines += [f"{self._name} is paused."] if is_paused else []
        lines.append("\n".join(("Running:", *running)) if running else "Nothing is running.")
        lines += (f"Waiting: {counted(number, 'run')}, {why}." for why, number in held.items())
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
            if (found := runs.get(rest)).assistant_id != self._id:
                raise NotFound(f"{self._name} has no run {rest!r}")
            return f"Cancelled {runs.cancel(found).id}."
        if rest:
            return self._in_a_session.cancel(self._task(rest).id)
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
            return self._in_a_session.pause(self._task_or_all(rest))
        self._context.change(lambda change: pause.pause(change, self._id))
        return f"Paused {self._name} until you send /resume. Messages are kept meanwhile."

    def resume(self, rest: str) -> str:
        if rest:
            return self._in_a_session.resume(self._task_or_all(rest))

        def decide(change: Change) -> str:
            pause.resume(change, self._id)
            if change.state.paused:
                return ", but everything is paused. To lift that: `/resume all`"
            if not change.state.assistants[self._id].enabled:
                enable = command_line("assistant", "enable", self._name, "--confirm")
                return f", but it is disabled. Next: `{enable}`"
            return "."

        return f"Resumed {self._name}{self._context.change(decide)}"

    def approve(self, rest: str) -> str:
        found = self._to_be_answered(rest)
        if isinstance(found, TaskView):
            return self._in_a_session.approve(found.id)
        if found.state == "waiting" and not self._was_shown(found):
            raise WrongState(
                f"request {found.id} was not posted whole, so it cannot be approved here",
                f"Send `/deny {found.id}`, or read it with `pactive approve {found.id}`.",
            )
        Approvals(self._context).approve(found.id, confirm=True)
        return f"Approved {found.tool} (request {found.id})."

    def deny(self, rest: str) -> str:
        found = self._to_be_answered(rest)
        if isinstance(found, TaskView):
            return self._in_a_session.cancel(found.id)
        Approvals(self._context).deny(found.id)
        return f"Denied {found.tool} (request {found.id})."

    def _to_be_answered(self, rest: str) -> ApprovalView | TaskView:
        """Return the request or the proposed task that the words name, or say what waits.

        With no words it is the only request, unless this room had not been shown it by then.
        """
        if number := re.match(r"#?(\d+)\b", tidy(rest)):
            return self._request(number[1])
        requests = self._requests()
        with suppress(PactiveError):
            if rest and (task := self._task(rest)).proposed:
                return task
        room = requests[0].room if len(requests) == 1 and not rest else None
        is_here = room and room.thread == self._room.thread and not self._may_be_late()
        if is_here and self._was_shown(requests[0], before=self._received.seq):
            return requests[0]
        proposed = (f"{label(t)}: `/approve {t.id}`" for t in self._tasks() if t.proposed)
        if lines := [f"- {each}" for each in (*map(self._to_answer, requests), *proposed)]:
            raise InvalidValue("\n".join(("Name the one that you mean:", *lines)))
        raise NotFound("Nothing waits for your approval.")

    def _may_be_late(self) -> bool:
        """Return whether an answer may be meant for a request that has ended, as after a sleep."""
        with self._context.store.read() as (_, now):
            last = next(self._context.store.history.find(ApprovalEnded, UNANSWERED), None)
        return bool(last and now - last.at < HOUR)

    def _task(self, words: str) -> TaskView:
        """Return our assistant's task, or one that the person has posted through our source."""
        task = Tasks(self._context).get(Chooser(self._context, None, self._id).task(words))
        if task.assistant_id != self._id and not (task.to or "").startswith(f"{self._source}/"):
            raise NotFound(f"{self._name} has no task {words!r}", "/tasks lists its tasks.")
        return task

    def _task_or_all(self, words: str) -> str:
        return words if words.lower() == "all" else self._task(words).id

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
        return title(run.trigger.name, summary_of(state, run))

    def _to_answer(self, request: ApprovalView) -> str:
        return f"{request.tool}: `/approve {request.id}` or `/deny {request.id}`"

    def _tasks(self) -> list[TaskView]:
        """Return the assistant's tasks, the next first."""
        tasks = Tasks(self._context).list(self._id)
        return sorted(tasks, key=lambda each: each.next_due_at or FOREVER)
