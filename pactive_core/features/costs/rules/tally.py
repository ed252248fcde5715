"""Counts what a simulation's events do to each task's runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct, field

from pactive_core.errors import LimitExceeded
from pactive_core.features.costs.rules.cycles import Repeat
from pactive_core.model.events import endings, runs
from pactive_core.model.events.waiting import Blocked, Merged, Queued

MOST_RUNS = 1_000_000

User = tuple[str, str | None]
"""The ids of an assistant and of its task. A check-in has no task."""


class _Counts(Struct, frozen=True):
    sent: int = 0
    delayed: int = 0
    stale: int = 0
    delayed_by: dict[str, int] = {}
    merged_by: dict[str, int] = {}


class Tally(Struct):
    at: list[datetime] = []
    delayed: int = 0
    stale: int = 0
    delayed_by: Counter[str] = field(default_factory=Counter)
    merged_by: Counter[str] = field(default_factory=Counter)

    def so_far(self) -> _Counts:
        by_reason = dict(self.delayed_by), dict(self.merged_by)
        return _Counts(len(self.at), self.delayed, self.stale, *by_reason)

    def repeat(self, then: _Counts, period: timedelta, times: int) -> None:
        """Add what has been counted since `then` so many times more."""
        if cycle := self.at[then.sent :]:
            shifts = (n * period for n in range(1, times + 1))
            self.at += [at + shift for shift in shifts for at in cycle]
        self.delayed += times * (self.delayed - then.delayed)
        self.stale += times * (self.stale - then.stale)
        for now, before in (self.delayed_by, then.delayed_by), (self.merged_by, then.merged_by):
            for reason in now:
                now[reason] += times * (now[reason] - before.get(reason, 0))


class Tallies:
    """A tally for each task, with those of `users` first."""

    def __init__(self, users: Iterable[User]) -> None:
        self.by_user = defaultdict(Tally, {user: Tally() for user in users})
        self._sent = 0

    def count(self, simulated: Iterable[object]) -> None:
        held_by: dict[str, str] = {}
        missed: dict[str, int] = {}
        for event in simulated:
            if not isinstance(event, runs.RunEvent):
                continue
            tally = self.by_user[event.assistant_id, event.task_id]
            if type(event) is runs.Claimed:
                self._add_sent(1)
                tally.at.append(event.at)
            elif isinstance(event, (Blocked, Queued)):
                tally.delayed += event.run_id not in held_by
                tally.delayed_by[event.reason] += 1
                held_by[event.run_id] = event.reason
            elif isinstance(event, (runs.Triggered, Merged)) and event.missed:
                # Occurrences pile up before a trigger during the task's own turn, or between ticks.
                more = event.missed - missed.get(event.run_id, 0)
                missed[event.run_id] = event.missed
                tally.merged_by[held_by.get(event.run_id, "busy")] += more
            elif type(event) is endings.Outcome:
                tally.stale += event.status == "stale"
                held_by.pop(event.run_id, None)
                missed.pop(event.run_id, None)

    def start_counting(self) -> Repeat:
        """Return a function that repeats all that is counted between now and its call."""
        sent, then = self._sent, {user: tally.so_far() for user, tally in self.by_user.items()}

        def repeat(period: timedelta, times: int) -> None:
            self._add_sent(times * (self._sent - sent))
            for user, tally in self.by_user.items():
                tally.repeat(then.get(user, _Counts()), period, times)

        return repeat

    def _add_sent(self, runs: int) -> None:
        self._sent += runs
        if self._sent > MOST_RUNS:
            raise LimitExceeded(f"a forecast covers at most {MOST_RUNS:,} runs", "Shorten --for.")
