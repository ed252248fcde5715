"""The daemon, with 10 and with 10,000 tasks."""

import json
import subprocess

import roots
import table
import watching
from environments import side
from timing import Job

RUNS = 20_000


def measure(scratch, rounds):
    table.header()
    for tasks in (10_000, 10):
        root = roots.with_tasks(scratch / f"root{tasks}", tasks, target="true")
        job = roots.pactive(root, "daemon")
        with subprocess.Popen(job.command, env=job.env, stderr=subprocess.DEVNULL) as daemon:
            try:
                if tasks == 10_000:
                    _waiting(root, daemon.pid)
                _busy(root, daemon.pid, tasks)
            finally:
                daemon.terminate()


def _waiting(root, pid):
    def delays(count, ahead_ms):
        return json.loads(Job(side("pactive", "claim_delays", root, count, ahead_ms)).run())

    delays(3, 500)
    table.within(
        "daemon: due to the claim, p99", watching.percentile(delays(200, 150), 0.99), "ms", 50
    )
    table.within(
        "… a new task to its claim, p99", watching.percentile(delays(200, 0), 0.99), "ms", 100
    )
    table.within("… CPU a minute, waiting", watching.cpu_ms_in_a_minute(pid), "ms", 50)
    table.within("… memory", watching.mib(pid), "MiB", 40)


def _busy(root, pid, tasks):
    Job(side("pactive", "many_runs", root, RUNS // 10)).run()
    files = watching.open_files(pid)
    Job(side("pactive", "many_runs", root, RUNS - RUNS // 10)).run()
    table.within(f"memory after {RUNS:,} runs, {tasks:,} tasks", watching.mib(pid), "MiB", 40)
    table.at_most("… open files (peer: after a tenth)", watching.open_files(pid), files, "", 1)
