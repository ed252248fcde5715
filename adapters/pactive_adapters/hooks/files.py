"""The files in the state root that a host's hooks share, since each hook is a process."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

_TIMERS = "timers"


def write_private(path: str, data: bytes, *, append: bool = False) -> None:
    """Write a file that only its owner can read. Its folder is made if need be."""
    with suppress(FileExistsError):
        os.mkdir(os.path.dirname(path), 0o700)
    with open(path, "ab" if append else "wb", opener=partial(os.open, mode=0o600)) as file:
        file.write(data)


def remember_timers(state_dir: str, pid: int, prompts: Sequence[str]) -> None:
    """Keep digests of the prompts of a host's own timers, which look just like a person's."""
    path = os.path.join(state_dir, _TIMERS, str(pid))
    if prompts:
        write_private(path, b"\n".join(map(_digest, prompts)))
    else:
        with suppress(FileNotFoundError):
            os.unlink(path)


def add_timer(state_dir: str, pid: int, prompt: str) -> None:
    """Keep the digest of one more prompt that is no person's, until `remember_timers` is called."""
    write_private(os.path.join(state_dir, _TIMERS, str(pid)), b"\n" + _digest(prompt), append=True)


def is_from_timer(state_dir: str, pid: int, prompt: str) -> bool:
    try:
        with open(os.path.join(state_dir, _TIMERS, str(pid)), "rb") as file:
            return _digest(prompt) in file.read().split()
    except FileNotFoundError:
        return False


def _digest(prompt: str) -> bytes:
    from hashlib import sha256  # Few sessions have a timer, and each hook would pay for it.

    return sha256(prompt.strip().encode(errors="replace")).hexdigest().encode()
