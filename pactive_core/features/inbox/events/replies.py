"""The texts that are owed to rooms, and each attempt to post one."""

from datetime import datetime
from typing import Literal

from pactive_core.features.inbox.events.base import SourceEvent, sources_of
from pactive_core.model.events.outgoing import Outgoing
from pactive_core.model.events.provenance import Room
from pactive_core.model.state import State

ReplyStatus = Literal["sent", "failed", "unknown"]
ReplyKind = Literal["answer", "notice", "status"]
"""A turn's answer for its own room; a task's answer or an alert; or a word of pactive's own."""

TEXT_ERASED = "its text was erased"
"""The detail of a reply that an erasure has ended, which is no fault of its source."""
POSTS_LOOKED_AT = 1000
"""How far back in a room a reply finds the post that it answers."""


class Reply(Outgoing):
    """A text that has not been posted whole. A channel posts a long one in parts."""

    owed: "ReplyOwed"
    part: int = 0
    """How many of its parts are done with."""
    unsure_since: datetime | None = None
    """When the first attempt began that may have posted it."""
    login_id: str | None = None
    """That of its last attempt."""
    loss: "Replied | None" = None
    """What became of the last part that failed, or that may not have been posted."""
    has_reached_room: bool = False
    """Whether one of the parts that are done with may be in its room."""

    @property
    def may_be_posted(self) -> bool:
        """Whether any of it may be in its room."""
        return bool(self.sending or self.has_reached_room or self.unsure_since)

    def end(self, state: State, status: ReplyStatus | Literal["dropped"]) -> None:
        """Take it off its source's queue, and tell the features what became of the whole text."""
        owed = self.owed
        del sources_of(state)[owed.source_id].replies[owed.key]
        if status != "sent" and self.may_be_posted:
            status = "unknown"
        for react in state.reactions.post_ended:
            react(state, owed.key, Room(owed.source_id, owed.room), status)


class ReplyEvent(SourceEvent, frozen=True, kw_only=True):
    assistant_id: str
    answer_of: str | None = None
    """The run whose answer and artifacts are posted."""
    post_id: str | None = None
    """The id of any text but a turn's answer for its own room."""

    @property
    def key(self) -> str:
        return self.post_id or self.answer_of or ""


class ReplyOwed(ReplyEvent, frozen=True, kw_only=True):
    room: str
    event_id: str | None = None
    sender: str | None = None
    kind: ReplyKind = "answer"
    text: str = ""
    footer: str = ""
    """These two go before and after the answer, if there is one."""
    held_run_id: str | None = None
    """The run of which it says that it waits."""
    is_private: bool = False
    """Whether it is for a chat's owner alone, and so waits while others are in the room."""

    @staticmethod
    def key_of_room(room: Room) -> str:
        """Return the history key of all that a room was owed, but for pactive's own words."""
        return f"owed {room.thread}"

    @property
    def history_keys(self) -> tuple[str, ...]:
        return () if self.kind == "status" else (self.key_of_room(Room(self.source_id, self.room)),)

    def apply(self, state: State) -> None:
        source = sources_of(state)[self.source_id]
        if self.post_id is None:
            state.runs[self.key].passed_on = True
        source.replies[self.key] = Reply(self)
        source.commands.pop(self.event_id or "", None)
        if self.held_run_id:
            source.told_to_wait[self.room] = self.held_run_id
        for react in state.reactions.post_owed:
            react(state, self.key)


class Replying(ReplyEvent, frozen=True, kw_only=True):
    """A reply, or its next part, is about to be posted. This is on disk first, so none is twice."""

    machine_id: str | None = None
    login_id: str | None = None
    """A digest of the channel's login, since a service knows a repeat only from the same one."""

    @property
    def watermark_id(self) -> str:
        return self.key

    def apply(self, state: State) -> None:
        reply = sources_of(state)[self.source_id].replies[self.key]
        reply.sending, reply.begun_at, reply.machine_id = True, self.at, self.machine_id
        reply.login_id = self.login_id


class Replied(ReplyEvent, frozen=True, kw_only=True):
    """An attempt ended. With neither `retry` nor `more`, so did the reply."""

    status: ReplyStatus
    detail: str | None = None
    retry: bool = False
    more: bool = False
    """Whether another part follows."""
    message_id: str | None = None
    """The service's id for the part."""

    @staticmethod
    def key_of_message(source_id: str, message_id: str) -> str:
        return f"posted {source_id} {message_id}"

    @staticmethod
    def key_of_end(key: str) -> str:
        """Return the history key of the event that says how a whole reply ended."""
        return f"replied {key}"

    @property
    def history_keys(self) -> tuple[str, ...]:
        posted = [self.key_of_message(self.source_id, self.message_id)] if self.message_id else []
        return (*posted,) if self.retry or self.more else (*posted, self.key_of_end(self.key))

    def apply(self, state: State) -> None:
        source = sources_of(state)[self.source_id]
        reply = source.replies[self.key]
        source.reply_fault = None if self.detail == TEXT_ERASED else self.detail
        reply.sending = False
        if self.retry:
            reply.failures, reply.failed_at = reply.failures + 1, self.at
            if self.status == "unknown":
                reply.unsure_since = reply.unsure_since or reply.begun_at
        elif self.more:
            loss = reply.loss if self.status == "sent" else self
            is_there = reply.has_reached_room or self.status != "failed"
            rest = Reply(reply.owed, reply.part + 1, loss=loss, has_reached_room=is_there)
            source.replies[self.key] = rest
        else:
            reply.end(state, self.status)
            source.count(f"reply-{self.status}")


EVENTS = ReplyOwed | Replying | Replied
