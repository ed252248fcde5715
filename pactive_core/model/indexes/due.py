"""An index of the tasks by their next time, for a process that runs one round after another."""

from datetime import datetime
from heapq import heappop, heappush
from itertools import count

from pactive_core.model.events.base import Event
from pactive_core.model.events.following import After
from pactive_core.model.events.tasks import Task
from pactive_core.model.indexes.base import FREQUENT_EVENTS, StateIndex
from pactive_core.model.state import State


class DueIndex(StateIndex):
    """The tasks that can fire: those whose time is to come in a heap, and the rest apart."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._heap: list[tuple[datetime, int, str]] = []
        self._order = count()
        self._times: dict[str, datetime] = {}
        """By task id: the time of its entry in the heap. Its other entries are out of date."""
        self._due: dict[str, None] = {}
        self._followers: dict[str, dict[str, None]] = {}
        """As in the state, which drops a follower at the last run that it follows."""
        self._changed = dict.fromkeys(state.tasks)

    def follow(self, state: State, event: Event) -> bool:
        if task_id := getattr(event, "task_id", None):
            self._changed[task_id] = None
            self._changed |= self._followers.get(task_id, {})
        most = 2 * len(state.tasks) + 1000
        return isinstance(event, FREQUENT_EVENTS) and len(self._changed) + len(self._heap) <= most

    def catch_up(self, state: State) -> None:
        for task_id in self._changed:
            self._due.pop(task_id, None)
            old, task = self._times.pop(task_id, None), state.tasks.get(task_id)
            if task is None and task_id not in state.followers:
                self._followers.pop(task_id, None)
            if task and isinstance(rule := task.spec.rule, After):
                self._followers.setdefault(rule.task_id, {})[task_id] = None
            if task is None or not state.can_fire(task):
                continue
            if task.retry_of or task.owed:
                self._due[task_id] = None
            if at := task.next_due_at:
                self._times[task_id] = at
                if at != old:
                    heappush(self._heap, (at, next(self._order), task_id))
        self._changed.clear()

    def maybe_due(self, state: State, now: datetime) -> list[Task]:
        """Return at least the tasks that are to get a run now."""
        while (at := self.next_time()) and at <= now:
            *_, task_id = heappop(self._heap)
            del self._times[task_id]
            self._due[task_id] = None
        return [task for task_id in self._due if (task := state.tasks.get(task_id))]

    def next_time(self) -> datetime | None:
        """Return the first time of a task that `maybe_due` has not returned."""
        while self._heap:
            at, _, task_id = self._heap[0]
            if self._times.get(task_id) == at:
                return at
            heappop(self._heap)
        return None
