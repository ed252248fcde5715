"""`Pactive`, the library's entry point. Its parts load on first use, to keep start-up short."""

from __future__ import annotations

import os
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from pactive_core import audience
from pactive_core.errors import PactiveError
from pactive_core.features.inbox.events import sources_of
from pactive_core.features.wiring import JOB_SOURCES, SCHEMA, supervisors
from pactive_core.ledger.opening import open_storage
from pactive_core.ledger.reader import Clock
from pactive_core.ledger.store import Listener, Store
from pactive_core.model.access.permissions import require_person
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.base import Actor
from pactive_core.model.state import State
from pactive_core.runtime.api.arguments import (
    AssistantRef,
    Path,
    RunRef,
    SessionRef,
    TaskRef,
    checked,
    checks_arguments,
    id_of,
)
from pactive_core.runtime.context import Context

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from datetime import datetime

    from pactive_core.admin.board.api import Board
    from pactive_core.admin.findings import Health
    from pactive_core.admin.ledger import Ledger
    from pactive_core.features.approvals.api import Approvals
    from pactive_core.features.artifacts.api import Artifacts
    from pactive_core.features.conversations.api.runs import RunsWithConversations
    from pactive_core.features.costs.rules.forecast import Forecast
    from pactive_core.features.costs.rules.usage import Spending
    from pactive_core.features.inbox.api.inbox import Inbox
    from pactive_core.features.inbox.api.sources import Sources
    from pactive_core.features.manifest.api import Export
    from pactive_core.features.manifest.rules.plan import FilePlan
    from pactive_core.features.memory.api.notes import Memory
    from pactive_core.features.memory.api.summaries import Focus, Summaries
    from pactive_core.features.memory.api.threads import Threads
    from pactive_core.features.messages.api import Sent
    from pactive_core.features.notices.api import Notify
    from pactive_core.features.service.api.service import Service
    from pactive_core.model.change import Change
    from pactive_core.model.explain.why import Why
    from pactive_core.model.time.durations import Duration
    from pactive_core.model.time.when import When
    from pactive_core.runtime.adapters.target import Target
    from pactive_core.runtime.api.assistants import Assistants
    from pactive_core.runtime.api.config import Config
    from pactive_core.runtime.api.outbox import Outbox
    from pactive_core.runtime.api.preview import Preview
    from pactive_core.runtime.api.sessions import Sessions
    from pactive_core.runtime.api.tasks import Tasks
    from pactive_core.runtime.daemon import Daemon
    from pactive_core.runtime.dispatch.workers import Job, JobScope
    from pactive_core.runtime.outbox.deliveries import Deliveries
    from pactive_core.runtime.tick import Tick
    from pactive_core.slash.api import SlashCommands
    from pactive_core.tools.calls import Tools


def _loader(path: str) -> Callable[[Context], Any]:
    """Return a constructor that imports its class when it is first called."""
    module, _, name = f"pactive_core.{path}".rpartition(".")
    return lambda context: getattr(import_module(module), name)(context)


def _follow_erasures(store: Store, state: State) -> None:
    from pactive_core.admin.erase import elsewhere

    elsewhere.follow(store, state)


def _part(path: str) -> cached_property[Any]:
    """Return an attribute that holds one group of the library's calls, made on first use."""
    return cached_property(lambda pactive: _loader(path)(pactive._context))


def _chat_command_jobs(scope: JobScope, change: Change) -> Iterator[Job]:
    """Make the jobs for owners' commands, which are no feature's, since they call on several."""
    if not scope.is_one_run and any(each.commands for each in sources_of(change.state).values()):
        from pactive_core.slash import chat_jobs

        yield from chat_jobs.due(scope, change)


