"""`Pactive.sources`."""

import builtins
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, TypedDict, Unpack

from msgspec.structs import replace

from pactive_core.errors import ConfirmationRequired, InvalidValue
from pactive_core.features.inbox.api import SourceRef
from pactive_core.features.inbox.api.listener_health import ListenerHealth, health_of
from pactive_core.features.inbox.events import ChannelSpec, RoomRules, Source, sources_of
from pactive_core.features.inbox.rules import intake, owners, sources
from pactive_core.features.inbox.rules.intake import REFUSALS, source_named
from pactive_core.features.inbox.rules.sources import Removal
from pactive_core.features.notices.rules.closed_rooms import without_source
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line
from pactive_core.runtime.api.arguments import AssistantRef, Command, Path, id_of
from pactive_core.runtime.context import Api, Context
from pactive_core.runtime.process import stored_command


class RoomOptions(TypedDict, total=False):
    capture: str
    route: str
    policy: str


class SourceOptions(RoomOptions, total=False):
    senders: Iterable[str]
    only_rooms: Iterable[str]
    owner_rooms: Iterable[str]
    allow: Iterable[str]
    max_waiting: int | str
    to_session: bool
    listen: Command | None
    decider: Command | None
    reply: Command | None
    channel: str | None
    options: Mapping[str, object] | None
    """The channel's options, such as `url`."""
    cwd: Path | None
    env_file: Path | None
    """The env file of this call's channel and commands, or with neither, of the old channel."""


class SourceView(View, frozen=True, kw_only=True):
    """A source's settings, with its counts and the health of its commands."""

    id: str
    name: str
    assistant_id: str | None
    assistant: str | None
    paused: bool
    capture: str
    route: str
    policy: str
    rooms: dict[str, RoomRules]
    owner_rooms: tuple[str, ...]
    senders: tuple[str, ...]
    allow: tuple[str, ...]
    max_waiting: int
    to_session: bool
    listen: StoredCommand | None
    decider: StoredCommand | None
    reply: StoredCommand | None
    channel: ChannelSpec | None
    only_rooms: tuple[str, ...]
    paired: dict[str, str | None]
    """The senders who are owners, each with the direct chat in which they paired, if any."""
    listener: ListenerHealth | None
    decider_fault: str | None
    reply_fault: str | None
    """Why the decider's and the reply command's last calls failed, if they did."""
    unsent_replies: int
    waiting: int
    accepted: int
    refused: int
    counts: dict[str, int]
    warnings: tuple[str, ...] = ()


class Pairing(View, frozen=True):
    """A one-time code. Whoever first sends it to the source's chat account becomes an owner."""

    source: str
    code: str
    until: datetime
    warnings: tuple[str, ...] = ()


