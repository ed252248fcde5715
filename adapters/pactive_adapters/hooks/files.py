"""The files in the state root that a host's hooks share, since each hook is a process."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO

import msgspec

from pactive_core.adapter import HookSession

_TIMERS = "timers"


def write_private(path: str, data: bytes, *, append: bool = False) -> None:
    """Write a file that only its owner can read. Its folder is made if need be."""
    with suppress(FileExistsError):
        os.mkdir(os.path.dirname(path), 0o700)
    with open(path, "ab" if append else "wb", opener=partial(os.open, mode=0o600)) as file:
        file.write(data)


@contextmanager
def locked(path: str) -> Iterator[BinaryIO]:
    """Open a file under a lock, to add to it, or to read and remove it."""
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    while True:
        with open(path, "a+b", opener=partial(os.open, mode=0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink:  # The last holder may have removed it.
                yield file
                return


def turns_path(state_dir: str, pid: int | str) -> str:
    """The file with the starts of our turns in a host, until `usage` has counted them."""
    return os.path.join(state_dir, "turns", str(pid))


def note_turn(state_dir: str, session: HookSession, conversation_file: str | None) -> None:
    """Note that the turn of the session's run begins, and where in the saved conversation."""
    if (claim := session.claim) and conversation_file:
        size = os.path.getsize(conversation_file) if os.path.exists(conversation_file) else 0
        ids = claim.run_id, claim.assistant_id, claim.task_id
        with locked(turns_path(state_dir, session.pid)) as file:
            file.write(b"\n" + msgspec.json.encode([time.time(), ids, conversation_file, size]))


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
