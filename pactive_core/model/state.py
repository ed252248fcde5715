"""The state: what is live after folding the ledger up to `seq`. Only events change it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import ClassVar, Self

from msgspec import Struct, field, json
from msgspec.structs import replace

from pactive_core.model.events.assistants import Assistant, ConfigValue, NoteLeft, Script
from pactive_core.model.events.base import Event
from pactive_core.model.events.clock import LONGEST_WRONG, ClockRestored, Move, SetBack
from pactive_core.model.events.following import After, on_branch_of
from pactive_core.model.events.logins import Fill, Hold
from pactive_core.model.events.machines import Machines
from pactive_core.model.events.moving import Arriving, Moved
from pactive_core.model.events.provenance import (
    Followed,
    Heard,
    Room,
    Sender,
    SourcePolicy,
    outside,
)
from pactive_core.model.events.results import FailedTask
from pactive_core.model.events.runs import Claimed, Reserved, Run, Triggered
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.settings import RunSettings, StoredCommand
from pactive_core.model.events.tasks import Checks, Task, TaskSpec
from pactive_core.model.indexes.base import StateIndex, follow_all
from pactive_core.model.worktrees.events import LiveWorktree

_ENDED_KEPT = 20
"""How many ended tasks are kept however old they look, since the clock may be ahead."""
_FOUND_BY_PROBE = "unreachable", "settings", "tools"


class EndedTask(Struct, array_like=True):
    """A task that ended because its time had passed, kept in case the clock was ahead."""

    task: Task
    at: datetime


class Reactions(Struct, frozen=True):
    """The points at which the core's folds let features update their own fields.

    Each is a list of plain functions, called in order. `features/wiring.py` fills them in.
    """

    event_accepted: Sequence[Callable[["State", Room, Heard, str | None], None]] = ()
    """An outside event is becoming a note, part of a run, or the new run whose id is given."""
    room_run_closed: Sequence[Callable[["State", Room, str], None]] = ()
    """The run with this id, which belonged to a room, got its outcome."""
    post_owed: Sequence[Callable[["State", str], None]] = ()
    """The text with this id was given to a source, to be posted."""
    post_ended: Sequence[Callable[["State", str, Room, str], None]] = ()
    """The source is done with the text with this id: `sent`, `failed` or `unknown`."""
    prompt_arrived: Sequence[Callable[["State", SessionState, Run], None]] = ()
    """A run's prompt is in a session's conversation."""
    task_dropped: Sequence[Callable[["State", Task], None]] = ()
    """A task is no longer live. If it is in `State.ended`, it may yet be revived."""
    task_revived: Sequence[Callable[["State", Task], None]] = ()
    assistant_removed: Sequence[Callable[["State", str], None]] = ()
    clock_set: Sequence[Callable[["State", Move], None]] = ()
    """Pass each stored clock reading through the function, and store the result."""


class State(Struct, dict=True):
    """The core's part of the state. `features/wiring.py` adds the features' fields to it."""

    reactions: ClassVar[Reactions] = Reactions()

    seq: int = 0
    clock: datetime | None = None
    """When the last event was recorded."""
    created_at: datetime | None = None
    set_backs: list[SetBack] = []
    """The clock's recent steps back that have not been undone, oldest first."""
    restorations: list[ClockRestored] = []
    """The corrections made at the clock's last jump forward, unless it has been set back since."""
    machine_zone: str = "UTC"
    config: dict[str, ConfigValue] = {}
    paused: bool = False
    pause_ends: dict[str, datetime] = {}
    """When each timed pause ends, by a task's or an assistant's id, or "" for everything."""
    past_pause_ends: dict[str, datetime] = {}
    """The ends of the pauses that have run out, by the same keys, in case the clock was ahead."""
    restored_at: datetime | None = None
    """When the root was found to be restored or copied, until that pause is lifted."""
    move: Arriving | Moved | None = None
    claims: list[datetime] = []
    """The times of all assistants' claims, oldest first, for at least the last hour."""
    paced: list[tuple[datetime, str]] = []
    """The claims of paced runs, each with its task's id, or for outside events the assistant's."""
    assistants: dict[str, Assistant] = {}
    assistant_ids: dict[str, str] = {}
    """By name."""
    tasks: dict[str, Task] = {}
    ended: dict[str, EndedTask] = {}
    """By task id, oldest first."""
    ended_failing: dict[str, FailedTask] = {}
    """By task id, oldest first, for at least the last day."""
    runs: dict[str, Run] = {}
    in_flight: dict[str, None] = {}
    """The ids of the runs that have a claim, oldest claim first."""
    reserved: dict[str, None] = {}
    """The ids of the runs whose check or done test is running."""
    sessions: dict[str, SessionState] = {}
    source_policies: dict[str, SourcePolicy] = {}
    """By source id."""
    notes: dict[str, dict[str, NoteLeft]] = {}
    """By assistant id: the notes that wait for a prompt, oldest first."""
    follow_ups: dict[str, str] = {}
    """The ids of the tasks with `TaskSpec.awaits`, by the id of the run that they await."""
    awaited: dict[str, int] = {}
    """The length of the chain of each open message that a session sent, by the message's id."""
    followers: dict[str, dict[str, None]] = {}
    """The ids of the live tasks that run after a task, by its id, even if it has ended."""
    env_files: dict[str, None] = {}
    """Every env file that a stored command has named. Its values stay secret for good."""
    worktrees: dict[str, LiveWorktree] = {}
    """By run id."""
    holds: dict[str, Hold] = {}
    fills: dict[str, dict[str, Fill]] = {}
    """The limits that each login has met, and how full its windows are, by login id."""
    machines: Machines = field(default_factory=Machines)

    @cached_property
    def indexes(self) -> dict[type[StateIndex], StateIndex]:
        """The indexes that have been built. They are neither stored nor copied."""
        return {}

    def fold(self, event: Event) -> None:
        """Apply the event, and make it the state's last."""
        event.apply(self)
        self.seq, self.clock = event.seq, event.at
        if event.actor and (run := self.runs.get(event.actor.run_id or "")) and run.claim:
            run.has_acted = True
        if self.indexes:
            follow_all(self, event)

    def copy(self) -> Self:
        """Return a copy that events can change independently. Frozen parts are shared."""
        if self.seq == 0:
            return type(self)()
        twin = json.decode(json.encode(replace(self, tasks={}, runs={})), type=type(self))
        twin.tasks = {key: replace(task) for key, task in self.tasks.items()}
        twin.runs = {
            key: replace(run, appended=run.appended and [*run.appended])
            for key, run in self.runs.items()
        }
        return twin

    def counts(self) -> tuple[int, ...]:
        """Return the sizes of the collections that can grow very large."""
        return len(self.tasks), len(self.runs), sum(map(len, self.notes.values()))

    def restricted_to(self, reads: Callable[[str | None], bool]) -> Self:
        """Return a read-only state with only the assistants whose ids pass `reads`."""
        runs = {key: run for key, run in self.runs.items() if reads(run.assistant_id)}
        policies = self.source_policies.items()
        return replace(
            self,
            assistants={key: each for key, each in self.assistants.items() if reads(key)},
            assistant_ids={name: key for name, key in self.assistant_ids.items() if reads(key)},
            tasks={key: task for key, task in self.tasks.items() if reads(task.assistant_id)},
            runs=runs,
            followers={},
            in_flight={key: None for key in self.in_flight if key in runs},
            reserved={key: None for key in self.reserved if key in runs},
            sessions={key: each for key, each in self.sessions.items() if reads(each.assistant_id)},
            source_policies={key: each for key, each in policies if reads(each.assistant_id)},
        )

    def name_of(self, assistant_id: str) -> str:
        """Return an assistant's name. For a removed one, its id holds its first name."""
        assistant = self.assistants.get(assistant_id)
        return assistant.name if assistant else assistant_id.partition("#")[0]

    def task_of(self, run: Run) -> Task | None:
        return self.tasks.get(run.task_id or "")

    def run_of(self, task: Task) -> Run | None:
        return self.runs.get(task.run_id or "")

    def run_under(self, claim: Claimed) -> Run | None:
        """Return the claim's run, unless that has since closed or been given back."""
        run = self.runs.get(claim.run_id)
        return run if run and run.claim == claim else None

    def request_of(self, run: Run) -> tuple[str, datetime] | None:
        """Return the id and the end of the oldest request for approval that the turn waits on."""
        return None

    def tasks_of(self, assistant_id: str | None, task_id: str | None = None) -> list[Task]:
        """Return the one task if its id is given, else the tasks of one assistant, or of all."""
        if task_id:
            return [self.tasks[task_id]]
        return [t for t in self.tasks.values() if assistant_id in (None, t.assistant_id)]

    def runs_of(self, assistant_id: str | None) -> list[Run]:
        """Return the open runs of one assistant, or of all."""
        return [r for r in self.runs.values() if assistant_id in (None, r.assistant_id)]

    def sessions_of(self, assistant_id: str) -> list[SessionState]:
        return [each for each in self.sessions.values() if each.assistant_id == assistant_id]

    def runs_in_flight(self) -> list[Run]:
        return [self.runs[run_id] for run_id in self.in_flight]

    def leases(self) -> list[Claimed | Reserved]:
        """Return the claims and the reservations of the open runs."""
        claims = (self.runs[run_id].claim for run_id in self.in_flight)
        reservations = (self.runs[run_id].reserved for run_id in self.reserved)
        return [lease for lease in (*claims, *reservations) if lease]

    def followers_of(self, task_id: str | None) -> list[Task]:
        return [self.tasks[key] for key in self.followers.get(task_id or "", ())]

    def definition_of(self, work: Run | Task) -> TaskSpec | Triggered:
        """Return the record with the work's options: its live task's spec, else its trigger."""
        if isinstance(work, Task):
            return work.spec
        return task.spec if (task := self.task_of(work)) else work.trigger

    def checks_of(self, run: Run) -> Checks | None:
        return self.definition_of(run).tests

    def script_of(self, work: Run | Task) -> Script | None:
        command = self.definition_of(work).script
        return Script("command", command) if command else None

    def is_script(self, run: Run) -> bool:
        return run.is_script if run.claim else bool(self.definition_of(run).script)

    def own_settings(self, work: Run | Task) -> RunSettings:
        """Return the settings of a task, or of a run's task, else of its trigger."""
        begun = isinstance(work, Run) and work.begun
        return (begun or self.definition_of(work)).settings

    def settings_of(self, run: Run) -> RunSettings:
        """Return the run's own settings, over those of its assistant's target.

        A run that goes on with a conversation keeps those with which that was sent.
        """
        own, assistant = self.own_settings(run), self.assistants.get(run.assistant_id)
        target = run.target or self.script_of(run) or (assistant.target if assistant else None)
        if target is None or run.begun:
            return own
        if run.trigger.continues:
            return own.with_setup_of(target.settings)
        return on_branch_of(run.trigger.follows, own.over(target.settings), target)

    def source_of(self, room: Room | None) -> SourcePolicy | None:
        """Return the policy of the room's source, unless that has been removed."""
        return self.source_policies.get(room.source_id) if room else None

    def source_name(self, room: Room) -> str:
        source = self.source_of(room)
        return source.name if source else room.source

    def posts_answer(self, room: Room | None, sender: Sender | None = None) -> bool:
        """Return whether a run's answer is posted in its room. A message's goes to its sender."""
        source = self.source_of(room)
        return bool(source and source.posts_replies and not sender)

    def current_room(self, room: Room | None) -> Room | None:
        """Return the room, without the owner's rights if its source no longer grants them."""
        source = self.source_of(room)
        if room and room.owner and not (source and source.trusts(room)):
            return Room(room.source_id, room.name)
        return room

    def current_notes(self, notes: Iterable[NoteLeft]) -> Iterator[NoteLeft]:
        """Yield a run's notes with their rooms as they are now, less those of removed sources."""
        for note in notes:
            if note.room is None or self.source_of(note.room):
                yield replace(note, room=self.current_room(note.room))

    def memo_for(self, run: Run) -> str | None:
        """Return the memo of the run's conversation. Each room of strangers has its own."""
        if (assistant := self.assistants.get(run.assistant_id)) is None:
            return None
        room = outside(run.trigger.room)
        return assistant.room_memos.get(room.thread) if room else assistant.memo

    def config_of(self, assistant_id: str | None) -> dict[str, ConfigValue]:
        return self.assistants[assistant_id].config if assistant_id else self.config

    def pausable(self, assistant_id: str | None, task_id: str | None) -> "Task | Assistant | State":
        """Return what a pause applies to: the task, else the assistant, else the whole state."""
        if task_id:
            return self.tasks[task_id]
        return self.assistants[assistant_id] if assistant_id else self

    def is_paused(self, task: Task) -> bool:
        return task.paused or self.paused or self.assistants[task.assistant_id].paused

    def paused_until(self, assistant_id: str, task: Task | None = None) -> datetime | None:
        """Return when the last pause on an assistant or its task ends. None if one has no end."""
        levels = {"": self, assistant_id: self.assistants[assistant_id], task and task.id: task}
        ends = [self.pause_ends.get(key or "") for key, it in levels.items() if it and it.paused]
        return None if None in ends else max(filter(None, ends), default=None)

    def is_paused_for_good(self, assistant_id: str | None, task_id: str | None = None) -> bool:
        """Return whether a task, an assistant or everything has a pause of its own with no end."""
        has_end = (task_id or assistant_id or "") in self.pause_ends
        return self.pausable(assistant_id, task_id).paused and not has_end

    def next_to_follow(self, task: Task) -> Followed | None:
        """Return the oldest run that the task has yet to follow, once its worktree is closed."""
        return task.owed[0] if task.owed and task.owed[0].run_id not in self.worktrees else None

    def due_at(self, task: Task, now: datetime) -> datetime | None:
        """Return when the task is next to get a run."""
        return now if task.retry_of or self.next_to_follow(task) else task.next_due_at

    def can_fire(self, task: Task) -> bool:
        """Return whether the task gets a run as soon as it is due."""
        return not (task.run_id or task.spec.proposed or self.is_paused(task))

    # The steps below are shared by the folds of several events.

    def note_env_files(self, *commands: StoredCommand | None) -> None:
        for each in commands:
            if each and each.env_file:
                self.env_files[each.env_file] = None

    def drop_task(self, task: Task) -> None:
        del self.tasks[task.id]
        if run := self.run_of(task):
            run.trigger = replace(run.trigger, **task.spec.run_options())
        task.next_due_at = None
        self.assistants[task.assistant_id].task_ids.pop(task.spec.name or "", None)
        self.follow_ups.pop(task.spec.awaits or "", None)
        self.pause_ends.pop(task.id, None)
        if task.id not in self.ended:
            self.past_pause_ends.pop(task.id, None)
        self.unfollow(task)
        for react in self.reactions.task_dropped:
            react(self, task)

    def follow(self, task: Task) -> None:
        if isinstance(rule := task.spec.rule, After):
            self.followers.setdefault(rule.task_id, {})[task.id] = None

    def unfollow(self, task: Task) -> None:
        if isinstance(rule := task.spec.rule, After) and rule.task_id in self.followers:
            self.followers[rule.task_id].pop(task.id, None)
            if not self.followers[rule.task_id]:
                del self.followers[rule.task_id]

    def end_task(self, task: Task, at: datetime, *, by_the_clock: bool) -> None:
        """Drop a task after its last run. If time ended it, keep it in case the clock was ahead."""
        while len(self.ended) > _ENDED_KEPT:
            if at - (oldest := next(iter(self.ended.values()))).at <= LONGEST_WRONG:
                break
            del self.ended[oldest.task.id]
            self.past_pause_ends.pop(oldest.task.id, None)
        if by_the_clock:
            self.ended[task.id] = EndedTask(task, at)
        self.drop_task(task)

    def accept(self, room: Room, heard: Heard, new_run_id: str | None = None) -> None:
        """Tell the features that an outside event is getting its run or its note."""
        for react in self.reactions.event_accepted:
            react(self, room, heard, new_run_id)

    def refresh_room(self, run: Run) -> None:
        if (room := self.current_room(run.trigger.room)) is not run.trigger.room:
            run.trigger = replace(run.trigger, room=room)

    def lengthen_chain(self, chain_id: str | None, runs: int) -> None:
        """Give the chain's follow-ups and awaited messages its new number of runs."""
        for run_id in self.awaited:
            if chain_id in (run_id, self.runs[run_id].trigger.chain_id):
                self.awaited[run_id] = runs
        for task in map(self.tasks.__getitem__, self.follow_ups.values()):
            if task.spec.chain == chain_id:
                task.chain_runs = runs

    def retime(self, next_due_at: Mapping[str, datetime | None], at: datetime) -> None:
        """Set the tasks' next times, and end those that have none left."""
        for task_id, due in next_due_at.items():
            if task := self.tasks.get(task_id):
                task.next_due_at = due
                if task.spent and not task.run_id:
                    self.end_task(task, at, by_the_clock=task.is_past_its_end)

    def lift_holds(self, assistant_id: str | None, at: datetime, only: str | None = None) -> None:
        if self.holds:
            from pactive_core.model.runs.logins import lift_holds

            lift_holds(self, assistant_id, at, only)

    def forget_back_off(self, assistant_id: str | None, task_id: str | None = None) -> None:
        """Reset the back-off of a task, else of an assistant, else of everything."""
        for assistant in self.assistants.values():
            is_to_blame = not task_id or assistant.failed_at == self.tasks[task_id].failed_at
            if assistant_id in (None, assistant.id) and is_to_blame:
                assistant.failed_at = None
        for task in self.tasks_of(assistant_id, task_id):
            task.failures, task.failed_at = 0, None
        for run in self.runs_of(assistant_id):
            if task_id in (None, run.task_id):
                run.releases, run.released_at = 0, None
                run.wait_reasons = tuple(r for r in run.wait_reasons if r not in _FOUND_BY_PROBE)
