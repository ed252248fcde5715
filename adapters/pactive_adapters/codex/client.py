"""Runs one turn on Codex's app server: `REQUEST COMMAND...`, the prompt on stdin.

`codex exec --json` will not do. It gives usage only after a good turn, a limit's reset only as
prose, and no sign of a command that its sandbox refused.

The server's lines go to stdout for `reader.py`, with a few of this client's own. The client is a
process so that SIGINT can end the turn in good order, and it imports little so that it starts fast.
"""

import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BufferedReader
from typing import IO, Any

from pactive_adapters.codex import access
from pactive_adapters.long_lines import shortened
from pactive_core.adapter import LineSplitter

Json = dict[str, Any]

_POLL_SECONDS = 0.1
_CHUNK_BYTES = 256 * 1024
_UNREAD = (
    "item/commandExecution/outputDelta",
    "item/fileChange/patchUpdated",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/textDelta",
    "turn/diff/updated",
)


class Refused(Exception):
    """The server answered a request with an error."""


class Stopped(Exception):
    """The server has gone, or the client was interrupted before the turn began."""


class Steering:
    """The named pipe that `steering.py` writes."""

    def __init__(self, path: str) -> None:
        self._fd, self._rest = os.open(path, os.O_RDONLY | os.O_NONBLOCK), b""
        # Both ends are open, and a writer that is killed would leave these behind.
        os.unlink(path)
        os.rmdir(os.path.dirname(path))

    def take(self) -> list[Json]:
        with suppress(BlockingIOError):
            self._rest += os.read(self._fd, _CHUNK_BYTES)
        *lines, self._rest = self._rest.split(b"\n")
        return [json.loads(line) for line in lines]


