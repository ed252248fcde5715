"""Tells a host that a person launched from one that an agent started.

A plugin gives its bridge the PACTIVE_SESSION_ID that the host inherited. The launcher always sets
that variable, so that the model's commands are an agent's even if the plugin fails to load.
"""

import os

_VARIABLE = "PACTIVE_SESSION_ID"
_MARK = "{host}-launched-by-a-person"


def launch_variables(host: str) -> dict[str, str]:
    """Return the variable that marks a person's launch. The plugin replaces it as it loads."""
    is_agent = os.environ.get(_VARIABLE) or os.environ.get("PACTIVE_RUN_ID")
    return {} if is_agent else {_VARIABLE: _MARK.format(host=host)}


def restore_launchers_rights(host: str) -> None:
    """Make this process a person's, if it has the mark of a person's launch of this very host."""
    if os.environ.get(_VARIABLE) == _MARK.format(host=host):
        del os.environ[_VARIABLE]
