"""Finds the folders of a repository that an agent needs for a commit, and those to keep it from."""

import os
from subprocess import DEVNULL, CalledProcessError, check_output

from pactive_core.adapter import child_environment

_SHARED = ("objects", "refs", "logs", "reftable", "lfs")
_ELSEWHERE = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE")
"""The variables that name a repository, as a tick has them that a git hook starts."""


def git_folders(cwd: str) -> tuple[list[str], list[str]]:
    """Return the folders that a commit in `cwd` reads, and those that it writes.

    From a worktree, those that it writes leave out the repository's hooks and settings.
    """
    try:
        lines = _git(cwd, "rev-parse", "--git-dir", "--git-common-dir")
        own, common = (os.path.realpath(os.path.join(cwd, line)) for line in lines)
    except ValueError:
        return [], []
    if own == common:
        return [], [own]
    return [common], [own, *filter(os.path.isdir, (os.path.join(common, n) for n in _SHARED))]


def other_checkouts(cwd: str) -> list[str]:
    """Return the repository's checkouts but those that hold `cwd`, if that is in a worktree."""
    lines = _git(cwd, "worktree", "list", "--porcelain") if git_folders(cwd)[0] else []
    checkouts = (line.removeprefix("worktree ") for line in lines if line.startswith("worktree "))
    here = os.path.join(os.path.realpath(cwd), "")
    return [each for each in checkouts if not here.startswith(os.path.join(each, ""))]


def _git(cwd: str, *args: str) -> list[str]:
    """Return the lines that git prints, or none if it fails."""
    env = {name: value for name, value in child_environment().items() if name not in _ELSEWHERE}
    try:
        printed = check_output(["git", *args], cwd=cwd, env=env, stderr=DEVNULL)
    except (OSError, CalledProcessError):
        return []
    return os.fsdecode(printed).splitlines()
