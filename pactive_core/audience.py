"""Who reads this process's messages. An idle tick loads this, so it imports nothing."""

is_command_line = False
"""Whether this is the `pactive` command or a host's plugin, and no program with the library."""


def show_commands() -> None:
    """Keep the shell commands in this process's messages, which a person at a terminal reads."""
    global is_command_line
    is_command_line = True
