"""The processes of a storm. Each runs the command's own `main`."""

import json
import os
import signal
from contextlib import suppress

from faults.forking import fork_command


class Command:
    """`on_report` gets the JSON that it printed, also if it was killed just after."""

    def __init__(self, folder, args, on_report=None, env=(), given=None):
        self._args, self._on_report, self._unread = args, on_report, b""
        (stdin, self._stdin), (self._stdout, stdout) = os.pipe(), os.pipe()
        with (folder / "stderr").open("ab") as stderr:
            self._pid = fork_command(args, stdin, stdout, stderr.fileno(), env)
        self._code = None
        os.close(stdin)
        os.close(stdout)
        os.set_blocking(self._stdout, False)
        if given:
            with open(self._stdin, "w", encoding="utf-8") as pipe:
                pipe.write(given)
            self._stdin = os.open(os.devnull, os.O_WRONLY)

    def fileno(self):
        return self._stdout

    def signal(self, number):
        if self._code is None:
            os.kill(self._pid, number)

    def has_ended(self, flags=os.WNOHANG):
        pid, status = os.waitpid(self._pid, flags)
        with suppress(BlockingIOError):
            while chunk := os.read(self._stdout, 65536):
                self._unread += chunk
        self._read()
        if pid:
            self._code = os.waitstatus_to_exitcode(status)
            os.close(self._stdin)
            os.close(self._stdout)
            assert self._code in (0, -signal.SIGKILL), f"{self._args} exits {self._code}"
            if self._on_report and self._unread.endswith(b"\n"):
                self._on_report(json.loads(self._unread))
        return bool(pid)

    def wait(self):
        if self._code is None:
            self.has_ended(flags=0)
        return self._code

    def _read(self):
        pass


class Host(Command):
    """A bridge, with a conversation that takes most of the prompts that it is given."""

    def __init__(self, storm, assistant):
        super().__init__(storm.folder, ["bridge"], env={"PACTIVE_ASSISTANT": assistant})
        self._storm, self._assistant = storm, assistant
        self._say("hello", id=1, protocol="pactive-bridge/1", host="storm")
        self._say("open", cwd=str(storm.folder))
        self._say("prompted")
        self._say("settled")

    def _read(self):
        *lines, self._unread = self._unread.split(b"\n")
        for message in map(json.loads, lines):
            # On a loaded machine, even a short ledger can take long enough to be called that.
            is_rebuilding = message["type"] == "notice" and "being rebuilt" in message["text"]
            assert is_rebuilding or message["type"] in ("hello", "deliver"), message
            if message["type"] == "deliver":
                self._take(message["run"], message["text"])

    def _take(self, run, text):
        if self._storm.chance.random() < 0.1:
            self._say("refused", run=run, reason="busy")
            return
        self._storm.receive(run, self._assistant, text)
        self._say("sent", run=run)
        self._say("delivered", run=run)
        self._say("replied", text=f"answer to {run}")
        self._say("settled")

    def _say(self, kind, **fields):
        line = json.dumps({"type": kind, "session": self._assistant, **fields})
        with suppress(BrokenPipeError):
            os.write(self._stdin, f"{line}\n".encode())
