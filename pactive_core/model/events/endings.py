"""The events that end a run: its outcome, which also updates its task, and late evidence."""

from typing import TYPE_CHECKING

from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.base import add_to_window
from pactive_core.model.events.epochs import update_epoch
from pactive_core.model.events.following import ends_by_the_clock, pass_on
from pactive_core.model.events.results import FailedTask, Result, Status
from pactive_core.model.events.runs import (
    CLOCK_CORRECTED,
    FAILURES,
    IN_FLIGHT,
    RESTORED,
    SUCCESSES,
    Run,
    RunEvent,
    spend,
)
from pactive_core.model.events.tasks import Task
from pactive_core.model.events.usage import Usage
from pactive_core.model.time.durations import DAY, HOUR

if TYPE_CHECKING:
    from pactive_core.model.state import State


class TurnEnded(RunEvent, frozen=True, kw_only=True):
    """A turn ended on a host that shows no answer. Recorded only if a done test is to come."""

    phases = ("delivered",)
    usage: Usage | None = None

    def apply(self, state: "State") -> None:
        run = state.runs[self.run_id]
        run.phase, run.answerless = "answered", True
        run.custody = run.deadline = None
        spend(state, self, self.usage)


class Outcome(RunEvent, frozen=True, kw_only=True):
    """The run was closed."""

    phases = ("waiting", *IN_FLIGHT)
    status: Status
    reason: str | None = None
    detail: str | None = None
    usage: Usage | None = None
    """The turn's usage, if it ended with no answer. Otherwise `Answered` has it."""
    retry: bool = False
    """Whether its task's `--retries` asks for another run."""

    @property
    def is_success(self) -> bool:
        return self.status in SUCCESSES

    def apply(self, state: "State") -> None:
        run = state.runs.pop(self.run_id)
        if run.reserved:
            del state.reserved[self.run_id]
        state.awaited.pop(self.run_id, None)
        if run.trigger.room:
            for react in state.reactions.room_run_closed:
                react(state, run.trigger.room, run.id)
        state.in_flight.pop(self.run_id, None)
        assistant = state.assistants.get(self.assistant_id)
        if assistant is None:
            return
        if self.usage:
            spend(state, self, self.usage)
        is_at_target = run.claim and run.claim.destination == "target" and not run.trigger.chain_id
        if is_at_target and run.task_id and self.status == "ok" and run.target is assistant.target:
            # The usual run of a replay, which is spared the calls of the general case.
            assistant.active_at, assistant.idle_runs, assistant.failed_at = self.at, 0, None
        else:
            self._update_assistant(state, assistant, run)
        if state.ended_failing and self.status in SUCCESSES:
            state.ended_failing.pop(self.task_id or "", None)
        if task := state.tasks.get(self.task_id or ""):
            self._update_task(state, task, run)
        if self.task_id in state.followers:
            pass_on(state, run, self, was_last=bool(task) and self.task_id not in state.tasks)

    def _update_assistant(self, state: "State", assistant: Assistant, run: Run) -> None:
        update_epoch(state, assistant, run, self)
        if state.is_script(run):
            return
        if self.status in SUCCESSES:
            assistant.failed_at = None
            return
        if self.reason == RESTORED and not run.claim and self.at - run.latest_due_at < HOUR:
            sent_at = min(self.at, run.latest_due_at)  # If it was sent, it counts toward limits.
            for claims in assistant.windows(state, run.trigger.is_from_owner):
                add_to_window(claims, sent_at, HOUR)
        if self.status in FAILURES:
            assistant.failed_at = self.at

    def _update_task(self, state: "State", task: Task, run: Run) -> None:
        task.last_result = Result(self.status, self.reason, self.at)
        if self.status in SUCCESSES:
            if task.runs_early and run.claim and run.silence != "empty":
                task.next_due_at = None
            if task.is_failing:
                task.failures, task.failed_at, task.is_failing = 0, None, False
            if task.succeeded_at:
                task.succeeded_at = self.at
            if run.seen and run.claim:
                task.seen = run.seen
        elif self.status in FAILURES:
            task.failures, task.failed_at, task.is_failing = task.failures + 1, self.at, True
        task.run_id, task.retry_of = None, self.run_id if self.retry else None
        task.retry_follows = run.trigger.follows if self.retry else None
        if task.spent:
            was_too_late = self.status == "stale" or self.reason == CLOCK_CORRECTED
            by_the_clock = was_too_late or task.is_past_its_end or ends_by_the_clock(state, task)
            state.end_task(task, self.at, by_the_clock=by_the_clock)
            if self.status in FAILURES:
                self._keep_failure(state.ended_failing, task)

    def _keep_failure(self, kept: dict[str, FailedTask], task: Task) -> None:
        while kept and self.at - next(iter(kept.values())).at > DAY:
            del kept[next(iter(kept))]
        kept[task.id] = FailedTask(task.assistant_id, task.spec.name, self.run_id, self.at)


class Late(RunEvent, frozen=True, kw_only=True):
    """A receipt came after the outcome. The outcome stands, but the receipt's usage counts."""

    phases = ()
    evidence: str
    text: str | None = None
    file: str | None = None
    usage: Usage | None = None

    def apply(self, state: "State") -> None:
        spend(state, self, self.usage)


EVENTS = TurnEnded | Outcome | Late
