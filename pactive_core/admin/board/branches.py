"""Finds the branches that runs have left and that are still to be reviewed, by asking git."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import takewhile

from pactive_core.admin.board.needs import BoardItem
from pactive_core.model.state import State
from pactive_core.model.text.limits import counted, shell_word
from pactive_core.model.worktrees.events import WorktreeClosed, WorktreePlanned
from pactive_core.model.worktrees.worktree import Worktree
from pactive_core.runtime.context import Context

Left = tuple[WorktreeClosed, Worktree]

_OURS = "pactive[-/]*"


def left_since(context: Context, state: State, since: datetime) -> list[Left]:
    """Return, newest first, the last closing of each branch on which no run works now."""
    history, reach = context.store.history, context.reach(state)
    closings = history.find(WorktreeClosed, WorktreeClosed.LEFT_WORK)
    seen = {(live.worktree.git_dir, live.worktree.branch) for live in state.worktrees.values()}
    found = []
    for closed in takewhile(lambda each: each.at >= since, closings):
        planned = reach.reads(closed.assistant_id) and history.last_step(
            WorktreePlanned, closed.run_id
        )
        if planned and (key := (planned.worktree.git_dir, planned.worktree.branch)) not in seen:
            seen.add(key)
            found.append((closed, planned.worktree))
    return found


def to_review(context: Context, state: State, left: Sequence[Left]) -> Iterator[BoardItem]:
    """Yield the worktrees that were kept, and the branches that are neither merged nor deleted."""
    names = context.store.history.task_names(state, [closed.task_id for closed, _ in left])
    checkouts: dict[str, list[Worktree]] = {}
    for _, worktree in left:
        checkouts.setdefault(worktree.checkout, []).append(worktree)
    unmerged = {checkout: _unmerged(own) for checkout, own in checkouts.items()}
    for closed, worktree in left:
        words: tuple[str, ...]
        if closed.kept and os.path.isdir(worktree.folder):
            detail, words = f"its worktree was kept: {closed.kept}", (worktree.folder, "status")
        elif worktree.branch in unmerged[worktree.checkout]:
            files = counted(closed.files_changed, "file")
            detail = f"{counted(closed.commits, 'commit')}, {files} changed"
            words = worktree.checkout, "diff", worktree.base[:10], worktree.branch
        else:
            continue
        yield BoardItem(
            kind="branch",
            detail=detail,
            next_action=" ".join(map(shell_word, ("git", "-C", *words))),
            assistant_id=closed.assistant_id,
            assistant=state.name_of(closed.assistant_id),
            task_id=closed.task_id,
            task_name=names.get(closed.task_id),
            run_id=closed.run_id,
            at=closed.at,
        )


def _unmerged(worktrees: Sequence[Worktree]) -> set[str]:
    """Return those of one checkout's branches whose tip no branch but pactive's own has.

    If git cannot tell, that is all of them.
    """
    from pactive_core.runtime.worktrees.git import Git, GitError

    first, branches = worktrees[0], {each.branch for each in worktrees}
    if not os.path.isdir(first.checkout):
        return set()
    git = Git(first.checkout, first.env)
    others = f"--exclude={_OURS}", "--branches", f"--exclude=*/{_OURS}", "--remotes"
    try:
        listed = git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        pairs = (line.split(" ") for line in listed.splitlines())
        tips = {branch: commit for branch, commit in pairs if branch in branches}
        only_ours = set(git("rev-list", *tips.values(), "--not", *others).split()) if tips else ()
    except GitError:
        return branches
    return {branch for branch, commit in tips.items() if commit in only_ours}
