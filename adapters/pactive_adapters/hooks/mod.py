"""Answers the plugin's mod, `mod.mjs`: `mod VARIANT HOST_PID REQUEST`, with JSON on stdin.

Each answer is a line of JSON on stdout.
"""

import os
import sys
import time
from collections.abc import Iterator

import msgspec

from pactive_adapters.hooks import commands, files, missed, wake_up
from pactive_adapters.hooks.variants import VARIANTS, Variant
from pactive_core import Pactive, PactiveError, adapter

_POLL_SECONDS = 5.0
# A busy ledger changes more often than a person can read.
_LEAST_SECONDS = 0.5
_REBUILDING = "[pactive] Nothing was done, since the ledger is being rebuilt. Try again soon."


class Command(msgspec.Struct):
    """A `/pactive` command, with what the host says of it."""

    text: str
    session_id: str
    cwd: str
    typed: bool


def reply_to(pactive: Pactive, variant: Variant, pid: int, command: Command) -> str:
    """Run the command, and return what to show, also for an error."""
    try:
        if not pactive.prepare(wait=False):
            return _REBUILDING
        session = None
        if variant.is_attended:
            missed.record(pactive, pid, variant.name)
            session = pactive.sessions.open_for_process(
                pid, command.session_id, host=variant.name, cwd=command.cwd
            )
        return commands.run(pactive, variant, session, command.text, typed=command.typed)
    except PactiveError as error:
        return f"[pactive] {error}"


def _take_the_hosts_rights(variant: Variant) -> None:
    """Give this process the rights of whoever started the host, if it is the mod that asks."""
    # The host sets this for what its tools and hooks start, but not for what a mod starts.
    if variant.variable("CODE_CHILD_SESSION"):
        os.environ["PACTIVE_SESSION_ID"] = os.environ.get("PACTIVE_SESSION_ID") or variant.name
    else:
        adapter.restore_rights(variant.name)


def _footers(pactive: Pactive, pid: int) -> Iterator[str | None]:
    """Yield the footer of the host's session each time that it changes, until the host has gone."""
    host, watch = pactive.sessions.monitor(pid), pactive.sessions.watch()
    shown = None
    while host.host_is_alive:
        watch.mark()
        footer = None
        try:
            if pactive.prepare(wait=False) and (session := pactive.sessions.of_process(pid)):
                footer = pactive.slash_commands.overview(session.id).footer
        except (PactiveError, OSError):
            footer = "pactive: nothing is sent for now; see /pactive status"
        if footer != shown:
            yield (shown := footer)
        time.sleep(_LEAST_SECONDS)
        watch.wait(_POLL_SECONDS)


def _answers(variant: Variant, pid: int, request: str, stdin: bytes) -> Iterator[object]:
    match request:
        case "command":
            _take_the_hosts_rights(variant)
            yield reply_to(Pactive(), variant, pid, msgspec.json.decode(stdin, type=Command))
        case "footers" if variant.is_attended:
            yield from _footers(Pactive(), pid)
        case "heading":
            yield wake_up.heading_for(Pactive().state_dir, msgspec.json.decode(stdin, type=str))
        case "note-automatic":
            files.add_timer(Pactive().state_dir, pid, msgspec.json.decode(stdin, type=str))
            yield None
        case "is-silent":
            yield adapter.says_nothing(msgspec.json.decode(stdin, type=str))


def main() -> None:
    name, pid, request = sys.argv[1:]
    stdin = adapter.mended_json(sys.stdin.buffer.read())
    for answer in _answers(VARIANTS[name], int(pid), request, stdin):
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    adapter.show_commands()
    main()
