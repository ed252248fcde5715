"""Reads what a run's recorded steps say of its claims and its usage."""

from collections.abc import Sequence

from pactive_core.model.events.runs import Claimed, RunEvent
from pactive_core.model.events.usage import Usage
from pactive_core.model.events.waiting import Released


def claim_in(steps: Sequence[RunEvent]) -> Claimed | None:
    """Return the last claim with which a run was sent."""
    return next(reversed(claims_in(steps)), None)


def claims_in(steps: Sequence[RunEvent]) -> list[Claimed]:
    """Return the claims that were not released. After a limit a run has more than one."""
    claims: list[Claimed] = []
    for step in steps:
        if isinstance(step, Claimed):
            claims.append(step)
        elif isinstance(step, Released):
            del claims[-1:]
    return claims


def usage_in(steps: Sequence[RunEvent]) -> Usage | None:
    """Return the total usage that a run's steps report, also those after its outcome."""
    reported = [usage for step in steps if (usage := getattr(step, "usage", None))]
    return sum(reported[1:], reported[0]) if reported else None
