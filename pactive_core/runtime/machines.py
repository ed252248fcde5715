"""What this machine knows of the others that share its database."""

from datetime import datetime

from pactive_core.ledger import posix
from pactive_core.ledger.storage import Storage
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.machines import Owned
from pactive_core.model.events.runs import Claimed, Reserved, Run
from pactive_core.model.explain.machines import OtherMachines
from pactive_core.model.machines import place_of
from pactive_core.model.state import State

_STOP_SECONDS, _POLL_SECONDS = 15, 0.1


def other_machines(store: Store, state: State, now: datetime) -> OtherMachines:
    """Return which machines are making rounds."""
    return OtherMachines(state, now, store.rounds())


def is_at_work(store: Store, state: State, now: datetime, lease: Claimed | Reserved) -> bool:
    """Return whether a lease's process lives. Elsewhere, it is enough that its machine does."""
    if state.machines.is_ours(lease):
        return store.liveness.is_held(lease)
    place = place_of(state, state.runs[lease.run_id])
    return bool(place) and not other_machines(store, state, now).is_away(lease)


def has_daemon(store: Store, state: State, thing: Owned) -> bool:
    """Return whether the thing's machine runs a daemon."""
    if state.machines.is_ours(thing):
        return store.storage.has_daemon()
    owner = state.machines.owner(thing)
    return any(each.has_daemon and each.id == owner for each in store.storage.machines())


def has_any_daemon(storage: Storage) -> bool:
    return storage.has_daemon() or any(each.has_daemon for each in storage.machines())


def give_up(store: Store, change: Change, run: Run) -> bool:
    """Close a run that is cancelled a second time, if its machine is away. Return whether it is."""
    from pactive_core.model import giving_up

    others = other_machines(store, change.state, change.now)
    return giving_up.give_up_run(change, run, others.is_away)


def wait_for_stop(store: Store, run_id: str) -> None:
    """Give another machine a moment to stop a run, if it is at work on it."""

    def is_over() -> bool:
        with store.read() as (state, now):
            claim = run.claim if (run := state.runs.get(run_id)) else None
            is_elsewhere = claim and not state.machines.is_ours(claim)
            return not (claim and is_elsewhere and is_at_work(store, state, now, claim))

    posix.wait_until(is_over, _STOP_SECONDS, _POLL_SECONDS)


def sessions_left(store: Store, assistant_id: str) -> tuple[str, ...]:
    """Return a warning for each session of the assistant that `resume` cannot close yet."""
    with store.read() as (state, now):
        others = other_machines(store, state, now)
        own = state.sessions_of(assistant_id)
        return tuple(
            f"its session stays open on {where}. If that has gone for good, resume again then"
            for where in filter(None, map(others.until_away, own))
        )


def resume(store: Store, change: Change, assistant_id: str) -> None:
    """Resume an assistant. One that is not paused also gives up on machines that are away."""
    from pactive_core.model import giving_up
    from pactive_core.model.tasks import pause

    was_paused = change.state.assistants[assistant_id].paused
    pause.resume(change, assistant_id)
    if change.state.machines.here and not was_paused:
        is_away = other_machines(store, change.state, change.now).is_away
        giving_up.give_up_sessions(change, assistant_id, is_away)
        giving_up.give_up_worktrees(change, assistant_id, is_away)
