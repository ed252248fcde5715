"""`Pactive.assistants`: adds, binds, switches and removes assistants."""

import builtins
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from msgspec.structs import replace

from pactive_core import audience
from pactive_core.errors import WrongState
from pactive_core.model import assistants
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant, Binding, ConfigValue
from pactive_core.model.explain.summaries import assistant_views, name_only
from pactive_core.model.explain.views import AssistantView
from pactive_core.model.explain.warnings import about_budget, about_disabling, about_pane
from pactive_core.model.literals import ConfigKey
from pactive_core.model.lookup import assistant_named, find_assistant
from pactive_core.model.state import State
from pactive_core.model.tasks import pause
from pactive_core.model.text.limits import first_few, name_key
from pactive_core.runtime.api.arguments import (
    AssistantRef,
    Command,
    Path,
    SettingOptions,
    id_of,
    require_exact,
)
from pactive_core.runtime.context import Api

if TYPE_CHECKING:
    from pactive_core.model.time.when import When

_Decision = Callable[[Change], Assistant]
_Warnings = Callable[[State, Assistant], Iterable[str]]


class Traits(TypedDict, total=False):
    """The keywords of `assistants.edit`."""

    title: str | None
    role: str | None
    scope: str | None
    metadata: Mapping[str, Any] | None


