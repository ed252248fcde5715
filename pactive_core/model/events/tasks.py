"""Tasks: what to say, and when."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from msgspec import Struct

from pactive_core.model.events.assistants import DeclaredTask, Declarer
from pactive_core.model.events.base import Event
from pactive_core.model.events.following import After, Manual
from pactive_core.model.events.provenance import Followed, Room, chain_key
from pactive_core.model.events.results import Result
from pactive_core.model.events.sessions import Origin
from pactive_core.model.events.settings import NO_SETTINGS, RunSettings, StoredCommand
from pactive_core.model.records import Instant, Record
from pactive_core.model.time.recurrence import Once, Rule

if TYPE_CHECKING:
    from pactive_core.model.state import State


Notify = Literal["always", "trouble", "never"]


class Checks(Record, frozen=True):
    """The commands and the file that are used before a run is sent. `done` also runs after it."""

    check: StoredCommand | None = None
    done: StoredCommand | None = None
    on_change: StoredCommand | None = None
    prompt_file: str | None = None

    @property
    def commands(self) -> tuple[StoredCommand, ...]:
        return tuple(filter(None, (self.check, self.done, self.on_change)))

    @property
    def watched(self) -> tuple[object, ...]:
        """The words and folder of `on_change`. If they change, its last output is forgotten."""
        return (self.on_change.argv, self.on_change.cwd) if self.on_change else ()


class Seen(Record, frozen=True):
    """What a run's `--on-change` command printed."""

    run_id: str
    output: str


class TaskSpec(Record, frozen=True):
    """A task as it was last defined."""

    prompt: str
    when: str
    rule: Rule | Manual | After
    timezone: str
    name: str | None = None
    grace_seconds: int | None = None
    until: Once | None = None
    times: int | None = None
    timeout_seconds: int | None = None
    priority: int = 0
    urgent: bool = False
    by_agent: bool = False
    proposed: bool = False
    chain_id: str | None = None
    """The first run of its chain, if an agent made the task in a turn that pactive started."""
    origin: Origin | None = None
    tests: Checks | None = None
    retries: int = 0
    expect_seconds: int | None = None
    outbound: bool = False
    declarer: Declarer | None = None
    room: Room | None = None
    """The room of the turn that made it, to which its runs belong too."""
    awaits: str | None = None
    """The id of the message that this task follows up, if any. That message's answer ends it."""
    settings: RunSettings = NO_SETTINGS
    script: StoredCommand | None = None
    """The command that runs in place of an agent. With this or a prompt file, `prompt` is empty."""
    notify: Notify = "always"
    must_answer: bool = False
    person_asked: bool = False
    """Whether the task's chain began with a person's own task, in their session."""
    after_check_in: bool = False
    """Whether the task's chain began with an idle check-in."""
    repeats: str | None = None
    """The id of the task whose run this one-off repeats, if a snooze made it."""
    to: Room | None = None
    """The room that a person chose for its answers and alerts."""
    metadata: str | None = None  # As JSON.

    @property
    def is_unrequested(self) -> bool:
        """Whether no person asked for it, so that it runs only while its assistant is enabled."""
        return bool(self.chain_id) and not self.person_asked

    @property
    def may_skip(self) -> bool:
        """Whether a command may find that a run has nothing to do."""
        return bool(self.tests and self.tests.commands)

    @property
    def is_irregular(self) -> bool:
        """Whether the task may run in bursts, and far less often than its rule allows."""
        return self.may_skip or isinstance(self.rule, After)

    @property
    def has_times(self) -> bool:
        return not isinstance(self.rule, (Manual, After))

    @property
    def chain(self) -> str | None:
        """The chain that its runs count toward."""
        return self.chain_id or self.awaits

    @property
    def recurs(self) -> bool:
        return not isinstance(self.rule, Once)

    @property
    def frequent(self) -> bool:
        return self.rule.frequent

    @property
    def is_paced(self) -> bool:
        """Whether it could take much of an hourly limit, all day or in the hours that it runs."""
        return (self.rule.per_hour > 4 or self.rule.frequent) and not self.script

    def run_options(self) -> dict[str, Any]:
        """Return the options that a run's trigger holds once the task is no longer live."""
        names = "name", "timeout_seconds", "priority", "urgent", "tests", "origin", "settings"
        more = "script", "notify", "to", "must_answer", "metadata"
        return {name: getattr(self, name) for name in (*names, *more)}

    def is_once_after(self, instant: datetime) -> bool:
        return isinstance(self.rule, Once) and self.rule.at > instant

    def within_end(self, due: datetime | None) -> datetime | None:
        return None if due and self.until and due > self.until.at else due

    def after(self, instant: datetime) -> datetime | None:
        """Return the task's next occurrence, or None if it has no more."""
        return self.within_end(self.rule.after(instant, self.timezone))


