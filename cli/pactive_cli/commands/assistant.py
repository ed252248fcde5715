"""The `assistant` commands."""

import shlex
from typing import Any

import click

from pactive_cli import output
from pactive_cli.formatting import dates
from pactive_cli.library import library
from pactive_cli.options import TakesHostArgs, adapter_options, confirm_option, stacked
from pactive_cli.task_flags import ClearsFlags, flags_for, given_values, is_none, typed_settings
from pactive_core.model.events.assistants import Binding
from pactive_core.model.explain.views import AssistantView
from pactive_core.model.tasks.options import BINDING_SETTINGS
from pactive_core.model.text.limits import command_line, counted

_traits = stacked(
    click.option("--title", metavar="TEXT", help="A longer name, for people."),
    click.option("--role", metavar="TEXT", help="Text that is put before each of its prompts."),
    click.option("--scope", metavar="GLOB", help="Sessions in these folders belong to it."),
    click.option(
        "--metadata", metavar="JSON", help="Your own JSON object, which no model is sent."
    ),
)


@click.group()
def assistant() -> None:
    """Add assistants, and bind them to their agents.

    \b
    pactive assistant add ops --role 'You look after the build.' --confirm
    pactive assistant bind ops --host claude --cwd ~/project --confirm
    """


_change = stacked(assistant.command(), click.argument("name"), confirm_option)


@_change
@_traits
def add(name: str, confirm: bool, **fields: str | None) -> None:
    """Add an assistant. It has no target yet, and runs only your tasks."""
    added = library().assistants.add(name, confirm=confirm, **given_values(fields))
    bind = command_line("assistant", "bind", added.name, "--host", "claude", "--confirm")
    output.receipt(added, f"Added {added.id}. Give it a target, as in:\n  {bind}")


@_change
@_traits
def edit(name: str, confirm: bool, **fields: str | None) -> None:
    """Change an assistant's title, role, scope or metadata.

    What is not given stays as it is, and the value none clears it.
    """
    if not (given := given_values(fields)):
        raise click.UsageError("Give at least one option to change.")
    given = {key: None if is_none(value) else value for key, value in given.items()}
    edited = library().assistants.edit(name, confirm=confirm, **given)
    output.receipt(edited, f"Edited {edited.name}.")


@_change
def enable(name: str, confirm: bool) -> None:
    """Let an assistant run prompts that no person asked for.

    Tasks that a person made run either way. Outside events, and what an agent schedules or sends
    in a turn that pactive started, run only while their assistant is enabled.
    """
    enabled = library().assistants.enable(name, confirm=confirm)
    output.receipt(enabled, f"Enabled {enabled.name}.")


@_change
def disable(name: str, confirm: bool) -> None:
    """Let an assistant run only the tasks that a person asked for."""
    disabled = library().assistants.disable(name, confirm=confirm)
    output.receipt(disabled, f"Disabled {disabled.name}.")


@_change
@click.argument("new_name")
def rename(name: str, new_name: str, confirm: bool) -> None:
    """Rename an assistant. It keeps its id, tasks, limits and history."""
    renamed = library().assistants.rename(name, new_name, confirm=confirm)
    output.receipt(renamed, f"{renamed.id} is now named {renamed.name}.")


@_change
def rm(name: str, confirm: bool) -> None:
    """Remove an assistant and cancel its tasks. Its history is kept."""
    gone = library().assistants.remove(name, confirm=confirm)
    output.receipt(gone, f"Removed {gone.name}, and cancelled {counted(gone.tasks or 0, 'task')}.")


class _Bind(ClearsFlags, TakesHostArgs):
    """The command that takes both a host's arguments and `--worktree none`."""


