"""The jobs of a worktree's life: to prepare it, to test the turn's work in it, and to close it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from math import inf

from msgspec.structs import replace

from pactive_core.ledger.liveness import Work
from pactive_core.ledger.store import Commit, Store
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Reserved
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.events.tasks import Checks
from pactive_core.model.runs import checks
from pactive_core.model.runs.destination import destination_of
from pactive_core.model.runs.finished import Finished
from pactive_core.model.state import State
from pactive_core.model.worktrees import folders, steps
from pactive_core.model.worktrees.events import LiveWorktree
from pactive_core.model.worktrees.worktree import Worktree
from pactive_core.runtime.context import variables
from pactive_core.runtime.dispatch.command_job import CheckJob, CommandJob, Stopped
from pactive_core.runtime.dispatch.workers import Job, JobScope
from pactive_core.runtime.process import kill
from pactive_core.runtime.worktrees import closing, planning
from pactive_core.runtime.worktrees.folder import Folder
from pactive_core.runtime.worktrees.git import Git, GitError
from pactive_core.runtime.worktrees.own_code import in_worktree


def job_for(scope: JobScope, reserved: Reserved, tests: Checks, state: State) -> Job:
    """Make the job for a reservation whose commands run in a worktree."""
    kind = _DoneTestJob if state.runs[reserved.run_id].claim else _PrepareJob
    return kind(scope, reserved, tests, state)


def closing_jobs(scope: JobScope, state: State) -> Iterator[Job]:
    """Make a job for each worktree whose run has closed, unless a process still works on it."""
    liveness = scope.store.liveness
    for run_id, live in state.worktrees.items():
        if run_id not in state.runs and scope.assistant_id in (None, live.planned.assistant_id):
            work: Work = "worktree", run_id
            is_in_use = liveness.is_held(work) or liveness.progress(work).is_running
            if state.machines.is_ours(live.planned) and not is_in_use:
                yield _CloseJob(scope, live)


def is_reusable(folder: Folder, store: Store) -> bool:
    """Return whether an earlier run has kept the worktree, or raise if it cannot be used."""
    notes = folder.notes()
    is_ours = notes and notes.kept_by == store.root.path
    if not os.path.lexists(folder.path):
        # Git names its record after the folder, so a person's own worktree may have this one.
        if (is_ours or not notes) and closing.obstacle(folder) is None:
            return False
    elif is_ours and folder.git.ask("symbolic-ref", "-q", "HEAD") == folder.ref:
        return True
    place = os.path.dirname(folder.read("gitdir")) or folder.path
    raise GitError(f"the worktree {place} is in use, or is no longer on its branch")


def close(store: Store, commit: Commit, live: LiveWorktree, git: Git) -> None:
    """End the run's processes, commit its work, remove its worktree, and record the result."""
    run_id = live.planned.run_id
    kill.stop(None, variables(store, run_id=run_id))
    folder, mask = Folder(live.worktree, git), store.secrets.mask()
    message = f"Save the work of {run_id}\n\nSee `pactive runs show {run_id}`.\n"
    was_ready = live.is_ready or live.planned.reused
    result = closing.close(folder, message, mask, store.root.path, was_ready=was_ready)
    commit(lambda change: steps.close(change, run_id, result))


class _GitJob(CommandJob):
    """A job that runs git, with the run's variables, by which the next process can stop that."""

    def stop(self) -> None:
        super().stop()
        kill.stop(None, self._env)

    def _git(self, cwd: str, env: Mapping[str, str]) -> Git:
        return Git(cwd, {**planning.git_env(env), **self._env}, self._checkpoint)

    def _checkpoint(self) -> None:
        if self._stopped:
            raise Stopped


class _ReservedJob(_GitJob, CheckJob):
    """A job for a reservation, which also keeps the worktree from being closed under it."""

    def __init__(self, scope: JobScope, reserved: Reserved, tests: Checks, state: State) -> None:
        super().__init__(scope, reserved, tests, state)
        self.timeout = inf  # Each of its commands has a timeout.
        self._live = state.worktrees.get(reserved.run_id)
        work: Work = "worktree", reserved.run_id
        liveness = scope.store.liveness
        self._worktree_lock = None if liveness.is_held(work) else liveness.hold(work)

    def discard(self) -> None:
        if self._worktree_lock:
            self._worktree_lock.release()
        super().discard()

    def _checkpoint(self) -> None:
        """Stop also once the run is cancelled, or another process has taken it over."""
        super()._checkpoint()
        with self._store.read() as (state, _):
            if not steps.reserved_run(state, self._reserved):
                raise Stopped

    def _run_in(self, worktree: Worktree, command: StoredCommand) -> Finished:
        self._checkpoint()
        return self._run_command(in_worktree(command, worktree))


