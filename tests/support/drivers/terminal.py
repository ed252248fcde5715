"""A program in a real terminal, under a tmux server of its own."""

import re
import shlex
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from support.ledger import wait_for


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def family_of(process):
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def children_with(pid, word):
    """The descendants that have this word on their command line. Others come and go."""
    found = []
    for each in family_of(psutil.Process(pid))[1:]:
        with suppress(psutil.NoSuchProcess):
            found += [each] * (word in each.cmdline())
    return found


def wait_until_ended(processes):
    """One that stays is a fault, and is killed."""
    try:
        wait_for(lambda: all(map(has_ended, processes)))
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Terminal:
    def __init__(self, argv, cwd, env):
        self._folder = tempfile.TemporaryDirectory()  # A socket's path has to be short.
        self._socket = str(Path(self._folder.name) / "tmux")
        self._env = env
        command = f"exec {shlex.join(argv)}"
        size = ("-x", "200", "-y", "60")
        self._tmux("-f", "/dev/null", "new-session", "-d", *size, "-c", str(cwd), command)
        self._output = Path(self._folder.name) / "output"
        self._output.touch()
        self._tmux("pipe-pane", f"cat >> {shlex.quote(str(self._output))}")
        self.pid = int(self._tmux("display-message", "-p", "#{pane_pid}"))
        self._process = None
        with suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(self.pid)

    def screen(self):
        return self._tmux("capture-pane", "-p", "-J")

    def bells(self):
        """How often it has rung. The same byte also ends a title or a link."""
        return re.sub(rb"\x1b[]_][^\x07\x1b]*\x07", b"", self._output.read_bytes()).count(b"\x07")

    def wait_for(self, text):
        try:
            wait_for(lambda: text in self.screen())
        except AssertionError:
            raise AssertionError(f"{text!r} did not appear in:\n{self.screen()}") from None

    def type(self, text):
        self._tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def submit(self, text):
        """An Enter that the program reads together with the text would be part of a paste."""
        before = self.screen()
        self.type(text)
        wait_for(lambda: self.screen() != before)
        self.wait_for(text[-20:])
        self.press("Enter")

    def close(self):
        """As a person closes the window. What ran in it must then end by itself."""
        family = family_of(self._process) if self._process else []
        subprocess.run(self._argv("kill-server"), env=self._env, capture_output=True)
        self._folder.cleanup()
        wait_until_ended(family)

    def _argv(self, *args):
        return ["tmux", "-u", "-S", self._socket, *args]

    def _tmux(self, *args):
        done = subprocess.run(self._argv(*args), env=self._env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout
