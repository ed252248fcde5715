"""A program in a real terminal, under a tmux server of its own."""

import shlex
import subprocess
import tempfile
from pathlib import Path

from support.ledger import wait_for


class Terminal:
    def __init__(self, argv, cwd, env):
        self._folder = tempfile.TemporaryDirectory()  # A socket's path has to be short.
        self._socket = str(Path(self._folder.name) / "tmux")
        self._env = env
        command = f"exec {shlex.join(argv)}"
        size = ("-x", "200", "-y", "60")
        self._tmux("-f", "/dev/null", "new-session", "-d", *size, "-c", str(cwd), command)
        self.pid = int(self._tmux("display-message", "-p", "#{pane_pid}"))

    def screen(self):
        return self._tmux("capture-pane", "-p", "-J")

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
        self.type(text)
        self.wait_for(text[-20:])
        self.press("Enter")

    def close(self):
        subprocess.run(self._argv("kill-server"), env=self._env, capture_output=True)
        self._folder.cleanup()

    def _argv(self, *args):
        return ["tmux", "-u", "-S", self._socket, *args]

    def _tmux(self, *args):
        done = subprocess.run(self._argv(*args), env=self._env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout
