"""Commits what a turn left in its worktree, and removes the worktree unless that loses work."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from pactive_core.model.runs.receipts import storable
from pactive_core.model.text.limits import first_few
from pactive_core.model.text.mask import Mask
from pactive_core.model.worktrees.steps import Result
from pactive_core.runtime.worktrees.changes import (
    NOT_CHECKED_OUT,
    Changes,
    changes_in,
    commits_with_secrets,
    has_new_secret,
    is_gone,
    untracked_in,
)
from pactive_core.runtime.worktrees.folder import Folder, TurnsWork, WorktreeNotes
from pactive_core.runtime.worktrees.git import Git, GitError

FAULTS = (GitError, OSError)

_UNFINISHED = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
}
_FALLBACK_AUTHOR = {"name": "pactive", "email": "pactive@localhost"}
_NAMES_SHOWN = 10


def described(fault: Exception) -> str:
    """Return one of the `FAULTS` as text that the ledger can hold."""
    return storable(str(fault))


def note_turns_work(folder: Folder, mask: Mask) -> WorktreeNotes:
    """Note what the turn has changed, unless that is noted already. Its processes have gone."""
    if (notes := folder.notes()) is None:
        raise GitError("git no longer knows it as a worktree")
    if notes.turn is None:
        git, head = folder.git, folder.git("rev-parse", "HEAD")
        changes = changes_in(git).since(notes.others)
        output = notes.test_output & changes.files.keys()
        output = output and output & untracked_in(git)  # What the turn has added to git is its own.
        changes.files = {path: each for path, each in changes.files.items() if path not in output}
        notes.turn = _stored(folder, head, changes, mask, sorted(output))
        folder.save(notes)
    return notes


def _stored(
    folder: Folder, head: str, changes: Changes, mask: Mask, output: list[str]
) -> TurnsWork:
    """Store the changes as `git add` would stage them, but for the files that hold a secret."""
    git = folder.git
    present = {path for path, digest in changes.files.items() if not is_gone(digest)}
    on_disk = {path for path in present if not changes.files[path].startswith(NOT_CHECKED_OUT)}
    with_secrets = {path for path in on_disk if has_new_secret(git, path, mask)}
    entries = [f"0 {'0' * len(head)}\t{path}" for path in changes.files.keys() - present]
    # Only the index has what is not checked out, and the modes that a file system cannot hold.
    staged = _entries(git, "diff-index", "--cached", "--diff-filter=AMT", head)
    staged = {path: staged[path] for path in staged.keys() & (present - with_secrets)}
    tree = _tree(folder, head, [*entries, *staged.values()], sorted(on_disk - with_secrets))
    only_staged = staged and staged.keys() - _entries(git, "diff-tree", "-r", head, tree)
    return TurnsWork(changes, head, tree, sorted(with_secrets), output, sorted(only_staged))


def _entries(git: Git, command: str, *args: str) -> dict[str, str]:
    """Return the index entry that each path of a comparison has on its second side."""
    fields, entries = (
        git.fields(command, "--no-renames", "--ignore-submodules=none", *args, "--"),
        {},
    )
    for change, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, blob, _ = change.split()
        entries[path] = f"{mode} {blob}\t{path}"
    return entries


def close(folder: Folder, message: str, mask: Mask, root: str, *, was_ready: bool) -> Result:
    """Finish with a worktree whose processes have gone, and say what is left of it."""
    kept = detail = None
    try:
        if was_ready or folder.notes():
            kept, detail = _save_work(folder, message, mask)
            detail = " ".join(filter(None, (_lost_commits(folder), detail))) or None
        if not kept:
            folder.remove()
    except FAULTS as fault:
        kept = described(fault)
    result = Result(True, kept=kept and storable(kept), detail=detail and storable(detail))
    try:
        if kept:
            _note_as_kept(folder, root)
        else:
            folder.remove_unchanged_branch()
    except FAULTS as fault:
        result = result if kept else replace(result, detail=described(fault))
    with suppress(*FAULTS):  # The repository may have gone.
        return _with_branch(folder, result, mask)
    return result


def _save_work(folder: Folder, message: str, mask: Mask) -> tuple[str | None, str | None]:
    """Commit the turn's work. Return why the worktree must stay, and what else is to be said."""
    if reason := obstacle(folder):
        return reason, None
    if not os.path.isdir(folder.path):
        return None, None
    turn = note_turns_work(folder, mask).turn
    assert turn
    try:
        _commit(folder, turn, message)
    except GitError as fault:
        return f"its changes could not be committed: {fault}", None
    stashes = folder.repository("for-each-ref", "refs/stash") and folder.git("stash", "list")
    said = ["It left changes in `git stash`."] if f" {folder.worktree.branch}: " in stashes else []
    if turn.only_staged:
        said.append(f"What was only staged was left out: {_listed(turn.only_staged)}.")
    if turn.rewritten_output:
        said.append(f"The done test's files were left out: {_listed(turn.rewritten_output)}.")
    if kept := _left_out(folder, turn):
        return kept, " ".join(said) or None
    if turn.changes.ignored:
        said.append(f"Ignored files went with the worktree: {_listed(turn.changes.ignored)}.")
    return None, " ".join(said) or None


