"""Checks for the optional SDKs."""

import re
import sys
from importlib.util import find_spec

from pactive_core.adapter import shell_word


def lack_of(extra: str, *modules: str) -> str | None:
    """Return one line that says what to install, if one of the extra's modules is missing.

    By default an extra has one module, of its own name.
    """
    if all(map(find_spec, modules or (extra,))):
        return None
    from importlib.metadata import requires  # It is slow to import, and usually nothing lacks.

    listed = (line.partition(";") for line in requires("pactive") or ())
    needed = (what.strip() for what, _, when in listed if re.search(f"['\"]{extra}['\"]", when))
    install = " ".join(map(shell_word, (sys.executable, "-m", "pip", "install", *needed)))
    return f"the extra pactive[{extra}] is not installed; add it with: {install}"
