"""Keeps apart the projects that share an assistant.

A session's project is its git repository, or else its folder. What was made outside any session
belongs to all projects.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from pactive_core.errors import NotFound
from pactive_core.model.events.base import Actor
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import Origin, SessionState
from pactive_core.model.events.tasks import Task
from pactive_core.model.state import State
from pactive_core.model.text.limits import visible


def session_of(state: State, actor: Actor | None) -> SessionState | None:
    return state.sessions.get(actor.session_id or "") if actor else None


def project_of(state: State, actor: Actor | None) -> str | None:
    """Return the project of the caller's session, or of the session that made the caller's run."""
    if session := session_of(state, actor):
        return session.project
    run = state.runs.get(actor.run_id or "") if actor else None
    origin = state.definition_of(run).origin if run else None
    return origin.project if origin else None


def is_here(session: SessionState, origin: Origin | None) -> bool:
    """Return whether work with that origin belongs to the session's project, or to all."""
    return origin is None or origin.shares_project(session)


def tasks_here(session: SessionState, tasks: Iterable[Task]) -> list[Task]:
    return [task for task in tasks if is_here(session, task.spec.origin)]


def own_part(state: State, actor: Actor | None) -> State:
    """Return a read-only state without the tasks and waiting runs of other projects."""
    if (session := session_of(state, actor)) is None:
        return state

    def keeps(work: Task | Run) -> bool:
        run = work if isinstance(work, Run) else state.run_of(work)
        is_under_way = run and (run.claim or run.reserved)
        return bool(is_under_way) or is_here(session, state.definition_of(work).origin)

    tasks = {key: task for key, task in state.tasks.items() if keeps(task)}
    runs = {key: run for key, run in state.runs.items() if keeps(run)}
    return replace(state, tasks=tasks, runs=runs, followers={})


def require_here(session: SessionState, task_id: str, origin: Origin | None) -> None:
    """Refuse a task of another project, which was named by less than its whole id."""
    if origin and not is_here(session, origin):
        raise NotFound(
            f"that task belongs to another folder, {visible(origin.folder)}",
            f"To change it from here all the same, give its whole id, {task_id}.",
        )
