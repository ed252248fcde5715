"""Tells from the names of the outbox's live workers whose runs are taken, and whose are lost."""

from collections.abc import Callable

from pactive_core.model.events.runs import Claimed
from pactive_core.model.state import State


def taker_prefix(assistant_id: str | None) -> str:
    """Return how the name of a worker starts that takes one assistant's runs, or all."""
    return f"takes-{assistant_id.rpartition('#')[2] if assistant_id else ''}-"


def is_taken(state: State, assistant_id: str) -> bool:
    """Return whether a live worker takes the assistant's runs from the outbox."""
    prefixes = taker_prefix(None), taker_prefix(assistant_id)
    return any(name.startswith(prefixes) for name in state.machines.workers.names())


def claims_of_the_dead(state: State, live_workers: Callable[[], set[str]]) -> list[Claimed]:
    """Return the claims that await the report of a worker that has died."""
    awaited = (run.claim for run in state.runs_in_flight() if run.custody == "deadline")
    claims = [claim for claim in awaited if claim and claim.worker_id]
    live = live_workers() if claims else ()
    return [claim for claim in claims if claim.worker_id not in live]
