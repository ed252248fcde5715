"""The `plan`, `apply` and `export` commands."""

import sys

import click

from pactive_cli import formatting, output
from pactive_cli.library import library
from pactive_cli.options import confirm_option
from pactive_core.features.manifest.rules.plan import FilePlan
from pactive_core.features.manifest.rules.steps import Step
from pactive_core.model.text.limits import command_line, counted

_file = click.argument("file", default="pactive.toml")
_SIGNS = {"create": "+", "change": "~", "remove": "-"}
_CONTEXT_CHARACTERS = 30


@click.command()
@_file
def plan(file: str) -> None:
    """Show what applying pactive.toml would change.

    It writes nothing. It exits 2 when two tasks marked `outbound` would fire at the same instant,
    or such a task has no `done` command.
    """
    found = library().plan(file)
    _show(found)
    for problem in found.problems:
        output.tell(f"error: {problem.detail}", colour="red")
    if found.changes and not (output.wants_json() or found.problems):
        command = command_line("apply", file, "--plan-id", found.plan_id, "--confirm")
        output.tell(f"{counted(len(found.changes), 'change')}. To make them:\n  {command}")
    sys.exit(2 if found.problems else 0)


@click.command()
@_file
@click.option("--plan-id", metavar="ID", help="Refuse unless this is still the plan.")
@confirm_option
def apply(file: str, plan_id: str | None, confirm: bool) -> None:
    """Make the changes that pactive.toml declares.

    It removes only what that file declared before.
    """
    done = library().apply(file, plan_id=plan_id, confirm=confirm)
    _show(done)
    if done.changes and not output.wants_json():
        output.tell(f"Made {counted(len(done.changes), 'change')}.")


@click.command()
def export() -> None:
    """Print the current set-up as a pactive.toml."""
    exported = library().export()
    if not output.printed_json(exported):
        output.answer_file(exported.text)
    output.warn(exported.warnings)


def _show(found: FilePlan) -> None:
    if output.wants_json():
        output.answer_json(found)
    elif found.changes:
        output.answer("\n".join(map(_line, found.changes)))
    else:
        output.tell("Nothing to change.")
    output.warn(found.warnings)


def _line(step: Step) -> str:
    if step.action == "change":
        fields = [f"{key} {_difference(step.before[key], new)}" for key, new in step.after.items()]
    else:
        fields = [f"{key} {_new_value(key, value)}" for key, value in step.after.items()]
    name = "/".join(filter(None, (step.assistant, step.name)))
    what = f"{step.kind} {name or ('everything' if step.kind == 'pause' else '')}".rstrip()
    return f"{_SIGNS[step.action]} {what}{': ' if fields else ''}{', '.join(fields)}"


def _new_value(key: str, value: object) -> str:
    """Show a value. Only a prompt is cut short, since a command or a path is to be confirmed."""
    shown = output.as_json(value)
    return formatting.preview(shown) if key == "prompt" else shown


def _difference(before: object, after: object) -> str:
    """Show both values, cut only where they begin alike and end alike."""
    old, new = output.as_json(before), output.as_json(after)
    same_start = _common_prefix_length(old, new)
    same_end = _common_prefix_length(old[same_start:][::-1], new[same_start:][::-1])
    head, tail = (max(same - _CONTEXT_CHARACTERS, 0) for same in (same_start, same_end))
    return " -> ".join(
        f"{'…' * bool(head)}{text[head : len(text) - tail]}{'…' * bool(tail)}"
        for text in (old, new)
    )


def _common_prefix_length(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
