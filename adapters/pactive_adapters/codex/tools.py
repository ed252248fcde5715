"""`pactive mcp`, as Codex starts it for a turn."""

import os
from contextlib import suppress

from pactive_adapters.mcp.server import serve
from pactive_core import adapter

if __name__ == "__main__":
    # Codex makes a process group for each server, and sleeps two seconds after it has signalled
    # one. From Codex's own group this ends with its stdin instead, and still stops with the turn.
    with suppress(OSError):
        os.setpgid(0, os.getpgid(os.getppid()))
    adapter.show_commands()
    serve()
