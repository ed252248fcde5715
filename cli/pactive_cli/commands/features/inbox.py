"""The `source` and `inbox` commands."""

import sys
from typing import TYPE_CHECKING, Any

import click

from pactive_cli import output
from pactive_cli.library import library
from pactive_cli.options import (
    TAKES_TEXT,
    Decorator,
    adapter_options,
    confirm_option,
    stacked,
    text_or_stdin,
)
from pactive_core.errors import EventsRefused
from pactive_core.model.text.limits import TEXT_BYTES, command_line, counted

if TYPE_CHECKING:
    from pactive_core.features.inbox.api.listener_health import ListenerHealth
    from pactive_core.features.inbox.api.sources import SourceView
    from pactive_core.features.inbox.events import ChannelSpec

_RULES = (
    click.option("--capture", metavar="all|mention", help="Which events to keep."),
    click.option("--route", metavar="direct|decision", help="With decision, --decider is asked."),
    click.option(
        "--policy", metavar="queue|append|preempt|steer", help="How events get their turns."
    ),
)
_OPTIONS = (
    click.option(
        "--channel", metavar="SERVICE", help="telegram, dingtalk, feishu, wecom, matrix or webhook."
    ),
    adapter_options("An option of the channel, such as url=https://..."),
    *_RULES,
    click.option(
        "--sender", "senders", multiple=True, metavar="WHO", help="Accept only these senders."
    ),
    click.option(
        "--only-room", "only_rooms", multiple=True, metavar="ROOM", help="Accept only these rooms."
    ),
    click.option(
        "--owner-room", "owner_rooms", multiple=True, metavar="ROOM", help="Trust this room as you."
    ),
    click.option(
        "--allow",
        multiple=True,
        metavar="WHAT",
        help="Let strangers' turns use tools, memory, focus, schedule or send.",
    ),
    click.option(
        "--to-session/--no-to-session", default=None, help="Let its events into your open session."
    ),
    click.option("--max-waiting", metavar="N", help="Refuse events while N wait (default: 10000)."),
    click.option("--listen", metavar="COMMAND", help="Prints events; the daemon keeps it running."),
    click.option("--decider", metavar="COMMAND", help="Judges each event: wake, note or ignore."),
    click.option("--reply", metavar="COMMAND", help="Posts an answer in $PACTIVE_ROOM."),
    click.option("--cwd", metavar="DIR", help="Where those commands run (default: here)."),
    click.option(
        "--env-file", metavar="FILE", help="NAME=value lines for the channel or commands."
    ),
)


@click.group()
def source() -> None:
    """Add sources of outside events, and bind them to assistants.

    \b
    pactive source add ci --assistant ops --confirm
    pactive inbox put ci 'The build of main failed'
    """


def _change(*options: Decorator) -> Decorator:
    """Return a decorator for a subcommand that changes the source NAME."""
    return stacked(source.command(), click.argument("name"), *options, confirm_option)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given. Those that clear something become None or empty."""
    given = {key: value for key, value in options.items() if value not in (None, (), {})}
    clearable = "listen", "decider", "reply", "channel"
    cleared = {key: None for key in clearable if given.get(key) in ("", "none")}
    return given | cleared | {key: () for key, value in given.items() if value == ("",)}


@_change(
    click.option("--assistant", metavar="NAME", help="The assistant that gets its events."),
    *_OPTIONS,
)
def add(name: str, confirm: bool, **options: Any) -> None:
    """Add a source.

    The defaults are --capture all, --route direct and --policy queue, and in a chat
    --capture mention and --policy append. --sender, --only-room, --owner-room and --allow can
    be repeated.

    \b
    pactive source add phone --channel telegram --assistant ops --env-file bot.env --confirm
    """
    added = library().sources.add(name, confirm=confirm, **_given(options))
    if added.channel and added.channel.is_chat:
        pairing = command_line("source", "pair", added.name, "--confirm")
        whom = "another owner" if added.owner_rooms else "yourself its owner"
        hint = f"It hears {_heard(added)}. To make {whom}: {pairing}"
    else:
        hint = f"Try it with: {command_line('inbox', 'put', added.name, 'Hello')}"
    output.receipt(added, f"Added {added.name}. {hint}")


@_change(*_OPTIONS)
def edit(name: str, confirm: bool, **options: Any) -> None:
    """Change a source's given options. The value none clears a command, and '' a list."""
    if not (given := _given(options)):
        raise click.UsageError("Give at least one option to change.")
    edited = library().sources.edit(name, confirm=confirm, **given)
    output.receipt(edited, f"Edited {edited.name}.")


