"""The `memory`, `summary` and `focus` commands."""

from typing import TYPE_CHECKING, Any

import click

from pactive_cli import formatting, output
from pactive_cli.formatting import dates
from pactive_cli.library import library
from pactive_cli.options import TAKES_TEXT, limit_option, own_assistant, text_or_stdin
from pactive_core.features.memory.rules.edit import TEXT_BYTES

if TYPE_CHECKING:
    from pactive_core.features.memory.api.summaries import Summary

_scope = click.option(
    "--scope", metavar="SCOPE", help="owner, folder:/PATH, peer:NAME[/THREAD] or room:SOURCE/ROOM."
)
_thread = click.option(
    "--thread",
    metavar="THREAD",
    help="assistant, folder:/PATH, task:TASK, peer:NAME[/THREAD] or room:SOURCE/ROOM.",
)
_room = click.option("--room", metavar="SOURCE/ROOM", help="The focus that only this room has.")
_if_rev = click.option("--if-rev", type=int, metavar="N", help="Only if the revision is still N.")


@click.group()
def memory() -> None:
    """Keep notes that are added to an assistant's prompts.

    \b
    pactive memory note 'Deploys need the VPN' --slug vpn --tag deploy --assistant ops
    pactive memory ls --assistant ops
    """


@memory.command(context_settings=TAKES_TEXT)
@click.argument("text", required=False)
@click.option("--slug", metavar="SLUG", help="The note's name. Reuse one to correct that note.")
@click.option("--tag", "--tags", "tags", multiple=True, metavar="TAG", help="Can be repeated.")
@click.option("--source", metavar="TEXT", help="Where it was learned.")
@click.option("--confidence", type=float, metavar="N", help="From 0 to 1.")
@click.option("--supersedes", multiple=True, metavar="SLUG", help="Another note that it corrects.")
@click.option("--nothing", is_flag=True, help="Record that there was nothing to save; TEXT is why.")
@_scope
@own_assistant
def note(
    text: str | None, nothing: bool, scope: str | None, assistant: str | None, **more: Any
) -> None:
    """Keep a note, or correct one. A TEXT of - is read from stdin."""
    text = text and text_or_stdin(text, "note", TEXT_BYTES)
    if nothing:
        if any(value not in (None, ()) for value in more.values()):
            raise click.UsageError("--nothing goes only with a TEXT, --scope and --assistant.")
        trace = library().memory.nothing_to_save(text, scope=scope, assistant=assistant)
        output.receipt(trace, "Recorded that there was nothing to save.")
        return
    if text is None:
        raise click.UsageError("Give a TEXT, or --nothing.")
    more["tags"] = more["tags"] or None
    kept = library().memory.note(text, scope=scope, assistant=assistant, **more)
    output.receipt(kept, f"Kept {kept.slug} ({kept.scope}, rev {kept.rev}).")


@memory.command()
@click.option("--tag", metavar="TAG", help="Only those with this tag.")
@click.option(
    "--all", is_flag=True, help="Also the superseded and forgotten, and 'nothing to save'."
)
@_scope
@own_assistant
def ls(**filters: Any) -> None:
    """List the notes, newest first."""
    output.listing(
        library().memory.list(**filters),
        empty="No notes.",
        spare="STATE",
        SLUG=lambda each: each.slug or "-",
        SCOPE=lambda each: each.scope,
        STATE=lambda each: each.state,
        TAGS=lambda each: ",".join(each.tags) or "-",
        NOTE=lambda each: formatting.preview(each.text),
    )


@memory.command()
@click.argument("slug")
@_scope
@own_assistant
def show(slug: str, **where: str | None) -> None:
    """Show one note, with what it superseded."""
    found = library().memory.show(slug, **where)
    if output.printed_json(found):
        return
    earlier = (f"{e.slug}, rev {e.rev}, {dates().exact(e.at)}: {e.text}" for e in found.earlier)
    output.fields(
        ("note", f"{found.slug}, rev {found.rev}"),
        ("superseded by", found.superseded_by),
        ("scope", found.scope),
        ("tags", ", ".join(found.tags)),
        ("source", found.source),
        ("confidence", found.confidence),
        ("written", dates().show(found.at)),
        ("text", found.text),
        ("earlier", "\n".join(earlier)),
    )


