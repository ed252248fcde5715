"""The legal steps of a run, and the check that a history keeps to them."""

from pactive_core.model.slices import artifacts, inbox, runs
from pactive_core.model.slices.event import Event
from pactive_core.model.slices.root import Created
from pactive_core.model.slices.runs import Phase, RunEvent
from pactive_core.model.state import State

_IN_FLIGHT: tuple[Phase, ...] = ("claimed", "delivered", "answered")

STEPS: dict[type[RunEvent], tuple[Phase, ...]] = {
    runs.Merged: ("waiting",),
    inbox.Appended: ("waiting",),
    artifacts.ArtifactRegistered: _IN_FLIGHT,
    runs.Requested: ("waiting",),
    runs.Blocked: ("waiting",),
    runs.Unreachable: ("waiting",),
    runs.Queued: ("waiting", "claimed"),
    runs.Reserved: ("waiting", "answered"),
    runs.Unreserved: ("waiting", "answered"),
    runs.Checked: ("waiting", "answered"),
    runs.TurnEnded: ("delivered",),
    runs.Claimed: ("waiting",),
    runs.Released: ("claimed",),
    runs.DeadlineMoved: _IN_FLIGHT,
    runs.Stopping: _IN_FLIGHT,
    runs.Delivered: ("claimed",),
    runs.Answered: ("delivered",),
    runs.Outcome: ("waiting", *_IN_FLIGHT),
}
"""The phases of an open run in which each step may be taken."""


def fold_checked(state: State, event: Event) -> str | None:
    """Fold the event, or say why it cannot follow `state`.

    A history with no fault keeps promise 2: a run is opened once and closed at most once, and is
    `ok` only after `delivered` and `answered`.
    """
    if fault := _fault_in(state, event):
        return fault
    try:
        event.apply(state)
    except KeyError as missing:
        return dangling(missing)
    return None


def dangling(missing: KeyError) -> str:
    """A fold looks up what its event refers to before it changes anything."""
    return f"it refers to {missing.args[0]}, which does not exist"


def _fault_in(state: State, event: Event) -> str | None:
    if isinstance(event, Created) and state.seq:
        return "it starts a ledger, in the middle of one"
    # Evidence is late for one hand-over, whose run may have been released and still be open.
    if not isinstance(event, RunEvent) or isinstance(event, runs.Late):
        return None
    run = state.runs.get(event.run_id)
    if isinstance(event, runs.Triggered):
        task = state.tasks.get(event.task_id or "")
        if task and task.run_id:
            return f"{task.id} already has the open run {task.run_id}"
        return f"{event.run_id} is still open" if run else None
    if run is None:
        return f"{event.run_id} is not an open run"
    if (run.assistant_id, run.task_id) != (event.assistant_id, event.task_id):
        return f"{run.id} belongs to another assistant or task"
    if run.phase not in STEPS[type(event)]:
        return f"{run.id} cannot be {event.type} while it is {run.phase}"
    if isinstance(event, runs.Outcome) and event.status == "ok" and run.phase != "answered":
        return f"{run.id} is ok without an answer"
    return None
