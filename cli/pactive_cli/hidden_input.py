"""Reads a text from stdin that must not be shown, also when it is pasted into a terminal."""

import os
import re
import select
import termios
import tty

from pactive_cli import output, progress
from pactive_cli.options import text_or_stdin
from pactive_core.model.text.limits import TEXT_BYTES

_PASTE_SECONDS = 0.3
"""A line that follows this soon belongs to the same paste."""
_END_OF_INPUT = "\x04"


def read_hidden(what: str) -> str:
    """Return all of stdin, or from a terminal, what is typed or pasted up to Enter.

    `getpass` would take only the first line of a paste, and at most 1,024 bytes of it on macOS.
    """
    if not os.isatty(0):
        return text_or_stdin("-", what, TEXT_BYTES)
    with progress.aside(0):
        before = termios.tcgetattr(0)
        tty.setcbreak(0, termios.TCSANOW)
        try:
            output.tell(f"Type or paste the {what}, then press Enter. It is not shown.")
            typed = _read_until_enter().decode(errors="surrogateescape")
        finally:
            termios.tcsetattr(0, termios.TCSAFLUSH, before)
    while typed != (typed := re.sub("(^|[^\b\x7f])[\b\x7f]", "", typed)):
        pass  # Each backspace takes one character with it.
    return typed.replace(_END_OF_INPUT, "")


def _read_until_enter() -> bytes:
    typed = b""
    while more := os.read(0, 4096):
        typed += more
        has_ended = typed.decode("latin-1").endswith(("\n", "\r", _END_OF_INPUT))
        if has_ended and not select.select([0], [], [], _PASTE_SECONDS)[0]:
            break
    return typed
