"""Finds the task or the run that a person means in a `/pactive` command."""

from pactive_core.errors import AmbiguousName, NotFound, WrongState
from pactive_core.model.events.runs import Claimed
from pactive_core.model.explain.views import RunView, TaskView
from pactive_core.model.lookup import find_assistant, is_id_prefix
from pactive_core.model.text.limits import is_run_id, tidy
from pactive_core.runtime.api.runs import Runs
from pactive_core.runtime.api.tasks import Tasks
from pactive_core.runtime.context import Context, usual_assistant
from pactive_core.slash.wording import label

_RUNS_LOOKED_AT = 200


class Chooser:
    """Chooses among the tasks of one session's assistant and project."""

    def __init__(self, context: Context, session_id: str | None) -> None:
        self._context, self._session_id = context, session_id
        with context.store.read() as (state, _):
            own = find_assistant(state, context.actor_in(state).assistant or usual_assistant())
            self._own = own.id if own else None

    def tasks(self) -> list[TaskView]:
        return [each for each in Tasks(self._context).list() if each.assistant_id == self._own]

    def task(self, typed: str) -> str:
        """Return the id of the task here with that name, start of an id, or words in its prompt.

        Anything else is returned as it is, since it may be a whole id, or a task that has ended.
        """
        ref, tasks = typed.strip().strip("\"“”'"), self.tasks()
        words = tidy(ref).casefold()
        found = (
            [each for each in tasks if ref in (each.name, each.id)]
            or [each for each in tasks if is_id_prefix(ref, "t") and each.id.startswith(ref)]
            or [each for each in tasks if each.name and each.name.casefold() == words]
        )
        if not found and not self._is_a_reference(ref):
            found = [each for each in tasks if f" {words}" in f" {tidy(each.prompt).casefold()}"]
        if found[1:]:
            ids = ", ".join(f"{each.id} {label(each)}" for each in found[:10])
            raise AmbiguousName(f"{ref!r} matches several tasks", f"Give one of them: {ids}")
        return found[0].id if found else ref

    def run(self, typed: str) -> str:
        """Return what names a run: its id, or a task of this project for its latest."""
        if is_run_id(typed) or is_id_prefix(typed, "r"):
            return typed
        ref = self.task(typed)
        with self._context.store.read() as (state, _):
            return self._context.task_to_change(state, ref)

    def last_run(self) -> RunView:
        """Return the run of a task that last came in this session, unless it said nothing."""
        runs = Runs(self._context)
        for run in runs.list(assistant=self._own, limit=_RUNS_LOOKED_AT) if self._own else ():
            if run.task_id and run.status != "noop":
                claims = (step for step in runs.get(run).steps if isinstance(step, Claimed))
                if self._session_id and any(c.session_id == self._session_id for c in claims):
                    return run
        raise NotFound("no task has come in this session lately", "Name one from /pactive list.")

    def last_task(self) -> str:
        """Return the id of the task that last came in this session, if it is still live."""
        task_id = self.last_run().task_id or ""
        if not any(each.id == task_id for each in self.tasks()):
            raise WrongState("the task that came last has ended", "Name one from /pactive list.")
        return task_id

    def _is_a_reference(self, ref: str) -> bool:
        """Return whether the text names any task, even an ended one or another project's."""
        with self._context.store.read() as (state, _):
            reach, full = self._context.reach(state), self._context.task_ref(state, ref)
            return not ref or self._context.store.history.last_definition(full, reach) is not None
