"""Queues the answers to be posted in rooms, and tracks each attempt. None is posted twice."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pactive_core.features.inbox import events
from pactive_core.features.inbox.events import (
    Reply,
    ReplyKind,
    ReplyOwed,
    ReplyStatus,
    Source,
    sources_of,
)
from pactive_core.model.change import Change
from pactive_core.model.events.outgoing import is_at_work_elsewhere
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.runs import Run
from pactive_core.model.state import State

MOST_TRIES = 10  # With their back-off, these span about four hours.


def before_outcome(change: Change, run: Run) -> None:
    """Queue the run's answer as a reply, if its room may still have it."""
    room = run.trigger.room
    source = change.state.source_of(room)
    if run.passed_on or not (room and source and change.state.posts_answer(room)):
        return
    was_for_an_owner = change.state.current_room(room) != room
    if was_for_an_owner or is_shut_out(change.state, run):
        return
    is_from_task = run.task_id and takes_task_answers(change.state, room, run.assistant_id)
    if run.heard or is_from_task or source.assistant_id == run.assistant_id:
        last = run.heard[-1] if run.heard else None
        change.record(
            ReplyOwed,
            source_id=source.id,
            answer_of=run.id,
            assistant_id=run.assistant_id,
            room=room.name,
            event_id=last.id if last else None,
            sender=last.sender if last else None,
            is_private=_is_private(change.state, room),
        )


def takes_task_answers(state: State, room: Room, assistant_id: str) -> bool:
    """Return whether the answers of an assistant's task are posted in the room that it came from.

    Once the source is bound elsewhere, only an owner's private room still gets them.
    """
    source = state.source_of(room)
    is_bound = source and source.assistant_id == assistant_id
    return state.posts_answer(room) and (is_bound or (room.owner and not room.shared))


def is_shut_out(state: State, run: Run) -> bool:
    """Return whether the run is from a removed owner's chat, in which they are no longer heard."""
    room = state.current_room(run.trigger.room)
    if not room or room.owner or not (source := sources_of(state).get(room.source_id)):
        return False
    sender = run.heard[-1].sender if run.heard else None
    return room.name in source.former_rooms and not source.spec.hears(room.name, sender)


def post(
    change: Change,
    room: Room,
    assistant_id: str,
    text: str,
    *,
    kind: ReplyKind = "status",
    post_id: str | None = None,
    **fields: str | None,
) -> bool:
    """Queue a text for a room, and return False if its source is gone or cannot post.

    `fields` are those of `ReplyOwed`, such as the run whose answer follows the text.
    """
    if not change.state.posts_answer(room):
        return False
    more: dict[str, Any] = {"kind": kind, "post_id": post_id or change.new_id("p"), **fields}
    more |= {"source_id": room.source_id, "is_private": _is_private(change.state, room)}
    change.record(ReplyOwed, room=room.name, assistant_id=assistant_id, text=text, **more)
    return True


def _is_private(state: State, room: Room) -> bool:
    """Return whether a text for the room is written in the belief that only an owner reads it."""
    source = sources_of(state)[room.source_id]
    is_theirs = room.name in source.spec.rooms_of_owners and room.name not in source.shared_rooms
    return source.spec.is_chat and not room.shared and (room.owner or is_theirs)


def next_in_line(state: State, source: Source) -> Iterator[Reply]:
    """Yield each room's oldest reply, so that a room gets them in order.

    A pause holds all but pactive's own words, by which an owner learns of it and lifts it.
    """
    if source.spec.paused or state.restored_at:
        return
    first: dict[str, Reply] = {}
    held_rooms = set[str]()
    for reply in source.replies.values():
        owed, assistant = reply.owed, state.assistants.get(reply.owed.assistant_id)
        if owed.is_private and owed.room in source.shared_rooms and not reply.sending:
            continue
        is_held = state.paused or (assistant and assistant.paused) or owed.room in held_rooms
        if is_held and owed.kind != "status":
            held_rooms.add(owed.room)
        else:
            first.setdefault(owed.room, reply)
    yield from first.values()


def wake_times(state: State, now: datetime) -> Iterator[datetime]:
    """Yield when the next reply of each room is due for its command."""
    for source in sources_of(state).values():
        if source.spec.reply and state.machines.is_ours(source.spec.reply):
            yield from (reply.due_at(now) for reply in next_in_line(state, source))


def begin_attempt(change: Change, source: Source) -> ReplyOwed | None:
    """Start the next reply by command. Only one process at a time may call this for a source.

    So a reply that this machine has left open is a dead process's, and is first closed as unknown.
    """
    for reply in list(source.replies.values()):
        if reply.sending and is_at_work_elsewhere(change.state, reply, change.now):
            continue
        if reply.sending:
            end_attempt(change, reply.owed, "unknown", "its process ended while the command ran")
        elif reply.may_be_posted:
            end_attempt(change, reply.owed, "unknown", "a channel had begun to post it")
    for reply in next_in_line(change.state, source):
        if not reply.sending and reply.due_at(change.now) <= change.now:
            change.record(events.Replying, **ids_of(reply.owed))
            return reply.owed
    return None


def end_attempt(change: Change, owed: ReplyOwed, status: ReplyStatus, detail: str | None) -> None:
    """Record how the reply command ended. Only a certain failure is tried again."""
    if reply := reply_for(change.state, owed):
        retry = status == "failed" and reply.failures + 1 < MOST_TRIES
        change.record(events.Replied, status=status, detail=detail, retry=retry, **ids_of(owed))


def give_up(change: Change, reply: Reply, detail: str) -> None:
    """End a reply with no further try: as failed, or as unknown if any of it may be in its room."""
    status: ReplyStatus = "unknown" if reply.may_be_posted else "failed"
    change.record(events.Replied, status=status, detail=detail, **ids_of(reply.owed))


def undo_attempt(owed: ReplyOwed, change: Change) -> None:
    """Let a reply be tried again if its attempt was recorded, though its command never started."""
    reply = reply_for(change.state, owed)
    if reply and reply.sending and change.state.machines.is_ours(reply):
        end_attempt(change, owed, "failed", "its command was not started")


def reply_for(state: State, owed: ReplyOwed) -> Reply | None:
    """Return the reply, unless it has ended or its source has gone."""
    source = sources_of(state).get(owed.source_id)
    return source.replies.get(owed.key) if source else None


def ids_of(owed: ReplyOwed) -> dict[str, Any]:
    """Return the fields by which an event names this reply."""
    names = "source_id", "answer_of", "post_id", "assistant_id"
    return {name: getattr(owed, name) for name in names}
