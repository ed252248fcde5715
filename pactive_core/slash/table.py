"""The table of `/pactive` commands. A launcher reads it, so it imports next to nothing."""

from typing import NamedTuple


class SlashCommand(NamedTuple):
    name: str
    arguments: str
    help: str


SLASH_COMMANDS = (
    SlashCommand("status", "", "Say whether all is well"),
    SlashCommand("list", "[all]", "List this folder's tasks, or all"),
    SlashCommand("remind", "WHEN TEXT", "Set a reminder: remind 10m stretch"),
    SlashCommand("snooze", "[TASK] [WHEN]", "Put off what has just come (10m)"),
    SlashCommand("cancel", "[TASK]", "End a task, or what has just come"),
    SlashCommand("pause", "[TASK|all]", "Pause a task, this folder's, or all"),
    SlashCommand("resume", "[TASK|all]", "Lift a pause"),
    SlashCommand("approve", "[TASK]", "Approve a task that was proposed"),
    SlashCommand("retry", "[TASK|RUN]", "Send a prompt again"),
    SlashCommand("idle", "on|off", "Have the agent check in when idle"),
)
