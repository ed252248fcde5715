"""The real model on a virtual clock, with every destination ready and every turn a success."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from heapq import heappop, heappush, merge
from itertools import count

from pactive_core.model import receipts
from pactive_core.model.change import Change
from pactive_core.model.firing import fire
from pactive_core.model.guards import FOREVER, Ask, global_limit
from pactive_core.model.receipts import Answer, Ended
from pactive_core.model.round import TURNS_AT_ONCE, Carrier, Observations, hand_over
from pactive_core.model.slices.event import Event
from pactive_core.model.slices.runs import Claimed, Outcome, Run, Usage
from pactive_core.model.slices.tasks import Task
from pactive_core.model.state import State
from pactive_core.model.waiting import Backlog, rank

Expectation = Callable[[Claimed], tuple[timedelta, Usage | None]]
"""How long that turn will take, and what it will use."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NOTHING_SEEN = Observations()


_Entry = tuple[tuple[float, int, datetime, bool], int, Run]


class _Waiting(Backlog):
    """Every waiting run, kept in order from round to round.

    The global limit holds all pollers alike, and all other runs alike. So behind one that it
    holds, a round is shown only the runs that have yet to record that, or that may go stale.
    """

    def __init__(self, change: Change) -> None:
        self._change = change
        self._entries: dict[str, _Entry] = {}
        self._unsettled: dict[str, _Entry] = {}
        self._by_share: tuple[list[_Entry], list[_Entry]] = ([], [])
        self.with_grace: set[str] = set()
        self.opens_at: datetime | None = None
        """When the limit that cut the last pass short lets one more through."""

    def add(self, run: Run) -> None:
        state = self._change.state
        entry = rank(state, run), run.trigger.seq, run
        self._entries[run.id] = self._unsettled[run.id] = entry
        insort(self._by_share[entry[0][-1]], entry)
        if (task := state.task_of(run)) and task.spec.grace_seconds is not None:
            self.with_grace.add(run.id)

    def drop(self, run_id: str) -> None:
        if entry := self._entries.pop(run_id, None):
            line = self._by_share[entry[0][-1]]
            del line[bisect_left(line, entry)]
            self._unsettled.pop(run_id, None)
            self.with_grace.discard(run_id)

    def is_stuck(self) -> bool:
        """No run can go now, or go stale."""
        heads = (line[0][-1] for line in self._by_share if line)
        return not self.with_grace and all(map(self._limited_until, heads))

    def up_to(self, seq: int) -> list[Run]:
        return [run for _, triggered, run in self._entries.values() if triggered <= seq]

    def runs(self, state: State, is_taken: Callable[[str], bool]) -> Iterator[Run]:
        self.opens_at = None
        lines = [self._worth_a_look(line) for line in self._by_share if line]
        return (entry[-1] for entry in (lines[0] if len(lines) == 1 else merge(*lines)))

    def _worth_a_look(self, line: list[_Entry]) -> Iterator[_Entry]:
        for entry in line:
            yield entry
            if "global-limit" in entry[-1].noted and (until := self._limited_until(entry[-1])):
                if until is not FOREVER:
                    self.opens_at = min(until, self.opens_at or until)
                yield from self._unsettled_behind(entry)
                return

    def _unsettled_behind(self, held: _Entry) -> list[_Entry]:
        self._unsettled = {
            run_id: entry
            for run_id, entry in self._unsettled.items()
            if run_id in self.with_grace or "global-limit" not in entry[-1].noted
        }
        return sorted(e for e in self._unsettled.values() if e[0][-1] == held[0][-1] and e > held)

    def _limited_until(self, run: Run) -> datetime | None:
        now = self._change.now
        until = global_limit(Ask.for_run(self._change.state, run, now))
        return until if until and until > now else None


class _Tick(Carrier, kw_only=True):
    seq: int = 0
    """The ledger's length after its round. It carries no run that came later."""


