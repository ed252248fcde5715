"""The `log` and `ledger` commands."""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import click

from pactive_cli import formatting, output, progress
from pactive_cli.library import library
from pactive_cli.options import confirm_option, only_assistant, since_option
from pactive_core.errors import InvalidValue
from pactive_core.ledger.root import DATABASE_URL
from pactive_core.model.events.root import HOW_TO_GO_ON
from pactive_core.model.text.limits import counted, shell_word

if TYPE_CHECKING:
    from pactive_core.admin.erase.steps import Erasure

_LINES_PER_WRITE = 500

_MOST_CONVERSATIONS = 20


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
    """Check the ledger, repair it, move it, or erase from it."""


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
            f"{kept}Everything is paused. {HOW_TO_GO_ON}"
        )


@ledger.command()
@click.option("--to", required=True, metavar="URL|FOLDER", help="A place that has no ledger.")
@confirm_option
def copy(to: str, confirm: bool) -> None:
    """Move the ledger to a database or a folder, and leave this one paused.

    Without --confirm, it only says what it would do. After a crash, run it again.
    """
    result = library().ledger.copy(to, confirm=confirm)
    if not output.printed_json(result):
        what = f"{counted(result.events, 'event')} and {counted(result.files, 'file')}"
        output.answer(f"{'Copied' if result.copied else 'Would copy'} {what} to {result.to}")
        if result.copied:
            is_folder = result.to == result.state_dir
            start = (
                f"unset {DATABASE_URL}; export PACTIVE_STATE_DIR"
                if is_folder
                else f"export {DATABASE_URL}"
            )
            paused = ", which is paused as the old one was" if result.paused else ""
            output.tell(
                f"The old ledger stays paused. To use the new one{paused}:\n"
                f"  {start}={shell_word(result.to)}"
                + ("" if is_folder else "\nLeave PACTIVE_STATE_DIR as it is, if it is set.")
            )
        else:
            output.tell(
                "Nothing was changed. To go ahead, add --confirm."
                " This ledger then stays paused for good."
            )
    output.warn(result.warnings)


@ledger.command()
@click.option("--text", metavar="-", help="One text, wherever it is. It is read from stdin.")
@click.option("--run", metavar="RUN", help="That run's prompt and answer.")
@click.option("--assistant", metavar="NAME", help="Its prompts, answers and memory.")
@click.option("--before", metavar="WHEN", help="All that is older, such as 90d, and not live.")
@confirm_option
def erase(
    text: str | None, run: str | None, assistant: str | None, before: str | None, confirm: bool
) -> None:
    """Remove text from the ledger and every other file of the state root, for good.

    Without --confirm, it only counts what would go. Ids, times, outcomes and usage stay. It exits 1
    if a place that is needed still holds the text.
    """
    if text not in (None, "-"):
        raise InvalidValue(
            "--text takes only -, and reads the text from stdin",
            "What you typed may now be in your shell's history.",
        )
    if text:
        from pactive_cli.hidden_input import read_hidden

        text = read_hidden("text to erase")
    result = library().ledger.erase(
        text=text, run=run, assistant=assistant, before=before, confirm=confirm
    )
    if not output.printed_json(result):
        _show_erasure(result)
    output.warn(
        [
            *(
                f"{each} is in flight: erase again when it has closed"
                for each in result.in_flight_runs
            ),
            *(f"edit {each}, or `apply` brings the text back" for each in result.declaring_files),
            *(f"not erased: {each}" for each in result.left),
            *_saved_by_hosts(result),
            *_kept_elsewhere(result, of_text=bool(text)),
        ]
    )
    sys.exit(1 if result.erased and result.left else 0)


def _saved_by_hosts(result: "Erasure") -> Iterator[str]:
    for each in result.conversations[-_MOST_CONVERSATIONS:]:
        yield f"not erased: {each.host}'s own copy of {each.run_id}, the conversation {each.id}"
    if (more := len(result.conversations) - _MOST_CONVERSATIONS) > 0:
        yield f"not erased: {counted(more, 'older conversation')} too. --json lists all"


def _kept_elsewhere(result: "Erasure", *, of_text: bool) -> Iterator[str]:
    for place in result.moved_from:
        yield f"not erased: the old ledger in {place}, if you have kept it"
    for machine in result.other_machines:
        yield f"{machine} follows with its next command or tick"
        if of_text:
            yield f"not searched: the other files of {machine}. Run this command there too"
    if result.database:
        yield "not erased: PostgreSQL's dead rows, write-ahead log, replicas and backups"


def _show_erasure(result: "Erasure") -> None:
    steps = {
        ("changed", "would change"): result.changed_files,
        ("deleted", "would delete"): result.deleted_files,
        ("another machine deletes the files of", "another machine would delete the files of"): (
            result.deleted_elsewhere
        ),
        ("another machine erases the prompt of", "another machine would erase the prompt of"): (
            result.changed_elsewhere
        ),
        ("paused", "would pause"): result.paused_tasks,
        ("cancelled", "would cancel"): result.cancelled_runs,
        ("dropped the", "would drop the"): result.dropped,
    }
    for (did, would), names in steps.items():
        for name in names:
            output.answer(f"{did if result.erased else would} {name}")
    files = counted(len(result.changed_files) + len(result.deleted_files), "file")
    did = "Erased" if result.erased else "Would erase"
    output.answer(f"{did} text from {counted(result.events, 'event')} and {files}.")
    if not result.erased:
        output.tell("Nothing was changed. To go ahead, add --confirm. It cannot be undone.")
    elif result.paused_tasks:
        output.tell("Give each paused task a whole prompt with `pactive edit`, then resume it.")
