"""The transaction that a decision is given: the state, the time, who asks, and its new events."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.model.events.base import Actor, Event
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.runs import Run, RunEvent, Status
from pactive_core.model.events.sessions import SessionClosed, SessionState
from pactive_core.model.events.tasks import Scheduled, Task, TaskSpec
from pactive_core.model.records import with_texts
from pactive_core.model.state import State
from pactive_core.model.worktrees.events import LiveWorktree

if TYPE_CHECKING:
    from pactive_core.model.past import Past
    from pactive_core.model.text.mask import Mask

Fields = ParamSpec("Fields")
E = TypeVar("E", bound=Event)
R = TypeVar("R", bound=RunEvent)


class Uptime(Struct, frozen=True):
    """The seconds since the machine started, which setting the clock does not change."""

    awake: float | None = None
    total: float | None = None
    """With the time asleep. Either is None if the clock cannot tell."""


class Hooks(Struct, frozen=True):
    """The points at which the core's decisions call into features, which the core does not import.

    Each is a list of plain functions, called in order. `features/wiring.py` fills them in.
    No safety rule is a hook: permissions, guards and quoting hold with all of these lists empty.
    """

    before_outcome: Sequence[Callable[["Change", Run, Status, str | None], None]] = ()
    """Pass on a closing run's answer, which a torn write could lose if it followed the outcome."""
    after_outcome: Sequence[Callable[["Change", Run, Task | None, Outcome], None]] = ()
    """React to an outcome. The task is the run's own, even if the outcome has ended it."""
    after_worktree: Sequence[Callable[["Change", LiveWorktree, bool], None]] = ()
    """React to a closed worktree that left a branch, or was kept. The flag says if it was kept."""
    each_round: Sequence[Callable[["Change", bool], None]] = ()
    """Record what time has brought about. The flag says whether dispatch has been tried yet."""
    wake_times: Sequence[Callable[[State, datetime], Iterable[datetime]]] = ()
    """Return the times at which a round will have work for the feature."""
    has_backlog: Sequence[Callable[[State], bool]] = ()
    """Return whether work is ready now that another process may be doing, so loops must poll."""
    prompt_parts: Sequence[Callable[["Change", Run], Iterable[str]]] = ()
    """Return paragraphs for a run's prompt, which follow the assistant's role."""
    task_warnings: Sequence[Callable[["Change", Task], Iterable[str]]] = ()
    """Return warnings for the caller who has just made or changed the task."""


class Change:
    """One transaction: a decision reads `state` and `now`, and records events.

    Each event is masked, given this machine's id if it takes one, and folded at once. Whoever makes
    a Change owns its state, and must throw that state away unless the events reach the ledger.
    """

    def __init__(
        self,
        state: State,
        now: datetime,
        random_text: Callable[[int], str],
        hooks: Hooks,
        mask_of: "Callable[[Iterable[str]], Mask] | None" = None,
    ) -> None:
        self.state = state
        self.now = now
        self.random_text = random_text
        self.hooks = hooks
        self.uptime = Uptime()
        self.actor: Actor | None = None
        self.events: list[Event] = []
        self.past: Callable[[], Past] | None = None
        """Returns the ledger's history, without `events`. A simulation has none."""
        self._mask_of = mask_of
        self._masked: dict[str, None] = {}
        self._last_clean = ""

    @property
    def to_append(self) -> list[Event]:
        """The events to append. A ledger is not begun only to hold its first line."""
        return [] if self.state.seq == len(self.events) == 1 else self.events

    @cached_property
    def mask(self) -> "Mask":
        """The masker of secrets, made on first use, since most changes store no text."""
        if self._mask_of:
            return self._mask_of(self.state.env_files)
        from pactive_core.model.text.mask import Mask

        return Mask({})

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings for a caller whose text was masked."""
        names = ", ".join(self._masked)
        return (f"secrets are not stored, so the text has {names} in their place",) if names else ()

    def masked(self, text: str) -> str:
        """Return the text as it will be stored, for a decision that compares or cuts it."""
        if text == self._last_clean or not (found := self.mask.find(text)):
            self._last_clean = text  # A prompt is masked to be compared, and again as it is stored.
            return text
        from pactive_core.model.text.mask import replaced

        self._masked |= dict.fromkeys(f"[{each.secret.name}]" for each in found)
        return replaced(text, found)

    def new_id(self, prefix: str) -> str:
        return f"{prefix}-{self.random_text(10)}"

    def record(
        self,
        kind: Callable[Concatenate[int, datetime, Actor | None, Fields], E],
        /,
        *args: Fields.args,
        **fields: Fields.kwargs,
    ) -> E:
        """Make an event of this kind, mask its text, and fold it into the state."""
        return self._add(kind(self.state.seq + 1, self.now, self.actor, *args, **fields))

    def step(self, run: Run | RunEvent, kind: Callable[..., R], **fields: object) -> R:
        """Record a step of an open run, or of the run to which an event belongs."""
        fields["run_id"] = run.id if isinstance(run, Run) else run.run_id
        fields["assistant_id"], fields["task_id"] = run.assistant_id, run.task_id
        return self._add(kind(self.state.seq + 1, self.now, self.actor, **fields))

    def redefine(self, task: Task, spec: TaskSpec, due: datetime | None) -> None:
        """Record a new definition, or a new next time, for a live task."""
        owner = task.assistant_id
        self.record(Scheduled, task_id=task.id, assistant_id=owner, task=spec, next_due_at=due)

    def close_sessions(self, sessions: Iterable[SessionState], reason: str) -> None:
        """Close the sessions. Their runs stay open, since read-only commands call this too."""
        for each in list(sessions):
            ids = {"session_id": each.id, "assistant_id": each.assistant_id}
            self.record(SessionClosed, reason=reason, **ids)

    def record_outcome(
        self, run: Run, status: Status, reason: str | None, **fields: object
    ) -> Outcome:
        """Pass on the run's answer, and record its outcome. Nothing else records one."""
        for hook in self.hooks.before_outcome:
            hook(self, run, status, reason)
        return self.step(run, Outcome, status=status, reason=reason, **fields)

    def _add(self, event: E) -> E:
        event = with_texts(event, self.masked)
        if (here := self.state.machines.here) and "machine_id" in event.__struct_fields__:
            event = replace(event, machine_id=here)
        self.state.fold(event)
        self.events.append(event)
        return event
