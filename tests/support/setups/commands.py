"""The command line: in a terminal, in a shell, and beside the library."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
from contextlib import suppress

import pytest

from pactive_core import Pactive
from support.cli import PACTIVE


@pytest.fixture
def live(root):
    """The library on the real clock, to set up what a command then finds."""
    return Pactive(root)


@pytest.fixture
def ops(live):
    """The same, with an assistant `ops` whose agent repeats the last line of its prompt."""
    live.assistants.add("ops", confirm=True)
    live.assistants.bind("ops", command="tail -n 1", confirm=True)
    return live


@pytest.fixture
def terminal(cli):
    """Runs a command on a terminal, and returns all that it showed."""

    def run(*args, columns=80, env=None):
        screen, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
        process = cli.start(*args, env=env, stdout=device, stderr=device)
        os.close(device)
        shown = b""
        with suppress(OSError):  # Linux reports the end of a terminal as an error.
            while chunk := os.read(screen, 65536):
                shown += chunk
        os.close(screen)
        process.wait()
        return shown.decode().replace("\r\n", "\n")

    return run


@pytest.fixture
def paste(cli):
    """Runs a line in a person's shell, which has `pactive` on its PATH."""

    def run(line, env=None, cwd=None):
        path = f"{os.path.dirname(PACTIVE)}:{os.environ['PATH']}"
        env = {k: v for k, v in {**cli.env, "PATH": path, **(env or {})}.items() if v is not None}
        done = subprocess.run(
            ["bash", "-c", line], env=env, cwd=cwd or cli.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done
        return done

    return run
