"""An index of the runs in flight, so that a change costs the same however many there are."""

from collections import Counter
from datetime import datetime
from math import inf

from pactive_core.model.events.base import Event
from pactive_core.model.events.clock import DeadlineMoved
from pactive_core.model.events.runs import Run, RunEvent
from pactive_core.model.indexes.base import FREQUENT_EVENTS, StateIndex
from pactive_core.model.state import State


class Flights(StateIndex):
    """The slots and the holders of the runs in flight, and bounds on their times."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.slots: Counter[str] = Counter()
        self.holders: Counter[str] = Counter()
        """The workers that have runs, by id, and `process` for all that have a run's custody."""
        self.first_deadline: datetime | None = None
        """A lower bound on the deadlines that close runs. It is not raised when a run closes."""
        self.least_lag = inf
        """A lower bound on the clock minus the seconds awake, at any claim. Sleep raises that."""
        self._entries: dict[str, tuple[str, str | None]] = {}
        self._watched: dict[str, Run] = {}
        self._changed = dict(state.in_flight)

    def watched(self) -> list[Run]:
        """Return, in order, the runs that may close with no report: answered, or in a session."""
        return sorted(self._watched.values(), key=lambda run: run.claim.seq if run.claim else 0)

    def follow(self, state: State, event: Event) -> bool:
        if not isinstance(event, RunEvent):
            return isinstance(event, FREQUENT_EVENTS)
        if event.run_id in state.in_flight or event.run_id in self._entries:
            self._changed[event.run_id] = None
        else:
            self._changed.pop(event.run_id, None)
        return not isinstance(event, DeadlineMoved)

    def catch_up(self, state: State) -> None:
        for run_id in self._changed:
            if entry := self._entries.pop(run_id, None):
                _take_one(self.slots, entry[0])
                _take_one(self.holders, entry[1])
                self._watched.pop(run_id, None)
            if run_id in state.in_flight:
                self._add(state, state.runs[run_id])
        self._changed.clear()

    def _add(self, state: State, run: Run) -> None:
        if (claim := run.claim) is None:
            return
        slot = run.id if run.is_script else claim.session_id or claim.assistant_id
        holder = "process" if run.custody == "process" else claim.worker_id
        self._entries[run.id] = slot, holder
        self.slots[slot] += 1
        if holder:
            self.holders[holder] += 1
        if run.phase == "answered" or claim.session_id:
            self._watched[run.id] = run
        if run.deadline and run.custody != "process":
            self.first_deadline = min(run.deadline, self.first_deadline or run.deadline)
        if run.deadline and claim.awake is not None and state.machines.is_ours(claim):
            lag = (run.deadline - claim.timeout).timestamp() - claim.awake
            self.least_lag = min(self.least_lag, lag)


def may_be_over(state: State, now: datetime) -> list[Run]:
    """Return, in order, at least those runs in flight that their state or the time closes."""
    if not state.in_flight:
        state.indexes.pop(Flights, None)
        return []
    flights = Flights.of(state)
    if flights.first_deadline is None or flights.first_deadline > now:
        return flights.watched()
    del state.indexes[Flights]  # The next one has its bounds afresh.
    return state.runs_in_flight()


def _take_one(counts: Counter[str], key: str | None) -> None:
    if key:
        counts[key] -= 1
        if not counts[key]:
            del counts[key]
