"""Events of a whole state root: its format, config, pauses, repairs and restores."""

from typing import TYPE_CHECKING

from pactive_core.model.events.assistants import ConfigValue
from pactive_core.model.events.base import Event
from pactive_core.model.events.epochs import end_epochs
from pactive_core.model.records import Instant, Record

if TYPE_CHECKING:
    from pactive_core.model.state import State

RESTORED_IN_WORDS = (
    "this state root was restored or copied, so everything is paused,"
    " and what was due or owed is closed as unknown"
)
HOW_TO_GO_ON = (
    "Look over `pactive tasks`, `pactive config get` and `pactive runs --status unknown`,"
    " then: pactive resume --all"
)

PROTOCOL = "pactive/1"
FORMAT = 2
FORMATS = (1, FORMAT)
"""Those that can be read. Format 1 has no checksums, and the first change rewrites it."""


class Created(Event, frozen=True, kw_only=True):
    protocol: str
    format: int
    timezone: str

    def apply(self, state: "State") -> None:
        state.machine_zone, state.created_at = self.timezone, self.at


class ConfigSet(Event, frozen=True, kw_only=True):
    key: str
    value: ConfigValue
    assistant_id: str | None = None

    def apply(self, state: "State") -> None:
        state.config_of(self.assistant_id)[self.key] = self.value


class ConfigUnset(Event, frozen=True, kw_only=True):
    key: str
    assistant_id: str | None = None

    def apply(self, state: "State") -> None:
        del state.config_of(self.assistant_id)[self.key]


class Paused(Event, frozen=True, kw_only=True):
    """A task was paused, else an assistant, else everything."""

    assistant_id: str | None = None
    task_id: str | None = None
    ends_at: Instant | None = None

    def apply(self, state: "State") -> None:
        for task in state.tasks_of(self.assistant_id, self.task_id):
            if not state.is_paused(task):
                task.paused_at = self.at
        state.pausable(self.assistant_id, self.task_id).paused = True
        state.pause_ends.pop(key := self.task_id or self.assistant_id or "", None)
        state.past_pause_ends.pop(key, None)
        if self.ends_at:
            state.pause_ends[key] = self.ends_at


class Resumed(Event, frozen=True, kw_only=True):
    assistant_id: str | None = None
    task_id: str | None = None
    next_due_at: dict[str, Instant | None] = {}
    """The recurring tasks that skip what they missed, with their next times."""
    by_time: bool = False
    """Whether the pause had reached its end. No back-off or usage limit ends with it."""

    def apply(self, state: "State") -> None:
        pausable = state.pausable(self.assistant_id, self.task_id)
        if pausable.paused:
            for task in state.tasks_of(self.assistant_id, self.task_id):
                task.resumed_at = self.at
        pausable.paused = False
        state.restored_at = state.restored_at if state.paused else None
        end = state.pause_ends.pop(key := self.task_id or self.assistant_id or "", None)
        if end and self.by_time:
            state.past_pause_ends[key] = end
        if not self.by_time:
            state.past_pause_ends.pop(key, None)
            state.forget_back_off(self.assistant_id, self.task_id)
            state.lift_holds(self.assistant_id, self.at)
        state.retime(self.next_due_at, self.at)


class SetAside(Event, frozen=True, kw_only=True):
    """A torn last line was moved to a file under the state root."""

    file: str
    size: int


class Repaired(Event, frozen=True, kw_only=True):
    """The ledger was rebuilt from `original`, without these lines of it."""

    original: str
    dropped: tuple[int, ...]
    notes: tuple[str, ...] = ()
    """The notes that a claim on a lost line may have taken, and which so wait no longer."""

    @property
    def watermark_id(self) -> str:
        return self.original

    def apply(self, state: "State") -> None:
        _drop_notes(state, self.notes)
        end_epochs(state)


class Restored(Event, frozen=True, kw_only=True):
    """The root was found to be restored or copied, and what may have been sent has been closed."""

    notes: tuple[str, ...] = ()
    """The notes that may have gone with a prompt, and which so wait no longer."""

    @property
    def watermark_id(self) -> str:
        return self.type

    def apply(self, state: "State") -> None:
        state.restored_at, state.move = self.at, None  # A copy of a moved ledger is a backup.
        _drop_notes(state, self.notes)
        end_epochs(state)


class Elsewhere(Record, frozen=True, kw_only=True):
    """What an erasure takes from the local folders of the other machines."""

    runs: tuple[str, ...] = ()
    """Their transcripts and other files go, and the lines of a log that name them."""
    prompts: tuple[str, ...] = ()
    """The runs whose transcript loses its prompt."""
    attachments: tuple[str, ...] = ()
    """The folders of messages' files."""
    changes_log: bool = False
    """Whether any event loses text, which a prompt may have quoted."""


class Erasing(Event, frozen=True, kw_only=True):
    """An erasure has begun. Nothing that it is about to change may be sent from here on."""

    selector: str
    """What was asked for. It never holds the text, or anything made from it."""
    runs: tuple[str, ...] = ()
    """The open runs whose prompt or check output changes."""
    answers: tuple[str, ...] = ()
    """The runs whose answer changes, and has yet to be passed on."""
    notes: tuple[str, ...] = ()
    ended: tuple[str, ...] = ()
    """The ended tasks that change, which a corrected clock could bring back."""
    elsewhere: Elsewhere | None = None
    machine_id: str | None = None

    def apply(self, state: "State") -> None:
        _note_erasure(state, self)
        _drop_notes(state, self.notes)
        notes = set(self.notes)
        for run in state.runs.values():
            run.notes = tuple(note for note in run.notes if note.note_id not in notes)
        for run_id in state.runs.keys() & self.runs:
            run = state.runs[run_id]
            run.is_erased, run.passed, run.check_output = True, None, ""
            run.requested_at = None  # A run that a person waits for would pass its task's pause.
        for run_id in state.runs.keys() & self.answers:
            state.runs[run_id].passed_on = True
        for task in state.tasks.values() if self.answers else ():
            task.owed = tuple(each for each in task.owed if each.run_id not in self.answers)
        for task_id in state.ended.keys() & self.ended:
            state.ended[task_id].task.paused = True
        state.indexes.clear()


class Erased(Event, frozen=True, kw_only=True):
    """An erasure has ended, and all that it did is on disk."""

    events: int
    files: int
    left: int = 0
    """How many places it reported as not erased."""
    machine_id: str | None = None

    def apply(self, state: "State") -> None:
        _note_erasure(state, self)


def _note_erasure(state: "State", step: Erasing | Erased) -> None:
    """Both steps count, since another machine may copy a file between the two."""
    if step.machine_id:
        state.machines.erasures[step.seq] = step.machine_id, step.at


def _drop_notes(state: "State", note_ids: tuple[str, ...]) -> None:
    for waiting in state.notes.values():
        for note_id in waiting.keys() & note_ids:
            del waiting[note_id]


EVENTS = Created | ConfigSet | ConfigUnset | Paused | Resumed | SetAside | Repaired | Restored
EVENTS |= Erasing | Erased