class Server:
    """The app server, whose lines are passed on as they are read."""

    def __init__(self, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe)
        assert self._process.stdin and self._process.stdout  # noqa: PT018
        self._stdin, self._stdout = self._process.stdin, self._process.stdout.fileno()
        self._said, self._saved = LineSplitter(spools=True), LineSplitter(spools=True)
        self._last_id = 0
        self._reply: Json | None = None
        self._rollout: BufferedReader | None = None
        self.running: dict[str, str] = {}
        """The turns under way, by thread. Sub-agents have threads of their own."""
        self.ended: set[str] = set()

    def send(self, **message: object) -> None:
        with suppress(BrokenPipeError):  # The next read finds that it has gone.
            self._stdin.write(json.dumps(message).encode() + b"\n")
            self._stdin.flush()

    def ask(self, method: str, **params: object) -> Json:
        self._last_id, self._reply = self._last_id + 1, None
        self.send(id=self._last_id, method=method, params=params)
        self.read_until(lambda: self._reply is not None)
        reply: Json = self._reply or {}
        if "error" in reply:
            raise Refused(reply["error"]["message"])
        return dict(reply["result"])

    def follow(self, rollout: str) -> None:
        """Pass on what is added to a thread's file, since a resumed thread sends no raw events."""
        with suppress(OSError):
            self._rollout = open(rollout, "rb")  # noqa: SIM115
            self._rollout.seek(0, os.SEEK_END)

    def read_until(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            self.read_once()

    def read_once(self) -> None:
        # A call's saved result must not overtake what the server has said of that call.
        saved = os.fstat(self._rollout.fileno()).st_size if self._rollout else 0
        if self._has_output(_POLL_SECONDS):
            self._read()
        if saved and not self._has_output(0):
            self._pass_on_rollout(saved)
        sys.stdout.buffer.flush()

    def close(self) -> int:
        with suppress(BrokenPipeError):
            self._stdin.close()
        with suppress(Stopped):
            self.read_until(lambda: False)
        self._pass_on_rollout(sys.maxsize)
        return self._process.wait()

    def _has_output(self, seconds: float) -> bool:
        return bool(select.select([self._stdout], [], [], seconds)[0])

    def _read(self) -> None:
        if not (chunk := os.read(self._stdout, _CHUNK_BYTES)):
            raise Stopped
        for line in self._said.lines_in(chunk):
            try:
                message = json.loads(line if isinstance(line, bytes) else shortened(line))
            except (ValueError, RecursionError):
                continue  # A script that wraps Codex may print anything.
            if isinstance(message, dict) and self._take(message):
                _pass_on(line)

    def _take(self, message: Json) -> bool:
        """Act on a message, and return whether to pass it on."""
        method, params = message.get("method"), message.get("params", {})
        if method is None:
            if message.get("id") == self._last_id:
                self._reply = message
            return False
        if "id" in message:
            refusal = {"code": -32601, "message": "nobody is there to answer"}
            self.send(id=message["id"], error=refusal)
        elif method == "turn/started":
            self.running[params["threadId"]] = params["turn"]["id"]
        elif method == "turn/completed":
            self.running.pop(params["threadId"], None)
            self.ended.add(params["threadId"])
        elif method == "error" and (minute := named_minute(params["error"]["message"])):
            _tell("reset", minute=minute)
        return True

    def _pass_on_rollout(self, until: int) -> None:
        while self._rollout and (size := min(until - self._rollout.tell(), _CHUNK_BYTES)) > 0:
            if not (chunk := self._rollout.read(size)):
                return
            for line in self._saved.lines_in(chunk):
                _pass_on(line)


def _pass_on(line: bytes | IO[bytes]) -> None:
    if isinstance(line, bytes):
        sys.stdout.buffer.write(line)
    else:
        while chunk := line.read(_CHUNK_BYTES):
            sys.stdout.buffer.write(chunk)
    sys.stdout.buffer.write(b"\n")


def named_minute(message: str) -> float | None:
    """Return the time that a limit's message names. It is in the zone of this process."""
    found = re.search(r"again at (?:(\w+ \d+)\w\w(, \d+) )?(\d+:\d\d [AP]M)", message)
    if not found:
        return None
    day = found[1] + found[2] if found[1] else time.strftime("%b %d, %Y")
    try:
        return time.mktime(time.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p"))
    except ValueError:
        return None


def _tell(what: str, **params: object) -> None:
    message = json.dumps({"method": f"pactive/{what}", "params": params})
    sys.stdout.buffer.write(message.encode() + b"\n")
    sys.stdout.buffer.flush()


def _open_thread(server: Server, request: Json) -> tuple[str, Json]:
    """Start or resume the thread. Returns its id, and the settings for its turn."""
    can = {"experimentalApi": True, "optOutNotificationMethods": _UNREAD}
    home = server.ask("initialize", clientInfo=request["client"], capabilities=can)["codexHome"]
    server.send(method="initialized")
    settings = {"approvalPolicy": "never", "model": request["model"], "config": request["config"]}
    withholds = request["withholdTools"]
    if withholds:
        access.withhold_tools(settings, server.ask, home)
    note = None if withholds else access.apply(request["access"], settings, server.ask, home)
    no_machine: Json = {"environments": []} if withholds else {}
    if thread := request["thread"]:
        with suppress(Refused):  # It is not archived, or the resume will say what is wrong.
            server.ask("thread/unarchive", threadId=thread)
        opened = server.ask(
            "thread/resume", threadId=thread, excludeTurns=True, cwd=os.getcwd(), **settings
        )
        server.follow(opened["thread"]["path"])
    else:
        # With a `cwd`, Codex would mark the folder as trusted in the user's own settings.
        opened = server.ask("thread/start", experimentalRawEvents=True, **settings, **no_machine)
    thread, sandbox = opened["thread"]["id"], opened["sandbox"]
    if withholds and (files := opened.get("instructionSources")):
        raise Refused(
            f"a stranger woke it, and Codex would show it {', '.join(files)}."
            " Give the binding a CODEX_HOME of its own"
        )
    _tell("opened", threadId=thread, model=opened["model"], sandbox=sandbox, message=note)
    return thread, no_machine or access.for_turn(request["access"], sandbox)


def _steer(server: Server, thread: str, steering: Steering) -> None:
    """Pass on the owner's later messages. Codex refuses one whose turn has just ended."""
    turn = server.running[thread]
    for message in steering.take():
        said = {"input": [{"type": "text", "text": message["text"]}]}
        ids = {"threadId": thread, "expectedTurnId": turn, "clientUserMessageId": message["id"]}
        try:
            server.ask("turn/steer", **ids, **said)
        except Refused:
            _tell("unsteered", message=message["id"])


def _run_turn(
    server: Server, request: Json, prompt: str, signals: list[int], steering: Steering | None
) -> None:
    thread, settings = _open_thread(server, request)
    if signals:
        raise Stopped
    server.ask("turn/start", threadId=thread, input=[{"type": "text", "text": prompt}], **settings)
    while not (thread in server.ended or (signals and server.running)):
        server.read_once()
        if steering and thread in server.running:
            _steer(server, thread, steering)
    # Codex counts a request only once its tools have returned, or its turn is interrupted.
    for each, turn in list(server.running.items()):
        with suppress(Refused):
            server.ask("turn/interrupt", threadId=each, turnId=turn)
            server.read_until(lambda: each not in server.running)  # noqa: B023
    with suppress(Refused):  # This keeps the thread from the person's `codex resume --last`.
        server.ask("thread/archive", threadId=thread)


def main(request: str, *command: str) -> int:
    if not (prompt := sys.stdin.buffer.read().decode()):
        return 1  # The tick died before it sent anything.
    signals: list[int] = []
    signal.signal(signal.SIGINT, lambda number, frame: signals.append(number))
    pipe = os.environ.pop("PACTIVE_STEERING", None)
    steering, server = Steering(pipe) if pipe else None, Server(command)
    _tell("starting")
    try:
        _run_turn(server, json.loads(request), prompt, signals, steering)
    except Refused as refusal:
        _tell("refused", message=str(refusal))
    except Stopped:
        pass
    return server.close()


if __name__ == "__main__":
    code = main(*sys.argv[1:])
    sys.exit(code if code >= 0 else 128 - code)  # As a shell reports a signal.
