"""Who may do what. This stops an agent's mistakes; it is no sandbox."""

from datetime import datetime

from msgspec.structs import replace

from pactive_core.errors import ConfirmationRequired, PersonRequired
from pactive_core.model.change import Change
from pactive_core.model.durations import DAY
from pactive_core.model.lookup import find_assistant, task_named
from pactive_core.model.rules import Once
from pactive_core.model.slices.event import UNKNOWN_RUN, Actor
from pactive_core.model.slices.tasks import Task
from pactive_core.model.state import State


def _refusal(cause: str, needs_confirm: bool = False) -> PersonRequired:
    return PersonRequired(cause, "Ask the person to do it.", needs_confirm)


def agent_in(change: Change) -> Actor | None:
    return change.actor if change.actor and change.actor.kind == "agent" else None


def unprompted(change: Change) -> bool:
    """The caller is an agent in a turn that pactive started."""
    return bool(change.actor and change.actor.run_id)


def pollers_end(now: datetime) -> Once:
    """When a task ends that an agent makes recur more than hourly, unless it is given an end."""
    return Once(now + DAY, now, elapsed=True)


def in_session(state: State, agent: Actor, in_pane: bool = False) -> Actor:
    """The agent is in a turn that pactive started if pactive spoke there after the person did."""
    if session := state.sessions.get(agent.session_id or ""):
        return replace(agent, assistant=session.assistant_id, run_id=session.run_id)
    if in_pane:  # With no plugin, nothing tells who spoke last. Our turn may outlast its run.
        own = (run.id for run in state.runs_in_flight() if run.assistant_id == agent.assistant)
        return replace(agent, run_id=next(own, UNKNOWN_RUN))
    # It may be the sub-agent of any session, so the stricter rules hold while any has our turn.
    for run in state.runs_in_flight():
        if run.claim and run.claim.session_id:
            return replace(agent, run_id=run.id)
    return agent


def require_person(actor: Actor | None, to: str, *, needs_confirm: bool = False) -> None:
    if actor and actor.kind == "agent":
        raise _refusal(f"an agent may not {to}", needs_confirm)


def require_confirmation(actor: Actor | None, confirm: bool, to: str) -> None:
    require_person(actor, to, needs_confirm=True)
    if confirm is not True:
        raise ConfirmationRequired(f"it takes a confirmation to {to}", "Pass confirm=True.")


def require_own_assistant(change: Change, assistant_id: str) -> None:
    if agent := agent_in(change):
        own = find_assistant(change.state, agent.assistant or "")
        if assistant_id != (own.id if own else agent.assistant):
            raise _refusal("an agent acts only for its own assistant")


def require_may_change(change: Change, assistant_id: str, task: Task | None) -> None:
    """`task` is what the change concerns, or None for something that no agent made."""
    require_own_assistant(change, assistant_id)
    if agent_in(change) and task and task.spec.declarer:
        raise _refusal("a file declares this task, so an agent may not change it")
    if unprompted(change) and not (task and task.spec.by_agent):
        raise _refusal("in a turn that pactive started, an agent may change only what agents made")


def task_to_change(change: Change, ref: str) -> Task:
    task = task_named(change.state, ref, change.actor.assistant if change.actor else None)
    require_may_change(change, task.assistant_id, task)
    return task
