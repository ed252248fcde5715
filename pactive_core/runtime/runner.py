"""The one runner for stored commands: no shell, a process group of its own, and a deadline."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import IO, Literal

from msgspec import Struct

from pactive_core.errors import InvalidValue
from pactive_core.ledger import posix
from pactive_core.model.slices.assistants import StoredCommand
from pactive_core.model.text import redacted
from pactive_core.runtime.stored_commands import read_env_file

OUTPUT_BYTES = 16 * 1024 * 1024
START_FAULTS = (OSError, UnicodeEncodeError, InvalidValue)
_CHUNK_BYTES = 256 * 1024
_EXIT_CHECK_SECONDS = 0.1

Cut = Literal["not-started", "timeout", "output-limit"]


class Finished(Struct, frozen=True):
    exit_code: int | None
    """Negative for a signal. None if it was `cut`."""
    stdout: str = ""
    stderr: str = ""
    cut: Cut | None = None
    """`not-started` means that its stdin was given nothing; `stderr` then says why."""


def start(
    command: StoredCommand, marks: Mapping[str, str]
) -> "tuple[subprocess.Popen[bytes], dict[str, str]]":
    """Also returns what its env file held, so that its output can be cleared of those secrets."""
    from_file = read_env_file(command)
    process = subprocess.Popen(
        command.argv,
        cwd=command.cwd,
        env=command.env | from_file | dict(marks),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    )
    return process, from_file


def run(
    command: StoredCommand,
    stdin: str,
    marks: Mapping[str, str],
    timeout: float,
    may_go_on: Callable[[int], bool],
) -> Finished:
    """`may_go_on` gets the pid before any of `stdin` is sent, so no turn starts unrecorded."""
    deadline = time.monotonic() + timeout
    try:
        process, from_file = start(command, marks)
    except START_FAULTS as error:
        return Finished(None, stderr=str(error), cut="not-started")
    with process:
        try:
            if not may_go_on(process.pid):
                return Finished(None, stderr="its run was stopped first", cut="not-started")
            output = bytearray(), bytearray()
            cut = _exchange(process, stdin.encode(), output, deadline)
        finally:
            if process.poll() is None:
                posix.stop_group(process.pid, lambda: process.poll() is not None)
    stdout, stderr = (redacted(each.decode(errors="replace"), from_file) for each in output)
    return Finished(None if cut else process.returncode, stdout, stderr, cut)


def _exchange(
    process: "subprocess.Popen[bytes]",
    stdin: bytes,
    output: tuple[bytearray, bytearray],
    deadline: float,
) -> Cut | None:
    """Feed and drain the process until it exits, even if a child of it keeps the pipes open."""
    assert process.stdin and process.stdout and process.stderr  # noqa: PT018
    unsent = memoryview(stdin)
    with selectors.PollSelector() as pipes:
        os.set_blocking(process.stdin.fileno(), False)
        pipes.register(process.stdin, selectors.EVENT_WRITE)
        pipes.register(process.stdout, selectors.EVENT_READ, output[0])
        pipes.register(process.stderr, selectors.EVENT_READ, output[1])
        while pipes.get_map():
            exited = process.poll() is not None
            if not exited and time.monotonic() >= deadline:
                return "timeout"
            for key, _ in pipes.select(0 if exited else _EXIT_CHECK_SECONDS):
                if key.data is None:
                    unsent = _feed(process.stdin, unsent)
                    if not unsent:
                        pipes.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(key.fd, OUTPUT_BYTES if exited else _CHUNK_BYTES):
                    key.data.extend(chunk)
                else:
                    pipes.unregister(key.fileobj)
            if sum(map(len, output)) > OUTPUT_BYTES:
                return "output-limit"
            if exited:
                return None
    exited = posix.wait_until(lambda: process.poll() is not None, deadline - time.monotonic())
    return None if exited else "timeout"


def _feed(pipe: IO[bytes], unsent: memoryview) -> memoryview:
    try:
        return unsent[pipe.write(unsent) or 0 :]
    except BrokenPipeError:
        return unsent[:0]
