"""Runs: each is one prompt on its way to one assistant. Its steps are here in their order.

A run is triggered, waits, is claimed, delivered and answered, and ends with one outcome. The
state holds only the runs that are open. What may happen during the wait is in `waiting.py`,
and the outcome in `endings.py`.
"""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import Struct

from pactive_core.model.events.assistants import Binding, NoteLeft
from pactive_core.model.events.base import Event, add_to_window
from pactive_core.model.events.provenance import (
    NOT_FOLLOWING,
    Conversation,
    Followed,
    Heard,
    Room,
    Sender,
    chain_key,
    heard_key,
    thread_keys,
)
from pactive_core.model.events.results import Status as Status
from pactive_core.model.events.sessions import Origin
from pactive_core.model.events.settings import NO_SETTINGS, RunSettings, StoredCommand
from pactive_core.model.events.tasks import Checks, Notify, Seen
from pactive_core.model.events.usage import Usage
from pactive_core.model.records import Instant, Record
from pactive_core.model.time.durations import DAY, HOUR
from pactive_core.model.worktrees.worktree import Worktree

if TYPE_CHECKING:
    from pactive_core.model.state import State

Source = Literal["task", "idle", "message", "inbox", "answer"]
Custody = Literal["process", "poll", "deadline"]
DestinationKind = Literal["target", "session", "outbox", "script"]
Refusal = Literal["unreachable", "busy", "input-pending"]
LimitReason = Literal["usage-limit", "overloaded", "offline", "login"]
Phase = Literal["waiting", "claimed", "delivered", "answered"]

IN_FLIGHT: tuple[Phase, ...] = ("claimed", "delivered", "answered")
SUCCESSES, FAILURES = ("ok", "noop", "ended"), ("failed", "unknown")
CLOCK_CORRECTED = "clock-corrected"
"""Why a waiting run was cancelled that only a clock that was ahead had made due."""
RESTORED = "restored"
"""Why a run was closed that the original of a restored or copied root may have sent."""


class Artifact(Record, frozen=True):
    name: str
    """Its path under the run's working folder."""
    sha256: str
    size: int
    kind: str
    mime: str


class Begun(Record, frozen=True):
    """The place where a run began work that a limit cut off. Its prompt is never sent again."""

    reason: LimitReason
    session_id: str | None
    adapter: str | None
    settings: RunSettings