class _PrepareJob(_ReservedJob):
    """Runs the check, and unless that finds nothing, makes the worktree and sets it up."""

    def __init__(self, scope: JobScope, reserved: Reserved, tests: Checks, state: State) -> None:
        super().__init__(scope, reserved, tests, state)
        run = state.runs[reserved.run_id]
        target = destination_of(state, run)
        assert isinstance(target, Binding) and target.command  # noqa: PT018
        self._target_env, self._settings = target.command.env, state.settings_of(run)
        self._source = folders.source_folder(state, run, target) or target.command.cwd
        self._earlier, self._branch = run.trigger.worktree, steps.branch_name(state, run)
        self._check_seconds = checks.check_timeout_of(state, run)

    def _perform(self) -> None:
        reserved, tests = self._reserved, self._tests
        is_implied = not (self._settings.worktree or self._earlier or self._live)
        if is_implied and not planning.may_be_in_a_repository(self._source):
            self._commit(lambda change: steps.work_in_place(change, reserved, self._source))
            return
        found = self._look_for_work(checks.Results(), self._check_seconds)
        if found.ending:
            self._commit(lambda change: checks.record_results(change, reserved, tests, found))
            return
        try:
            self._prepare(found)
        except closing.FAULTS as fault:
            self._refuse("no-worktree", closing.described(fault))

    def _prepare(self, found: checks.Results) -> None:
        reserved, tests, setup = self._reserved, self._tests, self._settings.setup
        folder, is_reused = self._plan()
        if not is_reused:
            folder.make()
        if setup and not is_reused and (ran := self._run_in(folder.worktree, setup)).exit_code != 0:
            self._refuse(*checks.ending_of("setup", ran))
            return
        done, test_output = None, set[str]()
        if tests.done:
            done, test_output = folder.try_out(partial(self._run_in, folder.worktree, tests.done))
        folder.note_as_ready(test_output)
        results = replace(found, done=done)
        self._commit(lambda change: steps.record_ready(change, reserved, tests, results))

    def _plan(self) -> tuple[Folder, bool]:
        """Return the worktree that the ledger names, and whether an earlier run has kept it."""
        git, base = self._git(self._source, self._target_env), self._settings.base
        if self._live:
            return Folder(self._live.worktree, git), self._live.planned.reused
        if self._earlier:
            worktree = planning.worktree_again(git, self._earlier, base)
        else:
            run_id = self._reserved.run_id
            worktree = planning.new_worktree(git, self._target_env, run_id, self._branch, base)
        folder = Folder(worktree, git)
        reused = is_reusable(folder, self._store)
        self._commit(lambda change: steps.plan(change, self._reserved, worktree, reused))
        self._checkpoint()
        return folder, reused

    def _refuse(self, reason: str, detail: str) -> None:
        self._commit(lambda change: steps.refuse(change, self._reserved, reason, detail))


class _DoneTestJob(_ReservedJob):
    """Notes what the turn has changed, and then runs the done test, which may change more."""

    def _perform(self) -> None:
        reserved, tests = self._reserved, self._tests
        assert self._live and tests.done  # noqa: PT018
        worktree = self._live.worktree
        kill.stop(None, variables(self._store, run_id=reserved.run_id, branch=worktree.branch))
        with suppress(*closing.FAULTS):  # Closing the worktree meets the same fault, and tells.
            folder = Folder(worktree, self._git(worktree.folder, worktree.env))
            closing.note_turns_work(folder, self._store.secrets.mask())
        results = checks.Results(self._run_in(worktree, tests.done))
        self._commit(lambda change: checks.record_results(change, reserved, tests, results))


class _CloseJob(_GitJob):
    def __init__(self, scope: JobScope, live: LiveWorktree) -> None:
        env = variables(scope.store, run_id=live.planned.run_id)
        super().__init__(scope, ("worktree", live.planned.run_id), env, inf)
        self._live = replace(live)

    def _perform(self) -> None:
        worktree = self._live.worktree
        close(self._store, self._commit, self._live, self._git(worktree.folder, worktree.env))
