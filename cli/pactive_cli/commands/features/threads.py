"""The `thread` command."""

from typing import TYPE_CHECKING, Any

import click

from pactive_cli import output
from pactive_cli.formatting import dates
from pactive_cli.library import library
from pactive_cli.options import limit_option
from pactive_core.features.memory.api.threads import MOST_COUNTED
from pactive_core.model.text.quoting import as_word, marked, quoted

if TYPE_CHECKING:
    from pactive_core.features.memory.rules.entries import ThreadEntry


@click.group()
def thread() -> None:
    """See what was said in a room, with a peer or by a task.

    \b
    pactive thread ls
    pactive thread history room:chat/ops
    pactive thread history peer:lead/deploy --after 120 --assistant ops
    """


@thread.command()
@limit_option
@click.option("--assistant", metavar="NAME", help="Only this assistant's.")
def ls(**filters: Any) -> None:
    """List the threads, and how much of each is in no summary yet."""
    output.listing(
        library().threads.list(**filters),
        empty="No threads.",
        spare="TITLE",
        THREAD=lambda each: each.thread,
        ASSISTANT=lambda each: each.assistant,
        LAST=lambda each: dates().in_list(each.last_at),
        COVERS=lambda each: "-" if each.covers is None else str(each.covers),
        UNCOVERED=lambda each: f"{each.uncovered}{'+' * (each.uncovered == MOST_COUNTED)}",
        TITLE=lambda each: each.title or "-",
    )


@thread.command()
@click.argument("name", metavar="THREAD")
@click.option("--after", type=int, metavar="SEQ", help="The first entries after this ledger line.")
@limit_option
@click.option("--assistant", metavar="NAME", help="Whose it is, if the thread does not tell.")
def history(name: str, after: int | None, **more: Any) -> None:
    """Show a thread's last entries, oldest first.

    THREAD is room:SOURCE/ROOM, peer:ASSISTANT[/NAME], person:NAME, task:TASK, or in a turn, this.
    """
    found = library().threads.history(name, after=after, **more)
    if output.printed_json(found):
        return
    covered = sum(each.seq <= (found.covers or 0) for each in found.entries)
    parts = [*map(_in_words, found.entries)]
    if found.covers is not None and parts:
        parts.insert(covered, f"--- The summary covers all up to #{found.covers}. ---")
    output.answer("\n".join(parts) or "No entries.")
    if found.has_more and after is None:
        output.tell("There are earlier entries: raise --limit, or give --after.")
    elif found.has_more and found.entries:
        output.tell(f"There are more: --after {found.entries[-1].seq}")


def _in_words(entry: "ThreadEntry") -> str:
    """Quote an entry, since an agent may read this too."""
    name = (quoted if entry.by == "stranger" else as_word)(entry.name) if entry.name else None
    remarks = filter(None, ("posted" * (entry.kind == "post"), entry.run_id, entry.detail))
    author = " ".join(filter(None, (entry.by, name)))
    heading = ", ".join((f"#{entry.seq} {dates().in_list(entry.at)} {author}", *remarks))
    return "\n".join((heading, *marked(entry.text)))
