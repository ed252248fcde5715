"""What the commands share: common options, reading stdin, opening the library, and receipts."""

import sys
from collections.abc import Callable

import click

from pactive_cli import output, progress
from pactive_core.errors import InvalidValue
from pactive_core.model.events.base import Event
from pactive_core.model.events.clock import ClockStepped
from pactive_core.model.events.root import SetAside
from pactive_core.pactive import Pactive

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
confirm_option = click.option("--confirm", is_flag=True, help="Confirm the change.")
only_assistant = click.option("--assistant", metavar="NAME", help="Only this assistant.")
own_assistant = click.option(
    "--assistant", metavar="NAME", help="The assistant ($PACTIVE_ASSISTANT, else default)."
)
limit_option = click.option("--limit", default=20, metavar="N", help="At most this many (20).")
since_option = click.option("--since", metavar="WHEN", help="A duration such as 2h, or a time.")
# For commands that take free text, which may well start with a dash.
TAKES_TEXT = {"ignore_unknown_options": True}


def library(also: Callable[[Event], None] | None = None) -> Pactive:
    """Open the state root. `also` is given each appended event that is not warned of here."""

    def on_event(event: Event) -> None:
        if isinstance(event, SetAside):
            output.warn([f"the ledger's last line was torn, and is set aside in {event.file}"])
        elif isinstance(event, ClockStepped):
            from pactive_core.model.time.durations import spoken

            step = spoken((event.before - event.at).total_seconds())
            output.warn([f"the clock was set back by {step}; tasks go on from the new time"])
        elif also:
            also(event)

    return Pactive(on_event=on_event)


def text_or_stdin(argument: str, what: str, limit: int, errors: str = "strict") -> str:
    """Return the argument, or for `-`, stdin. Little more than `limit` bytes are read."""
    if argument != "-":
        return argument
    with progress.aside(0):
        content = sys.stdin.buffer.read(limit + 4) if sys.stdin else b""
    if len(content) > limit + 3:
        from pactive_core.model.text.limits import too_long

        raise too_long(what, limit)
    try:
        return content.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        raise InvalidValue(f"the {what} on stdin is not valid UTF-8 (byte {error.start})") from None


def receipt(as_json: bool, value: object, text: Callable[[], str]) -> None:
    """Report a change on stderr, or as JSON on stdout. Warnings go to stderr either way."""
    if as_json:
        output.answer_json(value)
    else:
        output.tell(text())
    output.warn(getattr(value, "warnings", ()))
