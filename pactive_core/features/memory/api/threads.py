"""`Pactive.threads`: lists an assistant's rooms, peers and tasks, and what was said in each."""

import builtins
from bisect import insort
from collections.abc import Iterable, Iterator
from datetime import datetime
from heapq import nlargest, nsmallest
from itertools import islice, takewhile
from operator import attrgetter

from pactive_core.errors import InvalidValue
from pactive_core.features.inbox.events import ReplyOwed
from pactive_core.features.memory.api.summaries import is_unnamed
from pactive_core.features.memory.events import WHOLE, memory_of
from pactive_core.features.memory.rules import threads
from pactive_core.features.memory.rules.entries import Entry, ThreadEntry
from pactive_core.features.memory.rules.exchanges import Exchange, Thread, projects_in
from pactive_core.model.access import permissions, projects
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.base import Event
from pactive_core.model.events.provenance import Room, peer_thread, thread_key
from pactive_core.model.events.runs import Triggered
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import checked_number
from pactive_core.runtime.api.arguments import AssistantRef, id_of
from pactive_core.runtime.context import Api

MOST_COUNTED = 100
_WITH_HISTORY = "room:", "peer:", "person:", "task:"
_FORMS = "Give room:SOURCE/ROOM, peer:ASSISTANT[/NAME], person:NAME or task:TASK."
_ALL_POSTS = ReplyOwed.key_of_room(Room("", "")).removesuffix("/")


class ThreadView(View, frozen=True):
    """A room, a peer or a task of an assistant."""

    assistant_id: str
    assistant: str
    thread: str
    last_at: datetime
    title: str | None
    """Its summary's title, or its task's name."""
    rev: int
    covers: int | None
    """Its summary's revision, and the last line of the ledger that this covers."""
    uncovered: int
    """How many entries come after that line, counted up to 100."""


class ThreadHistory(View, frozen=True):
    """A part of what was said in a thread."""

    assistant_id: str
    assistant: str
    thread: str
    covers: int | None
    """The last line of the ledger that the thread's summary covers."""
    entries: tuple[ThreadEntry, ...]
    """Oldest first."""
    has_more: bool
    """Whether there are later entries, or without `after`, earlier ones."""


