"""Stops all that waits to be sent and would be changed, before an erasure changes it."""

from collections.abc import Callable, Iterator
from functools import partial

from pactive_core.admin.erase.erasers import Eraser
from pactive_core.features.approvals.events import requests_of
from pactive_core.features.approvals.rules import requests
from pactive_core.features.inbox.events import CommandBegun, Decided, sources_of
from pactive_core.features.inbox.events.replies import TEXT_ERASED
from pactive_core.features.inbox.rules import replies
from pactive_core.features.manifest.events import manifests_of
from pactive_core.features.memory.events import MemoryForgotten, memories_of
from pactive_core.features.notices.events import notices_of
from pactive_core.features.notices.rules import notices
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import AssistantDescribed
from pactive_core.model.events.base import Event
from pactive_core.model.events.root import Elsewhere, Erasing, Paused
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Scheduled, Task
from pactive_core.model.events.waiting import Appended, Checked
from pactive_core.model.records import ERASED, View
from pactive_core.model.runs import outcome
from pactive_core.model.runs.obsolete import obsolete_reason


class Stopped(View, frozen=True):
    """What an erasure keeps from being sent, by id."""

    paused_tasks: tuple[str, ...] = ()
    cancelled_runs: tuple[str, ...] = ()
    """They waited with a prompt of their own, as a message does, or to go on after a limit."""
    dropped: tuple[str, ...] = ()
    """The notes, notices, replies and undecided events, each in a few words."""
    in_flight_runs: tuple[str, ...] = ()
    """Their agents may have the text already, and may repeat it in an answer."""
    declaring_files: tuple[str, ...] = ()
    """The files from which `apply` would bring the text back."""


