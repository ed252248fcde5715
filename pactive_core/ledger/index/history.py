"""Answers questions about what the state no longer holds.

The index says where the events are, and they are then read from the log.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from heapq import merge
from itertools import chain, islice, pairwise
from operator import itemgetter
from typing import TypeVar, cast, get_args

from pactive_core.errors import NotFound
from pactive_core.ledger.index import rows
from pactive_core.ledger.index.index import ALL_ROWS, Index, steps_in
from pactive_core.ledger.index.lines import LineEnd, Lines
from pactive_core.ledger.index.pages import Numbers, Range, Row, combined
from pactive_core.ledger.storage import Storage
from pactive_core.model.access.reach import EVERYTHING, Reach
from pactive_core.model.events.assistants import AssistantRemoved, NoteLeft
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Run, RunEvent, Status, Triggered
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.explain.steps import claims_in
from pactive_core.model.lookup import find_assistant, find_task, readable_filter
from pactive_core.model.past import PastRun
from pactive_core.model.runs.totals import Totals
from pactive_core.model.schema import Schema
from pactive_core.model.state import State
from pactive_core.model.text.limits import name_key

E = TypeVar("E", bound=Event)
Step = TypeVar("Step", bound=RunEvent)

_FIRST_BATCH, _LARGEST_BATCH = 20, 1280
_LONGEST_KEY = 512
_ID_LENGTH = len("r-0123456789")


class History:
    """The events up to the line `last`."""

    def __init__(
        self,
        storage: Storage,
        schema: Schema,
        index: Index,
        last: LineEnd,
        open_runs: dict[str, Run],
        before_long_build: Callable[[], None] | None,
    ) -> None:
        self._last = last
        self._storage = storage
        self._schema = schema
        self._index = index
        self._open_runs = open_runs
        self._before_long_build = before_long_build

    # Events

    def find(self, kind: type[E], *keys: str) -> Iterator[E]:
        """Yield, newest first, the events of a kind that have one of these `history_keys`."""
        with self.lines() as lines:
            events = map(lines.event_at, self._offsets(lines, keys, 0, lines.end))
            yield from (event for event in events if isinstance(event, kind))

    def keys_in_use(self, keys: Iterable[str]) -> set[str]:
        """Return those of the keys that some event has."""
        return set(self.newest(keys))

    def newest(self, keys: Iterable[str]) -> dict[str, Event]:
        """Return the newest event for each of the keys that some event has."""
        keys = sorted(keys)
        with self.lines() as lines:
            found = self._read(lines, [rows.between(key, 0, lines.end) for key in keys], 1)
            return {
                key: event
                for key, last in zip(keys, found, strict=True)
                if last
                and key in (event := lines.event_at(rows.offset_in(last[0][0]))).history_keys
            }

    def newest_of_each(self, *starts: str) -> Iterator[Event]:
        """Yield the newest event of each key that has one of these starts, in no order."""
        ranges = [rows.starting(s, n) for s in starts for n in range(len(s), _LONGEST_KEY)]
        with self.lines() as lines:
            while ranges:
                found = zip(ranges, self._read(lines, ranges, 1), strict=True)
                ranges = []
                for (low, _), key in ((each, last[0][0]) for each, last in found if last):
                    if (offset := rows.offset_in(key)) < lines.end:
                        yield lines.event_at(offset)
                        key = key.rpartition(" ")[0]  # This skips the key's older rows.
                    ranges.append((low, key))

    @contextmanager
    def lines(self) -> Iterator[Lines]:
        """Open the log, to read its events by offset or in their order."""
        with self._storage.open_log() as log:
            yield Lines(log, self._schema, self._storage.name, self._last)

    def offset_since(self, lines: Lines, since: datetime) -> int:
        """Return the offset after the last event that is earlier than `since`."""
        offset = lines.end
        for start, end in self._parts_since(lines, since):
            if end < offset:
                break
            offset = start
        return offset

    # Runs

    def runs(
        self,
        groups: Collection[str] = (Triggered.ALL,),
        statuses: Collection[str] | None = None,
        since: datetime | None = None,
    ) -> Iterator[PastRun]:
        """Yield, newest first, the runs in any of these `Triggered.groups`.

        With `statuses`, only those that closed so. With `since`, only those triggered from then on.
        """
        keys = [rows.closed_key(s, group) for s in statuses or get_args(Status) for group in groups]
        still_open = (
            run.trigger
            for run in (reversed(self._open_runs.values()) if statuses is None else ())
            if any(group in groups for group in run.trigger.groups)
            and (since is None or run.trigger.at >= since)
        )
        with self.lines() as lines:
            parts = [(0, lines.end)] if since is None else self._parts_since(lines, since)
            offsets = (offset for part in parts for offset in self._offsets(lines, keys, *part))
            indexed = (cast(Triggered, lines.event_at(offset)) for offset in offsets)
            # Another process may have indexed an outcome that comes after our last line.
            closed = (each for each in indexed if each.run_id not in self._open_runs)
            triggers = merge(still_open, closed, key=lambda each: -each.seq)
            for size in _batch_sizes():
                if not (batch := [*islice(triggers, size)]):
                    return
                steps = self._steps(lines, [each.run_id for each in batch])
                yield from zip(batch, steps, strict=True)

    def ended_runs(self, group: str) -> Iterator[PastRun]:
        """Yield the closed runs of a room's or a peer's thread, the last to close first."""
        outcomes = self.find(RunEvent, rows.ended_key(group))
        while batch := [each.run_id for each in islice(outcomes, _FIRST_BATCH)]:
            yield from filter(None, self.each_run(batch))

    def each_run(self, run_ids: Sequence[str]) -> Iterator[PastRun | None]:
        """Yield each of these runs, or None if there is none, at the cost of one lookup."""
        with self.lines() as lines:
            for steps in self._steps(lines, run_ids):
                yield (steps[0], steps) if steps and isinstance(steps[0], Triggered) else None

    def run(self, run_id: str) -> PastRun | None:
        [found] = self.each_run([run_id])
        return found

    def runs_starting(self, prefix: str) -> Iterator[Triggered]:
        """Yield the triggers of the runs whose id starts so."""
        with self.lines() as lines:
            keys = (f"opened {prefix}", f"steps {prefix}")
            for event in self._events_starting(lines, keys, _ID_LENGTH - len(prefix)):
                if isinstance(event, Triggered):
                    yield event

    def steps(self, run_id: str) -> list[RunEvent]:
        """Return a run's events in order, or none if there is no such run."""
        return found[1] if (found := self.run(run_id)) else []

    def last_step(self, kind: type[Step], run_id: str) -> Step | None:
        """Return a run's newest event of one kind."""
        return next((step for step in reversed(self.steps(run_id)) if isinstance(step, kind)), None)

    def readable_run(self, ref: str, reach: Reach = EVERYTHING) -> PastRun:
        """Return a run, if the caller may read it."""
        if (found := self.run(name_key(ref))) and reach.knows(found[0].assistant_id):
            if not reach.reads_run(found[0]):
                raise reach.refusal()
            return found
        raise NotFound(f"there is no run {ref!r}", "`pactive runs` lists the latest.")

    def notes_of(self, steps: Sequence[RunEvent]) -> list[NoteLeft]:
        """Return the notes that were sent with a run's prompt, in their order."""
        ids = dict.fromkeys(each for claim in claims_in(steps) for each in claim.notes)
        found = (next(self.find(NoteLeft, NoteLeft.key(each)), None) for each in ids)
        return [note for note in found if note]

    def totals(self, since: datetime) -> dict[tuple[str, str | None], Totals]:
        """Return what the turns sent from `since` on have used, by assistant and task.

        The one with the newest run comes first.
        """
        sums: dict[tuple[str, str | None], Numbers] = {}
        with self.lines() as lines:
            for key, numbers in chain(*self._read(lines, [*rows.used_since(since)])):
                user = rows.user_in(key)
                sums[user] = combined(sums[user], numbers) if user in sums else numbers
        in_order = sorted(sums.items(), key=itemgetter(1), reverse=True)
        return {user: own for user, (_, *rest) in in_order if (own := Totals(*rest)).turns}

    def outcomes(
        self, since: datetime
    ) -> dict[tuple[str, str | None], list[tuple[datetime, Status]]]:
        """Return some outcomes from `since` on, oldest first, by assistant and task.

        If `since` is a midnight, each day in its zone has one of each status that it had.
        """
        found: dict[tuple[str, str | None], list[tuple[datetime, Status]]] = {}
        with self.lines() as lines:
            [in_range] = self._read(lines, [rows.outcomes_since(since)])
        for user, status, at in map(rows.outcome_in, in_range):
            if at >= since:
                found.setdefault(user, []).append((at, status))
        return {user: sorted(own) for user, own in found.items()}

    # Names

    def assistant_id(self, state: State, ref: str | None, reach: Reach = EVERYTHING) -> str | None:
        """Return the id of the assistant that `ref` names, or named until it was removed."""
        if ref is not None and reach.level == "all" and not find_assistant(state, ref):
            for event in self.find(AssistantRemoved, AssistantRemoved.key(name_key(ref))):
                return event.assistant_id
        return readable_filter(state, ref, reach)

    def readable_assistants(self, state: State, reach: Reach) -> list[str] | None:
        """Return the ids of the assistants, also removed, that the caller reads. None means all."""
        if reach.level != "all":
            return [reach.own or ""]
        if all(map(reach.reads, reach.hidden)):
            return None
        removed = (each.assistant_id for each in self.find(AssistantRemoved, AssistantRemoved.ALL))
        return [*filter(reach.reads, {*state.assistants, *removed})]

    def last_definition(self, ref: str, reach: Reach = EVERYTHING) -> Scheduled | None:
        """Return the newest definition of the task with that id, or else with that name."""
        keys = Scheduled.key(name_key(ref)), Scheduled.key_of_name(name_key(ref))
        found = (event for key in keys for event in self.find(Scheduled, key))
        return next((event for event in found if reach.reads(event.assistant_id)), None)

    def last_definitions(self, task_ids: Iterable[str]) -> dict[str, Scheduled]:
        """Return the newest definition of each of these tasks."""
        keys = set(map(Scheduled.key, task_ids))
        found = self.newest(keys).values() if keys else ()
        return {each.task_id: each for each in found if isinstance(each, Scheduled)}

    def task_names(
        self, state: State, task_ids: Collection[str | None]
    ) -> dict[str | None, str | None]:
        """Return the names of these tasks, live or ended, by id."""
        ended = self.last_definitions(each for each in task_ids if each and each not in state.tasks)
        live = (state.tasks[each] for each in task_ids if each and each in state.tasks)
        names: dict[str | None, str | None] = {task.id: task.spec.name for task in live}
        return names | {task_id: each.task.name for task_id, each in ended.items()}

    def tasks_starting(self, prefix: str) -> Iterable[Scheduled]:
        """Return the newest definitions of the tasks whose id starts so."""
        with self.lines() as lines:
            events = self._events_starting(lines, [Scheduled.key(prefix)], _ID_LENGTH - len(prefix))
            found = {each.task_id: each for each in events if isinstance(each, Scheduled)}
        return [each for task_id, each in found.items() if task_id.startswith(prefix)]

    def task_ids(
        self, state: State, ref: str, own_assistant: str | None, reach: Reach
    ) -> tuple[str, str]:
        """Return the ids of a task and its assistant: the live one named `ref`, else the last."""
        if task := find_task(state, ref, own_assistant, reach):
            reach.require_reads(task.assistant_id)
            return task.id, task.assistant_id
        if ended := self.last_definition(ref, reach):
            return ended.task_id, ended.assistant_id
        raise NotFound(
            f"there has never been a task {ref!r}", "`pactive tasks` lists the live ones."
        )

    # The index

    def prepare(self) -> None:
        """Bring the index up to date, as the first question otherwise does."""
        with self.lines() as lines:
            self._read(lines, [])

    def advance_index(self, size: int) -> None:
        """Index about `size` more bytes of the log, without waiting for another process."""
        with self.lines() as lines:
            self._index.advance(lines, size)

    def _read(self, lines: Lines, ranges: Sequence[Range], most: int = ALL_ROWS) -> list[list[Row]]:
        return self._index.read(lines, ranges, most, self._before_long_build)

    def _offsets(self, lines: Lines, keys: Collection[str], start: int, end: int) -> Iterator[int]:
        """Yield, last first, each offset from `start` up to `end` that one of the keys has."""
        for size in _batch_sizes():
            found = self._read(lines, [rows.between(key, start, end) for key in keys], size)
            batch = sorted({rows.offset_in(key) for own in found for key, _ in own})[-size:]
            yield from reversed(batch)
            if len(batch) < size:
                return
            end = batch[0]

    def _events_starting(self, lines: Lines, starts: Iterable[str], rest: int) -> Iterator[Event]:
        """Yield, oldest first, the events with a key that is one of `starts` and `rest` more."""
        found = self._read(lines, [rows.starting(each, len(each) + rest) for each in starts])
        offsets = sorted(rows.offset_in(key) for key, _ in chain(*found))
        return (lines.event_at(offset) for offset in offsets if offset < lines.end)

    def _steps(self, lines: Lines, run_ids: Sequence[str]) -> Iterator[list[RunEvent]]:
        found = self._read(
            lines, [keys for each in run_ids for keys in rows.steps_of(each, lines.end)]
        )
        for opened, later in zip(found[::2], found[1::2], strict=True):
            yield [step for _, step in steps_in(lines, opened + later, lines.end)]

    def _parts_since(self, lines: Lines, since: datetime) -> Iterator[tuple[int, int]]:
        """Yield, last first, the start and end of each part of the log from `since` on.

        Times rise except where the clock was set back, so each stretch between is bisected.
        """
        set_backs = self._offsets(lines, [rows.SET_BACK], 0, lines.end)
        for end, start in pairwise([lines.end, *set_backs, 0]):
            yield lines.first(lambda event: event.at >= since, start, end), end


def _batch_sizes() -> Iterator[int]:
    """Yield growing sizes: most callers want a few results, and some want all."""
    size = _FIRST_BATCH
    while True:
        yield size
        size = min(size * 4, _LARGEST_BATCH)
