"""A state root that is made ready to be measured, and how one piece of work on it is timed."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from pactive_core import Pactive

PACTIVE = os.path.join(os.path.dirname(sys.executable), "pactive")
PROMPT = "Look at the deploy. " * 10
MOST_TIMINGS = 9
SECONDS_FOR_EACH = 0.5


class Work(NamedTuple):
    name: str
    do: Callable[[object], object]
    """It is given what `before` returned."""
    before: Callable[[], object] = lambda: None


def typical_ms(work):
    """The median, after one call to warm up. Work that takes over a second is timed once."""
    taken = []
    while len(taken) <= MOST_TIMINGS and (sum(taken) < SECONDS_FOR_EACH or len(taken) < 3):
        given = work.before()
        start = time.perf_counter()
        work.do(given)
        taken.append(time.perf_counter() - start)
        if min(taken) > 1:
            return 1000 * taken[-1]
    return 1000 * median(taken[1:])


class Bench:
    """The root's own tasks are left as they are. `default` has no target, and `bound` has `cat`."""

    def __init__(self, root):
        self.p = p = Pactive(root)
        self.folder = root.with_name(f"{root.name}-work")
        self.folder.mkdir(exist_ok=True)
        self.env = {"PATH": os.defpath, "PACTIVE_STATE_DIR": str(root), "HOME": str(self.folder)}
        for key in "globalGuard.hourlyLimit", "policy.hourlyLimit", "policy.maxChainRuns":
            p.config.set(key, None, confirm=True)
        p.config.set("policy.minIntervalSeconds", 0, confirm=True)
        p.assistants.add("bound", confirm=True)
        p.assistants.bind("bound", command="cat", cwd="/", confirm=True)
        p.tasks.schedule(PROMPT, "every 30d", name="own")
        p.assistants.enable("default", confirm=True)
        p.sources.add("hook", assistant="default", confirm=True)
        p.tasks.schedule(PROMPT, "every 30d", name="review", assistant="bound")
        self.run = p.tasks.run("review").id

    def command(self, *args):
        """`status` and `doctor` exit 1 to say that no scheduler is installed."""
        quiet = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.PIPE,
        }
        done = subprocess.run([PACTIVE, *map(str, args)], env=self.env, cwd=self.folder, **quiet)
        is_a_verdict = args[0] in ("status", "doctor") and not done.stderr
        assert done.returncode == 0 or is_a_verdict, done

    def start(self, *args):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([PACTIVE, *args], env=self.env, cwd=self.folder, **pipes)

    def end_turns(self):
        """Answer what was taken from the outbox, so that the next can be."""
        for run in self.p.runs.list(status="in-flight", limit=None):
            self.p.outbox.answer(run.id, "Done.")
