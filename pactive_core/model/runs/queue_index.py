"""An index of the waiting runs, so that a round need not look at each of them.

Runs that a round treats alike form a *group*. If the first of a group, its *head*, stays as it
is, so would the rest. The index is derived from the state, and never stored.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from datetime import datetime
from heapq import heapify, heappop, heappush
from itertools import chain

from msgspec import Struct

from pactive_core.model.events.assistants import AssistantBound, AssistantRemoved, AssistantSwitched
from pactive_core.model.events.base import Event
from pactive_core.model.events.clock import ClockRestored, ClockStepped
from pactive_core.model.events.root import Paused, Resumed
from pactive_core.model.events.runs import Claimed, Run, RunEvent
from pactive_core.model.events.tasks import Scheduled, Task, Unscheduled
from pactive_core.model.events.waiting import Released
from pactive_core.model.indexes.base import StateIndex
from pactive_core.model.indexes.flights import Flights
from pactive_core.model.indexes.held import OWN_REASONS, HeldGroups
from pactive_core.model.runs.destination import WaitReason, route_of
from pactive_core.model.runs.guards import GLOBAL_LIMIT, PACING, SHARES, Share, Traits
from pactive_core.model.runs.obsolete import obsolete_reason
from pactive_core.model.runs.queue import BUSY, Rank, is_switched_off, rank, rank_now, source_pause
from pactive_core.model.runs.settings import tools_wait
from pactive_core.model.state import State

# These may change the group or the rank of any number of runs.
_REBUILD_AFTER = {AssistantBound, AssistantRemoved, AssistantSwitched, Paused, Resumed, Unscheduled}
_REBUILD_AFTER |= {ClockRestored, ClockStepped}

Waits = Mapping[str, WaitReason | None]
"""What holds each run that a dispatch has decided on so far, by run id."""

_Entry = tuple[Rank, int, Run]
"""A run's rank, its trigger's `seq`, which breaks ties, and the run."""


class _Group(Struct, eq=False):
    key: Hashable
    entries: list[_Entry]
    heads: list[_Entry]
    """The sorted list of heads in which this group's head stands."""
    head: _Entry | None = None
    """The first entry, with its present rank."""


