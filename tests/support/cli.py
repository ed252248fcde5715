"""Runs the installed `pactive` command as a user would."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from support.ledger import PATIENCE

PACTIVE = str(Path(sys.executable).with_name("pactive"))


class Cli:
    def __init__(self, root, folder, forker=None):
        self._forker = forker
        self.root = root
        self.folder = folder
        self.env = {**os.environ, "PACTIVE_STATE_DIR": str(root), "HOME": str(folder / "home")}
        self._started = []
        (folder / "home").mkdir(exist_ok=True)

    def __call__(self, *args, code=0, env=None, input="", **options):
        """Run it, and check its exit code unless `code` is None. A None in `env` unsets."""
        options = {"cwd": self.folder, "timeout": PATIENCE, "encoding": "utf-8", **options}
        env = self._env(env)
        forks = self._forker and self._forker.can_run(env, options)
        run = self._forker.run if forks else partial(subprocess.run, capture_output=True)
        done = run([PACTIVE, *args], env=env, input=input, **options)
        assert code in (None, done.returncode), done
        assert "Traceback" not in str(done.stderr), done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def start(self, *args, env=None, **options):
        """Start it without waiting. It is killed when the test ends, if it still runs."""
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        options = {"cwd": self.folder, **quiet, **options}
        self._started.append(subprocess.Popen([PACTIVE, *args], env=self._env(env), **options))
        return self._started[-1]

    def race(self, count, *args):
        """Run that many at once. They yield the CPU, or they would starve the tests beside them."""
        crowd = []
        with (self.folder / "said-in-the-race").open("a+") as said:
            for _ in range(count):
                crowd.append(self.start(*args, stderr=said))
                os.setpriority(os.PRIO_PROCESS, crowd[-1].pid, os.nice(0) + 5)
            codes = [each.wait(PATIENCE) for each in crowd]
            said.seek(0)
            assert codes == [0] * count, [line for line in said if "answered" not in line]

    def _env(self, changes):
        return {k: v for k, v in {**self.env, **(changes or {})}.items() if v is not None}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self._started:
            with process:
                process.kill()
