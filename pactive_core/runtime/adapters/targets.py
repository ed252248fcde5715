"""Finds a target's adapter, makes a binding to it, and asks it whether it is ready."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast, get_args

import msgspec

from pactive_core.errors import InvalidValue
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Custody
from pactive_core.model.events.settings import NO_SETTINGS, RunSettings, StoredCommand
from pactive_core.model.literals import Reason
from pactive_core.model.runs.destination import WaitReason
from pactive_core.model.runs.receipts import storable
from pactive_core.model.scopes import Readiness
from pactive_core.model.text.limits import did_you_mean
from pactive_core.runtime.adapters import entry_points
from pactive_core.runtime.adapters.abilities import settings_wait, waiting_settings
from pactive_core.runtime.adapters.logins import login_id
from pactive_core.runtime.adapters.target import AsyncTarget, Target
from pactive_core.runtime.context import Context

ENTRY_POINT_GROUP = "pactive.targets"

FAULTS = (Exception, SystemExit)
"""What an adapter's code may raise. It is recorded, and touches only that adapter's runs."""

_ASYNC_FLAGS = 0x80 | 0x200  # inspect.CO_COROUTINE and CO_ASYNC_GENERATOR; it is slow to import.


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
    if is_async(context.adapters[name]):
        raise InvalidValue(
            f"the adapter {name!r} is async, and has no event loop here",
            "Give it to an AsyncPactive, in `adapters=`.",
        )
    return context.adapters[name]


def remember_adapter(context: Context, name: str) -> None:
    """Cache the adapter's entry point, for the processes that will send to it."""
    entry_points.find(context.store.root, ENTRY_POINT_GROUP, name, remember=True)


def is_async(target: object, *methods: str) -> bool:
    """Whether one of these methods of a target, or by default of all three, needs an event loop."""
    found = (getattr(target, name, None) for name in methods or ("ready", "deliver", "poll"))
    flags = (each.__code__.co_flags for each in found if each and hasattr(each, "__code__"))
    return isinstance(target, AsyncTarget) or any(each & _ASYNC_FLAGS for each in flags)


def in_pane(context: Context, binding: Binding) -> bool:
    """Whether the binding's adapter declares `in_pane`. False if it cannot be loaded."""
    try:
        return bool(adapter_named(context, binding.adapter).in_pane)
    except InvalidValue:
        return False


def withholds_tools(context: Context, binding: Binding) -> bool:
    """Whether the binding's adapter can run a turn without tools. False if it cannot say."""
    try:
        return bool(adapter_named(context, binding.adapter).can_withhold_tools(binding))
    except FAULTS:
        return False


def ask(
    context: Context, binding: Binding, about: Iterable[RunSettings] = (), *, remember: bool = False
) -> Readiness:
    """Ask a target whether it is ready, and whether it can apply these runs' own settings.

    An adapter that raises is unreachable.
    """
    try:
        target = adapter_named(context, binding.adapter, remember=remember)
        # Both go into the ledger, which could not be read back with a value of another type.
        if target.custody not in get_args(Custody):
            raise InvalidValue(f"its adapter's custody {target.custody!r} is not known")
        login = login_id(context.store.root, target, binding, may_write=remember)
        obstacles = {s.key: settings_wait(target, binding, s) for s in (NO_SETTINGS, *about)}
        withholds = bool(target.can_withhold_tools(binding))
        answer = Readiness(binding, target.custody, None, None, login, obstacles, withholds)
        if not_ready := target.ready(binding):
            reason = cast(Reason, storable(not_ready.reason))
            wait = WaitReason(reason, None, storable(not_ready.detail))
            return msgspec.structs.replace(answer, wait_reason=wait, patience=not_ready.patience)
        return answer
    except FAULTS as error:
        return unreachable(binding, described(error))


def probe(context: Context, assistant_id: str, binding: Binding) -> Readiness:
    """Ask an assistant's target about the runs that wait for it."""
    with context.store.read() as (state, _):
        about = waiting_settings(state, assistant_id)
    return ask(context, binding, about, remember=True)


def login_of_host(context: Context, host: str, folder: str, variables: Mapping[str, str]) -> str:
    """Return the id of a live session's login, or nothing if no adapter can tell it."""
    binding = Binding(host, StoredCommand((host,), folder, dict(variables)))
    try:
        target = adapter_named(context, host, remember=True)
        return login_id(context.store.root, target, binding, may_write=True) or ""
    except FAULTS:
        return ""


def unreachable(binding: Binding, detail: str) -> Readiness:
    return Readiness(binding, "process", WaitReason("unreachable", None, detail))


def described(error: BaseException) -> str:
    text = str(error) if isinstance(error, InvalidValue) else f"{type(error).__name__}: {error}"
    return storable(text)


def make_binding(
    context: Context,
    command: str | Sequence[str] | None,
    cwd: str | os.PathLike[str] | None,
    env_file: str | os.PathLike[str] | None,
    adapter: str,
    options: Mapping[str, Any] | None,
    host: str | None,
    acp: str | Sequence[str] | None,
    args: Sequence[str],
    continue_: bool,
) -> Binding:
    """Make a binding. `host` and `acp` are short for the adapters of those names."""
    from pactive_core.runtime.process import stored_command  # A tick may not need it.

    if sum(given is not None for given in (command, host, acp)) > 1:
        raise InvalidValue("give only one of --command, --host and --acp")
    adapter, command = ("acp", acp) if acp is not None else (host or adapter, command)
    target = adapter_named(context, adapter)
    own = target.command(args)
    if args and own is None:
        raise InvalidValue(f"the {adapter} adapter takes no arguments after --")
    if continue_ and not target.continues:
        raise InvalidValue(f"the {adapter} adapter cannot --continue a conversation")
    if own and command is not None:
        raise InvalidValue(f"{adapter} starts its own program", "Give its arguments after --.")
    command = own or command
    options = {**(options or {}), **({"continue": True} if continue_ else {})}
    if command is None and (target.needs_command or cwd or env_file):
        raise InvalidValue(
            "a command is needed",
            "Give a --command, or a host, as in --host claude, also when you bind again.",
        )
    stored, secrets = None, context.store.secrets
    if command is not None:
        variables, here = target.home_variables, context.store.machine()
        stored = stored_command.store(command, cwd, env_file, variables, secrets, here)
    options = _as_json(options)
    stored_command.refuse_secret_options(options, secrets)
    return Binding(adapter, stored, options, bool(target.reports_usage), bool(target.reports_cost))


def _as_json(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options as they will read back from the ledger."""
    try:
        return msgspec.json.decode(msgspec.json.encode(dict(options)), type=dict[str, Any])
    except (TypeError, ValueError) as error:
        raise InvalidValue(f"an adapter's options must fit in JSON: {error}") from None
