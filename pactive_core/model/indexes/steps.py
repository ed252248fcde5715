"""Keeps the steps of open runs, so that a report can return its run without asking the history."""

from pactive_core.model.events.base import Event
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.runs import RunEvent, Triggered
from pactive_core.model.indexes.base import StateIndex
from pactive_core.model.state import State


class OpenSteps(StateIndex):
    """The steps so far of each open run whose trigger this index has been shown."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.by_run: dict[str, list[RunEvent]] = {}

    def follow(self, state: State, event: Event) -> bool:
        if isinstance(event, Triggered):
            self.by_run[event.run_id] = [event]
        elif isinstance(event, RunEvent) and (steps := self.by_run.get(event.run_id)):
            steps.append(event)
            if isinstance(event, Outcome):
                del self.by_run[event.run_id]
        return True
