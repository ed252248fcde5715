"""Checks for the optional SDKs."""

import sys
from importlib.util import find_spec

from pactive_core.adapter import shell_word

# Each extra has the name of its module.
_REQUIREMENTS = {"acp": "agent-client-protocol>=1.2,<2"}


def lack_of(extra: str) -> str | None:
    """Return one line that says what to install, if it is missing."""
    if find_spec(extra):
        return None
    install = f"{shell_word(sys.executable)} -m pip install '{_REQUIREMENTS[extra]}'"
    return f"the extra pactive[{extra}] is not installed; add it with: {install}"
