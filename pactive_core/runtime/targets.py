"""Finds adapters through their entry points, and asks them whether they are ready."""

import os
import sys
from importlib import import_module
from typing import get_args

import msgspec

from pactive_core.errors import InvalidValue
from pactive_core.ledger import cache
from pactive_core.ledger.root import Root
from pactive_core.model.guards import Hold
from pactive_core.model.receipts import storable
from pactive_core.model.round import Readiness
from pactive_core.model.slices.assistants import Binding
from pactive_core.model.slices.runs import Custody
from pactive_core.model.text import did_you_mean
from pactive_core.runtime.context import Context
from pactive_core.runtime.target import Target

ENTRY_POINT_GROUP = "pactive.targets"

FAULTS = (Exception, SystemExit)
"""What an adapter's code may raise. It is recorded, and touches only that adapter's runs."""


def adapter_named(context: Context, name: str, *, remember: bool = False) -> Target:
    if name not in context.adapters:
        installed = _entry_points(context.store.root, name, remember)
        if name not in installed:
            known = [*context.adapters, *installed]
            raise InvalidValue(
                f"no adapter {name!r} is installed, or was given to this Pactive",
                did_you_mean(name, known) or f"There are: {', '.join(known)}.",
            )
        module, attribute = installed[name]
        try:
            context.adapters.setdefault(name, getattr(import_module(module), attribute)())
        except FAULTS as error:
            raise InvalidValue(
                f"the adapter {name!r} cannot be loaded: {described(error)}",
                f"Reinstall the package that holds {module}.",
            ) from error
    return context.adapters[name]


def ask(context: Context, binding: Binding, *, remember: bool = False) -> Readiness:
    try:
        target = adapter_named(context, binding.adapter, remember=remember)
        # Both go into the ledger, which could not be read back with a value of another type.
        if target.custody not in get_args(Custody):
            raise InvalidValue(f"its adapter's custody {target.custody!r} is not known")
        if not_ready := target.ready(binding):
            hold = Hold(storable(not_ready.reason), None, storable(not_ready.detail))
            return Readiness(binding, target.custody, hold)
        return Readiness(binding, target.custody, None)
    except FAULTS as error:
        return unreachable(binding, described(error))


def unreachable(binding: Binding, detail: str) -> Readiness:
    return Readiness(binding, "process", Hold("unreachable", None, detail))


def described(error: BaseException) -> str:
    text = str(error) if isinstance(error, InvalidValue) else f"{type(error).__name__}: {error}"
    return storable(text)


def _entry_points(root: Root, wanted: str, remember: bool) -> dict[str, tuple[str, str]]:
    """Scanning takes a quarter of a tick, so its result is kept until a package comes or goes."""
    folders = str([(path, os.stat(path).st_mtime_ns) for path in sys.path if os.path.isdir(path)])
    if kept := cache.load(root, "adapters", folders):
        installed = msgspec.json.decode(kept, type=dict[str, tuple[str, str]])
        if wanted in installed:
            return installed
    from importlib.metadata import entry_points

    installed = {e.name: (e.module, e.attr) for e in entry_points(group=ENTRY_POINT_GROUP)}
    if remember:
        cache.save(root, "adapters", msgspec.json.encode(installed), folders)
    return installed
