"""Chooses the events whose text goes whole: a run's, an assistant's, or the old ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime

from msgspec import Struct
from msgspec.structs import astuple, replace

from pactive_core.features.inbox.events import (
    CommandReceived,
    Decided,
    Received,
    ReplyOwed,
    SourceSet,
    sources_of,
)
from pactive_core.features.notices.events import Noticed
from pactive_core.model.events.assistants import AssistantAdded, AssistantDescribed, NoteLeft
from pactive_core.model.events.base import Event
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.provenance import Followed, Heard
from pactive_core.model.events.runs import Claimed, RunEvent, Triggered
from pactive_core.model.events.tasks import Scheduled, Seen, TaskSpec
from pactive_core.model.events.waiting import Checked
from pactive_core.model.records import Record
from pactive_core.model.state import State

Needles = Collection[bytes] | None
"""Words of which a line must have one to be worth decoding. None stands for every line."""
Read = Callable[[Needles], Iterable[Event]]
"""Yields the ledger's events, oldest first."""

_SETTINGS = AssistantAdded, AssistantDescribed


class Selection(ABC):
    needles: Needles = None

    @abstractmethod
    def covers(self, event: Event) -> bool:
        """Say whether the event's free text is to go."""


class OfRun(Selection):
    """A run's steps, and the events that its prompt came from or its answer went to."""

    def __init__(self, trigger: Triggered, steps: Iterable[RunEvent], read: Read) -> None:
        self._id, self._task_id = trigger.run_id, trigger.task_id
        steps = [trigger, *steps]
        claims = [step for step in steps if isinstance(step, Claimed)]
        self._notes = {note_id for claim in claims for note_id in claim.notes}
        self._heard = {key for step in steps for key in _outside_events(step)}
        self._notices: set[str] = set()
        self._compared: set[str] = set()
        """The runs whose `--on-change` diff is against its output, and so quotes that."""
        self._prompt = trigger.prompt
        self._original = self._task_id
        """Its task, or the one that a snooze has that task repeat."""
        self._retries = {self._id}
        """The runs that repeat it, or that it repeats, and so have a copy of its prompt."""
        words = self._id, self._task_id or self._id, "retryOf", "noteLeft", '"repeats"'
        self.needles = {word.encode() for word in words}
        self._follow_copies(read(self.needles), (claims or steps[:1])[-1].seq)
        if any(isinstance(step, Checked) and step.difference for step in steps):
            self._follow_diffs(read(self.needles))
        copies = *self._retries, *self._notices, "artifactRegistered", self._original or self._id
        self.needles |= {word.encode() for word in copies}
        self.needles |= {b'"heard"', b'"eventId"'} if self._heard else set()

    def covers(self, event: Event) -> bool:
        if isinstance(event, Scheduled):
            has_its_prompt = event.task.prompt == self._prompt
            is_its_own = has_its_prompt and (event.task.repeats or event.task_id) == self._original
            return is_its_own or event.task.awaits in self._retries
        if isinstance(event, Triggered) and event.prompt and event.prompt == self._prompt:
            return event.run_id in self._retries or event.task_id == (self._task_id or self._id)
        if isinstance(event, Checked) and event.run_id in self._compared:
            return event.test == "on-change"
        return (
            self._id in _runs_named_by(event)
            or (isinstance(event, ReplyOwed) and self._id in event.text)
            or getattr(event, "note_id", None) in self._notes
            or getattr(event, "notice_id", None) in self._notices
            or not self._heard.isdisjoint(_outside_events(event))
        )

    def _follow_copies(self, events: Iterable[Event], sent_at_seq: int) -> None:
        first_of: dict[str, str] = {}
        has_own_prompt = self._prompt is not None
        for event in events:
            if isinstance(event, Scheduled) and event.task_id == self._task_id:
                self._original = event.task.repeats or event.task_id
                if event.seq < sent_at_seq and not has_own_prompt:
                    self._prompt = event.task.prompt
            elif isinstance(event, Triggered) and event.retry_of and event.prompt:
                first_of[event.run_id] = first_of.get(event.retry_of, event.retry_of)
            elif isinstance(event, NoteLeft):
                if event.answer_of == self._id or event.note_id in self._notes:
                    self._notes.add(event.note_id)
                    self._heard.update(_outside_events(event))
            elif isinstance(event, Noticed) and (event.answer_of or event.text).count(self._id):
                self._notices.add(event.notice_id)
        first = first_of.get(self._id, self._id)
        self._retries |= {first, *(run_id for run_id, of in first_of.items() if of == first)}

    def _follow_diffs(self, events: Iterable[Event]) -> None:
        with_a_diff, last_seen_by = set(), None
        for event in events:
            if isinstance(event, Checked) and event.task_id == self._task_id and event.difference:
                with_a_diff.add(event.run_id)
                if last_seen_by == self._id:
                    self._compared.add(event.run_id)
            elif isinstance(event, Outcome) and event.is_success and event.run_id in with_a_diff:
                last_seen_by = event.run_id


