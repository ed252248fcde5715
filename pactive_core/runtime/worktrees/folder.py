"""One worktree on disk: makes it, notes whose changes are whose, and removes it.

Each step can be repeated after a crash, by any process.
"""

import json
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from pactive_core.ledger import posix
from pactive_core.model.worktrees.worktree import Worktree
from pactive_core.runtime.worktrees.changes import Changes, changes_in, is_mount_point, untracked_in
from pactive_core.runtime.worktrees.git import SECONDS, Git, GitError

T = TypeVar("T")


class TurnsWork(msgspec.Struct):
    """What a turn left uncommitted, as it was before a done test could add to it."""

    changes: Changes
    head: str
    tree: str
    """The tree of `head`, with those of the changes that may be committed."""
    with_secrets: list[str]
    rewritten_output: list[str]
    """The files that the first done test made and the turn changed, which are not in `changes`."""
    only_staged: list[str] = []
    """The files that are changed in the index, and are as in `head` on disk."""


class WorktreeNotes(msgspec.Struct):
    """What is known of a worktree's files. It is kept in the worktree's git folder."""

    others: Changes
    """What set-up and the tests have made or changed."""
    test_output: set[str] = set()
    """The files that the first done test made. A turn that runs the tests makes them anew."""
    tips: list[str] = []
    """The branch's last commit and the stashes, from before the turn."""
    turn: TurnsWork | None = None
    kept_by: str | None = None
    """The state root that has closed the worktree, and had to keep it."""


class Folder:
    """A planned worktree, which may or may not exist."""

    def __init__(self, worktree: Worktree, git: Git) -> None:
        self.worktree, self.path = worktree, worktree.folder
        self.ref = f"refs/heads/{worktree.branch}"
        # Git names it after the folder, whose name is a run's id and so is not taken.
        self.git_dir = os.path.join(worktree.git_dir, "worktrees", os.path.basename(self.path))
        self.repository = git.at(worktree.git_dir, GIT_DIR=worktree.git_dir)
        self._checkout = git.at(worktree.checkout)
        # With both named, git never looks above the folder, whatever has become of its `.git`.
        self.git = git.at(self.path, GIT_DIR=self.git_dir, GIT_WORK_TREE=self.path)
        self._notes_file = os.path.join(self.git_dir, "pactive.json")

    def make(self) -> None:
        """Make the worktree and its branch, in place of what an attempt before has left."""
        self.remove()
        os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
        if not self.repository.commit_of(self.ref):
            self.repository("update-ref", "--create-reflog", self.ref, self.worktree.base, "")
        # Git copies the sparse patterns and the own settings of the checkout that it runs in.
        git = self._checkout if os.path.lexists(f"{self._checkout.cwd}/.git") else self.repository
        with self._list_of_worktrees():
            git("worktree", "add", "--no-checkout", self.path, self.worktree.branch)
        self.git("reset", "--hard", "--quiet")
        if not os.path.isdir(self.worktree.workdir):
            lacks = f"the commit that it starts from has no {self.worktree.source}"
            raise GitError(f"{lacks}: commit that folder, or use --in-place")

    def remove(self) -> None:
        """Remove the files, and then git's record of them.

        `git worktree remove` refuses a worktree that is half made or half removed, and
        `git worktree prune` would also take the person's own.
        """
        _remove_tree(self.path)
        # Left by a sandbox that was killed, this would make `git config` fail in every checkout.
        if is_mount_point(lock := os.path.join(self.worktree.git_dir, "config.lock")):
            Path(lock).unlink(missing_ok=True)
        if os.path.isdir(self.git_dir):
            with self._list_of_worktrees():
                _remove_tree(self.git_dir)
                with suppress(OSError):  # Git also removes it with its last worktree.
                    os.rmdir(os.path.dirname(self.git_dir))

    def remove_unchanged_branch(self) -> None:
        """Delete the branch if it is still at its base, and no one has it checked out."""
        if self.repository.commit_of(self.ref) == self.worktree.base:
            with self._list_of_worktrees():
                listed = self.repository("worktree", "list", "--porcelain").split("\n")
            if f"branch {self.ref}" not in listed:
                self.repository("update-ref", "-d", self.ref, self.worktree.base)

    def read(self, name: str) -> str:
        """Return the line in one of git's files for this worktree, or nothing if there is none."""
        with suppress(FileNotFoundError):
            return os.fsdecode(Path(self.git_dir, name).read_bytes()).strip()
        return ""

    def notes(self) -> WorktreeNotes | None:
        """Return the notes, which a worktree has from when it is ready for its turn."""
        stored = self.read(self._notes_file)
        return msgspec.convert(json.loads(stored), WorktreeNotes) if stored else None

    def try_out(self, test: Callable[[], T]) -> tuple[T, set[str]]:
        """Run a test and undo its changes. Return its result, and the files that it had made.

        A test that mends files, as a formatter does, would pass again with nothing to commit.
        """
        untracked, edited = untracked_in(self.git), self._edited()
        folders = {Path(top) for top, _, _ in os.walk(self.path)}
        result = test()
        made = untracked_in(self.git) - untracked
        for path in made:
            with suppress(OSError):  # It may be a nested repository, or a container's own file.
                Path(self.path, path).unlink()
        around = {Path(self.path, folder) for path in made for folder in Path(path).parents}
        for folder in around - folders:  # Left half empty, it would pass for built.
            shutil.rmtree(folder, ignore_errors=True)
        if listing := "\0".join(self._edited() - edited):
            git = self.git.at(self.path, GIT_LITERAL_PATHSPECS="1")
            paths = "--pathspec-from-file=-", "--pathspec-file-nul"
            git("restore", "--source=HEAD", "--staged", "--worktree", *paths, stdin=listing)
        return result, made

    def _edited(self) -> set[str]:
        options = "--name-only", "--no-renames", "--ignore-submodules"
        return {*self.git.fields("diff", *options, "HEAD", "--")}

    def note_as_ready(self, test_output: Collection[str] = ()) -> None:
        """Note that what is here is not the turn's. A kept worktree has such notes already."""
        notes = self.notes() or WorktreeNotes(changes_in(self.git))
        self.save(WorktreeNotes(notes.others, notes.test_output | {*test_output}, self.tips()))

    def tips(self) -> list[str]:
        """Return the branch's last commit, and the commit of each stash."""
        git = self.repository
        stashes = git("rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--").split()
        return [*filter(None, [git.commit_of(self.ref)]), *stashes]

    def save(self, notes: WorktreeNotes) -> None:
        """Replace the notes. Only the standard JSON can hold a file name that is not UTF-8."""
        posix.replace_file(self._notes_file, json.dumps(msgspec.to_builtins(notes)).encode())

    @contextmanager
    def _list_of_worktrees(self) -> Iterator[None]:
        """Take turns with other runs, since git fails on a worktree that is being added."""
        with closing(posix.Lock(self.worktree.git_dir)) as lock:
            if not lock.acquire(SECONDS):
                raise GitError(f"another process has locked {self.worktree.git_dir}")
            yield


def _remove_tree(path: str) -> None:
    """Remove a folder, also if a tool has made parts of it read-only, as Go does."""
    if os.path.islink(path):
        os.unlink(path)
    elif os.path.exists(path):
        shutil.rmtree(path, ignore_errors=True)
    if os.path.exists(path):
        os.chmod(path, stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (os.path.join(parent, name) for name in folders):
                if not os.path.islink(folder):
                    os.chmod(folder, stat.S_IRWXU)
        shutil.rmtree(path)
