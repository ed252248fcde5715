"""Runs stored commands: no shell, a session of its own, bounded output and a timeout."""

import os
import select
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from importlib import import_module

from pactive_core.errors import InvalidValue
from pactive_core.ledger import posix
from pactive_core.ledger.known_secrets import KnownSecrets
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.runs.finished import Cut, Finished
from pactive_core.runtime.process.lines import LineSplitter, Shorten
from pactive_core.runtime.process.stored_command import environment

OUTPUT_BYTES = 16 * 1024 * 1024
START_FAULTS = (OSError, UnicodeEncodeError, InvalidValue)

_CHUNK_BYTES = 256 * 1024
_LARGEST_PIPE_BYTES = 1024 * 1024
_STDERR_TAIL_BYTES = 64 * 1024
_EXIT_CHECK_SECONDS = 0.1
_SHORT_COMMAND_SECONDS = 0.25
_EXIT_WAIT_SECONDS = 3.0
"""How long a command has to exit by itself, once its reader has seen the end of the turn."""
_SILENCE_SECONDS = 5.0
"""After the command's exit, a stdout that stays silent this long counts as ended."""
_LONGEST_DRAIN_SECONDS = 30.0
"""After the command's exit, a stdout that goes on is read for this long."""

LineReader = Callable[[bytes], bool]
"""Takes one line of stdout, and returns whether the turn is over."""


def start(
    command: StoredCommand, env: Mapping[str, str], secrets: KnownSecrets | None
) -> "subprocess.Popen[bytes]":
    """Start the command with `env` added. `secrets` learns its env file, which may change later."""
    own = environment(command)
    if secrets:
        secrets.learn(own)
    return subprocess.Popen(
        command.argv,
        cwd=command.cwd,
        # As UTF-8, since the locale of whoever ticks may be ASCII.
        env={key: text.encode(errors="surrogateescape") for key, text in {**own, **env}.items()},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    )


def run(
    command: StoredCommand,
    stdin: str,
    env: Mapping[str, str],
    timeout: float,
    on_start: Callable[[int], bool],
    read_line: LineReader | None = None,
    before_stop: Callable[[Cut], object] = lambda cut: None,
    *,
    interrupt: bool = False,
    shorten: Shorten | None = None,
    secrets: KnownSecrets | None = None,
    on_stdout: Callable[[bytes], object] = lambda chunk: None,
    more_input: Callable[[], bytes | None] | None = None,
) -> Finished:
    """Run the command to the end of its output, or stop it after `timeout` seconds awake.

    `on_start` gets the pid before any of `stdin` is sent, so no turn starts unrecorded, and returns
    whether to go on. With `read_line`, stdout is streamed to it and not kept, and has no limit.
    With `shorten` too, a long line is kept on disk, and is read as that returns it.
    `before_stop` is told why the command is about to be stopped. With `interrupt`, it then gets
    SIGINT first, and what it prints is still read. With `secrets`, what is kept is masked.
    Without `read_line`, `on_stdout` is also shown each chunk as it comes, unmasked.
    `more_input` is asked at least ten times a second. Stdin stays open until it returns None.
    """
    deadline = time.monotonic() + timeout
    try:
        process = start(command, env, secrets)
    except START_FAULTS as error:
        return Finished(None, stderr=str(error), cut="not-started")
    output = _Lines(read_line, shorten) if read_line else _Output(on_stdout)
    with process, closing(output):
        cut: Cut | None = "not-started"
        try:
            pipes = Pipes(process, output.add_stdout, output.add_stderr, stdin.encode())
            if not on_start(process.pid):
                return Finished(None, stderr="its run was stopped first", cut=cut)
            if cut := _exchange(process, pipes, output, deadline, more_input):
                before_stop(cut)
        finally:
            if cut:
                stop(process.pid, env, interrupt=interrupt)
        if cut and interrupt:
            pipes.read_rest()
    stdout, stderr = (each.decode(errors="replace") for each in (output.stdout, output.stderr))
    if secrets and (stdout or stderr):
        stdout, stderr = map(secrets.mask(), (stdout, stderr))
    return Finished(None if cut else process.returncode, stdout, stderr, cut, output.is_open)


def run_command(command: StoredCommand, timeout: float) -> Finished:
    """Run a command that is no turn, with no input. For a turn, use `Handover.run_command`."""
    return run(command, "", {}, timeout, lambda pid: True)


def stop(pid: int, env: Mapping[str, str], *, interrupt: bool = False) -> None:
    """Stop a command that this process started, and all that the command started."""
    from pactive_core.runtime.process import kill  # It loads psutil.

    kill.stop(pid, env, interrupt=interrupt)


def prepare_to_stop() -> None:
    """Load psutil's compiled library, which an upgrade may remove while a long command runs."""
    with suppress(ImportError):
        import_module("psutil")


