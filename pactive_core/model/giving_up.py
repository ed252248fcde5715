"""Closes a machine's runs, sessions and worktrees, once a person says that it has gone for good."""

from collections.abc import Callable

from pactive_core.model.change import Change
from pactive_core.model.events.machines import Owned
from pactive_core.model.events.runs import Run
from pactive_core.model.machines import place_of
from pactive_core.model.runs import outcome
from pactive_core.model.worktrees import steps

IsAway = Callable[[Owned], bool]
"""Says whether a thing is another machine's, and that machine makes no rounds."""

_GIVEN_UP = "its machine is away and was given up, so its turn may not have stopped"
_LEFT_THERE = "its machine is away and was given up"


def give_up_run(change: Change, run: Run, is_away: IsAway) -> bool:
    """Close a run that was told to stop before, if its machine is away. Return whether it was."""
    place = place_of(change.state, run)
    if not (run.stopping and place and is_away(place)):
        return False
    joined = (r for r in change.state.runs_in_flight() if r.claim and r.claim.into_run_id == run.id)
    for each in (*joined, run):
        outcome.close(change, each, "unknown", "machine-away", _GIVEN_UP, may_retry=False)
    give_up_worktrees(change, run.assistant_id, is_away)
    return True


def give_up_sessions(change: Change, assistant_id: str, is_away: IsAway) -> None:
    """Close an assistant's sessions on machines that are away, but for those with a turn of ours.

    One that is alive after all opens again by itself.
    """
    state = change.state
    in_use = {lease.session_id for lease in state.leases()}
    own = state.sessions_of(assistant_id)
    change.close_sessions((s for s in own if s.id not in in_use and is_away(s)), "machine-away")


def give_up_worktrees(change: Change, assistant_id: str, is_away: IsAway) -> None:
    """Leave closed runs' worktrees as they are on machines that are away, so that nothing waits."""
    for run_id, live in [*change.state.worktrees.items()]:
        is_over = live.planned.assistant_id == assistant_id and run_id not in change.state.runs
        if is_over and is_away(live.planned):
            steps.close(change, run_id, steps.Result(has_branch=True, kept=_LEFT_THERE))
