"""Recognizes the prompts of the host's own timers, which look just like a person's.

Each Stop event lists the timers, so digests of their prompts are kept for the hooks that follow.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

from pactive_adapters.hooks.files import write_private

_FOLDER = "timers"


def remember(state_dir: str, pid: int, prompts: Sequence[str]) -> None:
    if not prompts:
        with suppress(FileNotFoundError):
            os.unlink(_path(state_dir, pid))
        return
    write_private(_path(state_dir, pid), b"\n".join(map(_digest, prompts)))


def fired(state_dir: str, pid: int, prompt: str) -> bool:
    try:
        with open(_path(state_dir, pid), "rb") as file:
            return _digest(prompt) in file.read().split()
    except FileNotFoundError:
        return False


def _path(state_dir: str, pid: int) -> str:
    return os.path.join(state_dir, _FOLDER, str(pid))


def _digest(prompt: str) -> bytes:
    from hashlib import sha256  # Few sessions have a timer, and each hook would pay for it.

    return sha256(prompt.strip().encode(errors="replace")).hexdigest().encode()
