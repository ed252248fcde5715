"""Where an answer goes on to: back to a message's sender, or to the room that it came from."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from pactive_core.model.change import Change
from pactive_core.model.guards import back_off
from pactive_core.model.slices.inbox import Replied, Reply, Replying, ReplyOwed, Source
from pactive_core.model.slices.notes import NoteLeft
from pactive_core.model.slices.runs import Outcome, Run, Status
from pactive_core.model.slices.tasks import Unscheduled
from pactive_core.model.state import State

ANSWER_CHARACTERS = 16 * 1024
REPLY_TRIES = 10
"""They span about four hours."""
_FIRST_WAIT_SECONDS = 30


def pass_on(change: Change, run: Run, status: Status, reason: str | None) -> None:
    """For a run that is about to close."""
    if run.trigger.sender:
        _tell_sender(change, run, status, reason)
        _end_follow_up(change, run)
    elif status == "ok" and not run.passed_on:
        _owe_reply(change, run)


def _tell_sender(change: Change, run: Run, status: Status, reason: str | None) -> None:
    state, sender = change.state, run.trigger.sender
    if sender is None or sender.assistant_id not in state.assistants or run.passed_on:
        return
    name, text = state.name_of(run.assistant_id), ""
    if status == "ok" and run.answer:
        about = f"the answer of {name} to your message {run.id}"
        text = run.answer.text[:ANSWER_CHARACTERS]
        if run.answer.file or text != run.answer.text:
            about = f"the start of {about} (`pactive runs show {run.id}` has it all)"
    elif status == "noop":
        about = f"{name} had nothing to say to your message {run.id}"
    else:
        ending = f"{status} ({reason})" if reason and reason.replace("-", "").isalnum() else status
        about = f"Your message {run.id} to {name} will get no answer: it closed as {ending}"
    change.record(
        NoteLeft,
        note_id=change.new_id("n"),
        assistant_id=sender.assistant_id,
        room=run.trigger.room,
        about=about,
        text=text,
        answer_of=run.id,
        session_id=sender.session_id,
    )


def _end_follow_up(change: Change, message: Run) -> None:
    state = change.state
    if task := state.tasks.get(state.follow_ups.get(message.id, "")):
        change.record(Unscheduled, task_id=task.id, assistant_id=task.assistant_id)
        if (run := state.runs.get(task.run_id or "")) and run.phase == "waiting":
            change.step(run, Outcome, status="cancelled", reason="answered")


def _owe_reply(change: Change, run: Run) -> None:
    room = run.trigger.room
    source = room and change.state.sources.get(room.source_id)
    if not (room and source and source.spec.reply and run.is_for_posting):
        return
    if change.state.as_it_is_now(room) != room:  # It was written for the owner.
        return
    if run.heard or source.spec.assistant_id == run.assistant_id:
        last = run.heard[-1] if run.heard else None
        change.record(
            ReplyOwed,
            source_id=source.id,
            answer_of=run.id,
            assistant_id=run.assistant_id,
            room=room.name,
            event_id=last.id if last else None,
            sender=last.sender if last else None,
        )


def next_replies(state: State, source: Source) -> Iterator[Reply]:
    """The first of each room, so that a room gets its replies in order. A pause holds them."""
    first: dict[str, Reply] = {}
    for reply in () if state.paused or source.spec.paused else source.replies.values():
        first.setdefault(reply.owed.room, reply)
    for reply in first.values():
        assistant = state.assistants.get(reply.owed.assistant_id)
        if not (assistant and assistant.paused):
            yield reply


def due_at(reply: Reply, now: datetime) -> datetime:
    if reply.sending or reply.failed_at is None or reply.failed_at > now:
        return now
    return reply.failed_at + back_off(_FIRST_WAIT_SECONDS, reply.failures)


def reply_times(state: State, now: datetime) -> Iterator[datetime]:
    replies = (reply for source in state.sources.values() for reply in next_replies(state, source))
    return (due_at(reply, now) for reply in replies)


def begin_reply(change: Change, source: Source) -> ReplyOwed | None:
    """For when no process is replying for this source. One that was has died in the middle."""
    for reply in [reply for reply in source.replies.values() if reply.sending]:
        end_reply(change, reply.owed, "unknown", "its process ended while the command ran")
    for reply in next_replies(change.state, source):
        if due_at(reply, change.now) <= change.now:
            change.record(Replying, **_ids(reply.owed))
            return reply.owed
    return None


def end_reply(
    change: Change,
    owed: ReplyOwed,
    status: Literal["sent", "failed", "unknown"],
    detail: str | None,
) -> None:
    """Only a reply that has failed for certain is tried again."""
    source = change.state.sources.get(owed.source_id)
    if reply := source and source.replies.get(owed.answer_of):
        retry = status == "failed" and reply.failures + 1 < REPLY_TRIES
        change.record(Replied, status=status, detail=detail, retry=retry, **_ids(owed))


def _ids(owed: ReplyOwed) -> dict[str, Any]:
    return {name: getattr(owed, name) for name in ("source_id", "answer_of", "assistant_id")}
