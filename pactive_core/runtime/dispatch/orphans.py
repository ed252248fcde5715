"""Stops what was started for runs that no carrier will finish."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from threading import Thread

import msgspec

from pactive_core.ledger import liveness, posix
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Claimed, Reserved, Run, Usage
from pactive_core.model.round import Observations, settle
from pactive_core.model.runs import outcome

# A live carrier stops its own command at the timeout. This is how long it has to say so.
_CARRIER_GRACE = timedelta(seconds=60)
_REPORT_WAIT_SECONDS = 5
"""How long a carrier has to report on a command that another process has stopped."""

Lease = Claimed | Reserved


def find_abandoned(store: Store) -> dict[Lease, str]:
    """The claims and reservations whose process is dead, frozen or told to stop, and why."""
    suspects = _suspects(store)
    # A process reports before it lets go. One that let go since the first look has finished.
    return suspects and {hold: why for hold, why in _suspects(store).items() if hold in suspects}


def orphaned_runs(store: Store) -> list[str]:
    """The ids of the runs in flight whose carrier has died, which no round has closed yet."""
    found = find_abandoned(store).items()
    return [
        hold.run_id for hold, why in found if isinstance(hold, Claimed) and why == "carrier-died"
    ]


def _suspects(store: Store) -> dict[Lease, str]:
    with store.read() as (state, now):
        found = (
            (hold, _suspicion(store, state.runs[hold.run_id], hold, now)) for hold in state.holds()
        )
        return {hold: reason for hold, reason in found if reason}


def observe(store: Store) -> Observations:
    """What a round needs to know first. An orphan is stopped before its run frees its place."""
    abandoned = find_abandoned(store)
    if frozen := [hold for hold, reason in abandoned.items() if reason == "deadline"]:
        store.change(lambda change: _take_from_frozen_carriers(change, frozen))
    _stop_all(store, abandoned)
    liveness.stop_strays(store.root)
    return observations(store, abandoned)


def observations(store: Store, abandoned: dict[Lease, str]) -> Observations:
    by_seq = {hold.seq: reason for hold, reason in abandoned.items()}
    usage = {hold.seq: noted for hold in abandoned if (noted := noted_usage(store, hold))}
    return Observations(by_seq, usage=usage, previous_tick_at=store.stamps().either)


def noted_usage(store: Store, hold: Lease) -> Usage | None:
    """What a turn had used when its carrier last looked."""
    from pactive_core.runtime.adapters.metering import Meter

    meter = msgspec.json.decode(liveness.progress_of(store.root, hold).usage, type=Meter | None)
    return meter.usage(estimate=True) if isinstance(meter, Meter) else None


def finish_stopping(store: Store, claims: Sequence[Claimed]) -> None:
    """For runs whose `stopping` is in the ledger: end their commands, and then close them."""
    stopped: dict[Lease, str] = dict.fromkeys(claims, "stopped")
    _stop_all(store, stopped)
    seen = observations(store, stopped)
    store.change(lambda change: settle(change, seen))


def _take_from_frozen_carriers(change: Change, frozen: Sequence[Lease]) -> None:
    """Or a carrier that wakes would take its stopped command for one that failed by itself."""
    for run in change.state.runs_in_flight():
        if run.claim in frozen:
            outcome.begin_stopping(change, run, "unknown", "deadline")


def _suspicion(store: Store, run: Run, hold: Lease, now: datetime) -> str | None:
    if isinstance(hold, Reserved):
        is_alive = liveness.is_carried(store.root, hold)
        frozen = is_alive and _is_frozen(store, hold, now, commands=2)  # A done test and a check.
        return "carrier-died" if frozen or not is_alive else None
    if run.stopping:
        return "stopped"
    if run.custody != "process":
        return None
    if not liveness.is_carried(store.root, hold):
        return "carrier-died"
    return "deadline" if _is_frozen(store, hold, now, commands=1) else None


def _is_frozen(store: Store, hold: Lease, now: datetime, commands: int) -> bool:
    """Whether a live carrier is long past its time. Only time awake counts, if it noted that."""
    allowed = commands * (hold.deadline - hold.at) + _CARRIER_GRACE
    began = liveness.progress_of(store.root, hold).began
    if began is None:
        return now - hold.at > allowed
    return posix.awake_seconds() - began > allowed.total_seconds()


def _stop_all(store: Store, holds: dict[Lease, str]) -> None:
    """Side by side, since each may take its whole grace to end."""
    threads = [
        Thread(target=_stop, args=(store, hold, reason))
        for hold, reason in holds.items()
        if isinstance(hold, Reserved) or (hold.custody, hold.destination) == ("process", "target")
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _stop(store: Store, hold: Lease, reason: str) -> None:
    """A live carrier then closes the run itself, since it has read all that the turn printed."""
    root = store.root
    liveness.stop_command(root, hold)
    if reason == "stopped" and liveness.progress_of(root, hold).pid:
        posix.wait_until(lambda: not liveness.is_carried(root, hold), _REPORT_WAIT_SECONDS)
