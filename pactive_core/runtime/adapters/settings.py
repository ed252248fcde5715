"""Gives a binding its settings, and finds the settings that a target cannot apply."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from pactive_core.model.events.assistants import Binding
from pactive_core.runtime.context import Context


def with_given_settings(context: Context, binding: Binding, given: Mapping[str, Any]) -> Binding:
    """Return the binding with these settings. Its set-up command runs as its own command does."""
    from pactive_core.model.tasks.options import BINDING_SETTINGS, with_settings
    from pactive_core.runtime.process import stored_command

    if unknown := given.keys() - {option.name for option in BINDING_SETTINGS}:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    mask = context.store.secrets.mask()
    if (setup := given.get("setup")) is not None:
        like = binding.command or stored_command.store(setup, None, None)
        given = {**given, "setup": stored_command.with_words(like, setup, mask)}
    return replace(binding, settings=with_settings(binding.settings, given, mask))