@_change(click.argument("new_name"))
def rename(name: str, new_name: str, confirm: bool) -> None:
    """Give a source another name."""
    renamed = library().sources.rename(name, new_name, confirm=confirm)
    output.receipt(renamed, f"Renamed {name} to {renamed.name}.")


@_change(click.option("--remove", metavar="SENDER", help="Take an owner's rights away instead."))
def pair(name: str, remove: str | None, confirm: bool) -> None:
    """Print a one-time code that makes its sender an owner of a chat source."""
    if remove is not None:
        edited = library().sources.unpair(name, remove, confirm=confirm)
        output.receipt(edited, f"{remove} is no longer paired with {edited.name}.")
        return
    pairing = library().sources.pair(name, confirm=confirm)
    output.receipt(pairing, "Within an hour, send this to the bot in a direct chat:")
    if not output.wants_json():
        output.answer(f"/pair {pairing.code}")


@_change(click.argument("room_name", metavar="ROOM"), *_RULES)
def room(name: str, room_name: str, confirm: bool, **rules: Any) -> None:
    """Give one room its own rules. With none, it follows its source again."""
    edited = library().sources.room(name, room_name, confirm=confirm, **_given(rules))
    output.receipt(edited, f"Edited the room {room_name} of {edited.name}.")


@_change(
    click.argument("to", required=False, metavar="[ASSISTANT]"),
    click.option("--assistant", metavar="NAME", help="The same as ASSISTANT."),
)
def bind(name: str, to: str | None, assistant: str | None, confirm: bool) -> None:
    """Send a source's events to an assistant."""
    if (to is None) == (assistant is None):
        raise click.UsageError("Name one assistant, as in --assistant ops.")
    bound = library().sources.bind(name, to or assistant or "", confirm=confirm)
    output.receipt(bound, f"{bound.name} now feeds {bound.assistant}.")


@_change()
def unbind(name: str, confirm: bool) -> None:
    """Detach a source from its assistant. It then refuses events."""
    unbound = library().sources.unbind(name, confirm=confirm)
    output.receipt(unbound, f"Unbound {unbound.name}.")


@_change()
def pause(name: str, confirm: bool) -> None:
    """Pause a source: refuse events, stop its listener, hold its runs."""
    paused = library().sources.pause(name, confirm=confirm)
    output.receipt(paused, f"Paused {paused.name}. It refuses events until it is resumed.")


@_change()
def resume(name: str, confirm: bool) -> None:
    """Let a paused source accept events again."""
    resumed = library().sources.resume(name, confirm=confirm)
    output.receipt(resumed, f"Resumed {resumed.name}.")


@_change(click.option("--plan-id", metavar="ID", help="Refuse unless this is still the plan."))
def rm(name: str, plan_id: str | None, confirm: bool) -> None:
    """Remove a source. Without --confirm, show what goes with it."""
    sources = library().sources
    if output.wants_json() and not confirm:
        output.answer_json(sources.removal(name))
    gone = sources.remove(name, plan_id=plan_id, confirm=confirm)
    output.receipt(gone, f"Removed {gone.source}, and with it {gone.in_words or 'nothing else'}.")


@source.command()
def ls() -> None:
    """List the sources, with their counts and their listeners' health."""
    output.listing(
        library().sources.list(),
        empty="No sources. Add one with: pactive source add ci --assistant default --confirm",
        SOURCE=lambda each: each.name,
        ASSISTANT=lambda each: each.assistant or "-",
        STATE=_state,
        ACCEPTED=lambda each: str(each.accepted),
        REFUSED=lambda each: str(each.refused),
        WAITING=lambda each: str(each.waiting),
        LISTENER=_listener,
    )


