"""A turn that is under way while pactive's files are replaced."""

import re

from support.turns import RECORDS, bind_shell

WAITS = f"{RECORDS}; echo $$ >>pids; until [ -e go ]; do sleep 0.02; done"
"""Has answered, and ends once there is a file `go`."""


def send_a_message(p, folder):
    """Recording its answer takes a module that nothing before that has loaded."""
    bind_shell(p, folder, WAITS, assistant="ops")
    p.send("ops", "first", from_="default")


def change_the_code(core):
    """Rename a function throughout, as a later version may, and have the daemon's output say so."""
    for path in core.rglob("*.py"):
        old = path.read_text("utf-8")
        new = re.sub(r"\bbefore_outcome\b", "before_closing", old)
        if path.name == "daemon.py":
            new += "\nimport sys\nprint('new code', file=sys.stderr)\n"
        if new != old:
            path.write_text(new, "utf-8")
