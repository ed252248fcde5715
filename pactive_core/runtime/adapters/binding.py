"""Makes a binding from what a person gave, in a command or in a file."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from pactive_core.errors import InvalidValue
from pactive_core.model.events.assistants import Binding
from pactive_core.runtime.adapters import targets
from pactive_core.runtime.context import Context
from pactive_core.runtime.process import stored_command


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
    if sum(given is not None for given in (command, host, acp)) > 1:
        raise InvalidValue("give only one of --command, --host and --acp")
    adapter, command = ("acp", acp) if acp is not None else (host or adapter, command)
    target = targets.adapter_named(context, adapter)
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
            "a command is needed", "Give a --command, or a host, as in --host claude."
        )
    stored, secrets = None, context.store.secrets
    if command is not None:
        stored = stored_command.store(command, cwd, env_file, target.home_variables, secrets)
    options = _as_json(options)
    stored_command.refuse_secret_options(options, secrets)
    return Binding(adapter, stored, options, bool(target.reports_usage), bool(target.reports_cost))


def _as_json(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options as they will read back from the ledger."""
    try:
        return msgspec.json.decode(msgspec.json.encode(dict(options)), type=dict[str, Any])
    except (TypeError, ValueError) as error:
        raise InvalidValue(f"an adapter's options must fit in JSON: {error}") from None
