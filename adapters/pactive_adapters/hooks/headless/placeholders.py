"""Removes the empty files and folders that Claude Code's sandbox leaves in the person's checkout.

The sandbox protects a path by mounting on it, so it makes those that do not exist, also from a
worktree. Removing one lifts that protection, so the last turn to leave the repository does it.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pactive_adapters.git_folders import git_folders

_FILLED = ("info", "lfs/tmp", "lfs", "objects/info/commit-graphs", "objects/info")
_PLACEHOLDERS = (
    # From the git folder, and each before the folder that holds it.
    *(f"{folder}/.claude-sandbox-noreplace" for folder in _FILLED),
    *("objects/info/alternates", *_FILLED, "config.worktree", "NOTES_MERGE_WORKTREE"),
    *("branches", "glab-cli", "hooks", "remotes", "../.claude/.cc-writes", "../.claude"),
)
_MARK = 0
"""The time given to a placeholder that a turn made, by which the last turn knows it."""


@contextmanager
def removed_afterwards(folder: str) -> Iterator[None]:
    """Surround a turn in `folder`. Only what is new and empty goes, and only after a worktree's."""
    if not (repositories := git_folders(folder)[0]):
        yield
        return
    paths = [Path(repositories[0], name) for name in _PLACEHOLDERS]
    # Not the git folder itself, whose lock other runs need to add and remove their worktrees.
    lock = os.open(os.path.join(repositories[0], "objects"), os.O_RDONLY)
    with suppress(OSError):  # Not every file system can lock a folder.
        fcntl.flock(lock, fcntl.LOCK_SH)
    absent = [path for path in paths if not os.path.lexists(path)]
    try:
        yield
    finally:
        for path in absent:
            with suppress(OSError):
                if path.is_dir() or not path.lstat().st_size:
                    os.utime(path, (_MARK, _MARK), follow_symlinks=False)
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_UN)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove_marked(paths)
        os.close(lock)


def _remove_marked(paths: list[Path]) -> None:
    # They are all found first, since removing one changes the time of its folder.
    for path in [path for path in paths if path.exists() and path.lstat().st_mtime == _MARK]:
        with suppress(OSError):
            if path.is_dir():
                path.rmdir()
            elif not path.lstat().st_size:
                path.unlink()
