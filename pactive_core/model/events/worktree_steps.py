"""The steps of a worktree's life: it is planned, becomes ready, and is closed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from pactive_core.model.events.runs import RunEvent
from pactive_core.model.events.worktree import Worktree

if TYPE_CHECKING:
    from pactive_core.model.state import State


class NoRepository(RunEvent, frozen=True, kw_only=True):
    """The run's folder is in no git repository, so its turn writes in the folder itself."""

    folder: str

    def apply(self, state: "State") -> None:
        state.runs[self.run_id].plain_folder = self.folder


class WorktreePlanned(RunEvent, frozen=True, kw_only=True):
    """A worktree is about to be made. This is on disk first, so that a run names every folder."""

    phases = ()
    worktree: Worktree
    reused: bool = False
    """Whether it is one that an earlier run had to keep."""

    def apply(self, state: "State") -> None:
        is_opened_by_a_person = self.run_id not in state.runs
        state.worktrees[self.run_id] = LiveWorktree(self, is_watched=is_opened_by_a_person)


class LiveWorktree(Struct):
    """A worktree that has been planned and not yet closed. It outlasts its run."""

    planned: WorktreePlanned
    is_ready: bool = False
    is_watched: bool = False
    """Whether a person waits for it, and so needs no notice."""

    @property
    def worktree(self) -> Worktree:
        return self.planned.worktree


class WorktreeReady(RunEvent, frozen=True, kw_only=True):
    """The worktree is set up and has had its first done test. What changes now is the turn's."""

    phases = ()

    def apply(self, state: "State") -> None:
        state.worktrees[self.run_id].is_ready = True
        if run := state.runs.get(self.run_id):
            run.reserved = None
            state.reserved.pop(run.id, None)
            run.pass_checks(self.at, run.check_output)


class WorktreeClosed(RunEvent, frozen=True, kw_only=True):
    """The turn's work is on its branch and the worktree has gone, unless it had to be `kept`."""

    phases = ()
    has_branch: bool = False
    commits: int = 0
    files_changed: int = 0
    kept: str | None = None
    """Why the worktree stays."""
    detail: str | None = None
    """Anything else that a person should know of what the turn left."""

    def apply(self, state: "State") -> None:
        del state.worktrees[self.run_id]


def worktree_in(steps: Sequence[RunEvent]) -> Worktree | None:
    """Return the worktree that a run had, to be given to one that goes on with its branch."""
    planned = [step.worktree for step in steps if isinstance(step, WorktreePlanned)]
    return planned[-1] if planned else None


EVENTS = NoRepository | WorktreePlanned | WorktreeReady | WorktreeClosed
