"""Finds adapters through their entry points, and asks them whether they are ready."""

from typing import get_args

from pactive_core.errors import InvalidValue
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Custody
from pactive_core.model.runs.guards import WaitReason
from pactive_core.model.runs.receipts import storable
from pactive_core.model.scopes import Readiness
from pactive_core.model.text.limits import did_you_mean
from pactive_core.runtime.adapters import entry_points
from pactive_core.runtime.adapters.target import Target
from pactive_core.runtime.context import Context

ENTRY_POINT_GROUP = "pactive.targets"

FAULTS = (Exception, SystemExit)
"""What an adapter's code may raise. It is recorded, and touches only that adapter's runs."""


def adapter_named(context: Context, name: str, *, remember: bool = False) -> Target:
    """Return the target of that name, which is loaded once. `remember` caches its entry point."""
    if name not in context.adapters:
        try:
            kind = entry_points.load(context.store.root, ENTRY_POINT_GROUP, name, remember=remember)
            target = kind and kind()
        except FAULTS as error:
            raise InvalidValue(
                f"the adapter {name!r} cannot be loaded: {described(error)}",
                "Reinstall the package that holds it.",
            ) from error
        if kind is None:
            known = [*context.adapters, *entry_points.names(ENTRY_POINT_GROUP)]
            raise InvalidValue(
                f"no adapter {name!r} is installed, or was given to this Pactive",
                did_you_mean(name, known) or f"There are: {', '.join(known)}.",
            )
        context.adapters.setdefault(name, target)
    return context.adapters[name]


def in_pane(context: Context, binding: Binding) -> bool:
    """Whether the binding's adapter declares `in_pane`. False if it cannot be loaded."""
    try:
        return bool(adapter_named(context, binding.adapter).in_pane)
    except InvalidValue:
        return False


def ask(context: Context, binding: Binding, *, remember: bool = False) -> Readiness:
    """Ask a target whether it is ready. An adapter that raises is unreachable."""
    try:
        target = adapter_named(context, binding.adapter, remember=remember)
        # Both go into the ledger, which could not be read back with a value of another type.
        if target.custody not in get_args(Custody):
            raise InvalidValue(f"its adapter's custody {target.custody!r} is not known")
        if not_ready := target.ready(binding):
            wait = WaitReason(storable(not_ready.reason), None, storable(not_ready.detail))
            return Readiness(binding, target.custody, wait, not_ready.patience)
        return Readiness(binding, target.custody, None)
    except FAULTS as error:
        return unreachable(binding, described(error))


def unreachable(binding: Binding, detail: str) -> Readiness:
    return Readiness(binding, "process", WaitReason("unreachable", None, detail))


def described(error: BaseException) -> str:
    text = str(error) if isinstance(error, InvalidValue) else f"{type(error).__name__}: {error}"
    return storable(text)
