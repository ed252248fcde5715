"""Tells a host that a person started from one that an agent started.

The launcher sets PACTIVE_SESSION_ID to the host's name, so that the model's commands are an
agent's even if the plugin fails to load. That value must not cost the person their rights.
"""

import os

from pactive_adapters.hooks.variants import Variant

_VARIABLE = "PACTIVE_SESSION_ID"


def launch_variables(variant: Variant) -> dict[str, str]:
    """Return what marks an agent's launch, since the launcher replaces the agent's own id."""
    return {_VARIABLE: f"{variant.name}-of-an-agent"} if os.environ.get(_VARIABLE) else {}


def take_those_of_the_host(variant: Variant) -> None:
    """Give a process that the mod has started the rights of whoever started the host."""
    # The host sets this for what its tools and hooks start, but not for what a mod starts.
    if variant.variable("CODE_CHILD_SESSION"):
        os.environ[_VARIABLE] = os.environ.get(_VARIABLE) or variant.name
    elif os.environ.get(_VARIABLE) == variant.name:
        del os.environ[_VARIABLE]
