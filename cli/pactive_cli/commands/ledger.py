"""The `log` and `ledger` commands."""

import sys
from itertools import islice

import click

from pactive_cli import formatting, output, progress
from pactive_cli.library import library
from pactive_cli.options import confirm_option, only_assistant, since_option
from pactive_core.model.text.limits import counted

_LINES_PER_WRITE = 500


@click.command()
@only_assistant
@since_option
@click.option("--follow", "-f", is_flag=True, help="Keep printing events as they come.")
def log(assistant: str | None, since: str | None, follow: bool) -> None:
    """Print the ledger's events, oldest first.

    With --json, each event is printed as the ledger stores it.
    """
    events = library().ledger.events(assistant=assistant, since=since, follow=follow)
    if follow:
        progress.end()
    try:
        while batch := list(islice(events, 1 if follow else _LINES_PER_WRITE)):
            if output.wants_json():
                output.answer_json(*batch)
            else:
                output.answer("\n".join(formatting.event_line(event) for event in batch))
    except KeyboardInterrupt:
        sys.exit(130)


@click.group()
def ledger() -> None:
    """Check the ledger, or repair it."""


@ledger.command()
def verify() -> None:
    """Check every line of the ledger, and exit 1 on any fault."""
    result = library().ledger.verify()
    if output.wants_json():
        output.answer_json(result)
    elif result.ok:
        output.answer(
            f"The ledger is sound: {counted(result.events, 'event')};"
            f" {result.triggered} triggered = {result.outcomes} closed + {result.open_runs} open."
        )
    else:
        output.answer("\n".join(fault.in_words for fault in result.findings))
        output.tell("The ledger is damaged. To go on from it: pactive ledger repair --confirm")
    if result.torn_bytes:
        output.warn(["the last line is torn; the next write sets it aside"])
    sys.exit(0 if result.ok else 1)


@ledger.command()
@confirm_option
def repair(confirm: bool) -> None:
    """Mend a damaged or restored ledger, and pause everything.

    The original is kept whole. Whatever may have been sent is closed as unknown.
    """
    result = library().ledger.repair(confirm=confirm)
    if output.wants_json():
        output.answer_json(result)
    elif not result.repaired:
        output.tell("The ledger is sound, so nothing was changed.")
    else:
        for fault in result.dropped:
            output.answer(f"dropped {fault.in_words}")
        for note_id in result.dropped_notes:
            output.answer(f"dropped the note {note_id}, which may have gone with a prompt")
        kept = f"The original is {result.original}\n" if result.original else ""
        output.tell(
            f"Repaired: {counted(len(result.dropped), 'line')} dropped, and"
            f" {counted(len(result.closed_runs), 'run')} closed that may have been sent.\n"
            f"{kept}Everything is paused. Look over `pactive tasks` and"
            " `pactive runs --status unknown`, then: pactive resume --all"
        )
