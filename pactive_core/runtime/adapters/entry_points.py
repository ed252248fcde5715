"""Loads targets and hosts by their entry points, so any package can add one."""

import os
import sys
from importlib import import_module
from typing import Any

from pactive_core.ledger import cache
from pactive_core.ledger.root import Root


def load(root: Root, group: str, name: str, *, remember: bool = False) -> Any:
    """Return what the entry point names, or None."""
    if (path := find(root, group, name, remember=remember)) is None:
        return None
    module, _, attribute = path.partition(":")
    return getattr(import_module(module), attribute)


def find(root: Root, group: str, name: str, *, remember: bool = False) -> str | None:
    """Return the entry point's `module:attribute`, or None.

    A scan takes a quarter of a tick, and 3 MiB of a daemon. `remember` keeps its result until a
    package comes or goes.
    """
    folders = str([(path, os.stat(path).st_mtime_ns) for path in sys.path if os.path.isdir(path)])
    kept = str(cache.load(root, group, folders) or b"", "utf-8")
    installed = dict(line.rsplit("=", 1) for line in kept.splitlines())
    if name not in installed:
        installed = _scan(group)
        if remember and name in installed and os.path.isdir(root.path):
            lines = "\n".join(f"{key}={value}" for key, value in installed.items())
            cache.save(root, group, lines.encode(), folders)
    return installed.get(name)


def names(group: str) -> list[str]:
    return sorted(_scan(group))


def _scan(group: str) -> dict[str, str]:
    from importlib.metadata import entry_points

    return {entry.name: f"{entry.module}:{entry.attr}" for entry in entry_points(group=group)}