def keep_tail(tail: bytearray, chunk: bytes) -> None:
    """Add to the end of a stream. It is cut between words, since the mask would miss half a key."""
    tail += chunk
    if len(tail) > _STDERR_TAIL_BYTES:
        cut = len(tail) - _STDERR_TAIL_BYTES
        ends = (tail.find(space, cut, cut + _STDERR_TAIL_BYTES // 2) for space in (b"\n", b" "))
        del tail[: next((end for end in ends if end >= 0), cut)]


class _Output:
    """Keeps all that a command prints, up to `OUTPUT_BYTES`."""

    def __init__(self, on_stdout: Callable[[bytes], object] = lambda chunk: None) -> None:
        self._on_stdout = on_stdout
        self.stdout, self.stderr = bytearray(), bytearray()
        self.is_open = False

    def add_stdout(self, chunk: bytes) -> None:
        self.stdout += chunk
        self._on_stdout(chunk)

    def add_stderr(self, chunk: bytes) -> None:
        self.stderr += chunk

    def reason_to_stop(self) -> Cut | None:
        return "output-limit" if len(self.stdout) + len(self.stderr) > OUTPUT_BYTES else None

    def close(self) -> None:
        pass


class _Lines(_Output):
    """Gives stdout to a reader line by line, and keeps only the end of stderr."""

    def __init__(self, read_line: LineReader, shorten: Shorten | None) -> None:
        super().__init__()
        self._read_line, self._shorten = read_line, shorten
        self._splitter = LineSplitter(spools=shorten is not None)
        self._over_at: float | None = None

    def add_stdout(self, chunk: bytes) -> None:
        """Split the chunk into lines. An empty one ends the stream, and its last line."""
        for each in self._splitter.lines_in(chunk or b"\n"):
            if line := each if isinstance(each, bytes) else self._shorten and self._shorten(each):
                is_over = self._read_line(line)
                self._over_at = (self._over_at or time.monotonic()) if is_over else None

    def close(self) -> None:
        self._splitter.close()

    def add_stderr(self, chunk: bytes) -> None:
        keep_tail(self.stderr, chunk)

    def reason_to_stop(self) -> Cut | None:
        lingers = self._over_at and time.monotonic() > self._over_at + _EXIT_WAIT_SECONDS
        return "lingered" if lingers else None


def _exchange(
    process: "subprocess.Popen[bytes]",
    pipes: "Pipes",
    output: _Output,
    deadline: float,
    more_input: Callable[[], bytes | None] | None,
) -> Cut | None:
    """Feed and drain the process until it has exited and its output has ended."""
    short_until = time.monotonic() + _SHORT_COMMAND_SECONDS
    while pipes.are_open and process.poll() is None:
        if more_input:
            pipes.add_input(more_input())
        pipes.move_data()
        if time.monotonic() > short_until:
            prepare_to_stop()
        if cut := output.reason_to_stop():
            return cut
        if time.monotonic() >= deadline and process.poll() is None:
            return "timeout"
    pipes.add_input(None)
    if pipes.are_open:
        return _drain(pipes, output, deadline)
    posix.wait_until(
        lambda: process.poll() is not None or bool(output.reason_to_stop()),
        deadline - time.monotonic(),
    )
    return None if process.poll() is not None else output.reason_to_stop() or "timeout"


def _drain(pipes: "Pipes", output: _Output, deadline: float) -> Cut | None:
    """Read the output that outlasts a process, as it does through `exec > >(filter)`.

    A server that the process left behind holds the pipes open for ever, so the wait is bounded.
    """
    heard_at = time.monotonic()
    deadline = min(max(deadline, heard_at + 1), heard_at + _LONGEST_DRAIN_SECONDS)
    while pipes.are_open:
        if pipes.move_data():
            heard_at = time.monotonic()
        if output.reason_to_stop() == "output-limit":
            return "output-limit"
        silence = _SILENCE_SECONDS if pipes.has_stdout else _EXIT_CHECK_SECONDS
        if output.reason_to_stop() or time.monotonic() >= min(heard_at + silence, deadline):
            output.add_stdout(b"")
            output.is_open = pipes.has_stdout
            break
    return None


class Pipes:
    """A process's three pipes, none of which may block the others.

    The callbacks get each chunk, and an empty one at the end. Stdin is closed once `stdin` is
    sent. With None, it stays open for whatever is added to `unsent`.
    """

    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        on_stdout: Callable[[bytes], None],
        on_stderr: Callable[[bytes], None],
        stdin: bytes | None,
        read: Callable[[int], bytes] = lambda fd: os.read(fd, _CHUNK_BYTES),
    ) -> None:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self.unsent, self._keeps_stdin = bytearray(stdin or b""), stdin is None
        self._stdin, self._stdout, self._read = process.stdin, process.stdout, read
        self._on_stdout = on_stdout
        self._readers = {process.stdout.fileno(): on_stdout, process.stderr.fileno(): on_stderr}
        os.set_blocking(process.stdin.fileno(), False)

    @property
    def are_open(self) -> bool:
        return bool(self._readers) or not self._stdin.closed

    @property
    def has_stdout(self) -> bool:
        return self._stdout.fileno() in self._readers

    def add_input(self, more: bytes | None) -> None:
        """Keep stdin open and send this too, or with None close it once all is sent."""
        if not self._stdin.closed:
            self._keeps_stdin = more is not None
            self.unsent += more or b""

    def move_data(self, timeout: float = _EXIT_CHECK_SECONDS) -> bool:
        """Write and read what is ready within `timeout`. Return whether stdout had anything."""
        self._feed()
        poller = select.poll()
        for fd in self._readers:
            poller.register(fd, select.POLLIN)
        if self.unsent:
            poller.register(self._stdin, select.POLLOUT)
        ready = [fd for fd, _ in poller.poll(1000 * timeout) if fd in self._readers]
        for fd in ready:
            self._readers[fd](chunk := self._read(fd))
            if not chunk:
                del self._readers[fd]
        return self._stdout.fileno() in ready

    def read_rest(self) -> None:
        """Read what a stopped command has left in its stdout, without waiting for more."""
        os.set_blocking(self._stdout.fileno(), False)
        if rest := self._stdout.read(_LARGEST_PIPE_BYTES):
            self._on_stdout(rest)

    def _feed(self) -> None:
        try:
            if self.unsent:
                del self.unsent[: self._stdin.write(self.unsent) or 0]
        except BrokenPipeError:
            self.unsent.clear()
        if not (self.unsent or self._keeps_stdin):
            self._stdin.close()
