"""The `artifact` commands."""

from typing import Any

import click

from pactive_cli import formatting, output
from pactive_cli.library import library
from pactive_cli.options import limit_option, only_assistant

_only_run = click.option("--run", metavar="RUN", help="Only this run's artifacts.")


@click.group()
def artifact() -> None:
    """Keep and find the files that runs made.

    \b
    pactive artifact add report.md --kind report    # by an agent, in its turn
    pactive artifact ls
    less "$(pactive artifact path report.md)"
    """


@artifact.command()
@click.argument("file")
@click.option("--run", metavar="RUN", help="A run in flight (default: the caller's own).")
@click.option("--kind", metavar="KIND", help="Such as report or patch (default: by MIME type).")
@click.option("--mime", metavar="TYPE", help="The MIME type (default: by file name).")
def add(file: str, **more: str | None) -> None:
    """Keep a copy of a file from the run's working folder, up to 10 MB."""
    kept = library().artifacts.add(file, **more)
    short = kept.sha256[: formatting.HASH_CHARACTERS]
    output.receipt(kept, f"Kept {kept.name} as {short}, for {kept.run_id}.")


@artifact.command()
@_only_run
@only_assistant
@limit_option
def ls(**filters: Any) -> None:
    """List the artifacts, newest first."""
    output.listing(
        library().artifacts.list(**filters),
        empty="No artifacts.",
        spare="MIME",
        HASH=lambda each: each.sha256[: formatting.HASH_CHARACTERS],
        RUN=lambda each: each.run_id,
        KIND=lambda each: each.kind,
        MIME=lambda each: each.mime,
        BYTES=lambda each: str(each.size),
        NAME=lambda each: each.name,
    )


@artifact.command()
@click.argument("ref", metavar="HASH|NAME")
@_only_run
def path(ref: str, run: str | None) -> None:
    """Print where an artifact's copy is kept."""
    found = library().artifacts.path(ref, run=run)
    if not output.printed_json({"path": found}):
        output.answer(found)
