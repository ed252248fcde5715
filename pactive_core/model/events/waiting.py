"""What can happen to a run while it waits: it grows, is held back, is checked or comes back."""

from typing import TYPE_CHECKING, Literal

from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.provenance import (
    Heard,
    Room,
    heard_key,
)
from pactive_core.model.events.runs import Refusal, RunEvent
from pactive_core.model.events.tasks import Checks, Seen
from pactive_core.model.records import Instant

if TYPE_CHECKING:
    from pactive_core.model.state import State


class Merged(RunEvent, frozen=True, kw_only=True):
    """Occurrences that fell due while the run waited became part of it."""

    missed: int
    latest_due_at: Instant
    next_due_at: Instant | None

    def apply(self, state: "State") -> None:
        run, task = state.runs[self.run_id], state.tasks[self.task_id or ""]
        run.missed = self.missed
        run.latest_due_at = task.fired_due_at = self.latest_due_at
        task.next_due_at = self.next_due_at


class Appended(RunEvent, frozen=True, kw_only=True):
    """Another event from its room came while the run waited, and became part of it."""

    room: Room
    heard: Heard
    debounce_until: Instant | None = None

    @property
    def history_keys(self) -> tuple[str, ...]:
        return (heard_key(self.room.source_id, self.heard.id),)

    def apply(self, state: "State") -> None:
        run = state.runs[self.run_id]
        state.accept(self.room, self.heard)
        run.appended = run.appended or []
        run.appended.append(self.heard)
        run.appended_size += len(self.heard.text)
        run.debounce_until = self.debounce_until


class Requested(RunEvent, frozen=True, kw_only=True):
    """A person waits for the run in `pactive run`, whichever process is to dispatch it."""

    def apply(self, state: "State") -> None:
        state.runs[self.run_id].requested_at = self.at


class Blocked(RunEvent, frozen=True, kw_only=True):
    """A guard holds the run back."""

    reason: str
    retry_at: Instant | None

    def apply(self, state: "State") -> None:
        state.runs[self.run_id].add_wait_reason(self.reason)


class Queued(RunEvent, frozen=True, kw_only=True):
    """The run waits for its destination, or it is not known whether the prompt arrived."""

    phases = ("waiting", "claimed")
    reason: str
    ambiguous: bool = False
    detail: str | None = None

    def apply(self, state: "State") -> None:
        run = state.runs[self.run_id]
        run.add_wait_reason(self.reason)
        if self.ambiguous and run.custody == "process":
            run.custody = "deadline"


class Unreachable(RunEvent, frozen=True, kw_only=True):
    """The run's target cannot be reached."""

    detail: str | None

    def apply(self, state: "State") -> None:
        state.runs[self.run_id].add_wait_reason("unreachable")


class Unreserved(RunEvent, frozen=True, kw_only=True):
    """The reserving process ended before it reported, so the commands will be run again."""

    phases = ("waiting", "answered")

    def apply(self, state: "State") -> None:
        state.runs[self.run_id].reserved = None
        state.reserved.pop(self.run_id, None)


class Checked(RunEvent, frozen=True, kw_only=True):
    phases = ("waiting", "answered")
    test: Literal["check", "done", "on-change", "prompt-file"]
    exit_code: int | None
    passed: bool = False
    """With this result, the run may go on."""
    output: str = ""
    stderr: str = ""
    difference: str = ""
    """How the output of `--on-change` differs from what its task's last success saw."""
    crashed: bool = False

    @property
    def found_nothing(self) -> bool:
        """Whether a check or `--on-change` says that the run has nothing to do."""
        if self.test == "on-change":
            return self.exit_code == 0 and not self.difference
        return self.test == "check" and self.exit_code == 1 and not self.crashed

    def apply(self, state: "State") -> None:
        run = state.runs[self.run_id]
        run.reserved = None
        state.reserved.pop(run.id, None)
        if self.test == "check":
            run.check_output = self.output
        elif self.test == "on-change":
            run.seen, run.difference = Seen(run.id, self.output), self.difference
        elif self.test == "prompt-file":
            run.file_prompt = self.output
        if self.passed and run.claim:
            run.done, run.denied_tools = None, ()
        elif self.passed:
            run.pass_checks(self.at)
        if self.test in ("check", "on-change") and (task := state.task_of(run)):
            is_last = self.test == "on-change" or not (task.spec.tests or Checks()).on_change
            if self.found_nothing or is_last or self.exit_code:
                task.quiet_checks = task.quiet_checks + 1 if self.found_nothing else 0


class Released(RunEvent, frozen=True, kw_only=True):
    """The prompt was surely not sent, so the claim is undone and the run waits again."""

    phases = ("claimed",)
    detail: str
    reason: Literal[Refusal, "given-back"] = "unreachable"

    def apply(self, state: "State") -> None:
        run, assistant = state.runs[self.run_id], state.assistants.get(self.assistant_id)
        at = None if run.is_script else run.claimed_at
        for_owner = bool(run.claim and run.claim.for_owner)
        for claims in (assistant or Assistant("", "")).windows(state, for_owner):
            if at and at in claims:
                claims.remove(at)
        for counted in (state, assistant) if assistant else (state,):
            if at and (entry := (at, run.task_id or run.assistant_id)) in counted.paced:
                counted.paced.remove(entry)
        run.wait_again(state)
        if self.reason != "given-back":  # Which says nothing of where it goes.
            run.add_wait_reason(self.reason)
            run.releases += 1
            run.released_at, run.refusal = self.at, self.reason


EVENTS = Merged | Appended | Requested | Blocked | Queued | Unreachable | Unreserved | Checked
EVENTS |= Released
