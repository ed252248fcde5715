"""Makes a closed run's worktree again for a person to work in, as `pactive open` does."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from msgspec import Struct

from pactive_core.errors import WrongState
from pactive_core.ledger.liveness import LivenessLock
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Triggered
from pactive_core.model.events.settings import RunSettings
from pactive_core.model.worktrees.events import WorktreePlanned, WorktreeReady
from pactive_core.model.worktrees.folders import user_of
from pactive_core.model.worktrees.worktree import Worktree
from pactive_core.runtime.context import variables
from pactive_core.runtime.dispatch.command_job import fault_of, run_stored
from pactive_core.runtime.worktrees import closing, jobs, planning
from pactive_core.runtime.worktrees.folder import Folder
from pactive_core.runtime.worktrees.git import Git, GitError
from pactive_core.runtime.worktrees.own_code import in_worktree


class Opened(Struct, frozen=True):
    """A worktree that is ready for a person."""

    workdir: str
    note_process: Callable[[int], None]
    """Takes the pid of the person's program. No tick closes the worktree while that runs."""


@contextmanager
def opened(
    store: Store, run: Triggered, earlier: Worktree, settings: RunSettings, timeout: float
) -> Iterator[Opened]:
    """Yield the run's worktree on its branch, set up within `timeout`, and then close it.

    If this process dies, the next round closes it. `worktree_in` gives `earlier`.
    """
    env = variables(store, run_id=run.run_id)
    git = Git(earlier.git_dir, earlier.env | env)

    def plan(change: Change) -> LivenessLock:
        state = change.state
        if user := run.run_id if run.run_id in state.runs else user_of(state, earlier.folder):
            raise WrongState(f"{user} has the branch {earlier.branch}", f"pactive why {user}")
        with store.writing():
            lock = store.liveness.hold(("worktree", run.run_id))
        on_exit.callback(lock.release)
        change.step(run, WorktreePlanned, worktree=folder.worktree, reused=is_reused)
        return lock

    def close() -> None:
        with store.read() as (state, _):
            live = state.worktrees.get(run.run_id)
        if live:
            jobs.close(store, store.change, live, git)

    with ExitStack() as on_exit:
        try:
            folder = Folder(planning.worktree_again(git, earlier, settings.base), git)
            is_reused = jobs.is_reusable(folder, store)
            lock = store.change(plan)
            on_exit.callback(close)
            if not is_reused:
                folder.make()
            if settings.setup and not is_reused:
                setup = in_worktree(settings.setup, earlier)
                if fault := fault_of(run_stored(store, setup, "", env, timeout)):
                    raise GitError(f"its set-up failed: {fault}")
            folder.note_as_ready()
        except closing.FAULTS as error:
            raise WrongState(f"no worktree can be made: {closing.described(error)}") from None
        store.change(lambda change: change.step(run, WorktreeReady))
        yield Opened(earlier.workdir, lambda pid: lock.write_command(pid, {}))
