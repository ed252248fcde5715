"""`summary` and `focus`."""

from typing import Any

import click

from pactive_cli import formatting, output
from pactive_cli.dates import Dates
from pactive_cli.options import (
    TAKES_TEXT,
    json_option,
    library,
    own_assistant,
    receipt,
    text_or_stdin,
)
from pactive_core.features.memory.api.summaries import Summary
from pactive_core.features.memory.rules.edit import TEXT_BYTES

_thread = click.option(
    "--thread", metavar="THREAD", help="assistant, task:TASK, peer:NAME or room:SOURCE/ROOM."
)
_if_rev = click.option("--if-rev", type=int, metavar="N", help="Only if that is still its rev.")
_limit = click.option("--limit", default=20, metavar="N", help="At most this many (20).")


@click.group()
def summary() -> None:
    """Keep a running summary of each thread.

    \b
    pactive summary set 'Staging is done; production is next' --assistant ops --if-rev 0
    pactive summary show --assistant ops
    """


@summary.command("show")
@_thread
@own_assistant
@json_option
def show_summary(as_json: bool, **where: str | None) -> None:
    """Show it."""
    _show(library().summaries.show(**where), as_json)


@summary.command("set", context_settings=TAKES_TEXT)
@click.argument("text")
@click.option("--title", metavar="TEXT", help="A few words; else it keeps its title.")
@click.option("--covers", type=int, metavar="SEQ", help="The last ledger line that it tells of.")
@_if_rev
@_thread
@own_assistant
@json_option
def set_summary(text: str, as_json: bool, **more: Any) -> None:
    """Replace it. A TEXT of - is read from stdin."""
    new = library().summaries.set(text_or_stdin(text, "summary", TEXT_BYTES), **more)
    receipt(as_json, new, lambda: f"The summary of {new.thread} is at rev {new.rev}.")


@summary.command("log")
@_thread
@_limit
@own_assistant
@json_option
def summary_log(as_json: bool, **more: Any) -> None:
    """List its revisions, newest first."""
    _list(library().summaries.log(**more), as_json)


@click.group()
def focus() -> None:
    """Tell deciders what matters to an assistant.

    \b
    pactive focus set 'Failed builds of main, and anything about billing' --assistant ops
    """


@focus.command("show")
@own_assistant
@json_option
def show_focus(assistant: str | None, as_json: bool) -> None:
    """Show it."""
    _show(library().focus.show(assistant=assistant), as_json)


@focus.command("set", context_settings=TAKES_TEXT)
@click.argument("text")
@_if_rev
@own_assistant
@json_option
def set_focus(text: str, as_json: bool, **more: Any) -> None:
    """Replace it. A TEXT of - is read from stdin."""
    new = library().focus.set(text_or_stdin(text, "focus", TEXT_BYTES), **more)
    receipt(as_json, new, lambda: f"The focus is at rev {new.rev}.")


@focus.command("log")
@_limit
@own_assistant
@json_option
def focus_log(as_json: bool, **more: Any) -> None:
    """List its revisions, newest first."""
    _list(library().focus.log(**more), as_json)


def _show(found: Summary, as_json: bool) -> None:
    if as_json:
        output.answer_json(found)
        return
    output.fields(
        [
            ("thread", found.thread),
            ("rev", found.rev),
            ("title", found.title),
            ("covers", found.covers and f"up to line {found.covers} of the ledger"),
            ("written", found.at and f"{Dates.of(library()).show(found.at)} by {found.by}"),
            ("text", found.text),
        ]
    )


def _list(found: list[Summary], as_json: bool) -> None:
    if as_json:
        output.answer_json(found)
        return
    dates = Dates.of(library())
    rows = [
        (
            str(each.rev),
            dates.in_list(each.at),
            each.by or "-",
            each.title or "-",
            formatting.preview(each.text),
        )
        for each in found
    ]
    output.table(("REV", "WRITTEN", "BY", "TITLE", "TEXT"), rows, "None has been written.", "TITLE")
