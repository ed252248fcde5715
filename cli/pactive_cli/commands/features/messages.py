"""The `send` command."""

import click

from pactive_cli import output
from pactive_cli.library import library
from pactive_cli.options import TAKES_TEXT, text_or_stdin
from pactive_core.model.text.limits import TEXT_BYTES


@click.command(context_settings=TAKES_TEXT)
@click.argument("to")
@click.argument("text")
@click.option("--from", "from_", metavar="NAME", help="The assistant that gets the answer.")
@click.option("--check-every", metavar="D", help="Prompt the sender until the answer comes.")
@click.option("--thread", metavar="NAME", help="Keep this exchange apart from others with TO.")
def send(to: str, text: str, **options: str | None) -> None:
    """Send a message to an assistant or a session.

    The message is a run like any other: it obeys the limits, and waits for the next tick.
    The answer goes to the sender as a note, which starts no turn. A TEXT of - is read from stdin.

    \b
    pactive send ops 'Is the deploy done?'
    pactive send ops 'Is the deploy done?' --from lead --check-every 30m
    pactive send ops 'Which ones failed?' --thread deploy
    """
    text = text_or_stdin(text, "message", TEXT_BYTES)
    sent = library().send(to, text, **options)
    lines = [f"{sent.id} waits for {sent.assistant}. See its answer with: pactive why {sent.id}"]
    if sent.answer_to:
        lines.append(f"{sent.answer_to} gets that answer with its next prompt.")
    if sent.follow_up_id:
        lines.append(f"The follow-up {sent.follow_up_id} ends when it comes.")
    output.receipt(sent, "\n".join(lines))
