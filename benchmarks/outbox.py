"""Workers on PostgreSQL against Procrastinate on the same server, and where one database ends."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager
from itertools import count
from statistics import median, quantiles

import table
from environments import side
from timing import Job

RUNS, ASSISTANTS, CONCURRENCY = 10_000, 1000, 100
PINGS = 200


def measure(scratch, rounds):
    with _started(side("outbox", "serve"), scratch / "server") as server:
        bench = _Bench(scratch, server)
        table.header()
        _against_the_peer(bench, max(1, rounds // 9))
        _on_a_file(bench)
        _limits(bench)


def _against_the_peer(bench, rounds):
    pairs = [(bench.drain("outbox"), bench.drain("procrastinate")) for _ in range(rounds)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    table.at_least(f"drain {RUNS:,} runs of {ASSISTANTS:,} assistants", ours, theirs, "/s", 2)
    table.within("from schedule to another worker, p95", bench.latency("outbox"), "ms", 20)
    table.note("… Procrastinate's", bench.latency("procrastinate"), "ms")


def _on_a_file(bench):
    table.note("on a file: drain", bench.drain("outbox", on_file=True), "/s")
    table.note("… from schedule to another process, p95", bench.latency("outbox", True), "ms")


def _limits(bench):
    cases = {
        "on PostgreSQL: drain with 2 workers": {"workers": 2},
        "… with 4 workers": {"workers": 4},
        "… 30,000 runs of 3,000 assistants": {"runs": 30_000, "assistants": 3000},
        "… 500 runs, one at a time": {"runs": 500, "assistants": 50, "concurrency": 1},
    }
    for work, options in cases.items():
        table.note(work, bench.drain("outbox", **options), "/s")


class _Bench:
    """Each measure gets a new database or folder, and each process a home of its own."""

    def __init__(self, scratch, server):
        self._server = server
        self._folders = (scratch / str(number) for number in count())

    def drain(
        self,
        name,
        *,
        on_file=False,
        workers=1,
        runs=RUNS,
        assistants=ASSISTANTS,
        concurrency=CONCURRENCY,
    ):
        """The runs a second, from the workers' start to the last answer that is on disk."""
        place = self._filled(name, on_file, runs, assistants, "now")
        with ExitStack() as stack:
            command = side(name, "drain", place, concurrency // workers)
            started = [stack.enter_context(self._process(command)) for _ in range(workers)]
            for worker in started:
                _tell(worker, "go")
            starts, ends, counts = zip(*(json.loads(_hear(w)) for w in started), strict=True)
        assert sum(counts) == runs, counts
        return runs / (max(ends) - min(starts))

    def latency(self, name, on_file=False):
        """The p95 in ms, from before the call that schedules, with 10,000 others still to come."""
        place = self._filled(name, on_file, RUNS, ASSISTANTS, "30d")
        with self._process(side(name, "receive", place, PINGS)) as receiver:
            self._run(side(name, "send", place, PINGS))
            return 1000 * quantiles(json.loads(_hear(receiver)), n=20)[-1]

    def _filled(self, name, on_file, runs, assistants, when):
        _tell(self._server, "create")
        url = _hear(self._server)
        place = next(self._folders) if on_file else url
        self._run(side(name, "fill", place, runs, assistants, when))
        return place

    def _process(self, command):
        return _started(command, next(self._folders))

    def _run(self, command):
        Job(command, {"HOME": str(next(self._folders))}).run()


@contextmanager
def _started(command, home):
    """Start a side, and wait until it says that it is ready. It ends with its input."""
    how = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    with subprocess.Popen(command, env=env, **how) as process:
        try:
            assert _hear(process) == "ready", command
            yield process
        except BaseException:
            process.terminate()
            raise


def _tell(process, line):
    print(line, file=process.stdin, flush=True)


def _hear(process):
    return process.stdout.readline().strip()
