"""The steps of a worktree's life: it is planned, becomes ready, and is closed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct

from pactive_core.model.events.following import note_branch
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.runs import RunEvent
from pactive_core.model.events.tasks import Notify
from pactive_core.model.worktrees.worktree import Worktree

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
    machine_id: str | None = None

    def apply(self, state: "State") -> None:
        live = LiveWorktree(self, is_watched=self.run_id not in state.runs)  # As in `open`.
        run = state.runs.get(self.run_id)
        if (room := run.trigger.room if run else None) and room.owner and state.posts_answer(room):
            live.to = Room(room.source_id, room.name)  # The answer there names no branch.
        if work := run or state.tasks.get(self.task_id or ""):
            defined = state.definition_of(work)
            live.task_name, live.notify = defined.name, defined.notify
            live.to = defined.to or live.to
        state.worktrees[self.run_id] = live


class LiveWorktree(Struct):
    """A worktree that has been planned and not yet closed. It outlasts its run."""

    planned: WorktreePlanned
    is_ready: bool = False
    is_watched: bool = False
    """Whether a person waits for it, and so needs no notice."""
    notify: Notify = "always"
    to: Room | None = None
    task_name: str | None = None
    """For its notice, by which time the task may have ended."""
    follower_ids: tuple[str, ...] = ()
    """The tasks that are owed a run after this one, which will start from its branch."""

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
            run.pass_checks(self.at)


class WorktreeClosed(RunEvent, frozen=True, kw_only=True):
    """The turn's work is on its branch and the worktree has gone, unless it had to be `kept`."""

    LEFT_WORK: ClassVar[str] = "left work"

    phases = ()
    has_branch: bool = False
    commits: int = 0
    files_changed: int = 0
    kept: str | None = None
    """Why the worktree stays."""
    detail: str | None = None
    """Anything else that a person should know of what the turn left."""

    @property
    def history_keys(self) -> tuple[str, ...]:
        return (self.LEFT_WORK,) if self.has_branch or self.kept else ()

    def apply(self, state: "State") -> None:
        live = state.worktrees.pop(self.run_id)
        if self.has_branch:
            note_branch(state, self.run_id, live)


def worktree_in(steps: Sequence[RunEvent]) -> Worktree | None:
    """Return the worktree that a run had, to be given to one that goes on with its branch."""
    planned = [step.worktree for step in steps if isinstance(step, WorktreePlanned)]
    return planned[-1] if planned else None


EVENTS = NoRepository | WorktreePlanned | WorktreeReady | WorktreeClosed
