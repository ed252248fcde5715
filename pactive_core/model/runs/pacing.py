"""Shares an hourly limit between paced runs, which could use all of it, and the other runs.

Paced runs come in *flows*: each task that recurs more than hourly is one, and so are the
outside events of each assistant. Together they get four fifths of a limit, in fair parts.

Every count is of the hour up to the last claim, and not up to now. So the instants returned
depend on the state alone, and a daemon that sleeps until then agrees with cron's ticks.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from math import ceil
from operator import itemgetter

from msgspec import Struct

from pactive_core.model.events.tasks import Task
from pactive_core.model.state import State
from pactive_core.model.time.durations import HOUR

_AT_ONCE = datetime.min.replace(tzinfo=UTC)

# Cron's ticks come a moment early or late, and that must not cost a run a whole minute.
_JITTER = timedelta(seconds=2)
_JITTER_IN_AN_HOUR = timedelta(seconds=30)


def share_of(limit: int) -> int:
    """Return how many claims of an hourly limit may be paced ones."""
    return limit - limit // 5


class Window(Struct, frozen=True):
    """An hourly limit above 0, and the claims that count toward it, oldest first."""

    limit: int
    claims: list[datetime]
    paced: list[tuple[datetime, str]]
    """The paced ones among them, each with its flow: a task's id, or an assistant's."""

    def share_opens(self, state: State, for_event: bool) -> datetime:
        """Return when the limit next allows a paced run: an event's, or else a task's."""
        limit, share = self.limit, share_of(self.limit)
        opens = _AT_ONCE
        if len(self.paced) >= share:
            opens = self.paced[-share][0] + HOUR - _JITTER_IN_AN_HOUR
            if for_event and limit > share:
                # The first few events need not wait for a task that has used the share up.
                events = [at for at, flow in self.paced if flow in state.assistants]
                borrows = max(_under(events, limit - share), _under(self.claims, limit - 1))
                opens = min(opens, borrows)
        return max(opens, _under(self.claims, limit))

    def next_turn(self, state: State, assistant_id: str, task: Task | None) -> datetime:
        """Return when the task, or else the assistant's events, may run within a fair part."""
        flow = task.id if task else assistant_id
        if not self.claims or self.limit * _JITTER > HOUR:  # No gap would be long enough to matter.
            return _AT_ONCE
        since = self.claims[-1] - HOUR
        recent = self.paced[bisect_right(self.paced, since, key=itemgetter(0)) :]
        own = [at for at, whose in recent if whose == flow]
        if not own:
            return _AT_ONCE
        others = Counter(whose for _, whose in recent if whose != flow)
        demands = [_demand(state, whose, runs) for whose, runs in others.items()]
        if task is None:
            demands.append(1)  # Events go ahead of such tasks, and must leave one a way in.
        unpaced = len(self.claims) - bisect_right(self.claims, since) - len(recent)
        rate = max(1, _fair_part(_share_beside(unpaced, self.limit), demands))
        evenly = own[-1] + HOUR / rate - _JITTER
        if task and _runs_wanted(task, own) <= rate:
            return _AT_ONCE
        if task and not task.spec.is_irregular:
            return evenly
        # Events, and the work that a check finds, come in bursts. Half a part may go at once.
        soonest = min(evenly, _under(own, ceil(rate / 2)))
        return max(soonest, _under(own, int(rate)))


def _share_beside(unpaced: int, limit: int) -> float:
    """Return how many paced runs an hour to aim at, when there have been so many others."""
    share = share_of(limit)
    if unpaced + share <= limit:
        return share
    return max(share_of(limit - unpaced), share / 2)  # One busy hour must not silence the next.


def _under(times: list[datetime], number: int) -> datetime:
    """Return when fewer than `number` of the times lie within the last hour."""
    return times[-number] + HOUR if len(times) >= number else _AT_ONCE


def _demand(state: State, flow: str, runs: int) -> float:
    """Return how many runs an hour a flow wants: by its rule if that tells, else as it had."""
    task = state.tasks.get(flow)
    return task.spec.rule.per_hour if task and not (task.spec.is_irregular or task.paused) else runs


def _runs_wanted(task: Task, recent: list[datetime]) -> float:
    """Return how many runs an hour the task wants, which is fewer if it ends soon."""
    spec = task.spec
    wanted: list[float] = [spec.rule.per_hour]
    if spec.times:
        wanted.append(len(recent) + spec.times - task.handovers)
    if spec.until:
        wanted.append(len(recent) + (spec.until.at - recent[-1]) / HOUR * spec.rule.per_hour)
    return min(wanted)


def _fair_part(share: float, demands: Iterable[float]) -> float:
    """Return one more flow's max-min fair part: an equal one, and what the modest leave."""
    wanting = sorted(demands, reverse=True)
    while wanting and wanting[-1] < share / (len(wanting) + 1):
        share -= wanting.pop()
    return share / (len(wanting) + 1)