class QueueIndex(StateIndex):
    """The groups of waiting runs, and their heads in order.

    The heads that have met the global limit are kept apart, in one list for each `Share`. When
    that limit holds one of them, it holds all behind it. So are those of `held` groups.
    """

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._by_run: dict[str, tuple[_Entry, _Group]] = {}
        self._groups: dict[Hashable, _Group] = {}
        self._free_heads: list[_Entry] = []
        self._limited_heads: dict[Share, list[_Entry]] = {share: [] for share in SHARES}
        self._held_heads: list[_Entry] = []
        self.held: HeldGroups[_Group] = HeldGroups()
        self._event_groups: defaultdict[str, set[_Group]] = defaultdict(set)
        """By assistant: the groups whose rank depends on its claims."""
        self._changed_runs = dict.fromkeys(state.runs)
        self._changed_groups: set[_Group] = set()

    def follow(self, state: State, event: Event) -> bool:
        """Remember what the event changed. Return False if a new index would be cheaper."""
        if type(event) in _REBUILD_AFTER:
            return False
        if self.held:
            self._changed_groups.update(self.held.freed_by(event))
        if isinstance(event, RunEvent):
            self._changed_runs[event.run_id] = None
            if self._event_groups and isinstance(event, Claimed | Released):
                self._changed_groups.update(self._event_groups.get(event.assistant_id, ()))
        elif isinstance(event, Scheduled) and (task := state.tasks.get(event.task_id)):
            self._changed_runs[task.run_id or ""] = None
        return len(self._changed_runs) <= len(state.runs) // 4 + 100

    def catch_up(self, state: State) -> None:
        """Apply what `follow` saw. Groups change only here, so a round can iterate over them."""
        for run_id in self._changed_runs:
            if found := self._by_run.pop(run_id, None):
                entry, group = found
                _remove(group.entries, entry)
                self._changed_groups.add(group)
            if (run := state.runs.get(run_id)) and run.phase == "waiting" and not run.reserved:
                self._add(state, run)
        for group in self._changed_groups:
            self._update_head(state, group)
        self._changed_runs, self._changed_groups = {}, set()

    def heads(self) -> list[Run]:
        """Return the first run of each group, in order."""
        lists = self._free_heads, self._held_heads, *self._limited_heads.values()
        return [run for *_, run in sorted(chain(*lists))]

    def group_of(self, run: Run) -> list[Run]:
        """Return the runs of a waiting run's group, in order."""
        return [entry[2] for entry in self._by_run[run.id][1].entries]

    def candidates(
        self,
        state: State,
        assistant_id: str | None,
        last_seq: float,
        waits: Waits,
        now: datetime | None = None,
    ) -> Iterator[tuple[Run, Hashable]]:
        """Yield in order the runs, of one assistant or all and up to `last_seq`, that may change.

        Each comes with its group, whose next follows only if the caller has recorded an event.
        With `now`, a group that is held is left out until it may be free.
        """
        if now and (freed := self.held.freed_at(now)):
            self._changed_groups.update(freed)
            self.catch_up(state)
        # Each is an entry, its index in its group, and the index of its group's head.
        all_heads = self._free_heads, [] if now else self._held_heads
        limited = self._limited_heads.values()
        ahead = [(heads[0], 0, 0) for heads in (*all_heads, *limited) if heads]
        heapify(ahead)
        while ahead:
            (_, triggered, run), nth, head = heappop(ahead)
            group = self._by_run[run.id][1]
            entries, heads = group.entries, group.heads
            seq, is_wanted = state.seq, assistant_id in (None, run.assistant_id)
            is_skipped = triggered > last_seq or run.id not in state.runs
            if is_wanted and not is_skipped:
                yield run, group
                if now and nth == 0 and state.seq == seq:
                    self._skip_if_held(state, run, group, waits.get(run.id))
            if is_wanted and (state.seq > seq or is_skipped) and nth + 1 < len(entries):
                heappush(ahead, (_as_now(state, entries[nth + 1]), nth + 1, head))
            is_limited = heads is not self._free_heads and heads is not self._held_heads
            wait = waits.get(run.id) if is_limited else None
            holds_the_rest = wait and wait.reason == GLOBAL_LIMIT
            if nth == 0 and not holds_the_rest and head + 1 < len(heads):
                heappush(ahead, (heads[head + 1], 0, head + 1))

    def _skip_if_held(self, state: State, run: Run, group: _Group, wait: WaitReason | None) -> None:
        """Have rounds skip a group if only its own assistant's events, or the time, can free it."""
        if wait is None and not state.sessions and BUSY.reason in run.wait_reasons:
            wait = BUSY if run.assistant_id in Flights.of(state).slots else None
        is_plain = group.key != run.id and group.heads is self._free_heads
        if is_plain and wait and wait.reason in OWN_REASONS:
            self.held.add(group, run.assistant_id, wait.retry_at)
            self._changed_groups.add(group)

    def _add(self, state: State, run: Run) -> None:
        task = state.task_of(run)
        traits = Traits.of(task, run.trigger)
        key = shared_key(state, run, task, traits)
        if (group := self._groups.get(key)) is None:
            has_met_limit = GLOBAL_LIMIT in run.wait_reasons and key != run.id
            is_limited = has_met_limit and not is_switched_off(state, run)
            heads = self._limited_heads[traits.share] if is_limited else self._free_heads
            group = self._groups[key] = _Group(key, [], heads)
            if traits.share == "events":
                self._event_groups[run.assistant_id].add(group)
        entry = rank(run, task, traits), run.trigger.seq, run
        self._by_run[run.id] = entry, group
        self._changed_groups.add(group)
        if group.entries and entry < group.entries[-1]:
            insort(group.entries, entry)
        else:
            group.entries.append(entry)

    def _update_head(self, state: State, group: _Group) -> None:
        """Sort the group's head in among the others, or drop the group if it is empty."""
        if old := group.head:
            _remove(group.heads, old)
        if group.heads is self._free_heads or group.heads is self._held_heads:
            group.heads = self._held_heads if group in self.held else self._free_heads
        if group.entries:
            group.head = _as_now(state, group.entries[0])
            insort(group.heads, group.head)
        elif self._groups.get(group.key) is group:
            group.head = None
            del self._groups[group.key]
            if old:
                self._event_groups[old[2].assistant_id].discard(group)


def shared_key(state: State, run: Run, task: Task | None, traits: Traits) -> Hashable:
    """Return what the runs that a round treats alike share: their traits, route and progress.

    A run with times of its own is a group of one. A task's pace is such a time, but only once it
    has held the run, so that a long group is not broken up early.
    """
    source, spec = run.trigger.source, task.spec if task else run.trigger
    has_own_times = run.stopping or run.released_at or run.requested_at or source == "idle"
    has_own_times = has_own_times or run.debounce_until or source == "answer"
    if task:
        is_alone = task.spec.grace_seconds is not None or PACING in run.wait_reasons
    else:
        is_alone = obsolete_reason(state, run) is not None
    is_alone = is_alone or bool(run.trigger.worktree or run.trigger.continues or run.plain_folder)
    if has_own_times or is_alone or run.begun or run.trigger.follows or spec.script:
        return run.id
    progress = run.wait_reasons, not run.passed, not spec.tests, spec.settings.key, spec.notify
    of_source = source_pause(state, run), tools_wait(state, run)
    return traits, route_of(state, run), source, of_source, progress


def _as_now(state: State, entry: _Entry) -> _Entry:
    first, seq, run = entry
    return rank_now(state, run, first), seq, run


def _remove(entries: list[_Entry], entry: _Entry) -> None:
    del entries[bisect_left(entries, entry)]
