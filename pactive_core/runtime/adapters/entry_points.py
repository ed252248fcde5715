"""Loads targets and hosts by their entry points, so any package can add one."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from pactive_core.ledger import cache
from pactive_core.ledger.root import Root


def load(root: Root, group: str, name: str, *, remember: bool = False) -> Any:
    """Return what the entry point names, or None.

    Scanning opens a file of each package, so its result is kept until a package comes or goes.
    """
    folders = str([(path, os.stat(path).st_mtime_ns) for path in sys.path if os.path.isdir(path)])
    kept = str(cache.load(root, group, folders) or b"", "utf-8")
    installed = dict(line.rsplit("=", 1) for line in kept.splitlines())
    if name not in installed:
        installed = _scan(group)
        if remember and name in installed and os.path.isdir(root.path):
            lines = "\n".join(f"{key}={value}" for key, value in installed.items())
            cache.save(root, group, lines.encode(), folders)
    if name not in installed:
        return None
    module, _, attribute = installed[name].partition(":")
    return getattr(import_module(module), attribute)


def names(group: str) -> list[str]:
    return sorted(_scan(group))


def _scan(group: str) -> dict[str, str]:
    """Read the `entry_points.txt` of each installed package. The first on `sys.path` wins.

    `importlib.metadata` does the same, but would add 3 MiB to a daemon or a bridge for good.
    """
    if any(os.path.isfile(path) or str(path).endswith(".egg") for path in sys.path):
        from importlib.metadata import entry_points  # It also reads archives and eggs.

        return {each.name: f"{each.module}:{each.attr}" for each in entry_points(group=group)}
    from glob import escape, glob

    found: dict[str, str] = {}
    for folder in sys.path:
        for path in sorted(glob(os.path.join(escape(folder), "*-info", "entry_points.txt"))):
            found = dict(_entries(path, group)) | found
    return found


def _entries(path: str, group: str) -> Iterator[tuple[str, str]]:
    """Yield each name in the group's section, and its `module:attribute` without any extras."""
    is_in_group = False
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        for line in map(str.strip, file):
            if line.startswith("["):
                is_in_group = line == f"[{group}]"
            elif is_in_group and "=" in line and not line.startswith(("#", ";")):
                name, _, value = line.partition("=")
                yield name.strip(), "".join(value.partition("[")[0].split())