class Run(Struct, array_like=True, omit_defaults=True, gc=False):
    """An open run."""

    id: str
    assistant_id: str
    task_id: str | None
    trigger: "Triggered"
    due_at: datetime
    latest_due_at: datetime
    missed: int
    phase: Phase = "waiting"
    wait_reasons: tuple[str, ...] = ()
    """The reasons for waiting that have been recorded, so that each is recorded only once."""
    claim: "Claimed | None" = None
    claimed_at: datetime | None = None
    deadline: datetime | None = None
    custody: Custody | None = None
    target: Binding | None = None
    """The target that the assistant had at the claim, even if it has since been bound anew."""
    silence: Literal["no-reply", "empty"] | None = None
    """Whether its answer was `NO_REPLY` or empty. None if it said something."""
    denied_tools: tuple[str, ...] = ()
    """The tools that its host refused to run. A done test that passes clears them."""
    stopping: "Stopping | None" = None
    releases: int = 0
    released_at: datetime | None = None
    refusal: Refusal = "unreachable"
    requested_at: datetime | None = None
    reserved: "Reserved | None" = None
    passed: datetime | None = None
    """When its checks last passed. If the run has to wait after that, they must pass again."""
    check_output: str = ""
    done: StoredCommand | None = None
    """The done test that must pass after its turn. It is set at the claim."""
    answerless: bool = False
    detail: str | None = None
    appended: list[Heard] | None = None
    appended_size: int = 0
    notes: tuple[NoteLeft, ...] = ()
    """The notes that its claim took."""
    artifacts: tuple[Artifact, ...] = ()
    answer: "Answered | None" = None
    """Its answer, kept for a message's sender and for the tasks that run after its own."""
    is_for_posting: bool = False
    """Whether the prompt told the agent that its answer will be posted in the run's room."""
    passed_on: bool = False
    """Whether its answer was passed on: as a note to its sender, or as a reply to its room."""
    conversation: str | None = None
    """The host's conversation in which its next turn goes on: for a reply, or after a limit."""
    is_erased: bool = False
    """Whether an erasure changed its own text since its last claim. That may not be sent."""
    conversation_at_claim: str | None = None
    login_id: str | None = None
    has_acted: bool = False
    """Whether its agent has recorded anything."""
    begun: Begun | None = None
    used: Usage | None = None
    """The usage of its earlier turns, which a limit cut off."""
    plain_folder: str | None = None
    """Its folder, once that was found to be in no git repository."""
    seen: Seen | None = None
    difference: str = ""
    """What its `--on-change` command printed, and how that differs from its task's last."""
    file_prompt: str = ""
    must_answer: bool = False
    debounce_until: datetime | None = None
    times_claimed: int = 0

    @property
    def is_script(self) -> bool:
        """Whether the run was claimed to run its task's script, and not for an agent."""
        return self.claim is not None and self.claim.destination == "script"

    @property
    def is_unsent(self) -> bool:
        return self.phase == "waiting" and not self.begun

    def wait_again(self, state: "State") -> None:
        """Put the run back in the queue. If no work has begun, return its notes and uncount it."""
        state.in_flight.pop(self.id, None)
        self.phase = "waiting"
        self.claim = self.claimed_at = self.deadline = self.custody = self.target = None
        self.requested_at = self.done = None
        if self.begun:
            return
        if task := state.task_of(self):
            task.handovers -= 1
        if self.notes and self.assistant_id in state.assistants:
            back = {note.note_id: note for note in state.current_notes(self.notes)}
            state.notes[self.assistant_id] = back | state.notes[self.assistant_id]
        self.notes = ()
        state.refresh_room(self)

    def pass_checks(self, at: datetime) -> None:
        self.passed = at
        self.requested_at = self.requested_at and at  # The person waited for the checks.

    def add_wait_reason(self, reason: str) -> None:
        """Note a reason for waiting. After a wait, the run's checks must pass again."""
        self.wait_reasons += () if reason in self.wait_reasons else (reason,)
        self.passed, self.check_output = None, ""

    @property
    def triggered_at(self) -> datetime:
        """When the run was triggered. Unlike the trigger's time, it moves with a set clock."""
        return self.trigger.at + (self.due_at - self.trigger.due_at)

    @property
    def heard(self) -> tuple[Heard, ...]:
        return (*self.trigger.heard, *self.appended) if self.appended else self.trigger.heard


class RunEvent(Event, frozen=True, kw_only=True):
    """One step of a run."""

    phases: ClassVar[tuple[Phase, ...]] = ("waiting",)
    """The phases in which the step is legal. If empty, it is legal even after the outcome."""

    run_id: str
    assistant_id: str
    task_id: str | None = None


