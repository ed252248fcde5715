"""`inbox`."""

import sys
from typing import Any

import click

from pactive_cli import output
from pactive_cli.options import TAKES_TEXT, json_option, library, receipt, text_or_stdin
from pactive_core.errors import EventsRefused
from pactive_core.model.text.limits import TEXT_BYTES


@click.group()
def inbox() -> None:
    """Put outside events into a source."""


@inbox.command(context_settings=TAKES_TEXT)
@click.argument("source")
@click.argument("text", required=False)
@click.option("--id", metavar="ID", help="An event with an id that came before is dropped.")
@click.option("--sender", metavar="WHO", help="Who wrote it.")
@click.option("--room", metavar="ROOM", help="Where it was written (default).")
@click.option("--mention", is_flag=True, help="It is addressed to the assistant.")
@json_option
def put(source: str, text: str | None, as_json: bool, **fields: Any) -> None:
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
        if as_json:
            output.answer_json(refusal.intake)
        raise
    parts = [f"{taken.accepted} accepted"]
    parts += [f"{taken.repeated} dropped as repeats"] if taken.repeated else []
    parts += [f"{taken.skipped} skipped for having no mention"] if taken.skipped else []
    receipt(as_json, taken, lambda: f"{taken.source}: {', '.join(parts)}.")