@checks_arguments
class Pactive:
    """A handle on one state root. Threads may share it, and it sees what other processes write.

    `state_dir` defaults to `$PACTIVE_STATE_DIR`, else the user's state folder. `database` is a
    PostgreSQL URL, by default `$PACTIVE_DATABASE_URL` if there is no `state_dir`. `clock` returns
    an aware datetime. `adapters` are the program's own targets, by name. `on_event` is called with
    each event that this object appends, once it is on disk, on the thread that appended it.
    """

    assistants: cached_property[Assistants] = _part("runtime.api.assistants.Assistants")
    tasks: cached_property[Tasks] = _part("runtime.api.tasks.Tasks")
    runs: cached_property[RunsWithConversations] = _part(
        "features.conversations.api.runs.RunsWithConversations"
    )
    outbox: cached_property[Outbox] = _part("runtime.api.outbox.Outbox")
    sessions: cached_property[Sessions] = _part("runtime.api.sessions.Sessions")
    config: cached_property[Config] = _part("runtime.api.config.Config")
    ledger: cached_property[Ledger] = _part("admin.ledger.Ledger")
    tools: cached_property[Tools] = _part("tools.calls.Tools")
    slash_commands: cached_property[SlashCommands] = _part("slash.api.SlashCommands")

    service: cached_property[Service] = _part("features.service.api.service.Service")
    notify: cached_property[Notify] = _part("features.notices.api.Notify")
    sources: cached_property[Sources] = _part("features.inbox.api.sources.Sources")
    inbox: cached_property[Inbox] = _part("features.inbox.api.inbox.Inbox")
    memory: cached_property[Memory] = _part("features.memory.api.notes.Memory")
    summaries: cached_property[Summaries] = _part("features.memory.api.summaries.Summaries")
    focus: cached_property[Focus] = _part("features.memory.api.summaries.Focus")
    threads: cached_property[Threads] = _part("features.memory.api.threads.Threads")
    approvals: cached_property[Approvals] = _part("features.approvals.api.Approvals")
    artifacts: cached_property[Artifacts] = _part("features.artifacts.api.Artifacts")

    @checked
    def __init__(
        self,
        state_dir: str | os.PathLike[str] | None = None,
        *,
        database: str | None = None,
        clock: Clock | None = None,
        adapters: Mapping[str, Target] | None = None,
        on_event: Listener | None = None,
    ) -> None:
        storage = open_storage(state_dir, database, has_own_clock=clock is not None)
        store = Store(storage, SCHEMA, clock, on_event)
        store.follow_erasures = partial(_follow_erasures, store)
        make_tools = _loader("tools.calls.Tools")
        job_sources = (*JOB_SOURCES, _chat_command_jobs)
        self._context = Context(store, dict(adapters or {}), job_sources, make_tools)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections to the database, if there is one. A later call connects again."""
        self._context.store.storage.close()

    @property
    def state_dir(self) -> str:
        return self._context.store.root.path

    def now(self) -> datetime:
        return self._context.store.now()

    def timezone(self) -> str:
        """Return the time zone in which this state root reads and shows times."""
        with self._context.store.read() as (state, _):
            return TIMEZONE.of(state)

    def name_of(self, assistant_id: str) -> str:
        """Return an assistant's name, given the id in an event."""
        with self._context.store.read() as (state, _):
            return state.name_of(assistant_id)

    def require_person(self, to: str) -> None:
        """Raise `PersonRequired` if the caller is an agent. `to` is what it wanted to do."""
        require_person(self._context.actor, to)

    def add_secrets(self, variables: Mapping[str, str]) -> None:
        """Mask the secrets among these variables too, as those of this process's environment are.

        They are kept in this object's memory only.
        """
        self._context.store.secrets.learn(variables)

    def as_agent(
        self,
        *,
        run_id: RunRef | None = None,
        session_id: SessionRef | None = None,
        assistant: AssistantRef | None = None,
        folder: Path | None = None,
    ) -> Pactive:
        """Return the same state root with only an agent's rights, for calls made by a model.

        Give `run_id` in a turn that pactive started. With `assistant` too, the run must be that
        assistant's. `folder` holds the files that the model may register as artifacts.
        """
        own = id_of(assistant) or self._context.usual_assistant
        agent = Actor("agent", own, id_of(run_id), id_of(session_id))
        # A host's `--assistant` only stands in for a run's own, where that is not known.
        is_checked = (run_id or session_id) and not audience.is_command_line
        handle = Pactive.__new__(Pactive)
        handle._context = replace(
            self._context.acting_as(agent).with_folder(folder),
            only_for=id_of(assistant) if is_checked else None,
        )
        return handle

    def send(
        self,
        to: AssistantRef | SessionRef,
        text: str,
        *,
        from_: AssistantRef | None = None,
        check_every: Duration | None = None,
        thread: str | None = None,
    ) -> Sent:
        """Send a message to an assistant or a session. The answer goes to `from_` as a note.

        `check_every` gives the sender a follow-up task, which ends when the answer comes.
        `thread` is a name that keeps this exchange apart from others with the same assistant.
        """
        from pactive_core.features.messages.api import send

        return send(self._context, id_of(to), text, id_of(from_), check_every, thread)

    def tick(self, assistant: AssistantRef | None = None, *, dry_run: bool = False) -> Tick:
        """Fire the due tasks and send their prompts. Return once each run has closed or waits."""
        from pactive_core.runtime import tick

        result = (tick.dry_run if dry_run else tick.tick)(self._context, id_of(assistant))
        if not (self._context.store.storage.database and self._context.actor.kind == "person"):
            return result
        from pactive_core.admin.machines import tick_warnings

        return tick.Tick(result.protocol, result.events, tick_warnings(self._context.store))

    def daemon(self, on_fault: Callable[[PactiveError], object] = lambda fault: None) -> Daemon:
        """Return a loop that sends each prompt when it is due, from its `run` until its `stop`."""
        from pactive_core.runtime.daemon import Daemon

        return Daemon(self._context, on_fault, supervisors(self._context))

    def deliveries(
        self,
        assistant: AssistantRef | None = None,
        *,
        on_fault: Callable[[PactiveError], object] = lambda fault: None,
    ) -> Deliveries:
        """Return an iterator that waits for each run of the outbox, and claims it.

        A ledger that is busy or out of reach is waited for, and `on_fault` is told once.
        """
        from pactive_core.runtime.outbox.deliveries import Deliveries
        from pactive_core.runtime.outbox.worker import OutboxWorker

        return Deliveries(OutboxWorker(self._context, id_of(assistant), on_fault))

    def prepare(self, *, wait: bool = True) -> bool:
        """Do the long work that a large ledger may need first: rebuild its caches, or upgrade it.

        Any call does that by itself. With `wait=False` it is left to a background process, and the
        result says whether the ledger is ready now.
        """
        store = self._context.store
        if not wait and store.is_ready():
            return True
        from pactive_core.runtime import rebuild

        rebuild.run(store) if wait else rebuild.start(store)
        return wait

    def next_wake(self) -> datetime | None:
        """Return when to call `tick` or `outbox.take` next, or None if nothing is to come."""
        from pactive_core.model.next_wake import next_wake

        with self._context.store.read() as (state, now):
            if self._context.store.clock_was_set_back():
                return now  # Until that is recorded, the times to come depend on when one asks.
            return next_wake(state, now, SCHEMA.hooks).for_a_loop(now)

    def pause(self, *, until: When | None = None) -> datetime | None:
        """Pause everything, for good or `until` a time, which it returns."""
        from pactive_core.model.tasks.pause import pause

        return self._context.change(lambda change: pause(change, until=until))

    def resume(self) -> None:
        """Lift `pause`. Tasks and assistants that were paused one by one stay so."""
        from pactive_core.model.tasks.pause import resume

        self._context.change(resume)

    def when(
        self, expr: When, *, start: When | None = None, count: int = 5, tz: str | None = None
    ) -> list[datetime]:
        """Return the first occurrences that `expr` would have, if it were scheduled at `start`."""
        return list(self.preview(expr, start=start, count=count, tz=tz).occurrences)

    def preview(
        self,
        expr: When,
        *,
        start: When | None = None,
        count: int = 5,
        tz: str | None = None,
        assistant: AssistantRef | None = None,
    ) -> Preview:
        """Return what `when` does, with the zone and in words, as it would be for `assistant`."""
        from pactive_core.runtime.api.arguments import id_of
        from pactive_core.runtime.api.preview import preview

        return preview(self._context, expr, start, count, tz, id_of(assistant))

    def plan(self, file: Path = "pactive.toml") -> FilePlan:
        """Return what applying a manifest would create, change and remove. Nothing is written."""
        from pactive_core.features.manifest.api import plan

        return plan(self._context, file)

    def apply(
        self, file: Path = "pactive.toml", *, plan_id: str | None = None, confirm: bool = False
    ) -> FilePlan:
        """Apply a manifest. With `plan_id`, refuse unless that is still the plan."""
        from pactive_core.features.manifest.api import apply

        return apply(self._context, file, plan_id, confirm)

    def export(self) -> Export:
        """Return the current set-up as a `pactive.toml`."""
        from pactive_core.features.manifest.api import export

        return export(self._context)

    def forecast(
        self,
        file: Path | None = None,
        *,
        for_: Duration = "7d",
        every: Duration = "1m",
        turn: Duration | None = None,
    ) -> Forecast:
        """Simulate the coming runs and their cost, as if `file` were applied. Nothing is written.

        `every` is the time between ticks, or 0 for a daemon. `turn` is how long a turn takes,
        by default as long as that task's past turns.
        """
        from pactive_core.features.costs.api import forecast

        return forecast(self._context, file, for_, every, turn)

    def usage(self, since: When = "30d") -> Spending:
        """Return the tokens and cost of past runs, by assistant and task."""
        from pactive_core.features.costs.api import usage

        return usage(self._context, since)

    def why(
        self, id: TaskRef | RunRef | AssistantRef, *, assistant: AssistantRef | None = None
    ) -> Why:
        """Explain why a task, a run or an assistant is waiting, and show its last run."""
        from pactive_core.runtime.api.why import why

        return why(self._context, id_of(id), id_of(assistant))

    def board(self, since: When = "7d") -> Board:
        """Return what is running, what needs a person, and each task's days since then."""
        from pactive_core.admin.board.api import board

        return board(self._context, since)

    def status(self) -> Health:
        """Report whether pactive is healthy and ready, and what to do next."""
        from pactive_core.admin.status import status

        return status(self._context)

    def doctor(self) -> Health:
        """Report as `status` does, and also check permissions, the whole ledger and the targets."""
        from pactive_core.admin.doctor import doctor

        return doctor(self._context)
