"""A round's input: which runs the calling process can deliver, and how many."""

from collections.abc import Iterable, Mapping
from math import inf
from typing import ClassVar

from msgspec import Struct

from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Binding, Script
from pactive_core.model.events.logins import LoginSeen
from pactive_core.model.events.runs import Custody, DestinationKind, Run, Status
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.settings import SettingsKey
from pactive_core.model.events.tasks import Task
from pactive_core.model.idle import Presence, obsolete_once_free
from pactive_core.model.machines import place_at
from pactive_core.model.runs.checks import needs_checks
from pactive_core.model.runs.destination import Destination, WaitReason
from pactive_core.model.runs.guards import LOGIN_REASONS
from pactive_core.model.runs.logins import to_look_up
from pactive_core.model.runs.prompt import compose
from pactive_core.model.runs.queue_index import Waits
from pactive_core.model.runs.settings import tools_wait
from pactive_core.model.runs.trigger import due_tasks

TURNS_AT_ONCE = 48
"""The most turns in one process. Each takes four file descriptors, and macOS allows 256."""


class Claim(Struct, frozen=True):
    """Claim the run, and send its prompt."""

    custody: Custody


class Reserve(Struct, frozen=True):
    """Reserve the run, and run its checks first."""


class Probe(Struct, frozen=True):
    """Ask the run's target first whether it is ready."""

    target: Binding


Action = Claim | Reserve | Probe | WaitReason | None
"""What to do with a run that no guard blocks. None leaves it to another process."""


class Readiness(Struct, frozen=True):
    """A target's answer to a probe."""

    target: Binding
    custody: Custody
    wait_reason: WaitReason | None
    """None if it is ready."""
    patience: float | None = None
    """How many seconds a run waits for a target that is not ready, before it is sent anyway."""
    login_id: str | None = None
    obstacles: Mapping[SettingsKey, WaitReason | None] = {}
    """What keeps the target from applying each of the settings that it was asked about."""
    can_withhold_tools: bool = False


class DispatchScope(Struct, frozen=True, kw_only=True):
    """The runs that a round may take. Each kind of destination has a subclass."""

    destination: ClassVar[DestinationKind]

    capacity: int = TURNS_AT_ONCE
    """How many runs it may claim or reserve."""
    assistant_id: str | None = None
    session_id: str | None = None
    worker_id: str | None = None
    run_id: str | None = None
    last_seq: float = inf
    """Runs that were triggered later are left to the next round."""
    by_hand: bool = False
    """A person is waiting for `run_id`."""

    def action_for(self, change: Change, run: Run, destination: Destination) -> Action:
        """Return what to do with a run that no guard holds."""
        raise NotImplementedError

    def obsolete_reason(self, run: Run) -> tuple[Status, str] | None:
        """Return the status and reason that close a run, if the caller knows it to be obsolete."""
        return None

    def due_tasks(self, change: Change) -> Iterable[Task]:
        """Return the tasks that are to get a run now."""
        return due_tasks(change.state, self.assistant_id, change.now)

    def prompt_for(self, change: Change, run: Run) -> tuple[str, str]:
        """Return the `prompt` and the `text` of a run that has just been claimed."""
        return compose(change, run)

    def note_logins(self, change: Change) -> None:
        """Record the logins that the probed targets have named."""

    def logins_to_probe(self, change: Change, waits: Waits) -> dict[str, Binding]:
        """Return the targets to ask which login they use, since a usage limit may hold it."""
        return {}


class TargetScope(DispatchScope, frozen=True, kw_only=True):
    """The runs that go to their assistants' targets: for a tick, the daemon and `pactive run`."""

    destination = "target"

    readiness: Mapping[str, Readiness] = {}
    """By assistant id."""

    def action_for(self, change: Change, run: Run, destination: Destination) -> Action:
        if not isinstance(destination, Binding):
            return destination if isinstance(destination, WaitReason) else None
        if not change.state.machines.is_ours(place_at(change.state, run.assistant_id, destination)):
            return None
        if isinstance(destination, Script):
            return _take(change, run, "process")
        answer = self.readiness.get(run.assistant_id)
        if answer is None or answer.target != destination:
            return Probe(destination)
        waited = (change.now - run.due_at).total_seconds()
        is_overdue = answer.patience is not None and (self.by_hand or waited >= answer.patience)
        if answer.wait_reason and (not is_overdue or run.trigger.source == "idle"):
            return answer.wait_reason
        if (key := change.state.own_settings(run).key) not in answer.obstacles:
            return Probe(destination)
        wait = None if answer.can_withhold_tools else tools_wait(change.state, run)
        return wait or answer.obstacles[key] or _take(change, run, answer.custody)

    def obsolete_reason(self, run: Run) -> tuple[Status, str] | None:
        answer = self.readiness.get(run.assistant_id)
        return obsolete_once_free(run) if answer and not answer.wait_reason else None

    def note_logins(self, change: Change) -> None:
        for key, answer in self.readiness.items():
            to, found = change.state.assistants.get(key), answer.login_id
            if to and to.target == answer.target and found not in (None, to.login_id or ""):
                change.record(LoginSeen, login_id=found or "", assistant_id=key)

    def logins_to_probe(self, change: Change, waits: Waits) -> dict[str, Binding]:
        state = change.state
        if not (state.holds or state.fills):
            return {}
        held = (state.runs[key] for key, w in waits.items() if w and w.reason in LOGIN_REASONS)
        users = (state.assistants[run.assistant_id] for run in held)
        return {
            each.id: each.target
            for each in (*users, *to_look_up(state, change.now))
            if each.target and each.id not in self.readiness and state.machines.is_ours(each.target)
        }


class SessionScope(DispatchScope, frozen=True, kw_only=True):
    """The runs that go to the session `session_id`."""

    destination = "session"

    presence: Presence
    custody: Custody
    runs_checks: bool

    def action_for(self, change: Change, run: Run, destination: Destination) -> Action:
        if not (isinstance(destination, SessionState) and destination.id == self.session_id):
            return destination if isinstance(destination, WaitReason) else None
        action = self.presence.wait_reason or _take(change, run, self.custody)
        return None if isinstance(action, Reserve) and not self.runs_checks else action


class OutboxScope(DispatchScope, frozen=True, kw_only=True):
    """The runs that have neither a session nor a target."""

    destination = "outbox"

    def action_for(self, change: Change, run: Run, destination: Destination) -> Action:
        return _take(change, run, "deadline") if isinstance(destination, WaitReason) else None


def _take(change: Change, run: Run, custody: Custody) -> Claim | Reserve:
    return Reserve() if needs_checks(change.state, run, change.now) else Claim(custody)
