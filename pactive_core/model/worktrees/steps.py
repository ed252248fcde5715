"""Records the steps of a worktree's life, as the jobs that make and close it report them."""

import unicodedata

from msgspec import Struct
from msgspec.structs import asdict

from pactive_core.model.change import Change
from pactive_core.model.events.runs import Reserved, Run
from pactive_core.model.events.tasks import Checks
from pactive_core.model.events.waiting import Unreserved
from pactive_core.model.runs import checks, outcome
from pactive_core.model.state import State
from pactive_core.model.worktrees import events
from pactive_core.model.worktrees.worktree import Worktree

_NAME_CHARACTERS = 40
_IN_WORDS = "LMN"
"""Unicode's letters, marks and numbers. Many scripts write their vowels as marks."""
_OF_THE_ORIGINAL = "the state root was restored or copied, so it is left as it was"


class Result(Struct, frozen=True):
    """What became of a worktree. The fields are those of `WorktreeClosed`."""

    has_branch: bool = False
    commits: int = 0
    files_changed: int = 0
    kept: str | None = None
    detail: str | None = None


def branch_name(state: State, run: Run) -> str:
    """Return a new branch's name, which is valid whatever the task is called."""
    task = state.task_of(run)
    name = unicodedata.normalize("NFC", (task and task.spec.name) or "")[:_NAME_CHARACTERS].lower()
    words = "".join(c if unicodedata.category(c)[0] in _IN_WORDS else " " for c in name).split()
    return f"pactive/{'-'.join((*words, run.id))}"


def reserved_run(state: State, reserved: Reserved) -> Run | None:
    """Return the run, while this reservation of it stands."""
    run = state.runs.get(reserved.run_id)
    return run if run and run.reserved == reserved else None


def work_in_place(change: Change, reserved: Reserved, folder: str) -> None:
    """Record that the run's folder is in no repository, and let the run go on without one."""
    if run := reserved_run(change.state, reserved):
        change.step(run, events.NoRepository, folder=folder)
        change.step(run, Unreserved)


def plan(change: Change, reserved: Reserved, worktree: Worktree, reused: bool) -> None:
    """Record the worktree that is about to be made, unless its run no longer wants it."""
    if run := reserved_run(change.state, reserved):
        change.step(run, events.WorktreePlanned, worktree=worktree, reused=reused)


def refuse(change: Change, reserved: Reserved, reason: str, detail: str) -> None:
    """Fail a run, unsent, whose worktree could not be made or set up."""
    if run := reserved_run(change.state, reserved):
        outcome.close_waiting(change, run, "failed", reason, detail)


def record_ready(
    change: Change, reserved: Reserved, tests: Checks, results: checks.Results
) -> None:
    """Record the checks of a run whose worktree is set up, and let it go if they allow that."""
    if (run := reserved_run(change.state, reserved)) is None:
        return
    is_unedited = tests == checks.before_the_turn(change.state, run)
    checks.record_results(change, reserved, tests, results)
    if run.id in change.state.runs and is_unedited:
        change.step(run, events.WorktreeReady)


def close(change: Change, run_id: str, result: Result) -> None:
    """Record what became of a run's worktree, and let the features pass that on."""
    if live := change.state.worktrees.get(run_id):
        change.step(live.planned, events.WorktreeClosed, **asdict(result))
        for hook in change.hooks.after_worktree if result.has_branch or result.kept else ():
            hook(change, live, bool(result.kept))


def leave_all(change: Change) -> None:
    """Let go of the worktrees without touching them, since the root's original may use them."""
    for live in [*change.state.worktrees.values()]:
        change.step(live.planned, events.WorktreeClosed, has_branch=True, kept=_OF_THE_ORIGINAL)
