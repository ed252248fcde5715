"""Finds the task or the run that a person means in a `/pactive` command."""

import re
from functools import cached_property

from pactive_core.errors import AmbiguousName, InvalidValue, NotFound, WrongState
from pactive_core.model.access import projects
from pactive_core.model.events.runs import Claimed
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.explain.views import RunView, TaskView
from pactive_core.model.lookup import is_id_prefix
from pactive_core.model.runs.prompt import REMINDER
from pactive_core.model.tasks.repeats import repeat_of
from pactive_core.model.tasks.snoozing import JUST_NOW
from pactive_core.model.text.limits import is_run_id, tidy
from pactive_core.runtime.api.runs import Runs
from pactive_core.runtime.api.tasks import Tasks
from pactive_core.runtime.context import Context
from pactive_core.slash.overview import waiting_retries
from pactive_core.slash.wording import title

_RUNS_LOOKED_AT = 200
_WHAT_JUST_CAME = ("", "it", "this", "that")
_IN_A_WORD = r"[^\W\u3040-\u9fff]"
_NAME_ONE = "Name one from /pactive list."


class Chooser:
    """Chooses among the tasks of one session's assistant and project."""

    def __init__(self, context: Context, session_id: str | None, assistant_id: str | None) -> None:
        self._context, self._session_id, self._own = context, session_id, assistant_id

    @cached_property
    def tasks(self) -> list[TaskView]:
        return [each for each in Tasks(self._context).list() if each.assistant_id == self._own]

    @cached_property
    def retries(self) -> dict[str, tuple[str | None, str]]:
        """The name and the prompt of each waiting retry whose task has ended, by its run's id."""
        with self._context.store.read() as (state, _):
            session = state.sessions.get(self._session_id or "")
            runs = waiting_retries(state, session) if session else []
            return {run.id: (run.trigger.name, run.trigger.prompt or "") for run in runs}

    def task_or_retry(self, typed: str) -> str:
        """Return what `task` does, or the id of a waiting retry if that is what is meant."""
        if typed.lower() in _WHAT_JUST_CAME:
            return next(reversed(self.retries), None) or self.task(typed)
        return self._among(typed, self._live(typed) | self.retries)

    def task(self, typed: str) -> str:
        """Return what names a live task. With no words, it is the one that has just come."""
        if typed.lower() in _WHAT_JUST_CAME:
            return self._task_that_just_came()
        return self._among(typed, self._live(typed))

    def _live(self, typed: str) -> dict[str, tuple[str | None, str]]:
        """Return each task's name and prompt, by id. A live task stands for its repeat."""
        ids = {each.id for each in self.tasks}
        named = (t for t in self.tasks if t.repeats not in ids or is_id_prefix(typed, "t"))
        return {each.id: (each.name, each.prompt) for each in named}

    def task_or_run(self, typed: str) -> str:
        """Return the id of a run that has just come if the words fit it, or else name a task."""
        if typed.lower() in _WHAT_JUST_CAME:
            return self._last_run().id
        if is_run_id(typed) or is_id_prefix(typed, "r"):
            with self._context.store.read() as (state, _):
                is_apart = self._context.reach(state).level == "own"
                return self._context.run_id(state, typed, self._own if is_apart else None)
        runs = {run.task_id or "": run.id for run in reversed(self._just_come)}
        candidates = self._live(typed)
        with self._context.store.read() as (state, _):
            came = self._context.store.history.last_definitions(runs)
            for key, defined in came.items():
                candidates[key] = defined.task.name, defined.task.prompt
                if again := repeat_of(state, key):  # Snoozing the run moves that one.
                    candidates.pop(again.id, None)
            for defined in came.values():  # What has come again stands for its original.
                candidates.pop(defined.task.repeats or "", None)
            ref = self._among(typed, candidates)
            return runs.get(ref) or self._context.task_to_change(state, ref)

    def _among(self, typed: str, candidates: dict[str, tuple[str | None, str]]) -> str:
        """Return the id of the one task with that name, start of an id, or words in its prompt.

        Anything else is returned as it is, since it may be a whole id, or a task that has ended.
        """
        ref, each_one = typed.strip("\"“”'"), candidates.items()
        words = tidy(ref).casefold()
        found = (
            [key for key, (name, _) in each_one if ref in (name, key)]
            or [key for key in candidates if is_id_prefix(ref, "[tr]") and key.startswith(ref)]
            or [key for key, (name, _) in each_one if name and name.casefold() == words]
        )
        if not found and not self._is_a_reference(ref):
            if words == "all" or not re.search(r"[^\W\d]", words):
                raise InvalidValue(f"{ref!r} names no task", _NAME_ONE)
            found = [key for key, (_, prompt) in each_one if _text_of(prompt) == words] or [
                key for key, (_, prompt) in each_one if _has_words(prompt, words)
            ]
            if not found:
                self._refuse_another_folders(words)
        if found[1:]:
            ids = ", ".join(f'{key} "{title(*candidates[key])}"' for key in found[:10])
            raise AmbiguousName(f"{ref!r} matches several tasks", f"Give one of them: {ids}")
        return found[0] if found else ref

    def _refuse_another_folders(self, words: str) -> None:
        with self._context.store.read() as (state, _):
            session = state.sessions.get(self._session_id or "")
            for task in state.tasks_of(self._own) if self._own else ():
                if session and _has_words(task.spec.prompt, words) and not task.spec.room:
                    projects.require_here(session, task.id, task.spec.origin)

    def _is_a_reference(self, ref: str) -> bool:
        """Return whether the text names any task, even an ended one or another project's."""
        with self._context.store.read() as (state, _):
            reach, full = self._context.reach(state), self._context.task_ref(state, ref)
            return self._context.store.history.last_definition(full, reach) is not None

    @cached_property
    def _just_come(self) -> list[RunView]:
        """The runs of tasks that came here within the hour or since the person's last prompt.

        The newest is first. One that said nothing is left out, as the person has not seen it.
        """
        runs, found = Runs(self._context), []
        with self._context.store.read() as (state, now):
            if (session := state.sessions.get(self._session_id or "")) is None:
                return []
            for run in runs.list(assistant=session.assistant_id, limit=_RUNS_LOOKED_AT):
                may_be_seen = run.task_id and run.status != "noop"
                claim = may_be_seen and self._context.store.history.last_step(Claimed, run.id)
                if claim and claim.session_id == session.id:
                    found.append((claim, run))
            recent = [(c, r) for c, r in found if c.seq > session.used or now - c.at <= JUST_NOW]
        return [run for _, run in sorted(recent, key=lambda each: -each[0].seq)]

    def _last_run(self) -> RunView:
        if not self._just_come:
            raise NotFound("no task has just come in this session", _NAME_ONE)
        return self._just_come[0]

    def _task_that_just_came(self) -> str:
        """Return the id of the task that has just come, or of the one-off that snoozes it."""
        run = self._last_run()
        with self._context.store.read() as (state, _):
            history = self._context.store.history
            task = state.tasks.get(run.task_id or "") or repeat_of(state, run.task_id or "")
            newest = next(history.find(Scheduled, Scheduled.NEW), None)
            claim = history.last_step(Claimed, run.id)
        if task is None:
            raise WrongState("the task that has just come has ended", _NAME_ONE)
        if newest and claim and newest.seq > claim.seq and not newest.task.repeats:
            raise AmbiguousName("a task was made since the last one came", _NAME_ONE)
        return task.id


def _text_of(prompt: str) -> str:
    return tidy(prompt.removeprefix(REMINDER)).casefold()


def _has_words(prompt: str, words: str) -> bool:
    """Return whether the prompt has these whole words. Chinese and Japanese set none apart."""
    text = _text_of(prompt)
    return re.search(f"(?<!{_IN_A_WORD}){re.escape(words)}(?!{_IN_A_WORD})", text) is not None
