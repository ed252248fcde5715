"""What an assistant keeps from run to run. The state holds only the latest of each."""

from typing import TYPE_CHECKING

from msgspec import Struct

from pactive_core.model.events.assistants import AssistantEvent

if TYPE_CHECKING:
    from pactive_core.model.state import State

OWNER = "owner"
"""The scope of what the owner's own turns are told. The others are a peer's or a room's thread."""
WHOLE = "assistant"
"""The thread of an assistant as a whole."""
FOCUS = "focus"

_CONVERSATIONS_KEPT = 1000


class Memory(Struct, array_like=True):
    scopes: dict[str, dict[str, "MemoryNoted"]] = {}
    """By scope, then by slug, the newest last."""
    summaries: dict[str, "SummarySet | FocusSet"] = {}
    """By thread."""
    memos: dict[str, str] = {}
    """By thread: what the target wants back for a room's own conversation."""

    def drop(self, prefix: str) -> None:
        for kept in self.scopes, self.summaries, self.memos:
            for thread in [thread for thread in kept if thread.startswith(prefix)]:
                del kept[thread]

    def keep_memo(self, thread: str, memo: str) -> None:
        self.memos.pop(thread, None)
        self.memos[thread] = memo
        if len(self.memos) > _CONVERSATIONS_KEPT:
            del self.memos[next(iter(self.memos))]


class MemoryNoted(AssistantEvent, frozen=True, kw_only=True):
    """It takes the place of the note with its slug, and of those that it `supersedes`."""

    slug: str
    text: str
    scope: str = OWNER
    tags: tuple[str, ...] = ()
    source: str | None = None
    confidence: float | None = None
    rev: int = 1
    supersedes: tuple[str, ...] = ()

    def apply(self, state: "State") -> None:
        notes = state.memory_to_change(self.assistant_id).scopes.setdefault(self.scope, {})
        for slug in (self.slug, *self.supersedes):
            notes.pop(slug, None)
        notes[self.slug] = self


class MemoryForgotten(AssistantEvent, frozen=True, kw_only=True):
    slug: str
    scope: str = OWNER

    def apply(self, state: "State") -> None:
        del state.memory_to_change(self.assistant_id).scopes[self.scope][self.slug]


class NothingToSave(AssistantEvent, frozen=True, kw_only=True):
    """Tells a turn that had nothing worth keeping from one that never looked."""

    scope: str = OWNER
    text: str = ""


class SummarySet(AssistantEvent, frozen=True, kw_only=True):
    thread: str
    text: str
    title: str | None = None
    rev: int
    covers: int
    """The `seq` up to which it tells of its thread."""

    def apply(self, state: "State") -> None:
        state.memory_to_change(self.assistant_id).summaries[self.thread] = self


class FocusSet(SummarySet, frozen=True, kw_only=True):
    """The paragraph that deciders read, which is kept as a summary is."""
