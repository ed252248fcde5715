"""Opens and ends requests. One holds only until its time, and only within its own turn."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import count

from pactive_core.errors import LimitExceeded, WrongState
from pactive_core.features.approvals.events import (
    ApprovalAsked,
    ApprovalEnded,
    Request,
    Verdict,
    requests_of,
)
from pactive_core.features.approvals.rules import wording
from pactive_core.features.inbox.events import sources_of
from pactive_core.features.inbox.rules import replies
from pactive_core.features.notices.events import Noticed, notify_command, own_room, rooms_in_order
from pactive_core.model.change import Change
from pactive_core.model.config import APPROVAL_TIMEOUT
from pactive_core.model.events.provenance import Room, outside
from pactive_core.model.events.runs import Run
from pactive_core.model.state import State
from pactive_core.model.tasks.rooms import why_closed

MOST_OPEN = 10
"""How many requests one turn may have open, since its sub-agents may each wait."""
_SHARE_OF_TIME_LEFT = 0.9
"""How much of its turn's remaining time a request may wait. A refused turn needs time to say so."""
_SHORTEST_ID = 5
ENDINGS: dict[Verdict, str] = {
    "approved": "was approved",
    "denied": "was denied",
    "lapsed": "had no answer in time, so it was refused",
    "withdrawn": "has lapsed, since its turn no longer waits for it",
}


def ask(
    change: Change, run_id: str, tool: str, given: object, is_taken: Callable[[str], bool]
) -> ApprovalAsked:
    """Open a request for the run's turn, and tell the person of it."""
    state, run = change.state, change.state.runs.get(run_id)
    if not (run and run.claim and run.deadline and _is_at_work(run)):
        raise WrongState("only a turn that pactive is running can ask for an approval")
    if run.claim.settings.access != "ask":
        raise WrongState(f"{run.id} does not have --access ask")
    if sum(each.asked.run_id == run.id for each in requests_of(state).values()) >= MOST_OPEN:
        raise LimitExceeded(f"{MOST_OPEN} requests of this turn are waiting already")
    tool, pairs = wording.checked_input(tool, given, change.mask)
    longest = timedelta(seconds=APPROVAL_TIMEOUT.of(state, state.assistants.get(run.assistant_id)))
    asked = change.step(
        run,
        ApprovalAsked,
        request_id=next(each for each in _ids(change) if not is_taken(each)),
        tool=tool,
        until=change.now + min(longest, (run.deadline - change.now) * _SHARE_OF_TIME_LEFT),
        parameters=tuple(name for name, _ in pairs),
        values=tuple(value for _, value in pairs),
        room=next(_rooms_for(state, run), None),
    )
    name = state.name_of(run.assistant_id)
    text = wording.request_text(asked, name, by_stranger=bool(outside(run.trigger.room)))
    if asked.room:
        replies.post(change, asked.room, run.assistant_id, text, post_id=asked.post_id)
    elif notify_command(state, run.assistant_id):
        change.record(
            Noticed,
            notice_id=asked.post_id,
            assistant_id=run.assistant_id,
            kind="alert",
            about=name,
            text=text,
            reason="approval",
        )
    return asked


def _ids(change: Change) -> Iterator[str]:
    """Yield ever longer random numbers, which a phone neither corrects nor capitalizes."""
    for tries in count():
        lowest = 10 ** (_SHORTEST_ID - 1 + tries // 3)
        yield str(lowest + int(change.random_text(16), 36) % (9 * lowest))


def _rooms_for(state: State, run: Run) -> Iterator[Room]:
    """Yield the rooms in which a request can be posted, best first."""
    own = state.current_room(run.trigger.room)
    sources = [s for s in sources_of(state).values() if s.spec.assistant_id == run.assistant_id]
    for room in (
        own,
        *rooms_in_order(state, run.assistant_id, own_room(state.definition_of(run))),
        *(Room(each.id, name) for each in sources for name in each.spec.rooms_of_owners),
    ):
        is_strangers = room and own and not own.owner and room.thread == own.thread
        if room and not (why_closed(state, room) or is_strangers):
            yield room


def _is_at_work(run: Run) -> bool:
    return run.phase in ApprovalAsked.phases and not run.stopping


def verdict_by_now(state: State, request: Request, now: datetime) -> Verdict | None:
    """Return how the request has ended, if its turn or its time has."""
    run = state.runs.get(request.asked.run_id)
    if not (run and run.claim and run.claim.seq < request.asked.seq and _is_at_work(run)):
        return "withdrawn"
    return "lapsed" if now >= request.until else None


def end(change: Change, asked: ApprovalAsked, verdict: Verdict) -> None:
    """Record the request's end. Its room hears of one that no person chose."""
    change.step(asked, ApprovalEnded, request_id=asked.request_id, tool=asked.tool, verdict=verdict)
    source = change.state.source_of(room := asked.room)
    is_told = verdict in ("lapsed", "withdrawn")
    if is_told and room and source and room.name not in source.former_rooms:
        text = f"[pactive] Request {asked.request_id} {ENDINGS[verdict]}."
        replies.post(change, room, asked.assistant_id, text)


def before_outcome(change: Change, run: Run) -> None:
    for request in list(requests_of(change.state).values()):
        if request.asked.run_id == run.id:
            end(change, request.asked, "withdrawn")


def each_round(change: Change) -> None:
    """End the requests whose own process has not, as after `kill -9`."""
    for request in list(requests_of(change.state).values()):
        if verdict := verdict_by_now(change.state, request, change.now):
            end(change, request.asked, verdict)
