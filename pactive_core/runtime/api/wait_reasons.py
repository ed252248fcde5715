"""Says why runs wait, for the views of many tasks."""

from collections.abc import Callable
from datetime import datetime

from pactive_core.ledger.store import Store
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.explain.open_runs import AWAITING_SESSION, reason_now
from pactive_core.model.runs.destination import WaitReason, busy_slots, destination_of
from pactive_core.model.runs.guards import Traits
from pactive_core.model.runs.queue_index import shared_key
from pactive_core.model.state import State
from pactive_core.runtime.machines import other_machines


def wait_reasons(store: Store, state: State, now: datetime) -> Callable[[Run], WaitReason]:
    """Return a function that says why a run waits, asking once for runs that are alike."""
    busy, known = busy_slots(state), dict[object, WaitReason]()
    others = other_machines(store, state, now)

    def why_waiting(run: Run) -> WaitReason:
        task = state.task_of(run)
        is_unique = run.reserved or (task and task.handovers and task.spec.is_paced)
        key = run.id if is_unique else shared_key(state, run, task, Traits.of(task, run.trigger))
        if key not in known:
            known[key] = with_presence(store, state, run, reason_now(state, run, now, busy))
        return others.reason_for(run, known[key]) if state.machines.here else known[key]

    return why_waiting


def with_presence(store: Store, state: State, run: Run, wait: WaitReason) -> WaitReason:
    """Return `wait`. If that is only for a session, prefer what its host shows, such as a draft."""
    if wait is AWAITING_SESSION and isinstance(session := destination_of(state, run), SessionState):
        from pactive_core.runtime.api.sessions import presence_of

        return presence_of(store, session).wait_reason or wait
    return wait
