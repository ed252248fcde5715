"""Keeps apart the projects that share an assistant.

A session's project is its git repository, or else its folder. What was made outside any session
belongs to all projects.
"""

from msgspec.structs import replace

from pactive_core.errors import NotFound
from pactive_core.model.access.reach import reach_of
from pactive_core.model.events.base import Actor
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import Session
from pactive_core.model.events.tasks import Task
from pactive_core.model.lookup import find_task
from pactive_core.model.state import State
from pactive_core.model.text.limits import visible


def session_of(state: State, actor: Actor | None) -> Session | None:
    return state.sessions.get(actor.session_id or "") if actor else None


def project_of(state: State, actor: Actor | None) -> str | None:
    """Return the project of the caller's session, or of the session that made the caller's run."""
    if session := session_of(state, actor):
        return session.project
    run = state.runs.get(actor.run_id or "") if actor else None
    origin = state.definition_of(run).origin if run else None
    return origin.project if origin else None


def is_elsewhere(state: State, session: Session | None, work: Task | Run) -> bool:
    """Return whether a task or a run belongs to another project than the session's."""
    origin = state.definition_of(work).origin
    return bool(session and origin and not origin.shares_project(session))


def own_part(state: State, actor: Actor | None) -> State:
    """Return a read-only state without the tasks and waiting runs of other projects."""
    if (session := session_of(state, actor)) is None:
        return state

    def keeps(work: Task | Run) -> bool:
        run = work if isinstance(work, Run) else state.runs.get(work.run_id or "")
        is_under_way = run and (run.claim or run.reserved)
        return bool(is_under_way) or not is_elsewhere(state, session, work)

    tasks = {key: task for key, task in state.tasks.items() if keeps(task)}
    runs = {key: run for key, run in state.runs.items() if keeps(run)}
    return replace(state, tasks=tasks, runs=runs, followers={})


def require_own(state: State, actor: Actor, ref: str) -> None:
    """Refuse a name or a short form that stands for a task of another project."""
    task = find_task(state, ref, actor.assistant, reach_of(state, actor))
    if task and task.spec.origin and is_elsewhere(state, session_of(state, actor), task):
        raise NotFound(
            f"that task belongs to another folder, {visible(task.spec.origin.folder)}",
            f"To change it from here all the same, give its whole id, {task.id}.",
        )
