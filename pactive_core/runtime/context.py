"""What the parts of one `Pactive` share: the store, the adapters, and who is calling."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from pactive_core import audience
from pactive_core.errors import NotFound
from pactive_core.ledger.storage import Storage
from pactive_core.ledger.store import Store
from pactive_core.model.access import permissions, projects
from pactive_core.model.access.permissions import Chain
from pactive_core.model.access.reach import Reach, reach_of
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.base import DECIDER_RUN, PERSON, UNKNOWN_RUN, Actor, Event
from pactive_core.model.events.provenance import UNKNOWN_ROOM, chain_key, outside
from pactive_core.model.events.runs import Claimed, Triggered
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.lookup import (
    DEFAULT_ASSISTANT,
    assistant_filter,
    find_assistant,
    find_task,
    may_be_short,
    readable_filter,
)
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import is_run_id, name_key
from pactive_core.runtime.agent_variables import ancestors_for, variable_for
from pactive_core.runtime.api.arguments import (
    AssistantRef,
    Path,
    RunRef,
    TaskRef,
    checks_arguments,
    id_of,
)

if TYPE_CHECKING:
    from pactive_core.ledger.index.references import References
    from pactive_core.runtime.adapters.target import Target
    from pactive_core.runtime.adapters.tools import ToolSet
    from pactive_core.runtime.dispatch.workers import JobSource

T = TypeVar("T")


class Context(Struct, eq=False):
    """One caller's way into a state root. Each change made through it is checked as theirs."""

    store: Store
    adapters: "dict[str, Target]"
    job_sources: "Sequence[JobSource]"
    make_tools: "Callable[[Context], ToolSet]"
    caller: Actor | None = None
    """Who is calling, if not whoever started this process."""
    shows_commands: bool = False
    """Whether messages keep their shell commands and flags, as for a tool or a slash command."""
    folder: str | None = None
    """The folder whose files a program lets its model register, if it has named one."""
    only_for: str | None = None
    """The assistant whose run or session the caller's must be, if a program has named both."""

    @property
    def is_a_programs_model(self) -> bool:
        """Whether a program passes on a model's calls, and so has its own files to keep from it."""
        return bool(self.caller and self.caller.kind == "agent" and not audience.is_command_line)

    @property
    def actor(self) -> Actor:
        return self.caller or actor_of_process(self.store.storage)

    @property
    def usual_assistant(self) -> str:
        """The assistant that a call is for when it names none."""
        return self.variable("PACTIVE_ASSISTANT") or DEFAULT_ASSISTANT

    def variable(self, name: str) -> str | None:
        """Return a variable that says who is calling, if it speaks of this state root."""
        return variable_for(self.store.storage, name)

    def acting_as(self, caller: Actor) -> "Context":
        return replace(self, caller=caller)

    def with_folder(self, folder: Path | None) -> "Context":
        return replace(self, folder=os.path.realpath(folder)) if folder else self

    def showing_commands(self) -> "Context":
        return replace(self, shows_commands=True)

    def change(self, decide: Callable[[Change], T]) -> T:
        """Make a change as the caller. Its result warns of any text that was masked."""

        def as_the_caller(change: Change) -> T:
            change.actor = self.actor_in(change.state)
            result = decide(change)
            if isinstance(result, View) and change.warnings and hasattr(result, "warnings"):
                warnings = dict.fromkeys((*result.warnings, *change.warnings))
                return cast(T, replace(result, warnings=(*warnings,)))
            return result

        return self.store.change(as_the_caller)

    def confirmed(self, decide: Callable[[Change], T], confirm: bool, to: str) -> T:
        """Make a change that a person must confirm. A mistake in it is reported first."""
        permissions.require_person(self.actor, to, needs_confirm=True)
        if confirm is not True:
            self.store.dry_run(decide)
            permissions.require_confirmation(self.actor, confirm, to)
        return self.change(decide)

    def actor_in(self, state: State) -> Actor:
        """Return the caller. An agent's assistant and room come from its session and its run."""
        actor = self._placed_actor(state)
        if self.only_for and reach_of(state, actor).own != assistant_filter(state, self.only_for):
            what = f"run {actor.run_id!r}" if actor.run_id else f"session {actor.session_id!r}"
            raise NotFound(f"{self.only_for!r} has no {what}")
        return actor

    def _placed_actor(self, state: State) -> Actor:
        actor = self.actor
        if actor.kind == "person":
            return actor
        if actor.run_id == DECIDER_RUN:
            return replace(actor, room=UNKNOWN_ROOM)
        if actor.run_id == UNKNOWN_RUN:
            return replace(actor, room=permissions.assumed_room(state, actor))
        if in_session := bool(actor.session_id and not actor.run_id):
            in_pane = bool(self.variable("PACTIVE_PANE"))
            actor = permissions.in_session(state, actor, in_pane)
            if not (in_pane or actor.session_id in state.sessions):
                return replace(actor, room=permissions.assumed_room(state, actor))
        trigger = self._trigger_of(state, actor.run_id) if actor.run_id else None
        if trigger is None:
            return actor
        own = actor.assistant if in_session else trigger.assistant_id
        return replace(actor, assistant=own, room=state.current_room(trigger.room))

    def reach(self, state: State) -> Reach:
        """Return what the caller may see of the assistants."""
        return reach_of(state, self.actor_in(state))

    def reach_within(self, state: State, assistant: AssistantRef | None) -> Reach:
        """Return the reach of a call that names an assistant, to which no other then exists."""
        reach = self.reach(state)
        if assistant is None:
            return reach
        return Reach("own", readable_filter(state, id_of(assistant), reach))

    def references(self, state: State) -> "References":
        from pactive_core.ledger.index.references import References

        return References(state, self.store.history, self.actor_in(state), self.reach(state))

    def task_ref(self, state: State, task: TaskRef, assistant: AssistantRef | None = None) -> str:
        """Return a task's id or exact name, given either or a short form.

        With `assistant` it returns an id, and any other assistant's task is as if there were none.
        """
        ref = id_of(task)
        if assistant is not None:
            own = self.reach_within(state, assistant)
            ref = replace(self.references(state), reach=own).task(ref)
            return self.store.history.task_ids(state, ref, own.own, own)[0]
        return self.references(state).task(ref) if may_be_short(name_key(ref)) else ref

    def task_to_change(
        self, state: State, task: TaskRef, assistant: AssistantRef | None = None
    ) -> str:
        """Return what `task_ref` does. In a session, only its id finds another project's task."""
        ref, actor = self.task_ref(state, task, assistant), self.actor_in(state)
        if (session := projects.session_of(state, actor)) is None:
            return ref
        reach, typed = self.reach(state), name_key(id_of(task))
        if live := find_task(state, ref, actor.assistant, reach):
            projects.require_here(session, live.id, None if typed == live.id else live.spec.origin)
        elif (ended := self.store.history.last_definition(ref, reach)) and typed != ended.task_id:
            projects.require_here(session, ended.task_id, ended.task.origin)
        return ref

    def own_assistant(self, state: State) -> Assistant | None:
        """Return the caller's assistant, unless that does not exist yet."""
        return find_assistant(state, self.actor_in(state).assistant or self.usual_assistant)

    def run_id(self, state: State, run: RunRef, assistant: AssistantRef | None = None) -> str:
        """Return a run's id, given that, a short form or its task.

        With `assistant`, any other assistant's run is as if there were none.
        """
        ref = id_of(run)
        if assistant is not None:
            own = self.reach_within(state, assistant)
            ref = replace(self.references(state), reach=own).run(ref)
            return self.store.history.readable_run(ref, own)[0].run_id
        return ref if is_run_id(ref) else self.references(state).run(ref)

    def require_unconfined(self, to: str) -> None:
        """Raise if the caller is an agent that is confined to a room."""
        if self.actor.kind == "agent":
            with self.store.read() as (state, _):
                permissions.require_unconfined(self.actor_in(state), to)

    def assignee(self, change: Change, ref: str | None) -> str:
        """Return the id of the assistant that a change is for: `ref`, else the caller's own."""
        own = change.actor.assistant if change.actor else None
        found = assignee(change, (own or self.usual_assistant) if ref is None else ref)
        permissions.require_own_assistant(change, found.id)
        return found.id

    def assistant_id(self, state: State, ref: str | None) -> str:
        """Return the id of the assistant that a read is about: `ref`, else the caller's own."""
        actor = self.actor_in(state)
        wanted = (actor.assistant or self.usual_assistant) if ref is None else ref
        found = assistant_filter(state, wanted, reach_of(state, actor))
        assert found
        if found in state.assistants:
            permissions.require_own(state, actor, found)
        return found

    def chain_of(self, change: Change) -> Chain | None:
        """Count the caller's chain. It is read from the log, as the run may have closed."""
        if not (change.actor and (run_id := change.actor.run_id)):
            return None
        if run_id == UNKNOWN_RUN:
            # No run leads to these, so a day's worth of them is capped as one chain.
            chain_id = f"{self.assignee(change, None)}@{change.now:%Y-%m-%d}"
        else:
            trigger = self._trigger_of(change.state, run_id)
            chain_id = (trigger and trigger.chain_id) or run_id
        last = next(self.store.history.find(Event, chain_key(chain_id)), None)
        runs = last.chain_runs if isinstance(last, Scheduled | Triggered) else 1
        claim = run.claim if (run := change.state.runs.get(run_id)) else None
        claim = claim or self.store.history.last_step(Claimed, run_id)
        if claim is None:
            return Chain(chain_id, runs)
        first = self._trigger_of(change.state, chain_id)
        is_own_task = first and first.source == "task" and first.assistant_id == claim.assistant_id
        is_in_session = claim.session_id and claim.task_id and not outside(change.actor.room)
        return Chain(
            chain_id,
            runs,
            claim.settings.limits,
            person_asked=bool(is_own_task and is_in_session),
            after_check_in=bool(first and first.source == "idle"),
            metadata=self._metadata_of(change, claim),
        )

    def _metadata_of(self, change: Change, claim: Claimed) -> str | None:
        """Return the metadata of a run's task, unless the run may not be the caller's."""
        if not (claim.task_id and change.actor and change.actor.assistant == claim.assistant_id):
            return None
        if task := change.state.tasks.get(claim.task_id):
            return task.spec.metadata
        ended = self.store.history.last_definition(claim.task_id)
        return ended.task.metadata if ended else None

    def _trigger_of(self, state: State, run_id: str) -> Triggered | None:
        if run := state.runs.get(run_id):
            return run.trigger
        if run_id in (UNKNOWN_RUN, DECIDER_RUN):
            return None
        return self.store.history.last_step(Triggered, run_id)


