"""`Pactive.memory`: an assistant's notes."""

import builtins
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from pactive_core.errors import AmbiguousName, InvalidValue, NotFound
from pactive_core.features.memory import events
from pactive_core.features.memory.events import (
    FOLDER,
    OWNER,
    MemoryEvent,
    MemoryNoted,
    NothingToSave,
    memory_of,
)
from pactive_core.features.memory.rules import edit, threads
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import several, visible
from pactive_core.runtime.api.arguments import AssistantRef, id_of
from pactive_core.runtime.context import Api

NoteState = Literal["live", "superseded", "forgotten", "nothing-to-save"]


class MemoryNote(View, frozen=True, kw_only=True):
    """One version of a note, or a record that there was nothing to save."""

    slug: str | None = None
    assistant_id: str
    assistant: str
    scope: str
    state: NoteState
    text: str
    tags: tuple[str, ...] = ()
    source: str | None = None
    confidence: float | None = None
    rev: int = 0
    supersedes: tuple[str, ...] = ()
    superseded_by: str | None = None
    at: datetime
    earlier: "tuple[MemoryNote, ...]" = ()
    """From `show`: what it superseded, newest first."""
    warnings: tuple[str, ...] = ()


class Memory(Api):
    """Keeps an assistant's notes.

    A `scope` is `owner`, `folder:/PATH`, `peer:ASSISTANT` or `room:SOURCE/ROOM`. The default is
    the project of the caller's session, and otherwise `owner`.
    Without `assistant`, a call is for the caller's own, else `$PACTIVE_ASSISTANT`, else `default`.
    """

    def note(
        self,
        text: str,
        *,
        slug: str | None = None,
        tags: Iterable[str] | None = None,
        source: str | None = None,
        confidence: float | None = None,
        scope: str | None = None,
        supersedes: Iterable[str] = (),
        assistant: AssistantRef | None = None,
    ) -> MemoryNote:
        """Save a note. An existing `slug` makes it a correction, and the old version is kept."""
        words = None if tags is None else several(tags)
        details = slug, words, source, confidence, several(supersedes)

        def decide(change: Change) -> MemoryNote:
            owner, key = self._to_write(change, assistant, scope)
            return _view(change.state, edit.note(change, owner, key, text, *details))

        return self._context.change(decide)

    def nothing_to_save(
        self,
        why: str | None = None,
        *,
        scope: str | None = None,
        assistant: AssistantRef | None = None,
    ) -> MemoryNote:
        """Record that the assistant looked for something to remember, and found nothing."""

        def decide(change: Change) -> MemoryNote:
            where = self._to_write(change, assistant, scope)
            return _view(change.state, edit.nothing_to_save(change, *where, why))

        return self._context.change(decide)

    def forget(
        self, slug: str, *, scope: str | None = None, assistant: AssistantRef | None = None
    ) -> MemoryNote:
        """Leave a note out of all later prompts. The ledger still has its text."""

        def decide(change: Change) -> MemoryNote:
            owner, _ = self._to_write(change, assistant, scope)
            only = self._to_read(change.state, assistant, scope)[1]
            gone = edit.forget(
                change, owner, only or self._scope_with(change.state, owner, slug), slug
            )
            return _view(change.state, gone, "forgotten")

        return self._context.change(decide)

    def consolidate(
        self,
        slugs: Iterable[str] = (),
        *,
        into: str | None = None,
        text: str | None = None,
        scope: str | None = None,
        assistant: AssistantRef | None = None,
    ) -> builtins.list[MemoryNote]:
        """Merge those notes into one. With no slugs, merge the notes that say the same."""
        slugs = several(slugs)
        if (into or text) and not slugs:
            raise InvalidValue("--into and --text need the slugs of the notes to merge")

        def decide(change: Change) -> builtins.list[MemoryNote]:
            state, where = change.state, self._to_write(change, assistant, scope)
            if slugs and scope is None and where[1].startswith(FOLDER):
                where = where[0], self._scope_with(state, where[0], slugs[0])
            groups = [[edit.note_named(state, *where, slug) for slug in slugs]]
            if not slugs:
                groups = edit.duplicates(self._live(state, *self._to_read(state, assistant, scope)))
            merged = [edit.merge(change, group, into, text) for group in groups]
            return [replace(_view(state, each), warnings=change.warnings) for each in merged]

        return self._context.change(decide)

    def list(
        self,
        *,
        tag: str | None = None,
        scope: str | None = None,
        all: bool = False,
        assistant: AssistantRef | None = None,
    ) -> builtins.list[MemoryNote]:
        """List the live notes, newest first. With `all`, list every entry that was ever made."""
        with self._store.read() as (state, _):
            where = self._to_read(state, assistant, scope)
            live = (_view(state, note) for note in self._live(state, *where))
            notes = self._ever(state, *where) if all else live
            return [note for note in notes if tag is None or edit.slug_of(tag) in note.tags]

    def show(
        self, slug: str, *, scope: str | None = None, assistant: AssistantRef | None = None
    ) -> MemoryNote:
        """Return a note, even a superseded one, with its earlier versions."""
        with self._store.read() as (state, _):
            owner, only = self._to_read(state, assistant, scope)
            only, key = only or self._scope_with(state, owner, slug), edit.slug_of(slug)
            live = memory_of(state, owner).scopes.get(only, {}).get(key)
            if live and live.rev == 1 and not live.supersedes:
                return _view(state, live)
            found = [*_lineage(self._ever(state, owner, only), key)]
            if not found or found[0].state == "forgotten":
                edit.note_named(state, owner, only, slug)
                raise NotFound(f"the ledger no longer has the note {slug!r}")
            return replace(found[0], earlier=tuple(found[1:]))

    def _to_write(
        self, change: Change, assistant: AssistantRef | None, scope: str | None
    ) -> tuple[str, str]:
        permissions.require_allowed(change.state, change.actor, "memory")
        owner = self._context.assignee(change, id_of(assistant))
        edit.refuse_secret_path(change, scope)
        return owner, threads.scope_named(change.state, change.actor, scope)

    def _to_read(
        self, state: State, assistant: AssistantRef | None, scope: str | None
    ) -> tuple[str, str | None]:
        """Return the assistant's id, and the one scope to look in, or None for all."""
        actor = self._context.actor_in(state)
        only = threads.scope_named(state, actor, scope)
        is_narrow = scope is not None or permissions.confined_to(actor)
        return self._context.assistant_id(state, id_of(assistant)), only if is_narrow else None

    def _ever(self, state: State, assistant_id: str, scope: str | None) -> Iterator[MemoryNote]:
        scopes = memory_of(state, assistant_id).scopes
        ends: dict[tuple[str, str], tuple[NoteState, str | None]] = {}
        for event in self._store.history.find(MemoryEvent, MemoryEvent.key(assistant_id, scope)):
            if isinstance(event, events.MemoryForgotten):
                ends[event.scope, event.slug] = "forgotten", None
            elif isinstance(event, NothingToSave):
                yield _view(state, event)
            elif isinstance(event, MemoryNoted):
                is_live = event.slug in scopes.get(event.scope, {})
                last: NoteState = "live" if is_live else "forgotten"
                yield _view(state, event, *ends.get((event.scope, event.slug), (last, None)))
                for slug in (event.slug, *event.supersedes):
                    ends[event.scope, slug] = "superseded", event.slug

    def _live(self, state: State, assistant_id: str, scope: str | None) -> Sequence[MemoryNoted]:
        scopes = memory_of(state, assistant_id).scopes
        keys = [scope] if scope else self._scopes_in_sight(state, assistant_id)
        notes = (note for key in keys for note in scopes.get(key, {}).values())
        return sorted(notes, key=lambda note: -note.seq)

    def _scope_with(self, state: State, assistant_id: str, slug: str) -> str:
        """Return the scope that has such a note. Of several, the caller's own or the owner's."""
        scopes, key = memory_of(state, assistant_id).scopes, edit.slug_of(slug)
        having = [
            each for each in self._scopes_in_sight(state, assistant_id) if key in scopes[each]
        ]
        own = threads.scope_named(state, self._context.actor_in(state), None)
        found = [each for each in (own, OWNER) if each in having][:1] or having or [own]
        if found[1:]:
            names = ", ".join(visible(threads.shown(state, each)) for each in found[:10])
            raise AmbiguousName(
                f"several scopes have a note {slug!r}", f"Give one of them: {names}"
            )
        return found[0]

    def _scopes_in_sight(self, state: State, assistant_id: str) -> builtins.list[str]:
        actor, scopes = self._context.actor_in(state), memory_of(state, assistant_id).scopes
        return [each for each in scopes if threads.is_in_sight(state, actor, each)]


def _lineage(newest_first: Iterator[MemoryNote], slug: str) -> Iterator[MemoryNote]:
    """Yield a note and all that it superseded, reading no further back than needed."""
    wanted = {slug}
    for note in newest_first:
        if note.slug in wanted:
            yield note
            wanted = (wanted - {note.slug} if note.rev == 1 else wanted) | {*note.supersedes}
            if not wanted:
                return


def _view(
    state: State,
    event: MemoryNoted | NothingToSave,
    now: NoteState = "live",
    superseded_by: str | None = None,
) -> MemoryNote:
    view = MemoryNote(
        assistant_id=event.assistant_id,
        assistant=state.name_of(event.assistant_id),
        scope=threads.shown(state, event.scope),
        state="nothing-to-save",
        text=event.text,
        source=event.author,
        at=event.at,
    )
    if isinstance(event, NothingToSave):
        return view
    own = {key: getattr(event, key) for key in ("slug", "tags", "confidence", "rev", "supersedes")}
    own["source"] = event.source or event.author
    return replace(view, state=now, superseded_by=superseded_by, **own)
