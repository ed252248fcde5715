"""Lets an owner's message join the turn that is running for its room.

The message keeps a run of its own, which is claimed, delivered and closed like any other. Only
the turn's run has the answer and the usage.
"""

from collections.abc import Sequence
from datetime import datetime

from pactive_core.model.change import Change
from pactive_core.model.events.logins import Deferred
from pactive_core.model.events.runs import Answered, Claimed, Run, RunEvent
from pactive_core.model.runs import outcome
from pactive_core.model.runs.destination import destination_of
from pactive_core.model.runs.obsolete import obsolete_reason
from pactive_core.model.runs.queue import wait_reason
from pactive_core.model.state import State

STEERED = "steered"

_HEADER = (
    "[pactive] This is pactive, the scheduler, passing on a message. The owner wrote again in the"
    " same room while you were working. Take it into account, and do not repeat an answer that"
    " you have given."
)


def next_to_join(state: State, turn: Claimed, now: datetime) -> Run | None:
    """Return the run that may join the turn now. None overtakes an earlier one of its room."""
    if not ((running := state.run_under(turn)) and running.phase == "delivered"):
        return None
    room = running.trigger.room
    if running.stopping or not running.trigger.is_from_owner or state.current_room(room) != room:
        return None
    waiting = (each for each in state.runs.values() if each.phase == "waiting")
    run = next((each for each in waiting if each.trigger.room == room and each.heard), None)
    if run is None or not _is_only_text(state, run) or obsolete_reason(state, run):
        return None
    destination = destination_of(state, run)
    if run.assistant_id != running.assistant_id or destination != running.target:
        return None
    wait = wait_reason(state, run, destination, now, busy=set())
    return run if wait is None or wait.reason == "folder-busy" else None


def _is_only_text(state: State, run: Run) -> bool:
    """Return whether the run needs nothing that a turn gets only as it starts."""
    has_own_place = run.trigger.continues or run.reserved or run.id in state.worktrees
    has_files = any(heard.attachments for heard in run.heard)
    return run.trigger.steers and run.is_unsent and not (has_own_place or has_files)


def claim(change: Change, turn: Claimed) -> tuple[Claimed, str] | None:
    """Claim the run that may join the turn, and return the claim and the text to send."""
    if (run := next_to_join(change.state, turn, change.now)) is None:
        return None
    claimed = change.step(
        run,
        Claimed,
        destination="target",
        custody="process",
        deadline=max(change.now, change.state.runs[turn.run_id].deadline or change.now),
        awake=change.uptime.awake,
        for_owner=True,
        settings=turn.settings,
        into_run_id=turn.run_id,
    )
    return claimed, "\n\n".join((_HEADER, *(heard.text for heard in run.heard)))


def close(change: Change, joined: Claimed, steps_of_turn: Sequence[RunEvent]) -> None:
    """Close a run whose turn is over, unless a receipt has settled it."""
    run, turn = change.state.run_under(joined), joined.into_run_id
    if run is None:
        return
    since = {type(step) for step in steps_of_turn if step.seq > joined.seq}
    if run.stopping or run.phase == "claimed":
        detail = f"it was given to the turn of {turn}, and its host did not show that it arrived"
        outcome.close_in_flight(change, run, "lost", detail)
    elif Answered in since:
        outcome.close(change, run, "ended", STEERED, f"its answer is part of that of {turn}")
    elif Deferred in since:
        detail = f"the turn of {turn} has it, and goes on with it after a limit"
        outcome.close(change, run, "ended", STEERED, detail)
    else:
        detail = f"it joined the turn of {turn}, which ended with no answer"
        outcome.close(change, run, "interrupted", STEERED, detail)
