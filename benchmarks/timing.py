"""Times whole processes in turn, so that a machine's moods fall on every side alike."""

import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median


@dataclass
class Job:
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    before: Callable[[], object] = lambda: None
    """Run before each timing, and not timed."""
    stdin: str | os.PathLike = os.devnull
    exit_codes: tuple[int, ...] = (0,)

    def run(self):
        env = {"PATH": os.defpath, **self.env}
        done = subprocess.run(self.command, env=env, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{self.command} failed: {done.stderr}")
        return done.stdout

    def measure(self):
        self.before()
        silent = [
            (os.POSIX_SPAWN_OPEN, fd, path, os.O_RDWR, 0)
            for fd, path in enumerate((self.stdin, os.devnull, os.devnull))
        ]
        env = {"PATH": os.defpath, **self.env}
        start = time.perf_counter()
        pid = os.posix_spawn(self.command[0], self.command, env, file_actions=silent)
        _, status, usage = os.wait4(pid, 0)
        seconds = time.perf_counter() - start
        if os.waitstatus_to_exitcode(status) not in self.exit_codes:
            raise RuntimeError(f"{self.command} ended with status {status}")
        return seconds, usage.ru_maxrss / (1024**2 if os.uname().sysname == "Darwin" else 1024)


@dataclass
class Cost:
    ms: float
    mib: float


def side_by_side(jobs, rounds):
    """The median cost of each job, after one round to warm up. Every other round runs backwards."""
    columns = [(job, []) for job in jobs]
    for number in range(rounds + 1):
        for job, samples in columns[:: -1 if number % 2 else 1]:
            samples.append(job.measure())
    return [
        Cost(1000 * median(s for s, _ in samples[1:]), median(m for _, m in samples[1:]))
        for _, samples in columns
    ]


def rates(jobs, rounds):
    """For jobs that time themselves and print a rate: the median of each."""
    samples = [[float(job.run()) for job in jobs] for _ in range(rounds)]
    return [median(column) for column in zip(*samples, strict=True)]