class Triggered(RunEvent, frozen=True, kw_only=True):
    """A run was opened."""

    ALL: ClassVar[str] = "all"
    """The group that every run is in."""

    source: Source
    due_at: Instant
    next_due_at: Instant | None = None
    latest_due_at: Instant | None = None
    missed: int = 0
    previous_tick_at: Instant | None = None
    chain_id: str | None = None
    retry_of: str | None = None
    attempt: int = 0
    """Its number among its task's `--retries`, or 0 for a first try."""
    prompt: str | None = None
    """The prompt, like the options below, is set only if no live task has it."""
    name: str | None = None
    timeout_seconds: int | None = None
    priority: int = 0
    urgent: bool = False
    origin: Origin | None = None
    tests: Checks | None = None
    settings: RunSettings = NO_SETTINGS
    script: StoredCommand | None = None
    notify: Notify = "always"
    to: Room | None = None
    must_answer: bool = False
    metadata: str | None = None
    follows: Followed = NOT_FOLLOWING
    worktree: Worktree | None = None
    """An earlier run's worktree, which is made again so that this run goes on with its branch."""
    continues: Conversation | None = None
    """The conversation that the run continues, if it is a person's reply to an earlier run."""
    chain_runs: int = 0
    """The length of its chain, if this run adds to it."""
    sender: Sender | None = None
    room: Room | None = None
    heard: tuple[Heard, ...] = ()
    preempts: bool = False
    steers: bool = False
    """Whether it may join its room's running turn."""
    debounce_until: Instant | None = None
    """Until when it waits for more messages from its sender."""
    by_hand: bool = False
    """Whether a person waits for it in `pactive run`."""
    after_check_in: bool = False
    """Whether a check-in began its chain."""
    person_asked: bool = False
    """Whether a person waits for it: an owner in a chat, or one whose turn sent a message."""
    note_id: str | None = None
    """The note that the run brings, if a message's answer triggered it."""

    @property
    def answer_of(self) -> str | None:
        """The id of the run whose answer this event holds a copy of, in `follows`."""
        return self.follows.run_id or None

    @property
    def is_from_owner(self) -> bool:
        return self.source == "inbox" and bool(self.room and self.room.owner)

    @property
    def is_from_outside(self) -> bool:
        return self.source == "inbox" and not self.is_from_owner

    @property
    def history_keys(self) -> tuple[str, ...]:
        room = self.room
        heard = tuple(heard_key(room.source_id, each.id) for each in self.heard) if room else ()
        keys = heard + thread_keys(self.assistant_id, room, self.sender)
        return (*keys, chain_key(self.chain_id)) if self.chain_runs else keys

    @property
    def groups(self) -> list[str]:
        """The groups in which `History.runs` lists the run. Most are named by an id."""
        sender = self.sender.assistant_id if self.sender else None
        room = self.room.thread if self.room else None
        others = self.task_id, room, self.sent_by(sender) if sender else None
        threads = thread_keys(self.assistant_id, self.room, self.sender)
        return [self.ALL, self.assistant_id, *filter(None, others), *threads]

    @staticmethod
    def sent_by(assistant_id: str | None) -> str:
        """Return the group of the runs that an assistant's messages opened."""
        return f"from:{assistant_id}"

    def apply(self, state: "State") -> None:
        run_id, latest = self.run_id, self.latest_due_at or self.due_at
        assistant = state.assistants[self.assistant_id]
        if self.room and self.heard and not self.retry_of:
            state.accept(self.room, self.heard[0], run_id)
        if self.chain_runs:
            state.lengthen_chain(self.chain_id, self.chain_runs)
        assistant.triggered += 1
        assistant.last_run_id = run_id
        run = Run(run_id, self.assistant_id, self.task_id, self, self.due_at, latest, self.missed)
        state.runs[run_id] = run
        if self.continues:
            run.conversation = self.continues.id
        if self.by_hand:
            run.requested_at = self.at
        if task := state.tasks.get(self.task_id or ""):
            if self.by_hand or task.runs_early:
                is_early = self.by_hand and not task.spec.recurs
                task.runs_early = is_early or bool(task.runs_early and self.retry_of)
            task.run_id = task.last_run_id = run_id
            task.fired_due_at = latest
            task.next_due_at = self.next_due_at
            if task.retry_of or task.attempt != self.attempt:
                task.retry_of, task.attempt = None, self.attempt
            if task.owed and not self.retry_of:
                task.owed = tuple(each for each in task.owed if each.run_id != self.answer_of)
        else:
            self._open_without_task(state, run)

    def _open_without_task(self, state: "State", run: Run) -> None:
        run.debounce_until = self.debounce_until
        if self.sender and self.sender.session_id:
            state.awaited[run.id] = self.chain_runs or 1
        if self.source == "idle" and self.origin and self.origin.session_id in state.sessions:
            state.sessions[self.origin.session_id].idle_runs += 1


class Reserved(RunEvent, frozen=True, kw_only=True):
    """A process took the run to run its checks. Each gets the time from `at` to `deadline`."""

    phases = ("waiting", "answered")
    deadline: Instant
    session_id: str | None = None
    in_worktree: bool = False
    by_hand: bool = False
    machine_id: str | None = None

    def apply(self, state: "State") -> None:
        run = state.runs[self.run_id]
        run.reserved, run.requested_at = self, self.at if self.by_hand else None
        state.reserved[self.run_id] = None