@memory.command()
@click.argument("slug")
@_scope
@own_assistant
def forget(slug: str, **where: str | None) -> None:
    """Take a note out of memory. The ledger keeps its history."""
    gone = library().memory.forget(slug, **where)
    output.receipt(gone, f"Forgot {gone.slug}. The ledger still has its text.")


@memory.command()
@click.argument("slugs", nargs=-1)
@click.option("--into", metavar="SLUG", help="The merged note's name (default: the first SLUG).")
@click.option("--text", metavar="TEXT", help="The merged note (default: their texts, joined).")
@_scope
@own_assistant
def consolidate(slugs: tuple[str, ...], **more: str | None) -> None:
    """Merge notes into one. With no SLUGS, merge the duplicates."""
    merged = library().memory.consolidate(slugs, **more)
    lines = (f"{each.slug} supersedes {', '.join(each.supersedes) or 'itself'}." for each in merged)
    output.receipt(merged, "\n".join(lines) or "No two notes say the same.")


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
def show_summary(**where: str | None) -> None:
    """Show a thread's summary."""
    _show_summary(library().summaries.show(**where))


@summary.command("set", context_settings=TAKES_TEXT)
@click.argument("text")
@click.option("--title", metavar="TEXT", help="A new title.")
@click.option("--covers", type=int, metavar="SEQ", help="The last ledger line that it covers.")
@_if_rev
@_thread
@own_assistant
def set_summary(text: str, **more: Any) -> None:
    """Replace a thread's summary. A TEXT of - is read from stdin."""
    new = library().summaries.set(text_or_stdin(text, "summary", TEXT_BYTES), **more)
    output.receipt(new, f"The summary of {new.thread} is at rev {new.rev}.")


@summary.command("log")
@_thread
@limit_option
@own_assistant
def summary_log(**more: Any) -> None:
    """List a summary's revisions, newest first."""
    _list_revisions(library().summaries.log(**more))


@click.group()
def focus() -> None:
    """Say which outside events are worth waking an assistant for.

    A source's --decider command is given this text with each event.

    \b
    pactive focus set 'Failed builds of main, and anything about billing' --assistant ops
    pactive focus set 'Only outages' --room chat/general
    """


@focus.command("show")
@_room
@own_assistant
def show_focus(**where: str | None) -> None:
    """Show an assistant's focus, or a room's own."""
    _show_summary(library().focus.show(**where))


@focus.command("set", context_settings=TAKES_TEXT)
@click.argument("text")
@_if_rev
@_room
@own_assistant
def set_focus(text: str, **more: Any) -> None:
    """Replace a focus. A TEXT of - is read from stdin."""
    new = library().focus.set(text_or_stdin(text, "focus", TEXT_BYTES), **more)
    output.receipt(new, f"The {new.thread} is at rev {new.rev}.")


@focus.command("unset")
@_if_rev
@_room
@own_assistant
def unset_focus(**more: Any) -> None:
    """Remove a focus. A room then has its assistant's again."""
    cleared = library().focus.unset(**more)
    output.receipt(cleared, f"The {cleared.thread} is empty.")


@focus.command("log")
@_room
@limit_option
@own_assistant
def focus_log(**more: Any) -> None:
    """List the focus's revisions, newest first."""
    _list_revisions(library().focus.log(**more))


def _show_summary(found: "Summary") -> None:
    if output.printed_json(found):
        return
    output.fields(
        ("thread", found.thread),
        ("rev", found.rev),
        ("title", found.title),
        ("covers", found.covers and f"up to line {found.covers} of the ledger"),
        ("written", found.at and f"{dates().show(found.at)} by {found.by}"),
        ("text", found.text),
    )


def _list_revisions(found: "list[Summary]") -> None:
    output.listing(
        found,
        empty="None has been written.",
        spare="TITLE",
        REV=lambda each: str(each.rev),
        WRITTEN=lambda each: dates().in_list(each.at),
        BY=lambda each: each.by or "-",
        TITLE=lambda each: each.title or "-",
        TEXT=lambda each: formatting.preview(each.text),
    )
