"""Chooses the room for a notice, hands it to that room's source, and takes it back if need be.

A notice goes to the first of these that can take it: its task's room, the notify room, the notify
command. If none can, it waits.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from pactive_core.features.inbox.events import Reply, sources_of
from pactive_core.features.inbox.rules import replies
from pactive_core.features.notices.events import (
    Notice,
    Noticed,
    notices_of,
    notify_command,
    own_room,
    rooms_in_order,
)
from pactive_core.features.notices.rules.notices import give_up, next_in_line
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room
from pactive_core.model.state import State
from pactive_core.model.tasks.rooms import typed_room, why_closed
from pactive_core.model.time.durations import MINUTE

LONGEST_AT_SOURCE = 10 * MINUTE
"""How long a source has to post a notice that could also go elsewhere."""
MOST_WAITING = 100
"""How many notices wait for rooms that are closed. Older ones are given up."""


class Route(NamedTuple):
    room: Room | None
    """The first room that can take the notice now."""
    detour: str
    """A sentence on the first choice, if that is passed over."""


def rooms_for(state: State, raised: Noticed) -> list[Room]:
    """Return a notice's rooms in order. While its task lives, it follows that task's `--to`."""
    task = state.tasks.get(raised.about_task_id or "")
    own = own_room(task.spec) if task else raised.room
    return [*rooms_in_order(state, raised.assistant_id, own)]


def why_held(state: State, room: Room, assistant_id: str) -> str | None:
    """Say why the room's source would not post an assistant's notice now, if it would not."""
    if why := why_closed(state, room):
        return why
    if state.paused:
        return "everything is paused"
    assistant = state.assistants.get(assistant_id)
    return f"{assistant.name} is paused" if assistant and assistant.paused else None


def route_of(state: State, notice: Notice, *, without: Room | None = None) -> Route:
    detour = ""
    for room in rooms_for(state, notice.raised):
        why = why_held(state, room, notice.raised.assistant_id)
        if why is None and room != without and room not in notice.tried:
            return Route(room, detour)
        why = why or "its source did not post it"
        detour = detour or f"This was for {typed_room(state, room)}, but {why}."
    return Route(None, detour)


def hand_over(change: Change, workspaces: Mapping[str, str]) -> None:
    """Give each notice that is next in line to its room's source. Give up those with no hope.

    `workspaces` has, by run id, what runs have left in their worktrees, in words. A notice whose
    run is not among them stays.
    """
    state = change.state
    while lost := [notice for notice in next_in_line(state) if _is_lost(state, notice)]:
        for notice in lost:
            fate = "may have been posted" if notice.may_be_posted else "was posted in no room"
            give_up(change, notice.raised, f"it {fate}", maybe_sent=notice.may_be_posted)
    for notice in [each for each in next_in_line(state) if not each.sending]:
        raised, (room, detour) = notice.raised, route_of(state, notice)
        if room and (raised.run_id is None or raised.run_id in workspaces):
            replies.post(
                change,
                room,
                raised.assistant_id,
                _text_for_room(raised),
                kind="notice",
                post_id=raised.notice_id,
                answer_of=raised.answer_of,
                footer="\n\n".join(filter(None, (workspaces.get(raised.run_id or ""), detour))),
            )
    for notice in stranded(state)[:-MOST_WAITING]:
        give_up(change, notice.raised, f"{MOST_WAITING} newer notices wait for a room")


def awaited_workspaces(state: State) -> list[str]:
    """Return the ids of the runs whose `workspaces` `hand_over` needs."""
    with_worktree = (notice for notice in next_in_line(state) if notice.raised.run_id)
    return [each.raised.run_id or "" for each in with_worktree if route_of(state, each).room]


def take_back(change: Change) -> None:
    """Take back each notice that its source is slow to post, if it has somewhere else to go."""
    for reply, at in list(_deadlines(change.state, change.now)):
        if at <= change.now:
            replies.give_up(change, reply, "it was not posted in time, and went elsewhere")


def wake_times(state: State, now: datetime) -> Iterator[datetime]:
    """Yield when each notice is next to be sent, handed over, taken back or given up."""
    for notice in next_in_line(state):
        if route_of(state, notice).room or _is_lost(state, notice):
            yield now
            continue
        command = notify_command(state, notice.raised.assistant_id)
        if command and state.machines.is_ours(command):
            yield notice.due_at(now)
    yield from (max(now, at) for _, at in _deadlines(state, now))


def stranded(state: State) -> list[Notice]:
    """Return the notices that wait for a room, since no notify command stands in for it."""
    return [
        notice
        for notice in notices_of(state).pending.values()
        if not (notify_command(state, notice.raised.assistant_id) or route_of(state, notice).room)
    ]


def _is_lost(state: State, notice: Notice) -> bool:
    if notice.may_be_posted:
        return True
    if notify_command(state, notice.raised.assistant_id):
        return False
    return all(room in notice.tried for room in rooms_for(state, notice.raised))


def _deadlines(state: State, now: datetime) -> Iterator[tuple[Reply, datetime]]:
    """Yield each notice's post that may be taken back, with the time for that."""
    for notice, reply in _at_sources(state):
        owed, room = reply.owed, Room(reply.owed.source_id, reply.owed.room)
        elsewhere = (
            notify_command(state, owed.assistant_id) or route_of(state, notice, without=room).room
        )
        if elsewhere and not reply.may_be_posted:
            is_chosen = room in rooms_for(state, notice.raised)
            is_due = not is_chosen or why_held(state, room, owed.assistant_id) or owed.at > now
            yield reply, now if is_due else owed.at + LONGEST_AT_SOURCE


def _at_sources(state: State) -> Iterator[tuple[Notice, Reply]]:
    for key, notice in notices_of(state).posting.items():
        yield from (
            (notice, s.replies[key]) for s in sources_of(state).values() if key in s.replies
        )


def _text_for_room(raised: Noticed) -> str:
    """Return a notice's text for a phone. A reply's quote of the first line names the run."""
    text = raised.text.replace(f" ({raised.about_task_id})", "", 1)
    return f"{text} {raised.answer_of}" if raised.answer_of else text