class Claimed(RunEvent, frozen=True, kw_only=True):
    """The run is about to be sent. This is on disk first, so that no run is sent twice."""

    destination: DestinationKind
    custody: Custody
    deadline: Instant
    session_id: str | None = None
    by_hand: bool = False
    notes: tuple[str, ...] = ()
    awake: float | None = None
    """How many seconds the machine had been awake. Time asleep does not count toward timeouts."""
    paced: bool = False
    """Whether it counts toward the share of the hourly limits for frequent tasks and events."""
    for_owner: bool = False
    """Whether it counts toward the limit for the owner's messages, and toward no other."""
    folder: str | None = None
    """The folder that its turn has to itself, since it writes in place."""
    settings: RunSettings = NO_SETTINGS
    """The settings with which the run is sent, without the set-up command."""
    into_run_id: str | None = None
    """The run whose running turn it joins."""
    worker_id: str | None = None
    """The outbox worker that took the run. If that worker dies, the run is closed."""
    machine_id: str | None = None

    @property
    def watermark_id(self) -> str:
        return self.run_id

    @property
    def timeout(self) -> timedelta:
        return self.deadline - self.at

    def apply(self, state: "State") -> None:
        run, assistant, at = state.runs[self.run_id], state.assistants[self.assistant_id], self.at
        state.in_flight[run.id] = None
        run.phase = "claimed"
        run.claim = self
        run.times_claimed += 1
        run.claimed_at = at
        run.deadline = self.deadline
        run.custody = self.custody
        if self.destination == "script":
            run.target = state.script_of(run)
        else:
            run.target, run.login_id = assistant.target, assistant.login_id
            for claims in assistant.windows(state, self.for_owner):
                add_to_window(claims, at, HOUR)
            for counted in (state.paced, assistant.paced) if self.paced else ():
                add_to_window(counted, (at, self.task_id or self.assistant_id), HOUR)
        run.conversation_at_claim, run.is_erased = run.conversation, False
        if run.trigger.room and not run.begun:
            run.is_for_posting = state.posts_answer(run.trigger.room, run.trigger.sender)
        if self.notes:  # A repair may have dropped one, and the claim stands without it.
            waiting = state.notes.get(self.assistant_id, {})
            run.notes = tuple(waiting.pop(key) for key in self.notes if key in waiting)
        if (task := state.tasks.get(self.task_id or "")) and not run.begun:
            task.handovers += 1
            task.sent_due_at = task.fired_due_at
        defined = task.spec if task else run.trigger
        if defined.tests:
            run.done = defined.tests.done
        run.must_answer = defined.must_answer
        if state.worktrees and (live := state.worktrees.get(run.id)):
            live.is_watched = self.by_hand
        if self.session_id and (session := state.sessions.get(self.session_id)):
            session.run_id = self.run_id


class Stopping(RunEvent, frozen=True, kw_only=True):
    """The run's turn is about to be stopped. It stays in flight until all of that has ended."""

    phases = IN_FLIGHT
    status: Status
    reason: str = "stopped"

    def apply(self, state: "State") -> None:
        state.runs[self.run_id].stopping = self


class Delivered(RunEvent, frozen=True, kw_only=True):
    phases = ("claimed",)
    pane_id: str | None = None
    conversation_id: str | None = None
    host: str | None = None
    folder: str | None = None
    """These three let a reply find the conversation: its id, its host and the run's folder."""

    def apply(self, state: "State") -> None:
        run = state.runs[self.run_id]
        run.phase, run.conversation = "delivered", self.conversation_id or run.conversation
        if (claim := run.claim) is None or claim.destination == "script":
            return
        if assistant := state.assistants.get(self.assistant_id):
            assistant.delivered_at = self.at
        # A person's prompt may have come between the claim and the arrival.
        if claim.session_id and (session := state.sessions.get(claim.session_id)):
            session.run_id = run.id
            for react in state.reactions.prompt_arrived:
                react(state, session, run)


class Answered(RunEvent, frozen=True, kw_only=True):
    phases = ("delivered",)
    text: str
    file: str | None = None
    """The file, under the state root, that holds a long answer. `text` is then only its start."""
    silent: bool = False
    usage: Usage | None = None
    detail: str | None = None
    denied_tools: tuple[str, ...] = ()

    def apply(self, state: "State") -> None:
        run = state.runs[self.run_id]
        run.phase = "answered"
        run.detail, run.denied_tools = self.detail, self.denied_tools
        if self.silent:
            run.silence = "no-reply" if self.text.strip() else "empty"
        run.answer = self
        run.custody = run.deadline = None  # Any process may close it now.
        assistant = state.assistants.get(self.assistant_id)
        usage = self.usage
        if assistant and run.target and run.target == assistant.target:
            assistant.answer_had_tokens = usage is not None and usage.total_tokens != 0
            assistant.answer_had_cost = bool(usage and usage.cost)
        if usage:
            spend(state, self, usage)


def spend(state: "State", event: RunEvent, usage: Usage | None) -> None:
    if usage and (assistant := state.assistants.get(event.assistant_id)):
        add_to_window(assistant.spent, (event.at, usage.total_tokens, usage.cost or 0.0), DAY)


EVENTS = Triggered | Reserved | Claimed | Stopping | Delivered | Answered
