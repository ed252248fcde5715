"""The real model on a virtual clock, with every destination ready and every turn a success."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from heapq import heappop, heappush
from itertools import count

from pactive_core.features.notices.events import notices_of
from pactive_core.model.change import Change
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Claimed, Outcome, Usage
from pactive_core.model.events.tasks import Task
from pactive_core.model.round import TURNS_AT_ONCE, DispatchScope, Observations, hand_over
from pactive_core.model.runs import receipts
from pactive_core.model.runs.receipts import Answer, Ended
from pactive_core.model.runs.trigger import fire

Expectation = Callable[[Claimed], tuple[timedelta, Usage | None]]
"""How long that turn will take, and what it will use."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NOTHING_SEEN = Observations()


class Simulation:
    """`change` must hold a copy of the state. Rounds that would do nothing are skipped.

    With `every`, rounds are cron's: on the dot, and each carries on with the runs that it found
    as its turns end. Without it they are the daemon's.
    """

    def __init__(self, change: Change, every: timedelta | None, expect: Expectation) -> None:
        self._change, self._every, self._expect = change, every, expect
        self._order = count()
        self._due: list[tuple[datetime, int, Task]] = []
        self._endings: list[tuple[datetime, int, Claimed, DispatchScope]] = []
        self._places = {task_id: place for place, task_id in enumerate(change.state.tasks)}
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
                if isinstance(event, Outcome) and (task := state.tasks.get(event.task_id or "")):
                    self._await(task)
            yield from change.events

    def _take_over(self) -> None:
        state = self._change.state
        state.follower = None
        notices_of(state).commands.clear()
        state.sessions.clear()
        state.reserved.clear()
        for run in state.runs.values():
            run.reserved = run.done = run.requested_at = None
            if run.claim:
                self._begin_turn(run.claim, self._tick())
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
        change, due = self._change, []
        while self._due and self._due[0][0] <= change.now:
            due.append(heappop(self._due)[1:])
        for _, task in sorted(due, key=lambda entry: entry[0]):
            if task.id in change.state.tasks:
                fire(change, task, change.now)
        self._look_at = None
        self._hand_over(self._tick())
        if self._every:
            self._not_before = change.now + self._every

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
            if self._every:
                self._hand_over(tick)
            self._look_at = change.now

    def _hand_over(self, tick: DispatchScope) -> None:
        result = hand_over(self._change, _NOTHING_SEEN, tick)
        for claim, _ in result.claimed:
            tick.room -= 1
            self._begin_turn(claim, tick)
        # A hand-over or a task's end changes the others' parts of a limit, and so their turns.
        has_changed = any(isinstance(event, Claimed | Outcome) for event in self._change.events)
        self._look_again(self._change.now if has_changed and result.retry_at else result.retry_at)
        if self._every and not tick.room:  # The next tick has room of its own.
            self._look_again(self._change.now)

    def _look_again(self, at: datetime | None) -> None:
        if at and (self._look_at is None or at < self._look_at):
            self._look_at = at

    def _begin_turn(self, claim: Claimed, tick: DispatchScope) -> None:
        ends = max(self._change.now, min(claim.at + self._expect(claim)[0], claim.deadline))
        heappush(self._endings, (ends, next(self._order), claim, tick))

    def _await(self, task: Task) -> None:
        due = self._change.now if task.retry_of else task.next_due_at
        if due and self._change.state.can_fire(task):
            heappush(self._due, (due, self._places[task.id], task))

    def _tick(self) -> DispatchScope:
        """Each of cron's ticks is a process of its own, and the daemon is one for all."""
        room = TURNS_AT_ONCE - (0 if self._every else len(self._endings))
        seq = self._change.state.seq
        return DispatchScope(destination="target", room=max(0, room), simulated=True, last_seq=seq)
