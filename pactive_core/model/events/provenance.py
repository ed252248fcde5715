"""Where text comes from: a room of a source, the sender of a message, or a conversation."""

from typing import Literal

from pactive_core.model.records import Record

Allowance = Literal["memory", "focus", "schedule", "send", "tools"]


class Room(Record, frozen=True):
    """The room of a source to which a run, a task or a note belongs."""

    source_id: str
    name: str
    owner: bool = False
    """Whether what was written there is the owner's word."""
    paired: str | None = None
    """The paired sender who wrote it, if that is what makes it the owner's word."""
    shared: bool = False
    """Whether an owner wrote it where others read too."""

    @property
    def source(self) -> str:
        """The source's first name. `State.source_name` gives its present one."""
        return self.source_id.partition("#")[0]

    @property
    def thread(self) -> str:
        return f"room:{self.source_id}/{self.name}"

    @property
    def owners_group(self) -> str:
        """The group of the room's runs that are the owner's, which strangers cannot crowd out."""
        return f"owner in {self.thread}"


UNKNOWN_ROOM = Room("", "")
"""The room of a caller that may be reading outside text, with nothing to say from where."""


class SourcePolicy(Record, frozen=True):
    """What the core's decisions read of a source. Only the inbox's folds write it."""

    id: str
    name: str
    assistant_id: str | None
    paused: bool
    owner_rooms: tuple[str, ...]
    paired: tuple[str, ...]
    allow: tuple[Allowance, ...]
    """What a turn may do that outside text from this source woke."""
    to_session: bool
    """Whether outside text may go to a person's open session."""
    posts_replies: bool
    is_chat: bool
    paired_rooms: tuple[str, ...] = ()
    named_rooms: tuple[str, ...] = ()
    """The rooms in which its owners paired, and the others that its settings name."""
    former_rooms: tuple[str, ...] = ()
    """The rooms of those who were owners, and are no longer."""
    shared_rooms: tuple[str, ...] = ()
    """Those of its owners' rooms that have turned out to have others in them."""

    def trusts(self, room: Room) -> bool:
        """Return whether what made the room's text the owner's still holds."""
        return room.paired in self.paired if room.paired else room.name in self.owner_rooms


class Heard(Record, frozen=True):
    """One event from outside. Its `id` is taken once in its source's life."""

    id: str
    text: str
    sender: str | None = None
    mention: bool = False
    attachments: str | None = None
    """The folder under the state root that has its files. Its text names them."""
    reply_to: str | None = None
    """The key of our own post to which it replies. A copy of that would outlive an erasure."""


class Sender(Record, frozen=True):
    """Who sent a message, and from what context. Its answer goes to `assistant_id`."""

    by_agent: bool = False
    assistant_id: str | None = None
    session_id: str | None = None
    context: str | None = None
    project: str | None = None
    """The project of the sender's session."""
    thread: str | None = None
    """The name that keeps this exchange apart from its others with the same assistant."""


class Conversation(Record, frozen=True):
    """A conversation that a host has saved, and the run whose turn was in it."""

    run_id: str
    host: str
    id: str


def heard_key(source_id: str, event_id: str) -> str:
    """Return the history key of the events that hold an event from outside."""
    return f"heard {source_id} {event_id}"


def chain_key(chain_id: str | None) -> str:
    """Return the history key of the events that lengthen a chain."""
    return f"chain {chain_id}"


def peer_thread(assistant_id: str | None, name: str | None) -> str | None:
    """Return the thread of the messages with an assistant. A person's have one only if named."""
    if assistant_id is None:
        return name and f"person:{name}"
    return f"peer:{assistant_id}/{name}" if name else f"peer:{assistant_id}"


def thread_key(assistant_id: str, thread: str) -> str:
    """Return the history key, and the group, of the runs in one of an assistant's threads."""
    return f"thread {assistant_id} {thread}"


def thread_keys(assistant_id: str, room: Room | None, sender: Sender | None) -> tuple[str, ...]:
    """Return the keys of a run's threads. A message is in its receiver's and in its sender's."""
    if sender is None:
        owners = (room.owners_group,) if room and room.owner else ()
        return (thread_key(assistant_id, room.thread), *owners) if room else ()
    if room:  # It passes outside text on, which must stay out of a peer's history.
        return ()
    ends = (assistant_id, sender.assistant_id), (sender.assistant_id, assistant_id)
    threads = ((own, peer_thread(other, sender.thread)) for own, other in ends)
    return tuple(thread_key(own, thread) for own, thread in threads if own and thread)


def outside(room: Room | None) -> Room | None:
    """Return the room, unless what is written there is the owner's word."""
    return room if room and not room.owner else None


class Followed(Record, frozen=True):
    """The `ok` run of another task, after which a run comes. An empty one is falsy."""

    run_id: str = ""
    answer: str = ""
    file: str | None = None
    """Where the whole of a long answer is. `answer` is then its start."""
    checkout: str | None = None
    base: str | None = None
    """The repository of its worktree, and the branch that it left or else its base commit."""
    missed: int = 0
    """How many earlier runs it also stands for."""
    assistant_id: str | None = None

    def __bool__(self) -> bool:
        return bool(self.run_id)


NOT_FOLLOWING = Followed()