class Api:
    """A group of the library's calls, such as `Pactive.tasks`. Their arguments are checked."""

    def __init_subclass__(cls) -> None:
        checks_arguments(cls)

    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store


def actor_of_process(storage: Storage | None = None) -> Actor:
    """Return a person, unless our runner, a launcher or a plugin set an agent's variables."""
    run_id = variable_for(storage, "PACTIVE_RUN_ID")
    session_id = variable_for(storage, "PACTIVE_SESSION_ID")
    if session_id and session_id.startswith("$"):
        # A host with many sessions in one process names the variable that it sets for each.
        session_id = os.environ.get(session_id[1:]) or session_id
    if run_id or session_id:
        assistant = variable_for(storage, "PACTIVE_ASSISTANT") or DEFAULT_ASSISTANT
        return Actor("agent", assistant, run_id, session_id)
    return PERSON


def variables(store: Store, **values: str) -> dict[str, str]:
    """Return the variables that tell a command what it is for: `run_id` is `PACTIVE_RUN_ID`."""
    named = {f"PACTIVE_{name.upper()}": value for name, value in values.items()}
    roots = dict.fromkeys(("PACTIVE_STATE_DIR", "PACTIVE_PARENT_STATE_DIR"), store.root.path)
    return roots | ancestors_for(store.root.path) | named
