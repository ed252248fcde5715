"""A run's git worktree: where it is, and of which repository."""

from pactive_core.model.records import Record


class Worktree(Record, frozen=True):
    """All that any process needs to make a worktree, or to finish with it."""

    source: str
    """The folder in which the run would have worked without it."""
    checkout: str
    """The top of the person's checkout, which holds `source`."""
    git_dir: str
    """The git folder that all of the repository's worktrees share."""
    folder: str
    workdir: str
    """Where the turn works: the same place under `folder` as `source` is under `checkout`."""
    branch: str
    base: str
    """The commit at which the branch began."""
    env: dict[str, str]
    """The variables with which git is found, and finds its settings."""


def is_within(path: str, folder: str) -> bool:
    """Return whether a real path is the folder, or lies under it."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