class OfAssistant(Selection):
    """An assistant's events, the messages that it sent, and the copies that others have.

    A live one keeps its role.
    """

    def __init__(self, assistant_id: str, state: State, read: Read) -> None:
        self._id, self._is_live = assistant_id, assistant_id in state.assistants
        self._runs: set[str] = set()
        self._notes: set[str] = set()
        self._heard = {
            (source.id, event_id)
            for source in sources_of(state).values()
            for event_id in source.undecided
            if source.spec.assistant_id == assistant_id
        }
        self._sources: set[str] = set()
        for event in read([b'"triggered"', b'"noteLeft"', b'"decided"', b'"sourceSet"']):
            if isinstance(event, SourceSet) and event.source.assistant_id == assistant_id:
                self._sources.add(event.source_id)
            elif isinstance(event, NoteLeft) and event.answer_of in self._runs:
                self._notes.add(event.note_id)
            elif isinstance(event, Triggered) and self._has_part_in(event):
                self._runs.add(event.run_id)
            elif isinstance(event, Decided) and event.assistant_id == assistant_id:
                self._heard.update(_outside_events(event))

    def covers(self, event: Event) -> bool:
        if getattr(event, "assistant_id", None) == self._id:
            return not (self._is_live and isinstance(event, _SETTINGS))
        if not self._runs.isdisjoint(_runs_named_by(event)):
            return True
        if isinstance(event, Scheduled):
            return event.task.awaits in self._runs
        if isinstance(event, CommandReceived):
            return event.room.source_id in self._sources
        if isinstance(event, Received):
            return not self._heard.isdisjoint(_outside_events(event))
        return isinstance(event, NoteLeft) and event.note_id in self._notes

    def _has_part_in(self, trigger: Triggered) -> bool:
        sender = trigger.sender and trigger.sender.assistant_id
        return self._id in (trigger.assistant_id, sender) or trigger.retry_of in self._runs


class Before(Selection):
    """The events before a time, but for those of what is live, or of a run that ended later."""

    def __init__(self, cutoff: datetime, state: State, read: Read) -> None:
        self._cutoff = cutoff
        live = [*live_records(state)]
        held = [each for each in live if isinstance(each, Event)]
        self._prompts = {_words_of(task.id, task.spec) for task in state.tasks.values()}
        then = type(state)()
        for event in read(None):
            if event.at < cutoff and event.seq == then.seq + 1:
                then.fold(event)
            elif isinstance(event, Claimed):
                waiting = then.notes.get(event.assistant_id, {})
                held += (waiting[note_id] for note_id in event.notes if note_id in waiting)
                if task := then.tasks.get(event.task_id or ""):
                    self._prompts.add(_words_of(task.id, task.spec))
        for run in then.runs.values():
            held += run.trigger, *run.notes
            if task := then.task_of(run):
                self._prompts.add(_words_of(task.id, task.spec))
        self._held = {(event.seq, event.at) for event in held}
        self._runs = {run_id for event in held for run_id in _runs_named_by(event) if run_id}
        self._runs |= {each.run_id for each in live if isinstance(each, Followed | Seen)}

    def covers(self, event: Event) -> bool:
        if event.at >= self._cutoff or isinstance(event, _SETTINGS):
            return False
        if isinstance(event, RunEvent):
            return event.run_id not in self._runs
        if isinstance(event, Scheduled):
            return _words_of(event.task_id, event.task) not in self._prompts
        is_held = (event.seq, event.at) in self._held
        return not is_held and self._runs.isdisjoint(_runs_named_by(event))


def live_records(state: State) -> Iterator[Record]:
    """Yield each record that the state holds for anything that has not ended."""
    pending: list[object] = [replace(state, ended={})]
    while pending:
        value = pending.pop()
        if isinstance(value, Record):
            yield value
        if isinstance(value, Struct):
            pending += astuple(value)
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list | tuple):
            pending += value


def heard_in(event: Event) -> tuple[Heard, ...]:
    """Return the outside messages that an event holds, whether it has one, several or none."""
    heard = getattr(event, "heard", None) or ()
    return (heard,) if isinstance(heard, Heard) else heard


def _words_of(task_id: str, spec: TaskSpec) -> tuple[str, str, str | None]:
    return task_id, spec.prompt, spec.metadata


def _runs_named_by(event: Event) -> tuple[str | None, str | None]:
    return getattr(event, "run_id", None), getattr(event, "answer_of", None)


def _outside_events(event: Event) -> list[tuple[str, str]]:
    """Return the source and the id of each outside event that an event holds, or decides on."""
    if isinstance(event, Decided):
        return [(event.source_id, event.event_id)]
    room = getattr(event, "room", None)
    return [(room.source_id, each.id) for each in heard_in(event)] if room else []