def obstacle(folder: Folder) -> str | None:
    """Say why nothing may be committed. A worktree that is half removed has no such reason."""
    link = os.path.join(folder.path, ".git")
    linked = folder.read("gitdir")
    if linked and os.path.realpath(os.path.join(folder.git_dir, linked)) != link:
        return f"it was moved to {os.path.dirname(linked)}"
    if os.path.isdir(link):
        return "it has become a repository of its own"
    if not (folder.read("HEAD") and (os.path.isdir(folder.path) or folder.notes())):
        return None
    for name, what in _UNFINISHED.items():
        if os.path.exists(os.path.join(folder.git_dir, name)):
            return f"{what} is unfinished"
    if os.path.isdir(folder.path):
        if folder.git.ask("symbolic-ref", "-q", "HEAD") != folder.ref:
            return "HEAD has left the branch"
        # The files would lack that commit's changes, and a commit of them would undo those.
        visited = folder.git("rev-list", "--walk-reflogs", "--ignore-missing", "HEAD", "--")
        if visited and folder.git("rev-parse", "HEAD") not in visited:
            return "the branch was moved from another checkout"
        return "it has unresolved conflicts" if folder.git("ls-files", "--unmerged") else None
    return None if folder.read("HEAD").startswith("ref: ") else "HEAD has left the branch"


def _left_out(folder: Folder, turn: TurnsWork) -> str | None:
    """Say what of the turn's is not on the branch, and would go with the worktree."""
    reasons = []
    if turn.with_secrets:
        reasons.append(f"files that hold a secret were not committed: {_listed(turn.with_secrets)}")
    if turn.changes.repositories:
        reasons.append(f"a nested repository changed: {_listed(turn.changes.repositories)}")
    if turn.rewritten_output and folder.git.commit_of(folder.ref) == folder.worktree.base:
        reasons.append("the turn changed only files that the done test had made")
    if stray := _stray_commit(folder):
        reasons.append(f"the commit {stray[:12]} is on no branch")
    return "; ".join(reasons) or None


def _stray_commit(folder: Folder) -> str | None:
    """Return a commit that was made on a detached HEAD, and that only the worktree remembers."""
    git = folder.git
    moves = git("log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--").split("\n")
    made = {move.partition(" ")[0] for move in moves if move.partition(" ")[2].startswith("commit")}
    made -= {*git("rev-list", "--walk-reflogs", folder.ref, "--").split()}
    return git("rev-list", "-1", *sorted(made), "--not", "--branches", "--tags") if made else None


def _lost_commits(folder: Folder) -> str | None:
    """Name the commits from before the turn that nothing refers to any more.

    All checkouts share one stash, so `git stash; git stash pop` with no changes takes a person's.
    """
    if not ((notes := folder.notes()) and notes.tips):
        return None
    held = *folder.tips(), "--branches", "--tags", "--remotes"
    unheld = folder.repository("rev-list", "--ignore-missing", *notes.tips, "--not", *held)
    lost = [commit[:12] for commit in notes.tips if commit in unheld]
    return f"While it ran, its branch or `git stash` lost {_listed(lost)}." if lost else None


def _commit(folder: Folder, turn: TurnsWork, message: str) -> None:
    """Put the turn's changes on top of the branch. If they are there already, nothing happens."""
    git = folder.git
    if not (entries := _entries(git, "diff-tree", "-r", turn.head, turn.tree)):
        return
    tip = git("rev-parse", "--verify", folder.ref)
    tree = _tree(folder, tip, entries.values())
    if tree != git("rev-parse", f"{tip}^{{tree}}"):
        author = {
            f"GIT_{role}_{key.upper()}": fallback
            for key, fallback in _FALLBACK_AUTHOR.items()
            if not git.ask("config", f"user.{key}")
            for role in ("AUTHOR", "COMMITTER")
        }
        signed_by = git.at(git.cwd, **author)
        commit = signed_by("commit-tree", "--no-gpg-sign", "-p", tip, tree, stdin=message)
        git("update-ref", "-m", "commit: by pactive", folder.ref, commit, tip)


def _tree(folder: Folder, commit: str, entries: Iterable[str], paths: Collection[str] = ()) -> str:
    """Store the commit's tree with these index entries, and with these files as they are now.

    An index of its own is free of what the turn has staged, and of a lock that it has left.
    """
    with TemporaryDirectory(dir=folder.git_dir) as scratch:
        git = folder.git.at(folder.path, GIT_INDEX_FILE=os.path.join(scratch, "index"))
        git("read-tree", commit)
        git("update-index", "-z", "--index-info", stdin="".join(f"{e}\0" for e in entries))
        if paths:
            listing = "".join(f"{path}\0" for path in paths)
            git("update-index", "--add", "--replace", "-z", "--stdin", stdin=listing)
        return git("write-tree")


def _note_as_kept(folder: Folder, root: str) -> None:
    """Leave the worktree fit for a person, or for a reply, to go on in."""
    if (notes := folder.notes()) is None:
        return
    if turn := notes.turn:
        if folder.git("rev-parse", "HEAD") != turn.head:
            with suppress(GitError):  # A lock that the turn has left is the person's to remove.
                folder.git("reset", "--quiet")
        notes.others = notes.others.plus(changes_in(folder.git).apart_from(turn.changes))
    folder.save(replace(notes, turn=None, kept_by=root))


def _with_branch(folder: Folder, result: Result, mask: Mask) -> Result:
    """Add what is on the branch."""
    git, base = folder.repository, folder.worktree.base
    if (tip := git.commit_of(folder.ref)) is None:
        return replace(result, has_branch=False)
    files = git.fields("diff-tree", "-r", "--name-only", "--find-renames", base, tip)
    commits = int(git("rev-list", "--count", f"{base}..{tip}"))
    if leaks := [*commits_with_secrets(git, folder.worktree.branch, base, mask)]:
        warning = f"Do not push it: the agent committed a secret in {_listed(leaks)}."
        result = replace(result, detail=" ".join(filter(None, (warning, result.detail))))
    return replace(result, commits=commits, files_changed=len(files))


def _listed(paths: Collection[str]) -> str:
    return first_few(paths, _NAMES_SHOWN)
