"""Gives a binding its settings, and finds the settings that a target cannot apply."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Run
from pactive_core.model.events.settings import NO_SETTINGS, RunSettings
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs.destination import destination_of
from pactive_core.model.runs.settings import flags_in
from pactive_core.model.state import State
from pactive_core.runtime.adapters import targets
from pactive_core.runtime.adapters.abilities import obstacle
from pactive_core.runtime.context import Context


def with_given_settings(context: Context, binding: Binding, given: Mapping[str, Any]) -> Binding:
    """Return the binding with these settings, if its target can apply them."""
    binding = _with_settings(context, binding, given)
    require_applicable(context, binding, NO_SETTINGS)
    return binding


def _with_settings(context: Context, binding: Binding, given: Mapping[str, Any]) -> Binding:
    """Return the binding with these settings. Its set-up command runs as its own command does."""
    from pactive_core.model.tasks.option_values import with_settings
    from pactive_core.model.tasks.options import BINDING_SETTINGS
    from pactive_core.runtime.process import stored_command

    if unknown := given.keys() - {option.name for option in BINDING_SETTINGS}:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    mask = context.store.secrets.mask()
    if (setup := given.get("setup")) is not None:
        like = binding.command or stored_command.store(setup, None, None)
        given = {**given, "setup": stored_command.with_words(like, setup, mask)}
    return replace(binding, settings=with_settings(binding.settings, given, mask))


def with_settings_kept(
    context: Context, binding: Binding, old: Binding | None, given: Mapping[str, Any]
) -> Binding:
    """Return the binding with the settings of the one that it replaces, and then those given.

    A model's name means something only to its own host, so that stays behind.
    """
    kept = old.settings if old else NO_SETTINGS
    if old and old.adapter != binding.adapter:
        kept = replace(kept, model=None)
    if kept.setup:
        given = {"setup": kept.setup.argv, **given}
    binding = _with_settings(context, replace(binding, settings=kept), given)
    try:
        require_applicable(context, binding, NO_SETTINGS)
    except InvalidValue as error:
        if not (flags := flags_in(kept)):
            raise
        hint = f"It keeps {', '.join(flags)} from its last binding. The value none clears one."
        raise InvalidValue(error.cause, hint) from None
    return binding


def parts_lost(old: Binding | None, new: Binding) -> Iterator[str]:
    """Yield a warning for what the old binding had, and the new one lacks unasked."""
    if old and old.settings.model and old.adapter != new.adapter and not new.settings.model:
        yield f"it no longer has --model {old.settings.model}, which was for {old.adapter}"
    env_file = old.command.env_file if old and old.command else None
    if env_file and not (new.command and new.command.env_file):
        yield f"it no longer has --env-file {env_file}"


def require_applicable(context: Context, binding: Binding, own: RunSettings) -> None:
    """Raise if the target cannot apply these settings, or those of the binding under them."""
    if own.over(binding.settings) == NO_SETTINGS:
        return
    if why := obstacle(targets.adapter_named(context, binding.adapter), binding, own):
        is_person = context.actor.kind == "person"  # A conflict quotes the stored command.
        raise InvalidValue(why if is_person else "its target cannot keep to this turn's limits")


def require_applicable_to(context: Context, state: State, work: Run | Task) -> None:
    """Raise if a task or a run has settings that the target to which it would go cannot apply."""
    own = state.own_settings(work)
    binding = destination_of(state, work) if own != NO_SETTINGS else None
    # Another machine's target is asked there, before each run.
    if isinstance(binding, Binding) and state.machines.is_ours(binding):
        require_applicable(context, binding, own)


def check_task(context: Context, state: State, task: Task, given: Mapping[str, Any]) -> list[str]:
    """Check that a task's target can apply its settings. Raise if any was `given`, else warn."""
    from pactive_core.model.tasks.options import SETTINGS

    try:
        require_applicable_to(context, state, task)
    except InvalidValue as error:
        if any(given.get(option.name) for option in SETTINGS):
            raise
        return [f"the task {task.spec.name or task.id} will wait, since {error.cause}"]
    return []


def tasks_held(context: Context, state: State, assistant_id: str) -> Iterator[str]:
    """Yield a warning for each task whose settings the assistant's target cannot apply."""
    for task in state.tasks_of(assistant_id):
        yield from check_task(context, state, task, {})
