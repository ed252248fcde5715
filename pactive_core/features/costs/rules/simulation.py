"""The real round on a virtual clock, with every destination ready and every turn a success."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from heapq import heappop, heappush
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.features.costs.rules.cycles import Cycles
from pactive_core.model.change import Change
from pactive_core.model.events.base import Event
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.root import Resumed
from pactive_core.model.events.runs import Claimed, Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.events.usage import Usage
from pactive_core.model.idle import target_check_ins
from pactive_core.model.round import Observations, Round, dispatch, run_round
from pactive_core.model.runs import deferral
from pactive_core.model.runs.destination import Destination
from pactive_core.model.runs.receipts import Answer, Ended
from pactive_core.model.scopes import TURNS_AT_ONCE, Claim, DispatchScope
from pactive_core.model.tasks.pause import end_pauses

Expectation = Callable[[str, str | None], tuple[timedelta, Usage | None]]
"""Returns how long a turn of this assistant and task will take, and what it will use."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NOTHING_SEEN, _CLAIM, _TIMEOUT = Observations(), Claim("process"), Ended("failed", "timeout")


class StandIn(DispatchScope, frozen=True, kw_only=True):
    """A target that takes every run at once, as if its checks had passed, and reads no prompt."""

    destination = "target"

    due: list[Task] = []
    """The simulation keeps tasks in a heap, which spares each round a scan of them all."""

    def action_for(self, change: Change, run: Run, destination: Destination) -> Claim:
        return _CLAIM

    def due_tasks(self, change: Change) -> list[Task]:
        return [task for task in self.due if change.state.can_fire(task)]

    def prompt_for(self, change: Change, run: Run) -> tuple[str, str]:
        return "", ""


class _Tick(Struct):
    """One of cron's processes, which goes on with the runs that it found as its turns end."""

    capacity: int
    last_seq: float