@assistant.command(cls=_Bind)
@click.argument("name")
@click.argument("args", nargs=-1, metavar="[-- HOST ARGS]")
@click.option("--command", metavar="COMMAND", help="Gets the prompt on stdin. No shell runs it.")
@click.option("--host", metavar="HOST", help="Start this host headless, with pactive's tools.")
@click.option("--acp", metavar="COMMAND", help="An agent that speaks the Agent Client Protocol.")
@click.option("--continue", "continue_", is_flag=True, help="Keep one conversation across runs.")
@click.option("--cwd", metavar="DIR", help="Where the target runs (default: here).")
@click.option("--env-file", metavar="FILE", help="NAME=value lines, read at each start.")
@click.option("--adapter", default="command", metavar="NAME", help="Another installed adapter.")
@adapter_options("An option of that adapter.")
@flags_for(BINDING_SETTINGS)
@confirm_option
def bind(name: str, options: dict[str, str], **given: Any) -> None:
    """Give an assistant a target: the agent that gets its prompts.

    The command always runs the same way: in this folder, with your shell's basic variables (such
    as PATH, HOME and the locale) and its model, cloud and certificate settings. Put any other
    variable, such as an API key, in the --env-file. A task's own settings win over these.
    Settings such as --access stay from the last binding, and the value none clears one.

    The hosts are claude, codex, dsh, gemini, opcteam, opencode, pi and qwen.

    \b
    pactive assistant bind ops --host claude --access write --confirm
    pactive assistant bind ops --host pi --model sonnet --confirm -- --thinking low
    pactive assistant bind ops --command ./agent.sh --confirm
    """
    bound = library().assistants.bind(name, options=options, **given_values(given))
    settings = f"\nIt has: {typed}" if bound.target and (typed := _settings(bound.target)) else ""
    output.receipt(bound, f"Bound {bound.name} to {_target(bound)}{settings}")


@_change
def unbind(name: str, confirm: bool) -> None:
    """Remove an assistant's target. Its runs then wait in the outbox."""
    unbound = library().assistants.unbind(name, confirm=confirm)
    output.receipt(unbound, f"Unbound {unbound.name}; its runs wait in the outbox.")


@assistant.command()
def ls() -> None:
    """List the assistants."""
    output.listing(
        library().assistants.list(),
        empty="No assistants. Add one with: pactive assistant add ops --confirm",
        spare="RUNS ID",
        ASSISTANT=lambda each: each.name,
        ID=lambda each: each.id,
        STATE=_state,
        TASKS=lambda each: "-" if each.tasks is None else str(each.tasks),
        RUNS=lambda each: "-" if each.triggered is None else str(each.triggered),
        NEXT=lambda each: _held(each) or dates().in_list(each.next_due_at),
        TARGET=_target,
    )


@assistant.command()
@click.argument("name")
def show(name: str) -> None:
    """Show one assistant and its target."""
    found = library().assistants.get(name)
    if output.printed_json(found):
        return
    command = found.target.command if found.target else None
    output.fields(
        ("assistant", found.name),
        ("id", found.id),
        ("title", found.title),
        ("role", found.role),
        ("scope", found.scope),
        ("metadata", output.as_json(found.metadata) if found.metadata else None),
        ("state", _state(found)),
        ("tasks", found.tasks),
        ("runs", found.triggered),
        ("next", _held(found) or dates().show(found.next_due_at)),
        ("target", _target(found)),
        ("settings", found.target and (_settings(found.target) or None)),
        ("folder", command and command.cwd),
        ("env file", command and command.env_file),
        ("PATH", command and command.env.get("PATH")),
    )


def _settings(target: Binding) -> str:
    return typed_settings((each, each.setting_in(target.settings)) for each in BINDING_SETTINGS)


def _state(found: AssistantView) -> str:
    """Say what it runs. One that is not enabled still runs the tasks that a person made."""
    return ("enabled" if found.enabled else "tasks only") + (", paused" if found.paused else "")


def _held(found: AssistantView) -> str | None:
    if found.paused_until:
        return f"paused until {dates().short(found.paused_until)}"
    return found.reason if found.reason in (None, "paused") else f"waiting ({found.reason})"


def _target(found: AssistantView) -> str:
    if found.tasks is None:  # It is out of this agent's reach.
        return "-"
    if found.target is None:
        return "none (outbox)"
    if pane := found.target.pane_id:
        return f"{found.target.options.get('host')} in the herdr pane {pane}"
    return shlex.join(found.target.command.argv) if found.target.command else found.target.adapter
