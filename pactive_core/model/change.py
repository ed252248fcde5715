"""What a decision is given: the state, the time, who asks, and a place to record facts."""

from collections.abc import Callable
from datetime import datetime
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from pactive_core.model.slices.event import Actor, Event
from pactive_core.model.slices.runs import Run, RunEvent
from pactive_core.model.state import State

Fields = ParamSpec("Fields")
E = TypeVar("E", bound=Event)
R = TypeVar("R", bound=RunEvent)


class Uptime(NamedTuple):
    """The seconds since the machine started, which setting the clock does not change."""

    awake: float | None = None
    total: float | None = None
    """With the time asleep. Either is None if the clock cannot tell."""


class Change:
    """Each recorded event is folded at once, so the rest of the decision sees its effect.

    Whoever makes a Change owns its state, and must throw that state away unless the events
    reach the ledger.
    """

    def __init__(self, state: State, now: datetime, random_text: Callable[[int], str]) -> None:
        self.state = state
        self.now = now
        self.random_text = random_text
        self.uptime = Uptime()
        self.actor: Actor | None = None
        self.events: list[Event] = []

    @property
    def news(self) -> list[Event]:
        """What is to be appended. A ledger is not begun only to hold its first line."""
        return [] if self.state.seq == len(self.events) == 1 else self.events

    def new_id(self, prefix: str) -> str:
        return f"{prefix}-{self.random_text(10)}"

    def record(
        self,
        kind: Callable[Concatenate[int, datetime, Actor | None, Fields], E],
        /,
        *args: Fields.args,
        **fields: Fields.kwargs,
    ) -> E:
        event = kind(self.state.seq + 1, self.now, self.actor, *args, **fields)
        event.apply(self.state)
        self.folded(event)
        return event

    def folded(self, event: Event) -> None:
        """Take in an event that the state already has."""
        self.events.append(event)
        self.state.passed(event)

    def step(self, run: Run | RunEvent, kind: Callable[..., R], **fields: object) -> R:
        """Record a step of an open run, or of the run to which an event belongs."""
        run_id = run.id if isinstance(run, Run) else run.run_id
        return self.record(
            kind, run_id=run_id, assistant_id=run.assistant_id, task_id=run.task_id, **fields
        )