class Task(Struct, array_like=True, omit_defaults=True, gc=False):
    """A live task: its definition, and what has come of it so far."""

    id: str
    assistant_id: str
    spec: TaskSpec
    next_due_at: datetime | None
    """The first of its scheduled times for which no run has been triggered."""
    paused: bool = False
    run_id: str | None = None
    """Its open run."""
    last_run_id: str | None = None
    last_result: Result | None = None
    handovers: int = 0
    fired_due_at: datetime | None = None
    """The latest of its scheduled times for which a run has been triggered."""
    sent_due_at: datetime | None = None
    """The latest of its scheduled times whose run was claimed."""
    failures: int = 0
    failed_at: datetime | None = None
    succeeded_at: datetime | None = None
    """The time from which `--expect` counts: the last success, or when the option was set."""
    quiet_checks: int = 0
    """How many checks in a row found nothing to do."""
    retry_of: str | None = None
    """The failed run that `--retries` is about to repeat."""
    attempt: int = 0
    chain_runs: int = 0
    """How many runs its chain has had, if the task follows up a message."""
    runs_early: bool = False
    """Whether a person ran this one-off early. If that succeeds, the task does not run again."""
    is_failing: bool = False
    """Whether a run failed or ended unknown since the last success. Resuming does not reset it."""
    resumed_at: datetime | None = None
    awaited_from: datetime | None = None
    """When a round last found that `--expect` had run out while a run was still on its way."""
    paused_at: datetime | None = None
    """When its last pause began, unless it was made during that pause."""
    owed: tuple[Followed, ...] = ()
    """For `after TASK`, the runs of TASK after which this task has yet to run, oldest first."""
    is_owed_from_pause: bool = False
    """Whether the last run in `owed` ended while this task was paused."""
    follows_no_more: bool = False
    """Whether the task that it follows has had its last run."""
    retry_follows: Followed | None = None
    """The run of another task after which the run in `retry_of` came."""
    sent_early: tuple[datetime, ...] = ()
    """The scheduled times that were sent, and are in the future again since the clock went back."""
    seen: Seen | None = None
    """What `--on-change` printed for its last successful run."""
    awaits_retry: bool = False
    """Whether the task that it follows has ended, so that only its retry can still succeed."""

    @property
    def spent(self) -> bool:
        """Whether no further run will be triggered."""
        if self.retry_of or (self.spec.times and self.out_of_times):
            return not self.retry_of
        return not (self.next_due_at or self.owed) and (self.spec.has_times or self.follows_no_more)

    @property
    def is_past_its_end(self) -> bool:
        """Whether the task has no further run because of its `--until`."""
        return self.spec.until is not None and self.next_due_at is None and not self.out_of_times

    @property
    def out_of_times(self) -> bool:
        return self.spec.times is not None and self.handovers >= self.spec.times


class TaskEvent(Event, frozen=True, kw_only=True):
    task_id: str
    assistant_id: str


class Scheduled(TaskEvent, frozen=True, kw_only=True):
    """A task was made, edited or approved. The event holds all of it."""

    NEW: ClassVar[str] = "new task"

    task: TaskSpec
    next_due_at: Instant | None
    new: bool = False
    chain_runs: int = 0
    """The length of the task's chain, if this event adds a run to it."""

    @staticmethod
    def key(task_id: str) -> str:
        return f"task {task_id}"

    @staticmethod
    def key_of_name(name: str) -> str:
        return f"named {name}"

    @property
    def history_keys(self) -> tuple[str, ...]:
        named = (self.key_of_name(self.task.name),) if self.task.name else ()
        keys = self.key(self.task_id), *named, *((self.NEW,) if self.new else ())
        return (*keys, chain_key(self.task.chain)) if self.chain_runs else keys

    def apply(self, state: "State") -> None:
        names = state.assistants[self.assistant_id].task_ids
        if task := state.tasks.get(self.task_id):
            names.pop(task.spec.name or "", None)
            self._redefine(state, task)
        else:
            task = Task(self.task_id, self.assistant_id, self.task, self.next_due_at)
            state.tasks[task.id] = task
        if self.task.expect_seconds:
            task.succeeded_at = task.succeeded_at or self.at
        if declarer := self.task.declarer:
            rule, until = self.task.rule, self.task.until
            state.assistants[self.assistant_id].declared[declarer.name] = DeclaredTask(
                declarer.file,
                declarer.name,
                declarer.timing,
                rule.at if isinstance(rule, Once) else None,
                until.at if until else None,
            )
        if checks := self.task.tests:
            state.note_env_files(*checks.commands)
        state.note_env_files(self.task.settings.setup, self.task.script)
        state.follow(task)
        if self.task.name:
            names[self.task.name] = task.id
        if self.task.awaits:
            state.follow_ups[self.task.awaits] = task.id
        if self.chain_runs:
            state.lengthen_chain(self.task.chain, self.chain_runs)

    def _redefine(self, state: "State", task: Task) -> None:
        old, new = task.spec, self.task
        if old.tests != new.tests:
            task.quiet_checks = 0
            if run := state.run_of(task):
                run.passed, run.check_output = None, ""
            if (old.tests or Checks()).watched != (new.tests or Checks()).watched:
                task.seen = None
        if isinstance(old.rule, After) and old.rule != new.rule:
            state.unfollow(task)
            task.follows_no_more = task.awaits_retry = False
        task.spec, task.runs_early, task.next_due_at = new, False, self.next_due_at


class Unscheduled(TaskEvent, frozen=True, kw_only=True):
    """A task was cancelled, or has no occurrence left before its end."""

    @staticmethod
    def key(task_id: str) -> str:
        return f"cancelled {task_id}"

    @property
    def history_keys(self) -> tuple[str, ...]:
        return (self.key(self.task_id),)

    def apply(self, state: "State") -> None:
        task = state.tasks[self.task_id]
        if task.spec.declarer and not task.spent:  # The next apply brings it back.
            state.assistants[task.assistant_id].declared.pop(task.spec.declarer.name, None)
        state.drop_task(task)
