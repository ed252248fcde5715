"""Finds a channel's adapter, checks a source's settings for it, and tries its login."""

import os
from collections.abc import Iterator, Mapping
from typing import cast

from pactive_core.errors import InvalidValue
from pactive_core.features.inbox.api.listener_health import ListenerHealth, health_of
from pactive_core.features.inbox.events import ChannelSpec, Source, sources_of
from pactive_core.ledger.known_secrets import env_entries
from pactive_core.model.explain.views import Finding
from pactive_core.model.text.limits import checked_text, command_line, did_you_mean, tidy
from pactive_core.runtime.adapters import entry_points
from pactive_core.runtime.adapters.channel import Channel, Refused
from pactive_core.runtime.adapters.targets import FAULTS, described
from pactive_core.runtime.context import Context
from pactive_core.runtime.process.stored_command import refuse_secret_options

ENTRY_POINT_GROUP = "pactive.channels"


def stored_channel(
    context: Context,
    adapter: str,
    env_file: str | os.PathLike[str] | None,
    options: Mapping[str, object] | None,
) -> ChannelSpec:
    """Return a channel's settings as they are stored, or raise if it could not start with them."""
    adapter = tidy(adapter).lower()
    kind = _adapter_named(context, adapter)
    if not env_file:
        lines = " and ".join(f"{name}=..." for name in kind.variables) or "its token"
        raise InvalidValue(f"--channel {adapter} needs an --env-file", f"Put {lines} in a file.")
    given = {name.strip(): str(value).strip() for name, value in (options or {}).items()}
    if unknown := given.keys() - set(kind.option_names):
        known = f"It has: {', '.join(kind.option_names)}."
        raise InvalidValue(f"the {adapter} channel has no option {min(unknown)!r}", known)
    path = checked_text(os.path.abspath(os.path.expanduser(env_file)), "env file")
    kept = {name: value for name, value in given.items() if value}
    spec = ChannelSpec(adapter, path, kept, kind.is_chat, context.store.machine())
    open_channel(context, spec)
    refuse_secret_options(spec.options, context.store.secrets)
    return spec


def open_channel(context: Context, spec: ChannelSpec) -> Channel:
    """Return a new, unconnected channel, with the env file as it is now."""
    kind = _adapter_named(context, spec.adapter)
    env = {each.name: each.value.strip() for each in env_entries(spec.env_file) if each.name}
    context.store.secrets.learn(env)
    if missing := [name for name in kind.variables if not env.get(name)]:
        raise InvalidValue(f"the env file {spec.env_file} does not set {' or '.join(missing)}")
    return kind(spec.options, env)


def fault_in_words(context: Context, error: BaseException) -> str:
    """Describe what a channel raised, without any secret."""
    return context.store.secrets.mask()(
        str(error) if isinstance(error, Refused) else described(error)
    )


def login_findings(context: Context) -> Iterator[Finding]:
    """Try each channel's login. The daemon's connection vouches for one, and is left alone."""
    with context.store.read() as (state, _):
        sources = sources_of(state).values() if context.actor.kind == "person" else ()
        ours = [
            (source, channel, health_of(context.store, state, source))
            for source in sources
            if (channel := source.spec.channel) and state.machines.is_ours(channel)
        ]
    return (_login_finding(context, *each) for each in ours)


def _login_finding(
    context: Context, source: Source, spec: ChannelSpec, health: ListenerHealth | None
) -> Finding:
    whose = f"the {spec.adapter} channel of {source.name}"
    if health and health.state == "running":
        return Finding("ok", "channel", f"{whose} is connected")
    try:
        account = context.store.secrets.mask()(open_channel(context, spec).log_in())
    except FAULTS as error:
        detail = f"{whose} cannot log in: {fault_in_words(context, error)}"
        return Finding("fail", "channel-login", detail, command_line("source", "show", source.name))
    return Finding("ok", "channel", f"{whose} can log in: {account}")


def _adapter_named(context: Context, name: str) -> type[Channel]:
    try:
        kind = entry_points.load(context.store.root, ENTRY_POINT_GROUP, name, remember=True)
    except FAULTS as error:
        raise InvalidValue(f"the channel {name!r} cannot be loaded: {described(error)}") from error
    if kind is None:
        known = entry_points.names(ENTRY_POINT_GROUP)
        hint = did_you_mean(name, known) or f"There are: {', '.join(known)}."
        raise InvalidValue(f"no channel {name!r} is installed", hint)
    if lack := kind.lacks():
        raise InvalidValue(lack)
    return cast(type[Channel], kind)