class Simulation:
    """Runs cron's ticks, on the dot of `every`, or with None the daemon. Idle rounds are skipped.

    `change` must hold a copy of the state.
    """

    def __init__(self, change: Change, every: timedelta | None, expect: Expectation) -> None:
        self._change, self._every, self._expect = change, every, expect
        self._order = count()
        self._due: list[tuple[datetime, int, Task]] = []
        self._endings: list[tuple[datetime, int, Claimed, _Tick]] = []
        self._task_order = {task_id: nth for nth, task_id in enumerate(change.state.tasks)}
        self._wake_at: datetime | None = change.now
        self._not_before = change.now

    def events_until(self, end: datetime, cycles: Cycles) -> Iterator[Event]:
        """Yield the events that would be recorded before `end`, but for what `cycles` skips."""
        change = self._change
        self._take_over()
        while True:
            round_at = self._next_round()
            ending = self._endings and self._endings[0][0] <= (round_at or end)
            now = self._endings[0][0] if ending else round_at
            if now is None or now >= end:
                return
            change.now, change.events = now, []
            if not self._endings and (skipped := cycles.skip(now)):
                change.now, self._due = now + skipped, []
                for task in change.state.tasks.values():
                    self._schedule(task)
            self._end_turn() if ending else self._round()
            for event in change.events:
                if type(event) is Outcome:
                    for task in self._freed_by(event):
                        self._schedule(task)
                yield event

    def _freed_by(self, event: Outcome | Resumed) -> list[Task]:
        """Return the tasks that may get a run again after this event."""
        state = self._change.state
        if isinstance(event, Resumed) and not event.task_id:
            return state.tasks_of(event.assistant_id)
        own = state.tasks.get(event.task_id or "")
        return [*filter(None, [own]), *state.followers_of(event.task_id)]

    def _take_over(self) -> None:
        """Make the open runs the simulation's own, with no session, check or notice."""
        change, state = self._change, self._change.state
        change.hooks = replace(change.hooks, each_round=(), after_outcome=())
        state.indexes.clear()
        state.sessions.clear()
        state.reserved.clear()
        state.worktrees.clear()
        for run in state.runs.values():
            run.reserved = run.requested_at = None
            if run.claim:
                run.custody = "process"
                self._begin_turn(run.claim, _Tick(TURNS_AT_ONCE, state.seq))
        for task in state.tasks.values():
            self._schedule(task)

    def _next_round(self) -> datetime | None:
        at, pause_ends = self._wake_at, self._change.state.pause_ends
        while self._due and self._due[0][2].id not in self._change.state.tasks:
            heappop(self._due)  # So that the state alone says when the rounds are.
        if self._due and (at is None or self._due[0][0] < at):
            at = self._due[0][0]
        if pause_ends:
            at = min(filter(None, (at, *pause_ends.values())))
        if check_ins := target_check_ins(self._change.state, self._change.now):
            at = min(filter(None, (at, *check_ins.values())))
        if at is None:
            return None
        at = max(at, self._change.now, self._not_before)
        return at + (_EPOCH - at) % self._every if self._every else at

    def _round(self) -> None:
        change, due = self._change, []
        if change.state.pause_ends:  # As the round would, so that the heap has what it frees.
            end_pauses(change)
            for event in change.events:
                for task in self._freed_by(event) if isinstance(event, Resumed) else ():
                    self._schedule(task)
        while self._due and self._due[0][0] <= change.now:
            due.append(heappop(self._due)[1:])
        due.sort(key=lambda entry: entry[0])
        tasks = [*{task.id: task for _, task in due if task.id in change.state.tasks}.values()]
        # Each of cron's ticks is a process of its own, and the daemon is one for all.
        capacity = TURNS_AT_ONCE if self._every else max(0, TURNS_AT_ONCE - len(self._endings))
        result = run_round(change, StandIn(capacity=capacity, due=tasks), _NOTHING_SEEN)
        self._wake_at = None
        self._start_turns(result, _Tick(capacity, change.state.seq))
        if self._every:
            self._not_before = change.now + self._every

    def _end_turn(self) -> None:
        change = self._change
        _, _, claim, tick = heappop(self._endings)
        length, usage = self._expect(claim.assistant_id, claim.task_id)
        if run := change.state.runs.get(claim.run_id):
            run.done, timed_out = None, claim.at + length > claim.deadline
            is_followed = claim.task_id in change.state.followers  # Only an answer is `ok`.
            success = Answer("Done", usage) if is_followed else Ended("ended", usage=usage)
            deferral.report(change, claim, _TIMEOUT if timed_out else success)
        tick.capacity += 1
        if change.state.runs:
            if self._every and len(change.state.runs) > len(change.state.in_flight):
                scope = StandIn(capacity=tick.capacity, last_seq=tick.last_seq)
                self._start_turns(dispatch(change, scope), tick)
            self._wake_at = change.now

    def _start_turns(self, result: Round, tick: _Tick) -> None:
        for claim, _ in result.deliveries:
            tick.capacity -= 1
            self._begin_turn(claim, tick)
        at, events = result.retry_at, self._change.events
        # A claim or a task's end changes the others' parts of a limit, and so their turns.
        has_changed = at and any(type(event) in (Claimed, Outcome) for event in events)
        if has_changed or (self._every and not tick.capacity):  # The next tick has its own.
            at = self._change.now
        if at and (self._wake_at is None or at < self._wake_at):
            self._wake_at = at

    def _begin_turn(self, claim: Claimed, tick: _Tick) -> None:
        length, _ = self._expect(claim.assistant_id, claim.task_id)
        ends = max(self._change.now, min(claim.at + length, claim.deadline))
        heappush(self._endings, (ends, next(self._order), claim, tick))

    def _schedule(self, task: Task) -> None:
        due = self._change.state.due_at(task, self._change.now)
        if due and self._change.state.can_fire(task):
            heappush(self._due, (due, self._task_order[task.id], task))
