"""Tells whether the variables that make a process an agent speak of a given state root.

They speak of the agent's own, so it has a person's rights over a scratch root, as in its tests.
"""

import os
from typing import TYPE_CHECKING

from pactive_core.ledger.root import Root, default_path

if TYPE_CHECKING:
    from pactive_core.ledger.storage import Storage

OWN_ROOT = "PACTIVE_AGENT_STATE_DIR"
"""Names a session's state root, which the agent's changes to `PACTIVE_STATE_DIR` leave alone."""
_DEFAULT = "default"


def own_root() -> dict[str, str]:
    """Return the variable for a session that starts on this process's state root."""
    return {OWN_ROOT: Root().path if os.environ.get("PACTIVE_STATE_DIR") else _DEFAULT}


def _is_agent() -> bool:
    return bool(os.environ.get("PACTIVE_RUN_ID") or os.environ.get("PACTIVE_SESSION_ID"))


def variable_for(storage: "Storage | None", name: str) -> str | None:
    """Return such a variable's value, unless the storage is an agent's scratch root."""
    value = os.environ.get(name) or None
    return None if value and storage and _is_agent() and not _may_be_own(storage) else value


def _may_be_own(storage: "Storage") -> bool:
    """In doubt a root is the agent's own. The person's default root is never a scratch root."""
    named = [*filter(None, map(os.environ.get, (OWN_ROOT, "PACTIVE_PARENT_STATE_DIR")))]
    roots = [Root(each) for each in (*(named or [""]), default_path()) if each != _DEFAULT]
    if storage.database:
        # One database has many URLs, so only an agent that has none can be given another.
        return bool(os.environ.get("PACTIVE_DATABASE_URL") or any(r.database() for r in roots))
    given = storage.root
    return any(_is_same(r.path, given.path) or _is_same(r.ledger, given.ledger) for r in roots)


def _is_same(one: str, other: str) -> bool:
    """Compare files, since a link, a mount or a name in another case may lead to the same one."""
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