@source.command()
@click.argument("name")
def show(name: str) -> None:
    """Show one source, with all its settings and counts."""
    import shlex  # Only here, since scripts call `inbox put` often.

    found = library().sources.get(name)
    if output.printed_json(found):
        return
    commands = {"listen": found.listen, "decider": found.decider, "reply": found.reply}
    rooms = (
        f"{room}: {', '.join(filter(None, (own.capture, own.route, own.policy)))}"
        for room, own in found.rooms.items()
    )
    output.fields(
        ("source", found.name),
        ("assistant", found.assistant),
        ("state", _state(found)),
        ("channel", found.channel and _channel(found.channel)),
        ("rules", f"capture {found.capture}, route {found.route}, policy {found.policy}"),
        ("rooms", "\n".join(rooms)),
        ("owner rooms", ", ".join(found.owner_rooms)),
        (
            "paired",
            "\n".join(f"{who} in {room or 'a group'}" for who, room in found.paired.items()),
        ),
        ("hears", _heard(found)),
        ("last not heard", found.listener and _unheard(found.listener)),
        ("allows", ", ".join(found.allow) or "nothing"),
        ("to session", "yes" if found.to_session else "no"),
        *((key, command and shlex.join(command.argv)) for key, command in commands.items()),
        ("connection" if found.channel else "listener", found.listener and _listener(found)),
        ("decider fault", found.decider_fault),
        ("reply fault", found.reply_fault),
        ("unsent replies", found.unsent_replies or None),
        ("waiting", f"{found.waiting} of at most {found.max_waiting}"),
        ("counts", ", ".join(f"{number} {what}" for what, number in found.counts.items())),
    )


def _channel(channel: "ChannelSpec") -> str:
    options = (f"{name}={value}" for name, value in channel.options.items())
    return ", ".join((channel.adapter, *options, f"env file {channel.env_file}"))


def _heard(each: "SourceView") -> str:
    """Say whose events the source takes."""
    is_chat = each.channel and each.channel.is_chat
    is_closed = each.only_rooms or (is_chat and not each.senders)
    rooms = ", ".join(each.only_rooms)
    others = (", ".join(each.senders) or "anyone") + (f" in {rooms}" if rooms else "")
    heard = ["its owners"] if is_closed and (each.paired or each.owner_rooms) else []
    heard += [others] if rooms or not is_closed else []
    return ", and ".join(heard) or "nobody yet"


def _unheard(health: "ListenerHealth") -> str | None:
    return health.unheard_room and f"{health.unheard_sender} in {health.unheard_room}"


def _state(each: "SourceView") -> str:
    return "unbound" if each.assistant is None else "paused" if each.paused else "open"


def _listener(each: "SourceView") -> str:
    if (health := each.listener) is None:
        return "-"
    counts = {"restart": health.restarts, "bad line": health.bad_lines}
    parts = (health.state, *(counted(number, noun) for noun, number in counts.items() if number))
    return ", ".join(parts) + (f" ({health.detail})" if health.detail else "")


@click.group()
def inbox() -> None:
    """Put outside events into a source."""


@inbox.command(context_settings=TAKES_TEXT)
@click.argument("source")
@click.argument("text", required=False)
@click.option("--id", metavar="ID", help="The event's id. A repeated id is dropped.")
@click.option("--sender", metavar="WHO", help="Who wrote the event.")
@click.option("--room", metavar="ROOM", help="The room or channel in which it was written.")
@click.option("--mention", is_flag=True, help="The event is addressed to the assistant.")
def put(source: str, text: str | None, **fields: Any) -> None:
    """Put one event, or without TEXT, one for each JSON line on stdin.

    A line has the keys text, id, sender, room and mention. A TEXT of - is read from stdin.

    \b
    pactive inbox put ci 'The build of main failed' --id build-512
    echo '{"id": "7", "text": "hi", "room": "ops"}' | pactive inbox put chat
    """
    if text is None and any(fields.values()):
        raise click.UsageError("--id, --sender, --room and --mention go with a TEXT.")
    if text is None and (sys.stdin is None or sys.stdin.isatty()):
        raise click.UsageError("Give a TEXT, or JSON lines on stdin.")
    try:
        if text is None:
            taken = library().inbox.put_lines(source, sys.stdin.fileno())
        else:
            text = text_or_stdin(text, "event's text", TEXT_BYTES)
            taken = library().inbox.put(source, text, **fields)
    except EventsRefused as refusal:
        output.printed_json(refusal.intake)
        raise
    parts = [f"{taken.accepted} accepted"]
    parts += [f"{taken.repeated} dropped as repeats"] if taken.repeated else []
    parts += [f"{taken.skipped} skipped for having no mention"] if taken.skipped else []
    output.receipt(taken, f"{taken.source}: {', '.join(parts)}.")
