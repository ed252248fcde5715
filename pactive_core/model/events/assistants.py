"""Assistants: their targets, their notes, and the history that their guards look at."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct

from pactive_core.model.events.base import Event
from pactive_core.model.events.provenance import Heard, Room, heard_key
from pactive_core.model.events.sessions import Origin, SessionState
from pactive_core.model.events.settings import NO_SETTINGS, RunSettings, StoredCommand
from pactive_core.model.records import Record

if TYPE_CHECKING:
    from pactive_core.model.state import State

ConfigValue = bool | int | float | str | None

_ROOM_MEMOS_KEPT = 1000


class Binding(Record, frozen=True):
    """An assistant's target: which adapter delivers its runs, and what that adapter is given."""

    adapter: str
    command: StoredCommand | None = None
    options: dict[str, Any] = {}
    reports_usage: bool = False
    reports_cost: bool = True
    """Whether the usage that it reports has a cost."""
    pane: str | None = None
    """A session opened with this as `$PACTIVE_PANE` is the target, and takes its runs."""
    settings: RunSettings = NO_SETTINGS
    machine_id: str | None = None

    @property
    def pane_id(self) -> str | None:
        """The id under which its pane was last seen, which an adapter keeps as `paneId`."""
        found = self.options.get("paneId")
        return found if isinstance(found, str) else None

    def is_pane_of(self, session: SessionState | Origin) -> bool:
        """Return whether the session is this target."""
        return bool(self.pane) and self.pane == session.pane


class Script(Binding, frozen=True):
    """A task's own command, as the target of its runs."""


class Declarer(Record, frozen=True):
    """The file that declares a task, the task's name there, and its timing as written."""

    file: str
    name: str
    timing: str


class DeclaredTask(Declarer, frozen=True):
    """What is kept of a declared task even after it ends, so that it can be exported."""

    once_at: datetime | None = None
    until_at: datetime | None = None


class Assistant(Struct, array_like=True):
    id: str
    name: str
    title: str | None = None
    role: str | None = None
    scope: str | None = None
    enabled: bool = False
    paused: bool = False
    target: Binding | None = None
    memo: str | None = None
    """What the target asked to be given back next time."""
    room_memos: dict[str, str] = {}
    """The memo of each room that has a conversation of its own, by thread, oldest first."""
    config: dict[str, ConfigValue] = {}
    task_ids: dict[str, str] = {}
    """Its live tasks that have a name, by that name."""
    triggered: int = 0
    last_run_id: str | None = None
    claims: list[datetime] = []
    """The times of its claims, oldest first, for at least the last hour."""
    paced: list[tuple[datetime, str]] = []
    """The claims of its paced runs, as in `State.paced`."""
    spent: list[tuple[datetime, int, float]] = []
    """The tokens and the cost that its runs reported, for at least the last day."""
    failed_at: datetime | None = None
    delivered_at: datetime | None = None
    declared: dict[str, DeclaredTask] = {}
    """By name, the tasks that a file gave it, also those that have run their course."""
    answer_had_tokens: bool = False
    answer_had_cost: bool = False
    """Whether its target's last answer had tokens, and a cost. An ACP agent tells no other way."""
    login_id: str | None = None
    """Its target's login: None until that was asked for, and empty if it names no credentials."""
    active_at: datetime | None = None
    """When its target's last turn or check-in ended."""
    idle_runs: int | None = None
    """How many check-ins its target has had in this epoch. None until a run has begun one."""
    session_at: datetime | None = None
    """When one of its sessions last opened."""
    owner_claims: list[datetime] = []
    """The times of its claims for the owner's messages, which are not among `claims`."""
    metadata: str | None = None
    """A program's own JSON, as text."""
    unattended: dict[str, tuple[Origin, int]] = {}
    """The origin of each task whose session has closed, and the last `seq` a person was told of."""

    def windows(self, state: "State", for_owner: bool) -> tuple[list[datetime], ...]:
        """Return the lists of claim times to which one of this assistant's claims is added."""
        return (self.owner_claims,) if for_owner else (state.claims, self.claims)

    @property
    def target_hides_usage(self) -> bool:
        target = self.target
        return bool(target and not (target.reports_usage or target.pane or self.answer_had_tokens))

    @property
    def target_hides_cost(self) -> bool:
        target = self.target
        promised = target and (target.reports_usage or target.pane) and target.reports_cost
        return bool(target and not (promised or self.answer_had_cost))


class AssistantEvent(Event, frozen=True, kw_only=True):
    assistant_id: str


class AssistantAdded(AssistantEvent, frozen=True, kw_only=True):
    name: str
    title: str | None = None
    role: str | None = None
    scope: str | None = None
    metadata: str | None = None

    def apply(self, state: "State") -> None:
        assistant = Assistant(self.assistant_id, self.name, self.title, self.role, self.scope)
        assistant.metadata = self.metadata
        state.assistants[assistant.id] = assistant
        state.assistant_ids[assistant.name] = assistant.id