class Sources(Api):
    """Defines the sources of outside events. A `source` argument is a name or an id."""

    def add(
        self,
        name: str,
        *,
        assistant: AssistantRef | None = None,
        confirm: bool = False,
        **given: Unpack[SourceOptions],
    ) -> SourceView:
        """Add a source. With no `assistant` it is unbound, and refuses events."""
        fields, warnings = _stored(self._context, given, None)
        owner = id_of(assistant)
        return self._change(lambda c: sources.add(c, name, owner, fields), confirm, *warnings)

    def edit(
        self, source: SourceRef, *, confirm: bool = False, **given: Unpack[SourceOptions]
    ) -> SourceView:
        """Change only what is given. None removes a command, and a list replaces the old one."""
        permissions.require_person(self._context.actor, "change a source", needs_confirm=True)
        with self._store.read() as (state, _):
            channel = source_named(state, id_of(source)).spec.channel
        fields, warnings = _stored(self._context, given, channel)
        return self._edit(source, fields, confirm, *warnings)

    def rename(self, source: SourceRef, name: str, *, confirm: bool = False) -> SourceView:
        """Give a source another name. Its id stays, and with it all that belongs to its rooms."""
        return self._change(lambda c: sources.rename(c, id_of(source), name), confirm)

    def pair(self, source: SourceRef, *, confirm: bool = False) -> Pairing:
        """Make a code that lasts an hour, in place of any earlier one."""

        def decide(change: Change) -> Pairing:
            found = source_named(change.state, id_of(source))
            code, until = owners.offer_pairing(change, found), change.now + owners.PAIRING_LASTS
            warnings = warnings_of(self._context, change.state, found)
            return Pairing(found.name, code, until, tuple(warnings))

        return self._context.confirmed(decide, confirm, "let someone become an owner")

    def unpair(self, source: SourceRef, sender: str, *, confirm: bool = False) -> SourceView:
        """Take an owner's rights from a paired sender."""
        return self._change(lambda c: sources.unpair(c, id_of(source), sender), confirm)

    def room(
        self, source: SourceRef, room: str, *, confirm: bool = False, **rules: Unpack[RoomOptions]
    ) -> SourceView:
        """Give one room rules of its own. With none, it follows its source again."""
        _require_known(rules, RoomOptions.__optional_keys__)
        return self._change(lambda c: sources.set_room(c, id_of(source), room, rules), confirm)

    def bind(
        self, source: SourceRef, assistant: AssistantRef, *, confirm: bool = False
    ) -> SourceView:
        """Send a source's events to an assistant. Runs that already wait keep theirs."""
        return self._change(lambda c: sources.bind(c, id_of(source), id_of(assistant)), confirm)

    def unbind(self, source: SourceRef, *, confirm: bool = False) -> SourceView:
        return self._edit(source, {"assistant_id": None}, confirm)

    def pause(self, source: SourceRef, *, confirm: bool = False) -> SourceView:
        """Refuse a source's events, stop its listener, and hold its waiting runs."""
        return self._edit(source, {"paused": True}, confirm)

    def resume(self, source: SourceRef, *, confirm: bool = False) -> SourceView:
        return self._edit(source, {"paused": False}, confirm)

    def removal(self, source: SourceRef) -> Removal:
        """List what `remove` would delete with the source."""
        permissions.require_person(self._context.actor, "remove a source", needs_confirm=True)
        with self._store.read() as (state, _):
            return _removal(state, source_named(state, id_of(source)))

    def remove(
        self, source: SourceRef, *, plan_id: str | None = None, confirm: bool = False
    ) -> Removal:
        """Remove a source. If more goes with it, give the `plan_id` of its current `removal`."""
        permissions.require_person(self._context.actor, "remove a source", needs_confirm=True)

        def decide(change: Change) -> Removal:
            found = source_named(change.state, id_of(source))
            removal = _removal(change.state, found)
            _require_seen(removal, plan_id, confirm)
            sources.remove(change, found)
            return removal

        return self._context.change(decide)

    def list(self) -> builtins.list[SourceView]:
        permissions.require_person(self._context.actor, "see stored commands")
        with self._store.read() as (state, _):
            return [self._view(state, source) for source in sources_of(state).values()]

    def get(self, source: SourceRef) -> SourceView:
        permissions.require_person(self._context.actor, "see stored commands")
        with self._store.read() as (state, _):
            return self._view(state, source_named(state, id_of(source)))

    def _edit(
        self, source: SourceRef, fields: dict[str, Any], confirm: bool, *warnings: str
    ) -> SourceView:
        return self._change(lambda c: sources.edit(c, id_of(source), fields), confirm, *warnings)

    def _change(self, act: Callable[[Change], Source], confirm: bool, *warnings: str) -> SourceView:
        def decide(change: Change) -> SourceView:
            lost = sources.watch_losses(change.state)
            source = act(change)
            more = [*warnings_of(self._context, change.state, source), *(why for _, why in lost())]
            of_rooms = without_source(change.state, source.id, only_closed=True)
            return self._view(change.state, source, *warnings, *more, *of_rooms)

        return self._context.confirmed(decide, confirm, "change a source")

    def _view(self, state: State, source: Source, *warnings: str) -> SourceView:
        spec, owner = source.spec, source.spec.assistant_id
        return SourceView(
            id=source.id,
            name=source.name,
            assistant=state.name_of(owner) if owner else None,
            listener=health_of(self._store, state, source),
            decider_fault=source.decider_fault,
            reply_fault=source.reply_fault,
            unsent_replies=len(source.replies),
            waiting=intake.count_waiting(state, source),
            accepted=source.counts.get("accepted", 0),
            refused=sum(source.counts.get(reason, 0) for reason in REFUSALS),
            counts=dict(source.counts),
            warnings=warnings,
            **{name: getattr(spec, name) for name in spec.__struct_fields__ if name != "name"},
        )