class Threads(Api):
    """Shows what was said in rooms, with peers and by tasks.

    A `thread` is `room:SOURCE/ROOM`, `peer:ASSISTANT`, `peer:ASSISTANT/NAME`, `person:NAME`,
    `task:TASK`, or in a turn `this`. A turn that outside text woke sees only what its room has.
    """

    def list(
        self, *, assistant: AssistantRef | None = None, limit: int = 20
    ) -> builtins.list[ThreadView]:
        """List the threads, the latest first. A person who names no assistant gets those of all."""
        limit = checked_number(limit, "--limit", 0, 10**9)
        with self._store.read() as (state, _):
            everyone = is_unnamed(self._context, assistant)
            ids = [*state.assistants] if everyone else [self._own(state, assistant)]
            found: dict[tuple[str, str], datetime] = {}
            for owner, key, at in self._activity(state, ids):
                if owner in ids and self._is_listed(state, key):
                    found[owner, key] = max(at, found.get((owner, key), at))
            latest = nlargest(limit, found, key=found.__getitem__)
            return [self._view(state, *each, found[each]) for each in latest]

    def history(
        self,
        thread: str,
        *,
        after: int | None = None,
        limit: int = 20,
        assistant: AssistantRef | None = None,
    ) -> ThreadHistory:
        """Return a thread's last entries, or the first ones `after` a line of the ledger."""
        limit = checked_number(limit, "--limit", 0, 10**9)
        with self._store.read() as (state, _):
            owner, key = self._named(state, thread, assistant)
            if after is None:
                found = _newest(self._exchanges(state, owner, key, 0), limit + 1)
                part = found[:limit][::-1]
            else:
                after = checked_number(after, "--after", 0, 10**12)
                later = _entries_in(self._exchanges(state, owner, key, after))
                found = nsmallest(limit + 1, later, attrgetter("seq"))
                part = found[:limit]
            summary, read = memory_of(state, owner).summaries.get(key), self._store.storage
            return ThreadHistory(
                owner,
                state.name_of(owner),
                threads.shown(state, key),
                summary.covers if summary else None,
                tuple(each.view(each.file and read.read_answer(each.file)) for each in part),
                has_more=len(found) > limit,
            )

    def _own(self, state: State, assistant: AssistantRef | None) -> str:
        return self._context.assistant_id(state, id_of(assistant))

    def _named(self, state: State, text: str, assistant: AssistantRef | None) -> tuple[str, str]:
        """Return the assistant and the thread. A task and a room tell whose they are."""
        actor, owner = self._context.actor_in(state), self._own(state, assistant)
        is_open, (kind, _, ref) = is_unnamed(self._context, assistant), text.partition(":")
        if kind.strip().lower() == "task" and ref and not permissions.confined_to(actor):
            ref, reach = self._context.task_ref(state, ref), self._context.reach(state)
            task_id, whose = self._store.history.task_ids(state, ref, owner, reach)
            if not is_open:
                threads.require_task_of(state, task_id, whose, owner)
            return whose, f"task:{task_id}"
        key = threads.named(state, actor, text, WHOLE, _FORMS)
        if not key.startswith(_WITH_HISTORY):
            raise InvalidValue(f"{text!r} has no history", _FORMS)
        source = state.source_of(threads.room_of(key))
        return (is_open and source and source.assistant_id) or owner, key

    def _activity(
        self, state: State, ids: builtins.list[str]
    ) -> Iterator[tuple[str, str, datetime]]:
        """Yield the assistant, the thread and the time of each thread's latest events."""
        one = "" if ids[1:] else "".join(ids)  # For several, all keys of the kind are read.
        starts = (key(one, "").rstrip() for key in (thread_key, NoteLeft.key_of_room))
        for event in self._store.history.newest_of_each(*starts, _ALL_POSTS):
            yield from (
                (owner, key, event.at) for owner, key in _threads_of(event) if owner and key
            )
        actor = self._context.actor_in(state)
        for task in projects.own_part(state, actor).tasks.values():
            run = state.runs.get(task.run_id or "")
            if last := run.trigger if run else task.last_result:
                yield task.assistant_id, f"task:{task.id}", last.at

    def _is_listed(self, state: State, key: str) -> bool:
        """Return whether the caller could name the thread."""
        reach = self._context.reach(state)
        if confined := permissions.confined_to(self._context.actor_in(state)):
            return key == confined.thread
        if room := threads.room_of(key):
            source = state.source_of(room)
            return bool(source and reach.reads(source.assistant_id))
        peer = threads.peer_of(key)
        return peer is None or (peer in state.assistants and reach.knows(peer))

    def _view(self, state: State, owner: str, key: str, last_at: datetime) -> ThreadView:
        summary = memory_of(state, owner).summaries.get(key)
        task = state.tasks.get(key.removeprefix("task:"))
        later = _entries_in(self._exchanges(state, owner, key, summary.covers if summary else 0))
        return ThreadView(
            owner,
            state.name_of(owner),
            threads.shown(state, key),
            last_at,
            (summary and summary.title) or (task.spec.name if task else None),
            summary.rev if summary else 0,
            summary.covers if summary else None,
            uncovered=sum(1 for _ in islice(later, MOST_COUNTED)),
        )

    def _exchanges(self, state: State, owner: str, key: str, after: int) -> Iterator[Exchange]:
        """Yield, newest first, the exchanges with what the caller may see after a line."""
        actor, history = self._context.actor_in(state), self._store.history
        is_confined, project = permissions.confined_to(actor), projects.project_of(state, actor)
        thread = Thread(state, history, owner, key)
        for each in takewhile(lambda each: each.seq > after, thread.exchanges(thread.all_runs())):
            if _is_in_project(each, owner, project):
                seen = (entry for entry in each.entries if entry.is_public or not is_confined)
                yield Exchange(each.seq, [entry for entry in seen if entry.seq > after])


def _newest(exchanges: Iterable[Exchange], count: int) -> list[Entry]:
    """Return the newest entries, newest first. It reads on only while there may be a newer one."""
    found: list[Entry] = []
    for each in exchanges:
        if len(found) >= count and found[count - 1].seq > each.seq:
            break
        for entry in each.entries:
            insort(found, entry, key=lambda entry: -entry.seq)
    return found[:count]


def _entries_in(exchanges: Iterable[Exchange]) -> Iterator[Entry]:
    return (entry for each in exchanges for entry in each.entries)


def _is_in_project(exchange: Exchange, owner: str, project: str | None) -> bool:
    """Return False for a message that only another project's session of the assistant had."""
    ends = projects_in(exchange.run[0]) if exchange.run and project else ()
    own = {place for assistant_id, place in ends if assistant_id == owner}
    return not own or project in own or own == {None}


def _threads_of(event: Event) -> Iterator[tuple[str | None, str | None]]:
    """Yield each assistant in whose thread the event is, with that thread."""
    if isinstance(event, ReplyOwed):
        yield event.assistant_id, Room(event.source_id, event.room).thread
    elif isinstance(event, Triggered | NoteLeft) and event.room:
        yield event.assistant_id, event.room.thread
    elif isinstance(event, Triggered) and (sender := event.sender):
        yield event.assistant_id, peer_thread(sender.assistant_id, sender.thread)
        yield sender.assistant_id, peer_thread(event.assistant_id, sender.thread)
