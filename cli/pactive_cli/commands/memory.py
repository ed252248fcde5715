"""`memory`."""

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
from pactive_core.features.memory.rules.edit import TEXT_BYTES

_scope = click.option("--scope", metavar="SCOPE", help="owner, peer:NAME or room:SOURCE/ROOM.")


@click.group()
def memory() -> None:
    """Keep notes that go with an assistant's prompts.

    \b
    pactive memory note 'Deploys need the VPN' --slug vpn --tag deploy --assistant ops
    pactive memory ls --assistant ops
    """


@memory.command(context_settings=TAKES_TEXT)
@click.argument("text", required=False)
@click.option("--slug", metavar="SLUG", help="Its name. One that is taken makes it a correction.")
@click.option("--tag", "--tags", "tags", multiple=True, metavar="TAG", help="Can be repeated.")
@click.option("--source", metavar="TEXT", help="Where it was learned.")
@click.option("--confidence", type=float, metavar="N", help="From 0 to 1.")
@click.option("--supersedes", multiple=True, metavar="SLUG", help="Another note that it corrects.")
@click.option("--nothing", is_flag=True, help="Record that there was nothing to save; TEXT is why.")
@_scope
@own_assistant
@json_option
def note(
    text: str | None,
    nothing: bool,
    scope: str | None,
    assistant: str | None,
    as_json: bool,
    **more: Any,
) -> None:
    """Keep a note, or correct one. A TEXT of - is read from stdin."""
    text = text and text_or_stdin(text, "note", TEXT_BYTES)
    if nothing:
        if any(value not in (None, ()) for value in more.values()):
            raise click.UsageError("--nothing goes only with a TEXT, --scope and --assistant.")
        trace = library().memory.nothing_to_save(text, scope=scope, assistant=assistant)
        receipt(as_json, trace, lambda: "Recorded that there was nothing to save.")
        return
    if text is None:
        raise click.UsageError("Give a TEXT, or --nothing.")
    more["tags"] = more["tags"] or None
    kept = library().memory.note(text, scope=scope, assistant=assistant, **more)
    receipt(as_json, kept, lambda: f"Kept {kept.slug} ({kept.scope}, rev {kept.rev}).")


@memory.command()
@click.option("--tag", metavar="TAG", help="Only those with this tag.")
@click.option(
    "--all", is_flag=True, help="Also the superseded and forgotten, and 'nothing to save'."
)
@_scope
@own_assistant
@json_option
def ls(as_json: bool, **filters: Any) -> None:
    """List the notes, newest first."""
    found = library().memory.list(**filters)
    if as_json:
        output.answer_json(found)
        return
    rows = [
        (
            each.slug or "-",
            each.scope,
            each.state,
            ",".join(each.tags) or "-",
            formatting.preview(each.text),
        )
        for each in found
    ]
    output.table(("SLUG", "SCOPE", "STATE", "TAGS", "NOTE"), rows, "No notes.", spare="STATE")


@memory.command()
@click.argument("slug")
@_scope
@own_assistant
@json_option
def show(slug: str, as_json: bool, **where: str | None) -> None:
    """Show one note, with what it superseded."""
    pactive = library()
    found = pactive.memory.show(slug, **where)
    if as_json:
        output.answer_json(found)
        return
    dates = Dates.of(pactive)
    earlier = (f"{e.slug}, rev {e.rev}, {dates.exact(e.at)}: {e.text}" for e in found.earlier)
    output.fields(
        [
            ("note", f"{found.slug}, rev {found.rev}"),
            ("superseded by", found.superseded_by),
            ("scope", found.scope),
            ("tags", ", ".join(found.tags)),
            ("source", found.source),
            ("confidence", found.confidence),
            ("written", dates.show(found.at)),
            ("text", found.text),
            ("earlier", "\n".join(earlier)),
        ]
    )


@memory.command()
@click.argument("slug")
@_scope
@own_assistant
@json_option
def forget(slug: str, as_json: bool, **where: str | None) -> None:
    """Take a note out of memory. The ledger keeps its history."""
    gone = library().memory.forget(slug, **where)
    receipt(as_json, gone, lambda: f"Forgot {gone.slug}. The ledger still has its text.")


@memory.command()
@click.argument("slugs", nargs=-1)
@click.option("--into", metavar="SLUG", help="The merged note's name; else the first's.")
@click.option("--text", metavar="TEXT", help="The merged note; else their texts, joined.")
@_scope
@own_assistant
@json_option
def consolidate(slugs: tuple[str, ...], as_json: bool, **more: str | None) -> None:
    """Merge those notes into one, or with no SLUGS, those that say the same."""
    merged = library().memory.consolidate(slugs, **more)
    lines = (f"{each.slug} supersedes {', '.join(each.supersedes) or 'itself'}." for each in merged)
    receipt(as_json, merged, lambda: "\n".join(lines) or "No two notes say the same.")