def warnings_of(context: Context, state: State, source: Source) -> Iterator[str]:
    """Yield what keeps a source from working as its settings suggest."""
    # A listing needs no adapter.
    from pactive_core.runtime.adapters.targets import in_pane, withholds_tools

    assistant = state.assistants.get(source.spec.assistant_id or "")
    if assistant is None:
        yield "it is unbound, so it refuses events"
        return
    if not assistant.enabled:
        enable = command_line("assistant", "enable", assistant.name, "--confirm")
        yield f"its runs wait while {assistant.name} is disabled. Next: {enable}"
    if assistant.target is None:
        is_let_in = source.spec.to_session and not source.spec.posts_replies
        where = "your open session, else the outbox" if is_let_in else "the outbox"
        yield f"{assistant.name} has no target, so its runs go to {where}"
    elif in_pane(context, assistant.target):
        yield f"{assistant.name} is in a pane, where all rooms share one conversation"
    hears_strangers = source.spec.is_chat and (source.spec.senders or source.spec.only_rooms)
    is_strict = hears_strangers and "tools" not in source.spec.allow
    if is_strict and not (assistant.target and withholds_tools(context, assistant.target)):
        yield f"strangers' runs will wait, as {assistant.name} cannot run a turn without tools"
    if source.spec.to_session and source.spec.posts_replies:
        yield "its answers are posted, so even with --to-session no run of it goes to a session"
    listener = health_of(context.store, state, source)
    if listener and listener.state == "no-daemon":
        kind = source.spec.connection_kind
        where = f" on {listener.other_machine}" if listener.other_machine else ""
        yield f"its {kind} runs only under `pactive daemon`, which is not running{where}"
    chat, owner = source.spec.channel if source.spec.is_chat else None, state.machines.owner
    if chat and assistant.target and owner(chat) != owner(assistant.target):
        yield f"attachments stay on {owner(chat)}, where the target of {assistant.name} is not"


def _removal(state: State, source: Source) -> Removal:
    return replace(sources.removal_of(state, source), warnings=(*without_source(state, source.id),))


def _require_seen(removal: Removal, plan_id: str | None, confirm: bool) -> None:
    going = removal.in_words or "nothing else"
    if plan_id is not None and plan_id.strip().lower() != removal.plan_id:
        raise InvalidValue(
            f"what would go with {removal.source} has changed since {plan_id}; it is now: {going}",
            "Nothing was removed. Look at it again without --plan-id, or pause the source first.",
        )
    if confirm is not True or (plan_id is None and removal.in_words):
        refusal = ConfirmationRequired(
            f"it takes a confirmation to remove {removal.source}, and with it {going}"
            + "".join(f"; {each}" for each in removal.warnings),
            f"Pass plan_id={removal.plan_id!r} and confirm=True.",
        )
        refusal.plan_id = removal.plan_id
        raise refusal


def _require_known(options: Iterable[str], known: frozenset[str]) -> None:
    if unknown := set(options) - known:
        raise InvalidValue(f"unknown option {min(unknown)!r}", f"There are: {sorted(known)}.")


def _stored(
    context: Context, options: SourceOptions, old: ChannelSpec | None
) -> tuple[dict[str, Any], list[str]]:
    """Return the options with their commands and channel in stored form, and warnings about those.

    `old` is the channel that the source has, whose other settings stay.
    """
    _require_known(options, SourceOptions.__optional_keys__)
    fields: dict[str, Any] = dict(options)
    cwd, env_file = fields.pop("cwd", None), fields.pop("env_file", None)
    own = fields.pop("options", None)
    given = [key for key in sources.COMMANDS if fields.get(key) is not None]
    adapter = fields.get("channel", old and old.adapter)
    if own and not adapter:
        raise InvalidValue("--option goes with --channel")
    if not given and (cwd or (env_file and not adapter)):
        raise InvalidValue("--cwd and --env-file go with --listen, --decider or --reply")
    for key in given:
        fields[key] = stored_command.store(
            fields[key], cwd, env_file, (), context.store.secrets, context.store.machine()
        )
    warnings = stored_command.warnings(*(fields[key] for key in given))
    file = env_file if "channel" in fields or not given else None
    if adapter and ("channel" in fields or file or own):
        from pactive_core.features.inbox.api.channels import stored_channel  # It loads an adapter.

        if old and old.adapter == adapter:
            file, own = file or old.env_file, old.options | dict(own or {})
        fields["channel"] = channel = stored_channel(context, adapter, file, own)
        warnings += stored_command.env_file_warnings(channel.env_file)
    return fields, warnings
