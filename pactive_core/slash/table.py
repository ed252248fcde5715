"""The table of `/pactive` commands. A launcher reads it, so it imports next to nothing."""

from typing import NamedTuple


class SlashCommand(NamedTuple):
    name: str
    arguments: str
    help: str


SLASH_COMMANDS = (
    SlashCommand("status", "", "Say whether all is well"),
    SlashCommand("list", "[all]", "List this folder's tasks, or those of all folders"),
    SlashCommand("remind", "WHEN TEXT", "Set a reminder, as in: remind 10m stretch"),
    SlashCommand("snooze", "[TASK] [WHEN]", "Put off what has just come, by 10m unless you say"),
    SlashCommand("cancel", "[TASK]", "End a task, or the one that has just come"),
    SlashCommand("pause", "[TASK|all]", "Pause a task, those made in this folder, or everything"),
    SlashCommand("resume", "[TASK|all]", "Lift a pause"),
    SlashCommand("approve", "[TASK]", "Approve a recurring task that the agent proposed"),
    SlashCommand("retry", "[TASK|RUN]", "Send a prompt again"),
    SlashCommand("idle", "on|off", "Let the agent check in when you go quiet"),
)
