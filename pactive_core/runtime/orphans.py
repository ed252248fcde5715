"""Stops what was started for runs that no carrier will finish."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from threading import Thread

from pactive_core.ledger import custody
from pactive_core.ledger.store import Store
from pactive_core.model.round import Observations, settle
from pactive_core.model.slices.runs import Claimed, Reserved, Run

# A live carrier stops its own command at the deadline. This is how long it has to say so.
_CARRIER_GRACE = timedelta(seconds=60)


Hold = Claimed | Reserved


def find_abandoned(store: Store) -> dict[Hold, str]:
    """The claims and reservations whose process is dead, frozen or told to stop, and why."""
    suspects = _suspects(store)
    # A process reports before it lets go. One that let go since the first look has finished.
    return suspects and {hold: why for hold, why in _suspects(store).items() if hold in suspects}


def _suspects(store: Store) -> dict[Hold, str]:
    with store.read() as (state, now):
        found = (
            (hold, _suspicion(store, state.runs[hold.run_id], hold, now)) for hold in state.holds()
        )
        return {hold: reason for hold, reason in found if reason}


def observe(store: Store) -> Observations:
    """What a round needs to know first. An orphan is stopped before its run frees its place."""
    abandoned = find_abandoned(store)
    _stop_all(store, list(abandoned))
    custody.stop_strays(store.root)
    return observations(store, abandoned)


def observations(store: Store, abandoned: dict[Hold, str]) -> Observations:
    by_seq = {claim.seq: reason for claim, reason in abandoned.items()}
    return Observations(by_seq, previous_tick_at=store.stamps().either)


def finish_stopping(store: Store, claims: Sequence[Claimed]) -> None:
    """For runs whose `stopping` is in the ledger: end their commands, and then close them."""
    _stop_all(store, claims)
    seen = Observations({claim.seq: "stopped" for claim in claims})
    store.change(lambda change: settle(change, seen))


def _suspicion(store: Store, run: Run, claim: Hold, now: datetime) -> str | None:
    if isinstance(claim, Reserved):
        frozen = now > claim.deadline + (claim.deadline - claim.at) + _CARRIER_GRACE  # Two tests.
        return "carrier-died" if frozen or not custody.is_carried(store.root, claim) else None
    if run.stopping:
        return "stopped"
    if run.custody != "process":
        return None
    if not custody.is_carried(store.root, claim):
        return "carrier-died"
    return "deadline" if run.deadline and now > run.deadline + _CARRIER_GRACE else None


def _stop_all(store: Store, claims: Sequence[Hold]) -> None:
    """Side by side, since each may take its whole grace to end."""
    threads = [
        Thread(target=custody.stop_command, args=(store.root, claim))
        for claim in claims
        if isinstance(claim, Reserved)
        or (claim.custody, claim.destination) == ("process", "target")
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