class AssistantRenamed(AssistantEvent, frozen=True, kw_only=True):
    name: str

    def apply(self, state: "State") -> None:
        assistant = state.assistants[self.assistant_id]
        del state.assistant_ids[assistant.name]
        assistant.name = self.name
        state.assistant_ids[assistant.name] = assistant.id


class AssistantDescribed(AssistantEvent, frozen=True, kw_only=True):
    title: str | None = None
    role: str | None = None
    scope: str | None = None
    metadata: str | None = None

    def apply(self, state: "State") -> None:
        assistant = state.assistants[self.assistant_id]
        assistant.title, assistant.role, assistant.scope = self.title, self.role, self.scope
        assistant.metadata = self.metadata


class AssistantSwitched(AssistantEvent, frozen=True, kw_only=True):
    enabled: bool

    def apply(self, state: "State") -> None:
        state.assistants[self.assistant_id].enabled = self.enabled


class AssistantBound(AssistantEvent, frozen=True, kw_only=True):
    target: Binding | None

    def apply(self, state: "State") -> None:
        assistant = state.assistants[self.assistant_id]
        state.lift_holds(assistant.id, self.at, only="login")
        assistant.target, assistant.login_id = self.target, None
        state.note_env_files(self.target.command if self.target else None)
        assistant.memo, assistant.room_memos = None, {}
        assistant.answer_had_tokens = assistant.answer_had_cost = False
        assistant.active_at = assistant.idle_runs = None
        state.forget_back_off(assistant.id)


class AssistantRemoved(AssistantEvent, frozen=True, kw_only=True):
    ALL: ClassVar[str] = "removed"

    name: str

    @staticmethod
    def key(name_or_id: str) -> str:
        return f"removed {name_or_id}"

    @property
    def history_keys(self) -> tuple[str, ...]:
        return self.ALL, self.key(self.name), self.key(self.assistant_id)

    def apply(self, state: "State") -> None:
        for task in state.tasks_of(self.assistant_id):
            state.drop_task(task)
        del state.assistant_ids[state.assistants.pop(self.assistant_id).name]
        state.notes.pop(self.assistant_id, None)
        state.pause_ends.pop(self.assistant_id, None)
        for react in state.reactions.assistant_removed:
            react(state, self.assistant_id)


class Remembered(AssistantEvent, frozen=True, kw_only=True):
    """A target gave a memo, to be given back with the conversation's next run."""

    memo: str
    thread: str | None = None
    """The room whose own conversation it is for."""

    def apply(self, state: "State") -> None:
        assistant = state.assistants[self.assistant_id]
        if not self.thread:
            assistant.memo = self.memo
            return
        memos = assistant.room_memos
        memos.pop(self.thread, None)
        memos[self.thread] = self.memo
        if len(memos) > _ROOM_MEMOS_KEPT:
            del memos[next(iter(memos))]


class NoteLeft(Event, frozen=True, kw_only=True):
    """A note was left: an event from outside, or what came of a message.

    A note starts no turn by itself, and is sent once with the assistant's next prompt.
    """

    note_id: str
    assistant_id: str
    room: Room | None = None
    heard: Heard | None = None
    about: str | None = None
    """pactive's own words, which introduce `text` in the prompt."""
    text: str = ""
    answer_of: str | None = None
    session_id: str | None = None
    """While that session is open, the note goes only with a prompt to it."""
    project: str | None = None
    """That session's project. The note goes with no prompt of another."""
    again: bool = False
    """Whether it was sent with a run that is being retried."""
    wake_id: str | None = None
    """The run that will deliver the note, if it is an answer for which a session waits."""

    @property
    def size(self) -> int:
        return len(self.heard.text if self.heard else self.text)

    @staticmethod
    def key(note_id: str) -> str:
        return f"note {note_id}"

    @staticmethod
    def key_of_room(assistant_id: str, thread: str) -> str:
        """Return the history key of a room's events that became notes."""
        return f"noted {assistant_id} {thread}"

    @property
    def history_keys(self) -> tuple[str, ...]:
        if self.room and self.heard:
            keys = self.key(self.note_id), heard_key(self.room.source_id, self.heard.id)
            in_room = self.key_of_room(self.assistant_id, self.room.thread)
            return keys if self.again else (*keys, in_room)
        return (self.key(self.note_id),)

    def apply(self, state: "State") -> None:
        if self.room and self.heard and not self.again:
            state.accept(self.room, self.heard)
        if run := state.runs.get(self.answer_of or ""):
            run.passed_on = True
        state.notes.setdefault(self.assistant_id, {})[self.note_id] = self


EVENTS = AssistantAdded | AssistantRenamed | AssistantDescribed | AssistantSwitched
EVENTS |= AssistantBound | AssistantRemoved | Remembered | NoteLeft
