"""Shows a run's worktree, and what came of it."""

from collections.abc import Sequence

from pactive_core.model.events.runs import RunEvent
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import counted
from pactive_core.model.worktrees.events import WorktreeClosed, worktree_in


class Workspace(View, frozen=True):
    """The branch on which a run works, and once its worktree is closed, what is on it."""

    branch: str | None
    """None if nothing changed, so that the branch has gone."""
    base: str
    """The commit at which the branch began."""
    commits: int | None = None
    files_changed: int | None = None
    """Both count from `base`, and are None until the worktree is closed."""
    folder: str | None = None
    """The worktree, while it is in use and if it stays."""
    kept: str | None = None
    """Why the worktree stays."""
    detail: str | None = None

    @property
    def summary(self) -> str:
        """The branch and the worktree, in sentences. Empty if neither is left."""
        if self.commits is None:
            return f"Branch {self.branch}, in the worktree {self.folder}."
        files = counted(self.files_changed or 0, "file")
        parts = (
            self.branch
            and f"Branch {self.branch}: {counted(self.commits, 'commit')}, {files} changed.",
            self.kept and f"The worktree {self.folder} stays: {self.kept}.",
            self.detail,
        )
        return " ".join(filter(None, parts))


def workspace_of(state: State, run_id: str, steps: Sequence[RunEvent]) -> Workspace | None:
    """Return a run's workspace, if it has had a worktree."""
    if live := state.worktrees.get(run_id):
        return Workspace(live.worktree.branch, live.worktree.base, folder=live.worktree.folder)
    closings = [step for step in steps if isinstance(step, WorktreeClosed)]
    if not (closings and (worktree := worktree_in(steps))):
        return None
    last = closings[-1]
    branch = worktree.branch if last.has_branch else None
    folder = worktree.folder if last.kept else None
    counts = last.commits, last.files_changed
    return Workspace(branch, worktree.base, *counts, folder, last.kept, last.detail)
