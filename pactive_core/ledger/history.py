"""Reads from the log what the state no longer holds."""

from collections.abc import Container, Iterator, Sequence
from datetime import datetime
from typing import TypeVar

import msgspec

from pactive_core.errors import NotFound
from pactive_core.ledger import codec
from pactive_core.ledger.storage import Storage
from pactive_core.model.access.reach import EVERYTHING, Reach
from pactive_core.model.events.assistants import AssistantRemoved, NoteLeft
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Claimed, Outcome, Released, RunEvent, Triggered
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.lookup import find_assistant, find_task, readable_filter
from pactive_core.model.schema import Schema
from pactive_core.model.state import State
from pactive_core.model.text.limits import name_key

E = TypeVar("E", bound=Event)
Step = TypeVar("Step", bound=RunEvent)


class History:
    """The events up to the offset `end`, which is the end of a line."""

    def __init__(
        self, storage: Storage, schema: Schema, end: int, open_runs: Container[str] = ()
    ) -> None:
        self.end = end
        self._storage = storage
        self._schema = schema
        self._open_runs = open_runs

    def mentioning(self, word: str, since: datetime | None = None) -> Iterator[Event]:
        """Newest first, the events with `word` as a key or a value. Other lines are not decoded.

        The search ends soon after it has passed `since`.
        """
        return (event for _, event in self._search(msgspec.json.encode(word), since))

    def of_kind(self, kind: type[E], word: str) -> Iterator[E]:
        """Newest first, the events of one kind that mention `word`."""
        return (event for event in self.mentioning(word) if isinstance(event, kind))

    def last_step(self, kind: type[Step], run_id: str) -> Step | None:
        """Return a run's newest event of one kind."""
        return next((step for step in self.of_kind(kind, run_id) if step.run_id == run_id), None)

    def runs(
        self, word: str = "runId", since: datetime | None = None
    ) -> Iterator[tuple[Triggered, list[RunEvent]]]:
        """Newest first, each run whose events mention `word`, with those events in order."""
        for steps in self.steps_by_run(since, word):
            if isinstance(trigger := steps[0], Triggered):
                if word in ("runId", trigger.run_id, trigger.task_id, trigger.assistant_id):
                    self._check_outcome(trigger, steps)
                yield trigger, steps

    def steps_by_run(self, since: datetime | None, word: str = "runId") -> Iterator[list[RunEvent]]:
        """Newest first, the steps that each run took from `since` on."""
        steps: dict[str, list[RunEvent]] = {}
        for event in self.mentioning(word, since):
            is_first = isinstance(event, Scheduled) and event.task_id == word and event.new
            if is_first or (since and event.at < since):
                break
            if isinstance(event, RunEvent):
                steps.setdefault(event.run_id, []).append(event)
            if isinstance(event, Triggered):
                yield steps.pop(event.run_id)[::-1]
        yield from (own[::-1] for own in steps.values())

    def run(self, run_id: str) -> tuple[Triggered, list[RunEvent]] | None:
        return next((run for run in self.runs(run_id) if run[0].run_id == run_id), None)

    def assistant_id(self, state: State, ref: str | None, reach: Reach = EVERYTHING) -> str | None:
        """Return the id of the assistant that `ref` names, or named until it was removed."""
        if ref is not None and reach.level == "all" and not find_assistant(state, ref):
            key = name_key(ref)
            for event in self.of_kind(AssistantRemoved, key):
                if key in (event.name, event.assistant_id):
                    return event.assistant_id
        return readable_filter(state, ref, reach)

    def last_definition(self, ref: str, reach: Reach = EVERYTHING) -> Scheduled | None:
        """Return the newest definition of the task with that name or id."""
        key = name_key(ref)
        for event in self.of_kind(Scheduled, key):
            if key in (event.task_id, event.task.name) and reach.reads(event.assistant_id):
                return event
        return None

    def task_id(self, state: State, ref: str, own_assistant: str | None, reach: Reach) -> str:
        """Return the id of the live task that `ref` names, else of the last that it named."""
        if task := find_task(state, ref, own_assistant, reach):
            reach.require_reads(task.assistant_id)
            return task.id
        if ended := self.last_definition(ref, reach):
            return ended.task_id
        raise NotFound(
            f"there has never been a task {ref!r}", "`pactive tasks` lists the live ones."
        )

    def notes_of(self, steps: Sequence[RunEvent]) -> list[NoteLeft]:
        """Return the notes that were sent with a run's prompt, in their order."""
        last = next((s for s in reversed(steps) if isinstance(s, Claimed | Released)), None)
        ids = last.notes if isinstance(last, Claimed) else ()
        notes, found = self.of_kind(NoteLeft, "noteLeft"), dict[str, NoteLeft]()
        while len(found) < len(ids) and (note := next(notes, None)):
            if note.note_id in ids:
                found[note.note_id] = note
        return [found[note_id] for note_id in ids if note_id in found]

    def readable_run(self, ref: str, reach: Reach = EVERYTHING) -> tuple[Triggered, list[RunEvent]]:
        """Return a run's trigger and steps, if the caller may read them."""
        if (found := self.run(name_key(ref))) and reach.knows(found[0].assistant_id):
            if not reach.reads_run(found[0]):
                raise reach.refusal()
            return found
        raise NotFound(f"there is no run {ref!r}", "`pactive runs` lists the latest.")

    def offset_of(self, since: datetime) -> int:
        """Return the offset at which the events from `since` on begin."""
        return next((end for end, event in self._search(b"") if event.at < since), 0)

    def after(self, offset: int, needle: bytes = b"") -> Iterator[Event]:
        """Oldest first, the events from `offset` on whose lines hold `needle`."""
        with self._storage.open_log() as log:
            for block in log.blocks(offset):
                for line in codec.split(block) if needle in block else [block[:-1]]:
                    if offset >= self.end:
                        return
                    if needle in line:
                        yield self._decode_at(offset, line)
                    offset += len(line) + 1

    def _check_outcome(self, trigger: Triggered, steps: list[RunEvent]) -> None:
        """Raise if a closed run's outcome is on a line so damaged that the search missed it."""
        if trigger.run_id in self._open_runs or any(isinstance(step, Outcome) for step in steps):
            return
        for _, event in self._search(b""):
            if event.seq <= trigger.seq:
                return

    def _search(self, needle: bytes, since: datetime | None = None) -> Iterator[tuple[int, Event]]:
        """Newest first, each line that holds the needle: where it ends, and its event."""
        with self._storage.open_log() as log:
            for start, block in log.blocks_backward(self.end):
                end = len(block)
                while end and (found := block.rfind(needle, 0, end - 1)) >= 0:
                    line_end = block.index(b"\n", found) + 1
                    end = block.rfind(b"\n", 0, found) + 1
                    yield start + line_end, self._decode_at(start + end, block[end:line_end])
                if since and self._decode_at(start, block[: block.index(b"\n")]).at < since:
                    return

    def _decode_at(self, offset: int, line: bytes) -> Event:
        """Decode a line whose number is counted only if it has to be named."""
        try:
            return codec.decode(self._schema, line)
        except codec.BadLine as bad:
            with self._storage.open_log() as log:
                before = sum(block.count(b"\n") for _, block in log.blocks_backward(offset))
            raise bad.at(self._storage.name, before + 1) from None
