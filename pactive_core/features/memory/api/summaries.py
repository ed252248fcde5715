"""`Pactive.summaries` and `Pactive.focus`: texts that are replaced whole, with a history."""

from datetime import datetime
from itertools import islice

from pactive_core.features.memory.events import SummarySet, focus_thread, memory_of
from pactive_core.features.memory.rules import edit, threads
from pactive_core.ledger.store import Store
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import checked_number
from pactive_core.runtime.api.arguments import AssistantRef, id_of
from pactive_core.runtime.context import Api, Context


class Summary(View, frozen=True):
    """One revision of a thread's summary, or of the focus."""

    assistant_id: str
    assistant: str
    thread: str
    rev: int = 0
    """0 until the first is written."""
    title: str | None = None
    text: str = ""
    covers: int | None = None
    at: datetime | None = None
    by: str | None = None
    """`person`, `agent`, or the run whose turn wrote it."""
    warnings: tuple[str, ...] = ()


class Summaries(Api):
    """Keeps one summary for each thread.

    A `thread` is `assistant`, `folder:/PATH`, or one that `Threads` lists. The default is the
    project of the caller's session, and otherwise `assistant`.
    """

    def show(self, *, thread: str | None = None, assistant: AssistantRef | None = None) -> Summary:
        with self._store.read() as (state, _):
            return _current(state, *self._to_read(state, id_of(assistant), thread))

    def set(
        self,
        text: str,
        *,
        thread: str | None = None,
        title: str | None = None,
        covers: int | None = None,
        if_rev: int | None = None,
        assistant: AssistantRef | None = None,
    ) -> Summary:
        """Replace a summary, unless `if_rev` is out of date. By default it `covers` all so far."""

        def decide(change: Change) -> Summary:
            state = change.state
            permissions.require_allowed(state, change.actor, "memory")
            owner = self._context.assignee(change, id_of(assistant))
            edit.refuse_secret_path(change, thread)
            key = threads.thread_named(state, change.actor, thread, owner, self._context.task_ref)
            return _view(state, edit.set_summary(change, owner, key, text, title, covers, if_rev))

        return self._context.change(decide)

    def log(
        self, *, thread: str | None = None, assistant: AssistantRef | None = None, limit: int = 20
    ) -> list[Summary]:
        """List a summary's revisions, newest first."""
        with self._store.read() as (state, _):
            return _log(self._store, state, *self._to_read(state, id_of(assistant), thread), limit)

    def _to_read(self, state: State, assistant: str | None, thread: str | None) -> tuple[str, str]:
        owner = self._context.assistant_id(state, assistant)
        actor = self._context.actor_in(state)
        return owner, threads.thread_named(state, actor, thread, owner, self._context.task_ref)


class Focus(Api):
    """The paragraph by which deciders judge what matters to an assistant.

    A `room`, given as `SOURCE/ROOM`, can have its own, which stands in for the assistant's there.
    A turn that outside text woke reaches only that of its room.
    """

    def show(self, *, room: str | None = None, assistant: AssistantRef | None = None) -> Summary:
        with self._store.read() as (state, _):
            return _current(state, *self._to_read(state, assistant, room))

    def set(
        self,
        text: str,
        *,
        room: str | None = None,
        if_rev: int | None = None,
        assistant: AssistantRef | None = None,
    ) -> Summary:
        """Replace a focus, unless `if_rev` is out of date."""

        def decide(change: Change) -> Summary:
            where = self._to_write(change, assistant, room)
            return _view(change.state, edit.set_summary(change, *where, text, if_rev=if_rev))

        return self._context.change(decide)

    def unset(
        self,
        *,
        room: str | None = None,
        if_rev: int | None = None,
        assistant: AssistantRef | None = None,
    ) -> Summary:
        """Remove a focus. A room then has the assistant's again."""

        def decide(change: Change) -> Summary:
            edit.clear_focus(change, *(where := self._to_write(change, assistant, room)), if_rev)
            return _current(change.state, *where)

        return self._context.change(decide)

    def log(
        self, *, room: str | None = None, assistant: AssistantRef | None = None, limit: int = 20
    ) -> list[Summary]:
        with self._store.read() as (state, _):
            return _log(self._store, state, *self._to_read(state, assistant, room), limit)

    def _to_read(
        self, state: State, assistant: AssistantRef | None, room: str | None
    ) -> tuple[str, str]:
        ref, thread = self._named(state, assistant, room)
        return self._context.assistant_id(state, ref), thread

    def _to_write(
        self, change: Change, assistant: AssistantRef | None, room: str | None
    ) -> tuple[str, str]:
        ref, thread = self._named(change.state, assistant, room)
        if room:
            change.mask.refuse_secret(room, "room")
        return self._context.assignee(change, ref), thread

    def _named(
        self, state: State, assistant: AssistantRef | None, text: str | None
    ) -> tuple[str | None, str]:
        """Return the assistant, which by default is that of the room's source, and the thread."""
        permissions.require_allowed(state, actor := self._context.actor_in(state), "focus")
        source = state.source_of(room := threads.room_named(state, actor, text))
        if source and is_unnamed(self._context, assistant):
            return source.assistant_id, focus_thread(room)
        return id_of(assistant), focus_thread(room)


def is_unnamed(context: Context, assistant: AssistantRef | None) -> bool:
    """Return whether a person names no assistant, either in the call or in the environment."""
    is_named = assistant is not None or context.variable("PACTIVE_ASSISTANT")
    return context.actor.kind == "person" and not is_named


def _current(state: State, assistant_id: str, thread: str) -> Summary:
    if found := memory_of(state, assistant_id).summaries.get(thread):
        return _view(state, found)
    return Summary(assistant_id, state.name_of(assistant_id), threads.shown(state, thread))


def _log(store: Store, state: State, assistant_id: str, thread: str, limit: int) -> list[Summary]:
    revisions = _current(state, assistant_id, thread).rev
    most = min(checked_number(limit, "--limit", 0, 10**9), revisions)
    found = store.history.find(SummarySet, SummarySet.key(assistant_id, thread))
    return [_view(state, event) for event in islice(found, most)]


def _view(state: State, event: SummarySet) -> Summary:
    name, thread = state.name_of(event.assistant_id), threads.shown(state, event.thread)
    fields = event.rev, event.title, event.text, event.covers, event.at, event.author
    return Summary(event.assistant_id, name, thread, *fields)
