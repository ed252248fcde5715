"""The rules that name no time, and how a task that runs `after` another is owed its runs."""

from datetime import datetime
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.provenance import Followed
from pactive_core.model.events.settings import RunSettings
from pactive_core.model.records import Record
from pactive_core.model.worktrees.worktree import is_within

if TYPE_CHECKING:
    from pactive_core.model.events.endings import Outcome
    from pactive_core.model.events.runs import Run
    from pactive_core.model.events.tasks import Task
    from pactive_core.model.state import State
    from pactive_core.model.worktrees.events import LiveWorktree

MOST_OWED = 100
"""The most runs that a task can be owed. Later ones are merged into the newest."""


class _Untimed(Record, frozen=True, tag_field="kind"):
    """A rule with no times."""

    def after(self, instant: datetime, zone: str) -> None:
        return None


class Manual(_Untimed, frozen=True, tag="manual"):
    """Only when a person runs the task."""

    kind = "manual"
    per_hour = 0
    frequent = False


class After(_Untimed, frozen=True, tag="after"):
    """Once for each `ok` run of another task."""

    task_id: str
    assistant_id: str
    name: str | None = None
    """Once that task has ended, a new one of its assistant with this name takes its place."""
    per_hour: float = 0
    frequent: bool = False
    """Both are those of that task's rule, so that a follower is paced as that task would be."""

    kind = "after"

    def follows_the_same(self, other: object) -> bool:
        """Return whether the other rule follows this task, or one that has taken its place."""
        return isinstance(other, After) and (
            other.task_id == self.task_id or self.is_for(other.assistant_id, other.name)
        )

    def is_for(self, assistant_id: str, name: str | None) -> bool:
        return bool(name) and (assistant_id, name) == (self.assistant_id, self.name)


def pass_on(state: "State", run: "Run", outcome: "Outcome", *, was_last: bool) -> None:
    """Queue a run of each follower if this run is `ok`, and end them after their task's last run.

    If that last run fails, they wait for a retry that succeeds.
    """
    for follower in state.followers_of(run.task_id):
        if outcome.status == "ok":
            _owe(state, follower, _followed(state, run))
            if live := state.worktrees.get(run.id):
                live.follower_ids += (follower.id,)
        follower.awaits_retry |= was_last
        if follower.awaits_retry and outcome.is_success:
            _follow_no_more(state, follower, outcome.at)


def ends_by_the_clock(state: "State", task: "Task") -> bool:
    """Return whether the task follows one that the clock ended, and so may come back with it."""
    return isinstance(rule := task.spec.rule, After) and rule.task_id in state.ended


def note_branch(state: "State", run_id: str, live: "LiveWorktree") -> None:
    """Let the runs that follow a run start from the branch that it has left."""
    branch = live.worktree.branch
    for follower in filter(None, map(state.tasks.get, live.follower_ids)):
        owed = follower.owed
        follower.owed = tuple(replace(f, base=branch) if f.run_id == run_id else f for f in owed)


def on_branch_of(follows: Followed, settings: RunSettings, target: Binding) -> RunSettings:
    """Give a run a worktree from where the run that it follows left off, in the same repository."""
    if not (follows.checkout and target.command) or target.pane or settings.worktree is False:
        return settings
    is_there = is_within(settings.workdir or target.command.cwd, follows.checkout)
    return replace(settings, worktree=True, base=follows.base) if is_there else settings


def _followed(state: "State", run: "Run") -> Followed:
    assert run.answer
    followed = Followed(run.id, run.answer.text, run.answer.file, assistant_id=run.assistant_id)
    if live := state.worktrees.get(run.id):
        return replace(followed, checkout=live.worktree.checkout, base=live.worktree.base)
    return followed


def _owe(state: "State", follower: "Task", followed: Followed) -> None:
    """Add a run to those owed. As with any recurring task, a pause does not pile them up."""
    owed = follower.owed
    is_held = follower.spec.proposed or state.is_paused(follower)
    if (is_held and owed and follower.is_owed_from_pause) or len(owed) == MOST_OWED:
        owed, followed = owed[:-1], replace(followed, missed=owed[-1].missed + 1)
    follower.owed, follower.is_owed_from_pause = (*owed, followed), is_held


def _follow_no_more(state: "State", first: "Task", at: datetime) -> None:
    """End a follower unless it has runs to come, and then likewise those that follow it."""
    followers = [first]
    while followers:
        follower = followers.pop()
        follower.follows_no_more = True
        if follower.spent and not follower.run_id:
            state.end_task(follower, at, by_the_clock=ends_by_the_clock(state, follower))
            followers += state.followers_of(follower.id)