class Stopper:
    """Records the start of an erasure, and stops what it changes."""

    def __init__(
        self, change: Change, eraser: Eraser, changes_answer: Callable[[str], bool]
    ) -> None:
        self._change, self._state = change, change.state
        self._eraser, self._changes_answer = eraser, changes_answer

    def stop_all(self, selector: str, elsewhere: Elsewhere | None) -> Stopped:
        change, state = self._change, self._state
        tasks = [task for task in state.tasks.values() if self._changes_task(task)]
        for task in tasks:
            if not state.is_paused_for_good(task.assistant_id, task.id):
                change.record(Paused, assistant_id=task.assistant_id, task_id=task.id)
        paused = dict.fromkeys(task.id for task in tasks)
        runs = {
            run.id: run
            for run in state.runs.values()
            if run.task_id in paused or self._changes_prompt(run)
        }
        answered = (run.id for run in state.runs.values() if run.phase == "answered")
        owed = (each.run_id for task in state.tasks.values() for each in task.owed)
        answers = tuple(filter(self._changes_answer, dict.fromkeys((*answered, *owed))))
        waiting = [note for notes in state.notes.values() for note in notes.values()]
        taken = [note for run in state.runs.values() for note in run.notes]
        notes = tuple(note.note_id for note in (*waiting, *taken) if self._changes(note))
        in_flight = tuple(
            run.id
            for run in state.runs_in_flight()
            if self._eraser.takes_run(run.id)
            or run.id in runs
            or any(map(self._changes, run.notes))
        )
        change.record(
            Erasing,
            selector=selector,
            runs=tuple(runs),
            answers=answers,
            notes=notes,
            ended=tuple(key for key, e in state.ended.items() if self._changes_task(e.task)),
            elsewhere=elsewhere,
        )
        held = (run for run in runs.values() if run.phase == "waiting")
        cancelled = [run for run in held if obsolete_reason(state, run)]
        for run in cancelled:
            outcome.close_waiting(change, run, "cancelled", "erased")
        dropped = (
            *(f"note {note.note_id}" for note in waiting if note.note_id in notes),
            *(f"answer of {run_id}" for run_id in answers),
            *self._drop_replies_and_events(),
            *self._drop_notices(),  # A notice that its source gives up is pending again.
            *self._withdraw_requests(),
            *self._forget_empty_notes(),
        )
        return Stopped(
            tuple(task_id for task_id in paused if task_id in state.tasks),
            tuple(run.id for run in cancelled),
            tuple(map(self._eraser.without_text, dropped)),
            in_flight,
            tuple(map(self._eraser.without_text, sorted(self._declaring_files(tasks)))),
        )

    def _changes(self, event: Event) -> bool:
        return self._eraser.erased(event) is not event

    def _changes_task(self, task: Task) -> bool:
        ids = {"task_id": task.id, "assistant_id": task.assistant_id}
        return self._would_change(Scheduled, task=task.spec, next_due_at=None, **ids)

    def _changes_prompt(self, run: Run) -> bool:
        """Say whether the run's own text changes: its prompt, its events or its check's output."""
        ids = {"run_id": run.id, "assistant_id": run.assistant_id, "task_id": run.task_id}
        would_change = partial(self._would_change, **ids)
        outputs = {
            "check": run.check_output,
            "on-change": run.difference,
            "prompt-file": run.file_prompt,
        }
        return (
            self._changes(run.trigger)
            or any(would_change(Appended, room=run.trigger.room, heard=h) for h in run.heard)
            or any(would_change(Checked, test=t, exit_code=0, output=o) for t, o in outputs.items())
        )

    def _would_change(self, kind: Callable[..., Event], /, **fields: object) -> bool:
        """Say whether a part of the state changes, by building an event of `kind` that holds it."""
        return self._changes(kind(0, self._change.now, **fields))

    def _drop_notices(self) -> Iterator[str]:
        for notice in list(notices_of(self._state).pending.values()):
            raised, run_id = notice.raised, notice.raised.answer_of
            if self._changes(raised) or (run_id and self._changes_answer(run_id)):
                maybe_sent = notice.sending or notice.may_be_posted
                notices.give_up(self._change, raised, TEXT_ERASED, maybe_sent=maybe_sent)
                yield f"notice {raised.notice_id}"

    def _drop_replies_and_events(self) -> Iterator[str]:
        for source in sources_of(self._state).values():
            for key, reply in list(source.replies.items()):
                run_id = reply.owed.answer_of
                if self._changes(reply.owed) or (run_id and self._changes_answer(run_id)):
                    replies.give_up(self._change, reply, TEXT_ERASED)
                    yield f"reply of {key}"
            for event_id, command in source.commands.items():
                if self._changes(command.received) and not command.has_begun:
                    self._change.record(CommandBegun, source_id=source.id, event_id=event_id)
                    yield f"command {event_id} of {source.name}"
            for event_id, received in list(source.undecided.items()):
                if self._changes(received):
                    self._change.record(
                        Decided,
                        source_id=source.id,
                        assistant_id=source.spec.assistant_id or "",
                        event_id=event_id,
                        decision="ignore",
                        reason="erased",
                    )
                    yield f"event {event_id} of {source.name}"

    def _withdraw_requests(self) -> Iterator[str]:
        """Withdraw each request for approval that a person could no longer read whole."""
        for request in list(requests_of(self._state).values()):
            if self._changes(request.asked):
                requests.end(self._change, request.asked, "withdrawn")
                yield f"request {request.asked.request_id}"

    def _forget_empty_notes(self) -> Iterator[str]:
        """Forget each note of a memory of which nothing will be left."""
        for assistant_id, memory in memories_of(self._state).items():
            for note in [note for notes in memory.scopes.values() for note in notes.values()]:
                if self._eraser.erased(note).text == ERASED:
                    where = {"assistant_id": assistant_id, "scope": note.scope}
                    self._change.record(MemoryForgotten, slug=note.slug, **where)
                    yield f"memory note of line {note.seq}"

    def _declaring_files(self, tasks: list[Task]) -> set[str]:
        state = self._state
        described = {
            ("assistant", each.name)
            for each in state.assistants.values()
            if self._would_change(
                AssistantDescribed,
                assistant_id=each.id,
                title=each.title,
                role=each.role,
                metadata=each.metadata,
            )
        }
        manifests = manifests_of(state).items()
        files = {file for file, items in manifests if any(i[:2] in described for i in items)}
        return files | {task.spec.declarer.file for task in tasks if task.spec.declarer}
