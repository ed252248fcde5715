"""The indexes that follow events must agree with those that are built anew."""

from itertools import chain

from pactive_core.model.explain.open_runs import reason_now
from pactive_core.model.indexes.due import DueIndex
from pactive_core.model.indexes.flights import Flights
from pactive_core.model.runs.destination import busy_slots
from pactive_core.model.runs.queue_index import QueueIndex
from pactive_core.model.runs.trigger import due_tasks
from support.simulation.promises import HOUR


def check_the_queue_index(state, now):
    """The one that followed the events is like a new one, and a group's runs fare alike."""

    def shape(queue_index):
        queue_index.catch_up(state)
        free = sorted(queue_index._free_heads + queue_index._held_heads)  # Only a worker holds.
        lists = free, *queue_index._limited_heads.values()
        return [
            [[run.id for run in queue_index.group_of(first)] for *_, first in heads]
            for heads in lists
        ]

    assert shape(QueueIndex.of(state)) == shape(QueueIndex(state))
    busy = busy_slots(state)
    for group in chain(*shape(QueueIndex.of(state))):
        holds = {reason_now(state, state.runs[run_id], now, busy) for run_id in group}
        if state.runs[group[0]].task_id and len(group) > 1:  # Each leaves it once it is paced.
            holds = {hold for hold in holds if hold.reason != "pacing"}
        assert len(holds) <= 1


def check_the_other_indexes(state, now):
    """Those that followed the events find what a look at every task and every flight finds."""
    for at in (now, now + HOUR):
        found = due_tasks(state, None, at, DueIndex.of(state).maybe_due(state, at))
        assert {task.id for task in found} == {task.id for task in due_tasks(state, None, at)}
    kept, new = Flights.of(state), Flights(state)
    new.catch_up(state)
    assert (kept.slots, kept.holders, kept.watched()) == (new.slots, new.holders, new.watched())
    assert kept.least_lag <= new.least_lag
    assert new.first_deadline is None or kept.first_deadline <= new.first_deadline
