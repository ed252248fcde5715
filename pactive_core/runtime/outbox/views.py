"""Makes a reported run's view from memory. The history would cost more than the run itself."""

from collections.abc import Callable

from msgspec.structs import replace

from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Triggered
from pactive_core.model.explain.summaries import run_view
from pactive_core.model.explain.views import RunView
from pactive_core.model.indexes.steps import OpenSteps
from pactive_core.model.state import State
from pactive_core.runtime.dispatch import reporting

_EVENTS_FOR_A_RUN = 50
"""Reading so many events in a row costs less than asking the history for one run."""


def keep_steps(store: Store, state: State) -> None:
    """Have the state keep its open runs' steps, starting with those that are cheap to read."""
    if OpenSteps in state.indexes:
        return
    steps, earliest = OpenSteps(state), state.seq - _EVENTS_FOR_A_RUN * len(state.runs)
    triggers = (run.trigger.seq for run in state.runs.values())
    if first := min((seq for seq in triggers if seq > earliest), default=None):
        with store.history.lines() as lines:
            start = lines.first(lambda event: event.seq >= first, 0, lines.end)
            for _, event in lines.events(start, lines.end):
                steps.follow(state, event)
    state.indexes[OpenSteps] = steps


def viewer(change: Change, run_id: str) -> Callable[[], RunView | None] | None:
    """Return what makes a plain run's view after its report, if a worker has kept its steps."""
    state, start = change.state, len(change.events)
    steps = [*OpenSteps.of(state).by_run.get(run_id, ())] if OpenSteps in state.indexes else []
    if not steps or (change.actor and change.actor.kind == "agent"):
        return None
    run = state.runs[run_id]
    name = task.spec.name if (task := state.task_of(run)) else None

    def view() -> RunView | None:
        trigger = steps[0]
        assert isinstance(trigger, Triggered)
        all_steps = steps + reporting.steps_of(run_id, change.events[start:])
        made = run_view(state, trigger, change.now, all_steps)
        return None if made.room or made.answer_file else replace(made, task_name=name)

    return view if task or not run.task_id else None
