"""Finds the folders that a sandbox must open so that an agent can commit."""

import os
import subprocess

_SHARED = ("objects", "refs", "logs", "reftable", "lfs")


def git_folders(cwd: str) -> tuple[list[str], list[str]]:
    """Return the folders that a commit in `cwd` reads, and those that it writes.

    From a worktree, those that it writes leave out the repository's hooks and settings.
    """
    command = ["git", "rev-parse", "--git-dir", "--git-common-dir"]
    try:
        printed = os.fsdecode(subprocess.check_output(command, cwd=cwd, stderr=subprocess.DEVNULL))
        own, common = (os.path.realpath(os.path.join(cwd, line)) for line in printed.splitlines())
    except (OSError, ValueError, subprocess.CalledProcessError):
        return [], []
    if own == common:
        return [], [own]
    return [common], [own, *filter(os.path.isdir, (os.path.join(common, n) for n in _SHARED))]
