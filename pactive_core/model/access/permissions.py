"""Decides what a caller may do. This stops an agent's mistakes; it is no sandbox."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.errors import ConfirmationRequired, LimitExceeded, NotAllowed, PersonRequired
from pactive_core.model import config
from pactive_core.model.access.reach import reach_of
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.base import UNKNOWN_RUN, Actor
from pactive_core.model.events.provenance import UNKNOWN_ROOM, Allowance, Room, outside
from pactive_core.model.events.settings import NO_SETTINGS, RunSettings
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.lookup import find_assistant, task_named
from pactive_core.model.state import State
from pactive_core.model.time.durations import DAY, HOUR
from pactive_core.model.time.recurrence import Once


def agent_in(change: Change) -> Actor | None:
    return change.actor if change.actor and change.actor.kind == "agent" else None


def default_end(spec: TaskSpec, now: datetime) -> Once:
    """Return the default end of a task that an agent makes recur more than hourly."""
    first = spec.rule.after(now, spec.timezone)
    if first and first > now + HOUR:  # Its day starts when it does.
        return Once(first + DAY, now)
    return Once(now + DAY, now, elapsed=True)


def in_session(state: State, agent: Actor, in_pane: bool = False) -> Actor:
    """Return the agent's actor with a `run_id`, if pactive may have started its present turn."""
    if session := state.sessions.get(agent.session_id or ""):
        return replace(agent, assistant=session.assistant_id, run_id=session.run_id)
    if in_pane:  # With no plugin, nothing tells who spoke last. A turn may outlast its run.
        own = (run.id for run in state.runs_in_flight() if run.assistant_id == agent.assistant)
        return replace(agent, run_id=next(own, UNKNOWN_RUN))
    # It may be the sub-agent of any session, so the stricter rules hold while any has a run.
    for run in state.runs_in_flight():
        if run.claim and run.claim.session_id:
            return replace(agent, run_id=run.id)
    return agent


def assumed_room(state: State, agent: Actor) -> Room | None:
    """Return the room to assume for an agent whose turn is unknown, and may be any session's."""
    for run in state.runs_in_flight():
        in_a_session = run.claim and run.claim.session_id
        if outside(run.trigger.room) and (in_a_session or not agent.session_id):
            return UNKNOWN_ROOM
    return None


def require_person(actor: Actor | None, to: str, *, needs_confirm: bool = False) -> None:
    if actor and actor.kind == "agent":
        raise _refusal(f"an agent may not {to}", needs_confirm)


def require_confirmation(actor: Actor | None, confirm: bool, to: str) -> None:
    require_person(actor, to, needs_confirm=True)
    if confirm is not True:
        raise ConfirmationRequired(f"it takes a confirmation to {to}", "Pass confirm=True.")


def require_own_assistant(change: Change, assistant_id: str) -> None:
    require_own(change.state, change.actor, assistant_id)


def require_own(state: State, actor: Actor | None, assistant_id: str) -> None:
    """Refuse an agent that acts for an assistant other than its own."""
    if actor and actor.kind == "agent":
        own = find_assistant(state, actor.assistant or "")
        if assistant_id != (own.id if own else actor.assistant):
            raise _refusal("an agent acts only for its own assistant")


def confined_to(actor: Actor | None) -> Room | None:
    """Return the caller's room, if outside text woke its turn. It may see no other room."""
    if actor and actor.room == UNKNOWN_ROOM:
        raise NotAllowed(
            "outside text is being read now, and nothing shows that this is another turn",
            "Try again once that is over.",
        )
    return outside(actor.room) if actor else None


def may_see(actor: Actor | None, room: Room | None) -> bool:
    """Return whether the caller may see a task or a run that belongs to that room, or to none."""
    return confined_to(actor) in (None, room)


def require_visible(actor: Actor | None, room: Room | None) -> None:
    if not may_see(actor, room):
        require_unconfined(actor, "see or change what is not its own room's")


def require_unconfined(actor: Actor | None, to: str) -> None:
    """Refuse a turn that outside text woke. `to` names the action, for the error."""
    if confined_to(actor):
        raise NotAllowed(f"a turn that outside text woke may not {to}")


def require_allowed(state: State, actor: Actor | None, what: Allowance) -> None:
    """Refuse a turn that outside text woke, unless its source allows `what`."""
    if room := confined_to(actor):
        source = state.source_of(room)
        if source is None or what not in source.allow:
            raise NotAllowed(
                f"outside text woke this turn, and its source does not allow {what!r}",
                "Say so in your answer. Only the owner can allow it.",
            )


def require_may_change(change: Change, assistant_id: str, task: Task | None) -> None:
    """Refuse a caller that may not change the task. None stands for what no agent made."""
    require_own_assistant(change, assistant_id)
    require_allowed(change.state, change.actor, "schedule")
    require_visible(change.actor, task.spec.room if task else None)
    if agent_in(change) and task and task.spec.declarer:
        raise _refusal("a file declares this task, so an agent may not change it")
    if change.actor and change.actor.run_id and not (task and task.spec.by_agent):
        raise _refusal("in a turn that pactive started, an agent may change only what agents made")


def task_to_change(change: Change, ref: str) -> Task:
    """Return the named task, or refuse a caller that may not change it."""
    own = change.actor.assistant if change.actor else None
    task = task_named(change.state, ref, own, reach_of(change.state, change.actor).to_refuse())
    require_may_change(change, task.assistant_id, task)
    return task


class Chain(Struct, frozen=True):
    """A run and all the runs that agents schedule or send from it, whose number is capped."""

    id: str
    runs: int
    limits: RunSettings = NO_SETTINGS
    """The limits of the turn that adds to the chain. What it schedules or sends inherits them."""
    person_asked: bool = False
    """Whether a person's own task began it, and the turn that adds to it is in their session."""
    after_check_in: bool = False
    """Whether a check-in began it."""
    metadata: str | None = None
    """The metadata of the turn's task. What the turn schedules gets it, to be routed alike."""

    def with_one_more(self, state: State, assistant: Assistant) -> int:
        """Return the chain's length with one more run, or raise if that passes the limit."""
        limit = config.MAX_CHAIN_RUNS.of(state, assistant)
        if limit is not None and self.runs >= limit:
            raise LimitExceeded(
                f"this chain of follow-ups has reached policy.maxChainRuns ({limit} runs)",
                "Say in your answer what remains to be done, so that a person can schedule it.",
            )
        return self.runs + 1


def _refusal(cause: str, needs_confirm: bool = False) -> PersonRequired:
    return PersonRequired(cause, "Ask the person to do it.", needs_confirm)
