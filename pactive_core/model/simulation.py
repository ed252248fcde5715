"""The real model on a virtual clock, with every destination ready and every turn a success."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from heapq import heappop, heappush
from itertools import count

from pactive_core.model import receipts
from pactive_core.model.change import Change
from pactive_core.model.firing import fire
from pactive_core.model.receipts import Answer, Ended
from pactive_core.model.round import TURNS_AT_ONCE, Carrier, Observations, hand_over
from pactive_core.model.slices.event import Event
from pactive_core.model.slices.runs import Claimed, Outcome, Usage
from pactive_core.model.slices.tasks import Task
from pactive_core.model.waiting import Backlog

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
        self._endings: list[tuple[datetime, int, Claimed, Carrier]] = []
        self._places = {task_id: place for place, task_id in enumerate(change.state.tasks)}
        self._look_at: datetime | None = change.now

    def events_until(self, end: datetime) -> Iterator[Event]:
        change, state = self._change, self._change.state
        state.notify.clear()
        state.sessions.clear()
        for run in state.runs.values():
            run.reserved = run.done = None
            if run.claim:
                self._begin_turn(run.claim, self._carrier())
        state.reserved.clear()
        for task in state.tasks.values():
            self._await(task)
        while True:
            round_at = self._next_round()
            ending = self._endings and self._endings[0][0] <= (round_at or end)
            now = self._endings[0][0] if ending else round_at
            if now is None or now >= end:
                return
            change.now, change.events = now, []
            self._end_turns() if ending else self._round()
            for event in change.events:
                if isinstance(event, Outcome) and (ended := state.tasks.get(event.task_id or "")):
                    self._await(ended)
            yield from change.events

    def _next_round(self) -> datetime | None:
        at = min(
            filter(None, (self._look_at, self._due[0][0] if self._due else None)), default=None
        )
        if at is None:
            return None
        at = max(at, self._change.now)
        return at + (_EPOCH - at) % self._every if self._every else at

    def _round(self) -> None:
        change, due = self._change, []
        while self._due and self._due[0][0] <= change.now:
            due.append(heappop(self._due)[1:])
        for _, task in sorted(due, key=lambda entry: entry[0]):
            if task.id in change.state.tasks and change.state.can_fire(task):
                fire(change, task, change.now)
        self._look_at = None
        self._hand_over(self._carrier())

    def _end_turns(self) -> None:
        change, carriers = self._change, {}
        while self._endings and self._endings[0][0] <= change.now:
            _, _, claim, carrier = heappop(self._endings)
            length, usage = self._expect(claim)
            timed_out = claim.at + length > claim.deadline
            receipt = Ended("failed", "timeout") if timed_out else Answer("done", usage)
            if run := change.state.runs.get(claim.run_id):
                run.done = None
            receipts.report(change, claim, receipt)
            carrier.room += 1
            carriers[id(carrier)] = carrier
        if change.state.runs:
            for carrier in carriers.values() if self._every else ():
                self._hand_over(carrier)
            self._look_at = change.now

    def _hand_over(self, carrier: Carrier) -> None:
        change, state = self._change, self._change.state
        result = hand_over(change, _NOTHING_SEEN, carrier)
        if result.claimed and carrier.backlog is None:
            carrier.backlog = Backlog(state, list(state.runs.values()))
        for claim, _ in result.claimed:
            carrier.room -= 1
            self._begin_turn(claim, carrier)
        self._look_at = min(filter(None, (self._look_at, result.retry_at)), default=None)

    def _begin_turn(self, claim: Claimed, carrier: Carrier) -> None:
        ends = max(self._change.now, min(claim.at + self._expect(claim)[0], claim.deadline))
        heappush(self._endings, (ends, next(self._order), claim, carrier))

    def _await(self, task: Task) -> None:
        if task.next_due_at and self._change.state.can_fire(task):
            heappush(self._due, (task.next_due_at, self._places[task.id], task))

    @staticmethod
    def _carrier() -> Carrier:
        return Carrier(destination="target", room=TURNS_AT_ONCE, simulated=True)