class Simulation:
    """`change` must hold a copy of the state. Rounds that would do nothing are skipped.

    With `every`, rounds are cron's: on the dot, and each carries on with the runs that it found
    as its turns end. Without it they are the daemon's.
    """

    def __init__(self, change: Change, every: timedelta | None, expect: Expectation) -> None:
        self._change, self._every, self._expect = change, every, expect
        self._order = count()
        self._due: list[tuple[datetime, int, Task]] = []
        self._endings: list[tuple[datetime, int, Claimed, _Tick]] = []
        self._places = {task_id: place for place, task_id in enumerate(change.state.tasks)}
        self._waiting = _Waiting(change)
        self._look_at: datetime | None = change.now
        self._not_before = change.now

    def events_until(self, end: datetime) -> Iterator[Event]:
        change, state = self._change, self._change.state
        self._take_over()
        while True:
            round_at = self._next_round()
            ending = self._endings and self._endings[0][0] <= (round_at or end)
            now = self._endings[0][0] if ending else round_at
            if now is None or now >= end:
                return
            change.now, change.events = now, []
            self._end_turn() if ending else self._round()
            for event in change.events:
                if isinstance(event, Outcome):
                    self._waiting.drop(event.run_id)
                    if task := state.tasks.get(event.task_id or ""):
                        self._await(task)
            yield from change.events

    def _take_over(self) -> None:
        state = self._change.state
        state.notify.clear()
        state.sessions.clear()
        state.reserved.clear()
        for run in state.runs.values():
            run.reserved = run.done = run.requested_at = None
            if run.claim:
                self._begin_turn(run.claim, self._tick())
            else:
                self._waiting.add(run)
        for task in state.tasks.values():
            self._await(task)

    def _next_round(self) -> datetime | None:
        at = self._look_at
        if self._due and (at is None or self._due[0][0] < at):
            at = self._due[0][0]
        if at is None:
            return None
        at = max(at, self._change.now, self._not_before)
        return at + (_EPOCH - at) % self._every if self._every else at

    def _round(self) -> None:
        change, waiting, due = self._change, self._waiting, []
        while self._due and self._due[0][0] <= change.now:
            due.append(heappop(self._due)[1:])
        for _, task in sorted(due, key=lambda entry: entry[0]):
            if task.id in change.state.tasks and (run := fire(change, task, change.now)):
                waiting.add(run)
        tick, self._look_at = self._tick(), None
        tick.backlog = waiting
        claimed = self._hand_over(tick)
        self._look_again(waiting.opens_at)
        tick.backlog, tick.seq = None, change.state.seq
        if self._every:
            self._not_before = change.now + self._every
            if claimed and waiting.with_grace:  # When they go stale depends on who is ahead.
                tick.backlog = Backlog(change.state, waiting.up_to(tick.seq))

    def _end_turn(self) -> None:
        change = self._change
        _, _, claim, tick = heappop(self._endings)
        length, usage = self._expect(claim)
        timed_out = claim.at + length > claim.deadline
        receipt = Ended("failed", "timeout") if timed_out else Answer("done", usage)
        if run := change.state.runs.get(claim.run_id):
            run.done = None
        receipts.report(change, claim, receipt)
        tick.room += 1
        if change.state.runs:
            if self._every and not self._waiting.is_stuck():
                tick.backlog = tick.backlog or Backlog(change.state, self._waiting.up_to(tick.seq))
                self._hand_over(tick)
            self._look_at = change.now

    def _hand_over(self, tick: _Tick) -> bool:
        result = hand_over(self._change, _NOTHING_SEEN, tick)
        for claim, _ in result.claimed:
            tick.room -= 1
            self._waiting.drop(claim.run_id)
            self._begin_turn(claim, tick)
        self._look_again(result.retry_at)
        if self._every and not tick.room:  # The next tick has room of its own.
            self._look_again(self._change.now)
        return bool(result.claimed)

    def _look_again(self, at: datetime | None) -> None:
        if at and (self._look_at is None or at < self._look_at):
            self._look_at = at

    def _begin_turn(self, claim: Claimed, tick: _Tick) -> None:
        ends = max(self._change.now, min(claim.at + self._expect(claim)[0], claim.deadline))
        heappush(self._endings, (ends, next(self._order), claim, tick))

    def _await(self, task: Task) -> None:
        due = self._change.now if task.retry_of else task.next_due_at
        if due and self._change.state.can_fire(task):
            heappush(self._due, (due, self._places[task.id], task))

    def _tick(self) -> _Tick:
        """Each of cron's ticks is a process of its own, and the daemon is one for all."""
        room = TURNS_AT_ONCE - (0 if self._every else len(self._endings))
        seq = self._change.state.seq
        return _Tick(destination="target", room=max(0, room), simulated=True, seq=seq)
