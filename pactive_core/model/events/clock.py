"""Changes of the clock, and the times in the state that move with them."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.model.events.base import Event
from pactive_core.model.events.following import After
from pactive_core.model.events.logins import move_login_readings
from pactive_core.model.events.runs import IN_FLIGHT, RunEvent
from pactive_core.model.events.tasks import TaskSpec
from pactive_core.model.records import Instant
from pactive_core.model.time.durations import DAY
from pactive_core.model.time.recurrence import Interval, Once

if TYPE_CHECKING:
    from pactive_core.model.state import State

LONGEST_WRONG = 7 * DAY
"""How long a clock may be wrong, for its correction still to undo what it did."""
ABOUT_AS_FAR = 0.9
"""A clock that a person corrects by hand is not put back exactly."""
_EARLY_KEPT = 8

Move = Callable[[datetime], datetime]


class SetBack(Struct, array_like=True):
    """A step back of the clock, kept in case it was the mistake and not the correction."""

    step: "ClockStepped"
    due_before: dict[str, datetime | None]
    """The next times that the recurring tasks had."""


class ClockStepped(Event, frozen=True, kw_only=True):
    """The clock was set back from `before` to `at`."""

    before: Instant
    next_due_at: dict[str, Instant | None] = {}
    since: Instant | None = None
    """The readings from this one on move back too. Those before it came before a jump ahead."""
    floor: Instant | None = None
    """After several jumps ahead: the time before which no reading moves."""
    revived: tuple[str, ...] = ()
    """The tasks that had ended, or had lost a run, only because the clock was ahead."""
    uptime: float | None = None
    machine_id: str | None = None
    """The machine whose `uptime` that is."""

    @property
    def length(self) -> timedelta:
        return self.before - self.at

    @property
    def earliest_moved(self) -> datetime:
        """The time that the first reading that moved has afterwards."""
        return self.floor or (self.since or self.at) - self.length

    def apply(self, state: "State") -> None:
        for task_id in self.revived:
            _revive(state, task_id)
        state.restorations = []
        for task in state.tasks.values():
            if (sent := task.sent_due_at) and sent > self.at and sent not in task.sent_early:
                task.sent_early = (*task.sent_early, sent)[-_EARLY_KEPT:]
        if_to_come = shift(self.at + timedelta.resolution, -self.length)
        if self.since:
            self._keep_for_undoing(state)
            move_readings(state, back := shift(self.since, -self.length, self.floor))
            move_starts(state, back)
        else:
            self._move_without_since(state, if_to_come)
        spares_the_past = self.since and self.since > self.at
        _move_due_times(state, if_to_come if spares_the_past else lambda at: at - self.length)
        state.retime(self.next_due_at, self.at)

    def _move_without_since(self, state: "State", if_to_come: Move) -> None:
        """Move as 0.1.0 recorded a step: all readings move, and an interval keeps its start."""
        move_readings(state, lambda at: at - self.length)
        for task in state.tasks.values():
            moved, rule = with_starts_moved(task.spec, if_to_come), task.spec.rule
            task.spec = replace(moved, rule=rule) if isinstance(rule, Interval) else moved

    def _keep_for_undoing(self, state: "State") -> None:
        due_before = {
            task.id: task.fired_due_at
            if task.id in self.revived and task.fired_due_at != task.sent_due_at
            else task.next_due_at
            for task in state.tasks.values()
            if task.spec.recurs
        }
        recent = (each for each in state.set_backs if self.before - each.step.at < LONGEST_WRONG)
        state.set_backs = [*recent, SetBack(self, due_before)]


class ClockRestored(Event, frozen=True, kw_only=True):
    """The clock was put forward again from `before`, which undoes its last step back."""

    before: Instant
    since: Instant
    """The readings from this one on move forward too."""
    next_due_at: dict[str, Instant | None] = {}
    revived: tuple[str, ...] = ()
    """The tasks that had ended only because the clock was behind."""

    @property
    def length(self) -> timedelta:
        return self.at - self.before

    def apply(self, state: "State") -> None:
        for task_id in self.revived:
            _revive(state, task_id)
        del state.set_backs[-1:]
        at_once = (each for each in state.restorations if each.at == self.at)
        state.restorations = [*at_once, replace(self, next_due_at={})]
        forward = shift(self.since, self.length)
        move_readings(state, lambda at: min(forward(at), self.at))
        move_starts(state, forward)
        _move_due_times(state, lambda at: min(at + self.length, self.at))
        state.retime(self.next_due_at, self.at)


def _revive(state: "State", task_id: str) -> None:
    if (ended := state.ended.get(task_id)) is None:
        return
    task, assistant = ended.task, state.assistants[ended.task.assistant_id]
    state.tasks[task_id] = state.ended.pop(task_id).task
    state.ended_failing.pop(task_id, None)
    if task.spec.name:
        assistant.task_ids[task.spec.name] = task_id
    state.follow(task)
    for react in state.reactions.task_revived:
        react(state, task)
    _revive_followers(state, task_id)


def _revive_followers(state: "State", task_id: str) -> None:
    """Bring back the tasks that ended with this one, unless another has taken their name."""
    for task in [each.task for each in state.ended.values()]:
        rule, owner = task.spec.rule, state.assistants.get(task.assistant_id)
        is_free = owner and task.spec.name not in owner.task_ids
        if (
            is_free
            and isinstance(rule, After)
            and rule.task_id == task_id
            and not task.out_of_times
        ):
            _revive(state, task.id)
    for follower in state.followers_of(task_id):
        follower.follows_no_more = follower.awaits_retry = False


def shift(since: datetime, by: timedelta, floor: datetime | None = None) -> Move:
    """Return a move of the times from `since` on, which leaves none of them before `floor`."""
    return lambda at: max(at + by, floor or at + by) if at >= since else at


def move_readings(state: "State", move: Move) -> None:
    """Apply `move` to each time in the state that says when something happened."""

    def moved(at: datetime | None) -> datetime | None:
        return at and move(at)

    state.created_at = moved(state.created_at)
    state.claims = sorted(map(move, state.claims))
    state.paced = sorted((move(at), flow) for at, flow in state.paced)
    for assistant in state.assistants.values():
        assistant.claims = sorted(map(move, assistant.claims))
        assistant.owner_claims = sorted(map(move, assistant.owner_claims))
        assistant.paced = sorted((move(at), flow) for at, flow in assistant.paced)
        assistant.spent = sorted((move(at), tokens, cost) for at, tokens, cost in assistant.spent)
        assistant.failed_at = moved(assistant.failed_at)
        assistant.active_at = moved(assistant.active_at)
    for run in state.runs.values():
        run.claimed_at, run.released_at = moved(run.claimed_at), moved(run.released_at)
        if run.deadline and run.claim and run.claimed_at:
            run.deadline = run.claimed_at + run.claim.timeout
    for session in state.sessions.values():
        session.active_at = move(session.active_at)
    for task in state.tasks.values():
        task.failed_at, task.succeeded_at = moved(task.failed_at), moved(task.succeeded_at)
        task.resumed_at, task.awaited_from = moved(task.resumed_at), moved(task.awaited_from)
        task.paused_at = moved(task.paused_at)
    for ended in state.ended.values():
        ended.at = move(ended.at)
    for failed in state.ended_failing.values():
        failed.at = move(failed.at)
    move_login_readings(state, move)
    for react in state.reactions.clock_set:
        react(state, move)


def move_starts(state: "State", move: Move) -> None:
    for task in state.tasks.values():
        task.spec = with_starts_moved(task.spec, move)


def with_starts_moved(spec: TaskSpec, move: Move) -> TaskSpec:
    """Apply `move` to the start of each length of time in a task, such as `2d` or `every 1h`."""
    rule, until = spec.rule, spec.until
    if isinstance(rule, Interval):
        rule = replace(rule, anchor=move(rule.anchor))
    elif isinstance(rule, Once):
        rule = _with_start_moved(rule, move)
    until = until and _with_start_moved(until, move)
    is_unmoved = (rule, until) == (spec.rule, spec.until)
    return spec if is_unmoved else replace(spec, rule=rule, until=until)


def _with_start_moved(once: Once, move: Move) -> Once:
    if not once.elapsed:
        return once
    start = move(once.set_at)
    return replace(once, at=once.at + (start - once.set_at), set_at=start)


def _move_due_times(state: "State", move: Move) -> None:
    for run in state.runs.values():
        run.due_at, run.latest_due_at = move(run.due_at), move(run.latest_due_at)


class DeadlineMoved(RunEvent, frozen=True, kw_only=True):
    """The machine slept or its clock jumped ahead, and neither counts toward the timeout."""

    phases = IN_FLIGHT
    deadline: Instant

    def apply(self, state: "State") -> None:
        state.runs[self.run_id].deadline = self.deadline
