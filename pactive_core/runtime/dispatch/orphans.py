"""Finds the leases of dead and frozen processes, and stops the commands that they started."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import msgspec

from pactive_core.ledger import posix
from pactive_core.ledger.liveness import Lease, Progress
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Claimed, Reserved
from pactive_core.model.events.usage import Usage
from pactive_core.model.machines import place_of, runs_here
from pactive_core.model.round import Observations, close_finished
from pactive_core.model.runs import outcome
from pactive_core.model.runs.takers import claims_of_the_dead
from pactive_core.model.state import State
from pactive_core.runtime.context import variables
from pactive_core.runtime.dispatch.workers import Job, Workers

# A live process stops its own command at the timeout. This is how long it has to say so.
_TIMEOUT_GRACE = timedelta(seconds=60)
_GIT_GRACE = timedelta(minutes=30)
_WITH_A_COMMAND = {("process", "target"), ("process", "script")}
_REPORT_WAIT_SECONDS = 5
"""How long a process has to report on its command, once another has stopped that."""


def find_abandoned(store: Store) -> dict[Lease, str]:
    """Return the leases whose process is dead, frozen or told to stop, and why."""
    if store.is_restored():
        return {}  # Its leases are the original's, whose processes hold no lock here.
    suspects = _suspects(store)
    # A process reports before it lets go. One that let go since the first look has finished.
    return suspects and {lease: why for lease, why in _suspects(store).items() if lease in suspects}


def orphaned_runs(store: Store) -> list[str]:
    """Return the ids of the runs in flight whose process has died, and that are still open."""
    dead = (lease for lease, why in find_abandoned(store).items() if why == "carrier-died")
    return [lease.run_id for lease in dead if isinstance(lease, Claimed)]


def _suspects(store: Store) -> dict[Lease, str]:
    with store.read() as (state, now):
        found = {lease: _suspicion(store, state, lease, now) for lease in state.leases()}
        for claim in claims_of_the_dead(state, store.storage.live_workers):
            found[claim] = "carrier-died"
        return {lease: reason for lease, reason in found.items() if reason}


def observe(store: Store) -> Observations:
    """Stop all orphans, before their runs free their slots, and return what a round must know."""
    if store.storage.database:
        from pactive_core.runtime.dispatch import kept_reports

        kept_reports.record_those_of_the_dead(store, lambda claim: stop_command(store, claim))
    abandoned = find_abandoned(store)
    if frozen := [lease for lease, reason in abandoned.items() if reason == "deadline"]:
        store.change(lambda change: _expire_leases(change, frozen))
    _stop_all(store, abandoned)
    stop_strays(store)
    return observations(store, abandoned)


def observations(store: Store, abandoned: dict[Lease, str]) -> Observations:
    """Return what a round must know, given the abandoned leases."""
    by_seq = {lease.seq: reason for lease, reason in abandoned.items()}
    usage = {lease.seq: noted for lease in abandoned if (noted := noted_usage(store, lease))}
    return Observations(by_seq, usage=usage, previous_tick_at=store.stamps(only_own=True).either)


def noted_usage(store: Store, lease: Lease) -> Usage | None:
    """Return what a turn had used when its process last wrote that down."""
    if bytes(noted := store.liveness.progress(lease).usage) == b"null":
        return None
    from pactive_core.runtime.adapters.metering import Meter  # Few turns end this way.

    return msgspec.json.decode(noted, type=Meter).usage(estimate=True)


def finish_stopping(store: Store, claims: Sequence[Claimed]) -> None:
    """End the commands of runs whose `stopping` is in the ledger, and then close the runs."""
    stopped: dict[Lease, str] = dict.fromkeys(claims, "stopped")
    _stop_all(store, stopped)
    seen = observations(store, stopped)
    store.change(lambda change: close_finished(change, seen))


def stop_command(store: Store, lease: Lease) -> None:
    """Stop all that was started for a lease, if any of it is left."""
    progress = store.liveness.progress(lease)
    progress.env = progress.env or variables(store, run_id=lease.run_id)
    _kill(progress)


def stop_strays(store: Store) -> None:
    """Stop the commands that dead processes started with no lease, such as a listener."""
    if store.storage.lock_names() and not store.storage.identity.origin().is_original:
        return  # They are the original's.
    for progress in store.liveness.strays():
        _kill(progress)


def _kill(progress: Progress) -> None:
    from pactive_core.runtime.process import kill  # It loads psutil.

    kill.stop_recorded(progress)


def _expire_leases(change: Change, frozen: Sequence[Lease]) -> None:
    """Mark frozen turns as stopping, or a process that wakes would report a failed command."""
    for run in change.state.runs_in_flight():
        if run.claim in frozen:
            outcome.begin_stopping(change, run, "unknown", "deadline")


def _suspicion(store: Store, state: State, lease: Lease, now: datetime) -> str | None:
    run, machines = state.runs[lease.run_id], state.machines
    if isinstance(lease, Reserved):
        if machines.is_ours(lease):
            is_alive = store.liveness.is_held(lease)
        elif (place := place_of(state, run)) and machines.owner(place) == machines.owner(lease):
            return None
        else:
            is_alive = True  # The run no longer needs that machine, so its checks may time out.
        commands = 4 if lease.in_worktree else 3  # The three checks, and set-up.
        frozen = is_alive and _is_frozen(store, lease, now, commands)
        return "carrier-died" if frozen or not is_alive else None
    if not runs_here(state, run):
        return None
    if run.stopping:
        return "stopped"
    if run.custody != "process":
        return None
    if not store.liveness.is_held(lease):
        from pactive_core.runtime.dispatch import kept_reports

        return None if kept_reports.is_kept(store, lease) else "carrier-died"
    return "deadline" if _is_frozen(store, lease, now, commands=1) else None


def _is_frozen(store: Store, lease: Lease, now: datetime, commands: int) -> bool:
    """Whether a live process is long past its time. Only time awake counts, if it noted that."""
    allowed = commands * (lease.deadline - lease.at) + _TIMEOUT_GRACE
    if isinstance(lease, Reserved) and lease.in_worktree:
        allowed += _GIT_GRACE
    began = store.liveness.progress(lease).began
    if began is None:
        return now - lease.at > allowed
    return posix.awake_seconds() - began > allowed.total_seconds()


def _stop_all(store: Store, reasons: Mapping[Lease, str]) -> None:
    """Stop the commands side by side, since each may take its whole grace to end."""
    workers = Workers(daemon=False, keep_faults=False)
    for lease, reason in reasons.items():
        if isinstance(lease, Claimed) and (lease.custody, lease.destination) not in _WITH_A_COMMAND:
            continue
        workers.start(_StopJob(store, lease, reason))
    workers.wait_for(_StopJob)


class _StopJob(Job):
    def __init__(self, store: Store, lease: Lease, reason: str) -> None:
        self._store, self._lease, self._reason = store, lease, reason

    def run(self) -> None:
        liveness, lease = self._store.liveness, self._lease
        stop_command(self._store, lease)
        if self._reason == "stopped" and liveness.progress(lease).pid:
            # A live process closes the run itself, since it has read all that the turn printed.
            posix.wait_until(lambda: not liveness.is_held(lease), _REPORT_WAIT_SECONDS)
