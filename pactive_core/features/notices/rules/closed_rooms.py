"""Says which rooms get no notices, or would get none without a source, and what happens then."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pactive_core.features.notices.events import (
    notices_of,
    notify_command,
    own_room,
    rooms_in_order,
)
from pactive_core.features.notices.rules import posts
from pactive_core.model.events.provenance import Room
from pactive_core.model.explain.views import Finding
from pactive_core.model.state import State
from pactive_core.model.tasks.rooms import typed_room, why_closed
from pactive_core.model.text.limits import command_line, counted, first_few

_NAMED = 3


class _Use(NamedTuple):
    """A room, and where its notices go while its source posts none. None is nowhere."""

    room: Room
    instead: str | None


def room_findings(state: State) -> Iterator[Finding]:
    """Yield a finding for each room in use that is closed, and for the notices that wait."""
    for use, users in _uses(state).items():
        if why := why_closed(state, use.room):
            detail = f"{why}, so {_consequence(state, use, users)}"
            detail = f"nothing is posted in {typed_room(state, use.room)}: {detail}"
            yield Finding("warn", "room-closed", detail, _remedy(state, use.room))
    waiting = Counter(
        (room, why)
        for notice in posts.stranded(state)
        for room in posts.rooms_for(state, notice.raised)[:1]
        if (why := posts.why_held(state, room, notice.raised.assistant_id))
    )
    for (room, why), number in waiting.items():
        detail = f"{counted(number, 'notice')} did not go to {typed_room(state, room)}, since {why}"
        yield Finding("fail", "notices-waiting", detail, _remedy(state, room))


def without_source(state: State, source_id: str, *, only_closed: bool = False) -> Iterator[str]:
    """Yield, for each room of a source that gets notices, what becomes of them without it."""
    for use, users in _uses(state).items():
        if use.room.source_id == source_id and (why_closed(state, use.room) or not only_closed):
            room = typed_room(state, use.room)
            yield f"with nothing posted in {room}, {_consequence(state, use, users)}"


def _uses(state: State) -> dict[_Use, list[str]]:
    """Return the rooms that get notices, each with whose they are."""
    uses: dict[_Use, list[str]] = {}
    for owner, room in notices_of(state).rooms.items():
        whose = state.name_of(owner) or "all assistants"
        uses.setdefault(_use(state, owner, room), []).append(whose)
    for task in state.tasks.values():
        if task.spec.to and (own := own_room(task.spec)):
            whose = f"the task {task.spec.name or task.id}"
            uses.setdefault(_use(state, task.assistant_id, own), []).append(whose)
    return uses


def _use(state: State, assistant_id: str, room: Room) -> _Use:
    for other in rooms_in_order(state, assistant_id):
        if other.source_id != room.source_id and not why_closed(state, other):
            return _Use(room, typed_room(state, other))
    return _Use(room, "the notify command" if notify_command(state, assistant_id) else None)


def _consequence(state: State, use: _Use, users: list[str]) -> str:
    fate = f"go to {use.instead}" if use.instead else "wait, as there is no notify command"
    return f"the answers and alerts of {first_few(users, _NAMED)} {fate}"


def _remedy(state: State, room: Room) -> str:
    source = state.source_of(room)
    if source and source.paused:
        return command_line("source", "resume", source.name, "--confirm")
    if source:
        return command_line("source", "show", source.name)
    return command_line("notify", "set", "--help")
