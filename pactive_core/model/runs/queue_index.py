"""The waiting runs in their order, kept so that a round need not look at each of them.

Runs that a round treats alike stand in one line. If the first of a line stays as it is, so would
the rest. The lineup is made from the state and is never stored.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Container, Hashable, Iterator
from heapq import heapify, heappop, heappush
from itertools import chain
from typing import NamedTuple

from pactive_core.features.inbox.events import SourceRemoved, SourceSet
from pactive_core.model.events.assistants import AssistantBound, AssistantRemoved, AssistantSwitched
from pactive_core.model.events.base import Event
from pactive_core.model.events.clock import ClockRestored, ClockStepped
from pactive_core.model.events.root import Paused, Resumed
from pactive_core.model.events.runs import Claimed, Released, Run, RunEvent
from pactive_core.model.events.tasks import Scheduled, Unscheduled
from pactive_core.model.runs.queue import Rank, Share, group_key, is_switched_off, rank, rank_now
from pactive_core.model.state import State

# These may change the likeness, the rank or the gate of any number of runs.
_RESHUFFLES = {AssistantBound, AssistantRemoved, AssistantSwitched, ClockStepped, Paused, Resumed}
_RESHUFFLES |= {ClockRestored, SourceRemoved, SourceSet, Unscheduled}

_Entry = tuple[Rank, int, Run]
"""A run's rank, its trigger's `seq`, which settles ties, and the run."""


class _Line(NamedTuple):
    group_key: Hashable
    entries: list[_Entry]
    gate: list[_Entry]
    """The head of this line, and of each other line at its gate, in order."""


def lineup_of(state: State) -> "QueueIndex":
    queue_index = state.follower
    if not isinstance(queue_index, QueueIndex) or queue_index.seq != state.seq:
        queue_index = state.follower = QueueIndex(state)
    queue_index.catch_up(state)
    return queue_index


class QueueIndex:
    """Lines that have met the global limit wait at a gate, of which each `Share` has one.

    When that limit holds one of them, it holds all behind it. The other lines are at no such gate.
    """

    def __init__(self, state: State) -> None:
        self.seq = state.seq
        self._places: dict[str, tuple[_Entry, _Line]] = {}
        self._lines: dict[Hashable, _Line] = {}
        self._gates: list[list[_Entry]] = [[] for _ in Share]
        self._ungated: list[_Entry] = []
        self._heads: dict[Hashable, _Entry] = {}
        """By likeness: each line's first entry, with its present rank."""
        self._event_lines: defaultdict[str, set[Hashable]] = defaultdict(set)
        """By assistant: the lines whose rank depends on its hand-overs."""
        self._changed = dict.fromkeys(state.runs)
        self._changed_lines: set[Hashable] = set()

    def follow(self, state: State, event: Event) -> bool:
        """Note what the event changed. False if a new lineup is called for."""
        if type(event) in _RESHUFFLES or event.seq != self.seq + 1:
            return False
        self.seq += 1
        if isinstance(event, RunEvent):
            self._changed[event.run_id] = None
            if isinstance(event, Claimed | Released):
                self._changed_lines.update(self._event_lines.get(event.assistant_id, ()))
        elif isinstance(event, Scheduled) and (task := state.tasks.get(event.task_id)):
            self._changed[task.run_id or ""] = None
        return len(self._changed) <= len(state.runs) // 4 + 100

    def catch_up(self, state: State) -> None:
        """Lines change only here, so they stand still while a round goes through them."""
        for run_id in self._changed:
            if place := self._places.pop(run_id, None):
                entry, line = place
                _take_out(line.entries, entry)
                self._changed_lines.add(line.group_key)
            if (run := state.runs.get(run_id)) and run.phase == "waiting" and not run.reserved:
                self._add(state, run)
        for key in self._changed_lines:
            self._place_head(state, self._lines[key])
        self._changed, self._changed_lines = {}, set()

    def firsts(self) -> list[Run]:
        """The first run of each line, in order."""
        return [entry[2] for entry in sorted(chain(self._ungated, *self._gates))]

    def line_of(self, run: Run) -> list[Run]:
        return [entry[2] for entry in self._places[run.id][1].entries]

    def worth_a_look(
        self, state: State, assistant_id: str | None, last_seq: float, limited: Container[str]
    ) -> Iterator[Run]:
        """In order, the runs of one assistant or all, up to `last_seq`, that a round may change.

        The caller adds to `limited` the id of each run that the global limit holds.
        """
        # Each is an entry, with its place in its line and its line's place at the gate.
        ahead = [(gate[0], 0, 0) for gate in (self._ungated, *self._gates) if gate]
        heapify(ahead)
        while ahead:
            (_, triggered, run), place, turn = heappop(ahead)
            line = self._places[run.id][1]
            seq, is_wanted = state.seq, assistant_id in (None, run.assistant_id)
            is_passed_over = triggered > last_seq or run.id not in state.runs
            if is_wanted and not is_passed_over:
                yield run
            has_moved = state.seq > seq or is_passed_over
            if is_wanted and has_moved and place + 1 < len(line.entries):
                heappush(ahead, (_as_now(state, line.entries[place + 1]), place + 1, turn))
            is_shut = run.id in limited and line.gate is not self._ungated
            if place == 0 and not is_shut and turn + 1 < len(line.gate):
                heappush(ahead, (line.gate[turn + 1], 0, turn + 1))

    def _add(self, state: State, run: Run) -> None:
        key, order = group_key(state, run), rank(state, run)
        if (line := self._lines.get(key)) is None:
            is_gated = "global-limit" in run.noted and key != run.id
            is_gated = is_gated and not is_switched_off(state, run)
            gate = self._gates[order.share] if is_gated else self._ungated
            line = self._lines[key] = _Line(key, [], gate)
            if order.share is Share.EVENTS:
                self._event_lines[run.assistant_id].add(key)
        entry = order, run.trigger.seq, run
        self._places[run.id] = entry, line
        self._changed_lines.add(key)
        if line.entries and entry < line.entries[-1]:
            insort(line.entries, entry)
        else:
            line.entries.append(entry)

    def _place_head(self, state: State, line: _Line) -> None:
        """Put the line in its place at its gate, or drop it if it is empty."""
        key = line.group_key
        if old := self._heads.pop(key, None):
            _take_out(line.gate, old)
        if line.entries:
            self._heads[key] = head = _as_now(state, line.entries[0])
            insort(line.gate, head)
        else:
            del self._lines[key]
            if old:
                self._event_lines[old[2].assistant_id].discard(key)


def _as_now(state: State, entry: _Entry) -> _Entry:
    order, seq, run = entry
    return rank_now(state, run, order), seq, run


def _take_out(entries: list[_Entry], entry: _Entry) -> None:
    del entries[bisect_left(entries, entry)]
