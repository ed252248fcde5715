"""Says when work waits for another machine that is away, and how to go on without it."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from msgspec import Struct

from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.machines import Owned
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.tasks import Task
from pactive_core.model.machines import place_of, runs_here
from pactive_core.model.runs.destination import WaitReason
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line
from pactive_core.model.time.durations import MINUTE, spoken

AWAY_AFTER = 3 * MINUTE
"""A tick, the daemon and a live session each make a round at least once a minute."""

_UP_TO_THE_MACHINE = {
    *("awaiting-tick", "awaiting-session", "busy", "checking", "in-flight", "ambiguous"),
    *("unreachable", "input-pending", "settings", "approval"),
}


class OtherMachines(Struct, frozen=True):
    """Which of the other machines are making rounds."""

    state: State
    now: datetime
    rounds: Mapping[str, datetime | None]
    """When each machine last made one, by its id."""

    def absence(self, thing: Owned | None) -> str | None:
        """Name the thing's machine and say how long it has been away. None unless it is."""
        if (machine := self.state.machines.other(thing)) is None:
            return None
        if not self.state.machines.reader_id:
            return f"the machine {machine}, which has no access to this copy of the ledger"
        if (last := self.rounds.get(machine)) is None:
            return f"the machine {machine}, which has yet to run a tick or a daemon"
        ago = spoken((self.now - last).total_seconds())
        is_away = self.now - last > AWAY_AFTER
        return f"the machine {machine}, which has been away for {ago}" if is_away else None

    def until_away(self, thing: Owned | None) -> str | None:
        """Name the thing's machine, if it is another and is not away, and say when it would be."""
        last = self.rounds.get(machine := self.state.machines.other(thing) or "")
        if last is None or self.absence(thing):
            return None
        left = spoken(max(1, (last + AWAY_AFTER - self.now).total_seconds()))
        return f"the machine {machine}, which counts as away in {left} if it makes no round"

    def is_away(self, thing: Owned) -> bool:
        return self.absence(thing) is not None

    def warnings(self, work: Run | Task) -> Iterator[str]:
        """Yield a warning if the machine that is to run the work is away."""
        if absence := self.absence(place_of(self.state, work)):
            yield f"it will be held (machine-away): it runs on {absence}"

    def reason_for(self, work: Run | Task, wait: WaitReason) -> WaitReason:
        """Return the reason to wait, or `machine-away` if only that machine could lift it."""
        is_for_good = wait.reason == "not-due" and not self.state.machines.reader_id
        if wait.reason not in _UP_TO_THE_MACHINE and not is_for_good:
            return wait
        run = self._blocker(work) if wait.reason == "busy" else work
        # The outbox needs no machine's tick, and its checks run again elsewhere if they time out.
        if (place := place_of(self.state, run)) and isinstance(run, Run):
            place = run.reserved or place
        if not (absence := self.absence(place)):
            return wait
        if isinstance(run, Run) and run.claim:
            is_asked = " and stops when that is back. Cancel it again to give it up"
            detail = f"{run.id} was sent on {absence}" + (f",{is_asked}" if run.stopping else "")
        elif isinstance(place, SessionState):
            detail = f"its session is on {absence}"
        else:
            detail = f"it runs on {absence}. To run it here, set it up again here"
        return WaitReason("machine-away", None, detail)

    def _blocker(self, work: Run | Task) -> Run | Task:
        """Return the assistant's run that is in flight elsewhere, if that is what it waits for."""
        elsewhere = _in_flight_elsewhere(self.state, work.assistant_id)
        is_busy_here = any(
            run.assistant_id == work.assistant_id and runs_here(self.state, run)
            for run in self.state.runs_in_flight()
        )
        return elsewhere if elsewhere and not is_busy_here else work


def way_out(state: State, assistant: Assistant, task: Task | None) -> str | None:
    """Return the command that frees an assistant from a machine that has gone for good."""
    if run := _in_flight_elsewhere(state, assistant.id):
        return command_line("cancel", run.id)
    own = [place_of(state, task)] if task else state.sessions.values()
    sessions = (s for s in own if isinstance(s, SessionState) and s.assistant_id == assistant.id)
    if all(map(state.machines.is_ours, sessions)):
        return None
    return command_line("resume", "--assistant", assistant.name)


def _in_flight_elsewhere(state: State, assistant_id: str) -> Run | None:
    own = (run for run in state.runs_in_flight() if run.assistant_id == assistant_id)
    return next((run for run in own if not runs_here(state, run)), None)
