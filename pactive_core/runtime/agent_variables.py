"""Works out on which state roots a process counts as an agent.

`PACTIVE_RUN_ID` and `PACTIVE_SESSION_ID` apply only to the root that set them, so an agent has a
person's rights over a scratch root, as in its tests. What it starts there gets new variables, and
keeps the old ones in `ANCESTORS`.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from pactive_core.ledger.root import Root, default_path

if TYPE_CHECKING:
    from pactive_core.ledger.storage import Storage

OWN_ROOT = "PACTIVE_AGENT_STATE_DIR"
"""Names a session's state root, which the agent's changes to `PACTIVE_STATE_DIR` leave alone."""
ANCESTORS = "PACTIVE_ANCESTORS"
"""The variables of the agents on other roots that started this process: JSON, the nearest first."""

_DEFAULT = "default"
_ROOTS = OWN_ROOT, "PACTIVE_PARENT_STATE_DIR"
_IDS = "PACTIVE_RUN_ID", "PACTIVE_SESSION_ID"

_Variables = Mapping[str, str]


def own_root(path: str | None = None) -> dict[str, str]:
    """Return the variables for a session that starts on this state root, or on the process's."""
    if path is None and (named := os.environ.get("PACTIVE_STATE_DIR")):
        path = named if os.path.isabs(named) else Root().path  # A plugin compares the two as text.
    return {OWN_ROOT: path or _DEFAULT, **ancestors_for(path or default_path())}


def ancestors_for(path: str) -> dict[str, str]:
    """Return what keeps a child on this state root an agent wherever this process is one."""
    agents = _ancestors()
    if _is_agent(os.environ):
        roots = [root.path for root in _own_roots(os.environ)]
        if not all(_is_same(each, path) for each in roots):
            names = (*_IDS, "PACTIVE_ASSISTANT")
            own = {name: os.environ[name] for name in names if name in os.environ}
            agents.insert(0, own | dict(zip(_ROOTS, roots, strict=False)))
    if not agents:
        return {}
    import json

    return {ANCESTORS: json.dumps(agents)}


def variable_for(storage: "Storage | None", name: str) -> str | None:
    """Return an agent's variable, from the nearest agent that belongs to this storage."""
    if name not in os.environ and ANCESTORS not in os.environ:
        return None
    candidates = os.environ, *_ancestors()
    if not any(each.get(name) for each in candidates):
        return None
    agents = [*filter(_is_agent, candidates)]
    if storage is None or not agents:
        return os.environ.get(name) or None
    for agent in agents:
        if _is_among(storage, _own_roots(agent)):
            return agent.get(name) or None
    # A database has many URLs and local folders, so none can be told from the person's own.
    is_scratch = not (storage.database or _is_among(storage, [Root(default_path())]))
    return None if is_scratch else agents[-1].get(name) or None


def _ancestors() -> list[_Variables]:
    """Read `ANCESTORS`. A value that is not ours counts as none, as unsetting it would."""
    if text := os.environ.get(ANCESTORS):
        import json

        with suppress(ValueError, TypeError, AttributeError):
            return [{name: str(value) for name, value in each.items()} for each in json.loads(text)]
    return []


def _is_agent(variables: _Variables) -> bool:
    return any(map(variables.get, _IDS))


def _own_roots(agent: _Variables) -> list[Root]:
    """Return the roots that an agent's variables name, or else the one that `Pactive()` opens."""
    named = [*filter(None, map(agent.get, _ROOTS))] or [""]
    return [Root(default_path() if each == _DEFAULT else each) for each in named]


def _is_among(storage: "Storage", roots: list[Root]) -> bool:
    given = storage.root
    return any(_is_same(r.path, given.path) or _is_same(r.ledger, given.ledger) for r in roots)


def _is_same(one: str, other: str) -> bool:
    """Compare files, since a link, a mount or a name in another case may lead to the same one."""
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