class Assistants(Api):
    """Manages assistants. An `assistant` argument is a name, an id or an `AssistantView`."""

    def add(
        self,
        name: str,
        *,
        title: str | None = None,
        role: str | None = None,
        scope: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        config: Mapping[ConfigKey, ConfigValue] | Mapping[str, object] | None = None,
        enabled: bool = False,
        exist_ok: bool = False,
        confirm: bool = False,
    ) -> AssistantView:
        """Add an assistant with no target, and with its own values of the keys in `config`.

        With `exist_ok`, one of that name is returned as it is. It only gets the keys that it has no
        value for, so that a crash in the middle of this call leaves nobody without their limits.
        """
        require_exact(name, "name")
        traits = title, role, _resolved(scope), metadata

        def decide(change: Change) -> Assistant:
            state = change.state
            if exist_ok and (found := state.assistant_ids.get(name_key(name))):
                assistants.checked_traits(change, *traits)
                assistants.fill_config(change, state.assistants[found], config or {})
                return state.assistants[found]
            added = assistants.add(change, name, *traits)
            assistants.fill_config(change, added, config or {})
            return assistants.switch(change, added.id, enabled)

        return self._context.confirmed(_shown(decide), confirm, "add an assistant")

    def edit(
        self, assistant: AssistantRef, *, confirm: bool = False, **traits: Unpack[Traits]
    ) -> AssistantView:
        """Change what describes an assistant. What is not given stays, and None clears it."""
        if unknown := traits.keys() - Traits.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        if "scope" in traits:
            traits["scope"] = _resolved(traits["scope"])
        decide = _shown(lambda change: assistants.describe(change, id_of(assistant), traits))
        return self._context.confirmed(decide, confirm, "edit an assistant")

    def enable(self, assistant: AssistantRef, *, confirm: bool = False) -> AssistantView:
        """Let an assistant run prompts that no person asked for, such as its own follow-ups."""
        decide = _shown(lambda change: assistants.switch(change, id_of(assistant), True))
        return self._context.confirmed(decide, confirm, "enable an assistant")

    def disable(self, assistant: AssistantRef, *, confirm: bool = False) -> AssistantView:
        """Let an assistant run only the tasks that a person asked for. `pause` stops those too."""
        decide = _shown(lambda c: assistants.switch(c, id_of(assistant), False), about_disabling)
        return self._context.confirmed(decide, confirm, "disable an assistant")

    def rename(self, assistant: AssistantRef, name: str, *, confirm: bool = False) -> AssistantView:
        decide = _shown(lambda change: assistants.rename(change, id_of(assistant), name))
        return self._context.confirmed(decide, confirm, "rename an assistant")

    def remove(self, assistant: AssistantRef, *, confirm: bool = False) -> AssistantView:
        """Remove an assistant and cancel its tasks. Return it as it was; its history is kept."""
        assistant = id_of(assistant)

        def decide(change: Change) -> AssistantView:
            before = _shown(lambda c: assistant_named(c.state, assistant), _about_removal)(change)
            assistants.remove(change, assistant)
            return before

        return self._context.confirmed(decide, confirm, "remove an assistant")

    def bind(
        self,
        assistant: AssistantRef,
        *,
        command: Command | None = None,
        cwd: Path | None = None,
        env_file: Path | None = None,
        adapter: str = "command",
        options: Mapping[str, Any] | None = None,
        host: str | None = None,
        acp: Command | None = None,
        args: Sequence[str] = (),
        continue_: bool = False,
        confirm: bool = False,
        **settings: Unpack[SettingOptions],
    ) -> AssistantView:
        """Set an assistant's target: a `command`, a `host`, an `acp` agent, or another `adapter`.

        A host is started headless with `args`, and with `continue_` keeps one conversation.
        An adapter's `options` must fit in JSON. The `settings` hold where a task has none, and
        stay from the last binding unless they are given; None clears one.
        """
        from pactive_core.runtime import passfile
        from pactive_core.runtime.adapters import targets
        from pactive_core.runtime.adapters.settings import (
            parts_lost,
            tasks_held,
            with_settings_kept,
        )
        from pactive_core.runtime.process import stored_command
        from pactive_core.runtime.worktrees.planning import base_warnings

        permissions.require_person(self._context.actor, "bind a target", needs_confirm=True)
        binding = targets.make_binding(
            self._context, command, cwd, env_file, adapter, options, host, acp, args, continue_
        )
        with self._store.read() as (state, _):
            found = find_assistant(state, id_of(assistant))
            old = found.target if found else None
        binding = with_settings_kept(self._context, binding, old, settings)
        warnings = [*parts_lost(old, binding)]
        if stored := binding.command:
            warnings += stored_command.differences(stored)
            warnings += passfile.warnings(self._store.storage)
            warnings += base_warnings(stored, stored.cwd, binding.settings.base)
        warnings += targets.adapter_named(self._context, binding.adapter).warnings(binding)

        def about(state: State, bound: Assistant) -> Iterable[str]:
            return *about_budget(state, bound), *tasks_held(self._context, state, bound.id)

        decide = _shown(lambda c: assistants.bind(c, id_of(assistant), binding), about)
        bound = self._context.confirmed(decide, confirm, "bind a target")
        if audience.is_command_line:  # A daemon has the same packages, and is spared the scan.
            targets.remember_adapter(self._context, binding.adapter)
        if wait := targets.ask(self._context, binding).wait_reason:
            warnings.append(f"its runs will wait, since the target is not ready: {wait.detail}")
        return replace(bound, warnings=(*bound.warnings, *warnings))

    def set_target(
        self, assistant: AssistantRef, target: Binding, *, confirm: bool = False
    ) -> AssistantView:
        """Set a binding that a program has made itself, as the fleet does.

        Another adapter's target is never replaced.
        """
        assistant = id_of(assistant)

        def bind(change: Change) -> Assistant:
            old = assistant_named(change.state, assistant).target
            if old and old.adapter != target.adapter:
                raise WrongState(f"it was given a {old.adapter} target meanwhile")
            return assistants.bind(change, assistant, target)

        return self._context.confirmed(_shown(bind), confirm, "bind a target")

    def unbind(self, assistant: AssistantRef, *, confirm: bool = False) -> AssistantView:
        """Remove an assistant's target, so that its runs wait in the outbox."""

        def decide(change: Change) -> AssistantView:
            bound = assistants.assignee(change, id_of(assistant))
            warnings = tuple(about_pane(change.state, bound))
            unbound = _shown(lambda change: assistants.bind(change, bound.id, None))(change)
            return replace(unbound, warnings=warnings)

        return self._context.confirmed(decide, confirm, "unbind a target")

    def pause(self, assistant: AssistantRef, *, until: "When | None" = None) -> AssistantView:
        """Pause all of an assistant's work, for good or `until` a time."""
        return self._pause_or_resume(partial(pause.pause, until=until), id_of(assistant))

    def resume(self, assistant: AssistantRef) -> AssistantView:
        """Lift a pause and any cooldown. With no pause, close its sessions on absent machines."""
        from pactive_core.runtime import machines

        view = self._pause_or_resume(partial(machines.resume, self._store), id_of(assistant))
        return replace(view, warnings=machines.sessions_left(self._store, view.id))

    def list(self) -> builtins.list[AssistantView]:
        with self._store.read() as (state, now):
            return self._seen_by_caller(assistant_views(state, [*state.assistants.values()], now))

    def get(self, assistant: AssistantRef) -> AssistantView:
        with self._store.read() as (state, now):
            found = assistant_named(state, id_of(assistant), self._context.reach(state))
            return self._seen_by_caller(assistant_views(state, [found], now))[0]

    def _seen_by_caller(self, views: builtins.list[AssistantView]) -> builtins.list[AssistantView]:
        """Hide from an agent the stored commands, and the assistants out of its reach."""
        if self._context.actor.kind == "person":
            return views
        self._context.require_unconfined("see assistants")
        with self._store.read() as (state, _):
            reach = self._context.reach(state)
        return [
            replace(view, target=view.target and Binding(view.target.adapter))
            if reach.reads(view.id)
            else name_only(view)
            for view in views
            if reach.knows(view.id)
        ]

    def _pause_or_resume(self, step: Callable[[Change, str], object], ref: str) -> AssistantView:
        def decide(change: Change) -> Assistant:
            assistant = assistants.assignee(change, ref)
            step(change, assistant.id)
            return assistant

        return self._seen_by_caller([self._context.change(_shown(decide))])[0]


def _resolved(scope: str | None) -> str | None:
    is_path = scope and not scope.startswith("*")
    return os.path.realpath(os.path.expanduser(scope)) if scope and is_path else scope


def _about_removal(state: State, assistant: Assistant) -> Iterable[str]:
    """Yield what goes with an assistant, besides its tasks."""
    yield from about_pane(state, assistant)
    waiting = (run for run in state.runs_of(assistant.id) if run.phase == "waiting")
    if messages := [run.id for run in waiting if run.heard or run.trigger.sender]:
        yield f"its waiting messages are cancelled: {first_few(messages, 10)}"
    for source in state.source_policies.values():
        if source.assistant_id == assistant.id:
            yield f"the source {source.name} is now unbound, so it takes and posts nothing"


def _shown(decide: _Decision, about: _Warnings | None = None) -> Callable[[Change], AssistantView]:
    """Wrap a decision so that it returns its assistant's view, with the warnings of `about`."""

    def decide_and_show(change: Change) -> AssistantView:
        assistant = decide(change)
        [view] = assistant_views(change.state, [assistant], change.now)
        return replace(view, warnings=tuple(about(change.state, assistant))) if about else view

    return decide_and_show
