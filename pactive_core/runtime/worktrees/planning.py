"""Chooses a new worktree's folder and first commit. Nothing here changes the repository."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.worktrees.worktree import Worktree
from pactive_core.runtime.worktrees.git import Git, GitError

_GIT_VARIABLES = ("PATH", "HOME", "XDG_CONFIG_HOME")


def git_env(env: Mapping[str, str]) -> dict[str, str]:
    """Return those of a stored command's variables that git needs."""
    return {name: env[name] for name in _GIT_VARIABLES if name in env}


def may_be_in_a_repository(folder: str) -> bool:
    """Return whether the folder or one above it has a `.git` with a HEAD or with objects.

    Git is not asked: if it is missing or refuses the repository, a turn must not write there.
    """
    places = (each / ".git" for each in (Path(folder), *Path(folder).parents))
    return any(_is_in_use(place) for place in places)


def _is_in_use(place: Path) -> bool:
    """Return whether a `.git` is more than the empty files and folders that sandboxes leave."""
    if not os.path.isdir(place):
        return os.path.islink(place) or _has_content(place)
    return _has_content(place / "HEAD") or _has_content(place / "objects")


def _has_content(path: Path) -> bool:
    try:
        return bool(os.listdir(path) if path.is_dir() else path.stat().st_size)
    except OSError as error:
        return isinstance(error, PermissionError)


def new_worktree(
    git: Git, env: Mapping[str, str], run_id: str, branch: str, base: str | None
) -> Worktree:
    """Plan a worktree of the repository that `git` is in. `env` is that of the run's target."""
    checkout = os.path.realpath(git("rev-parse", "--show-toplevel"))
    git_dir = os.path.realpath(os.path.join(git.cwd, git("rev-parse", "--git-common-dir")))
    folder = os.path.join(_home_of_worktrees(env), run_id)
    workdir = os.path.normpath(os.path.join(folder, git("rev-parse", "--show-prefix")))
    start = _first_commit(git, base)
    if git.commit_of(f"refs/heads/{branch.partition('/')[0]}"):  # Git cannot have `a` and `a/b`.
        branch = branch.replace("/", "-")
    return Worktree(git.cwd, checkout, git_dir, folder, workdir, branch, start, git_env(env))


def worktree_again(git: Git, earlier: Worktree, base: str | None) -> Worktree:
    """Plan an earlier run's worktree once more. If its branch has gone, that begins anew."""
    # Left to discover the folder, git takes it for a bare repository that `safe.*` does not cover.
    if git.at(earlier.git_dir, GIT_DIR=earlier.git_dir).commit_of(f"refs/heads/{earlier.branch}"):
        return earlier
    return replace(earlier, base=_first_commit(git.at(earlier.checkout), base))


def base_warnings(target: StoredCommand, folder: str, base: str | None) -> Iterator[str]:
    """Yield a warning if `--base` names no commit yet. This runs git, so hold no lock."""
    try:
        if base:
            _first_commit(Git(folder, git_env(target.env)), base)
    except GitError as error:
        yield f"until this is mended, no worktree can be made for a run: {error}"


def _first_commit(git: Git, base: str | None) -> str:
    if commit := git.commit_of(base or "HEAD"):
        return commit
    raise GitError(f"{git.cwd} has no commit " + (f"{base!r} for --base" if base else "yet"))


def _home_of_worktrees(env: Mapping[str, str]) -> str:
    """Return a folder that lasts, outside the state root, and that is the same whoever ticks.

    The platform's own data folder would not do: on macOS that is the state root.
    """
    data = env.get("XDG_DATA_HOME", "")
    if not os.path.isabs(data):
        data = os.path.join(env.get("HOME") or os.path.expanduser("~"), ".local", "share")
    return os.path.realpath(os.path.join(data, "pactive-worktrees"))
