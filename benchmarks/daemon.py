"""The daemon, with 10,000 tasks."""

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
    root = roots.with_tasks(scratch / "root", 10_000, target="true")
    job = roots.pactive(root, "daemon")
    with subprocess.Popen(job.command, env=job.env, stderr=subprocess.DEVNULL) as daemon:
        try:
            _measure(root, daemon.pid)
        finally:
            daemon.terminate()


def _measure(root, pid):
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
    table.within("… memory", watching.mib(pid), "MiB", 45)
    Job(side("pactive", "many_runs", root, RUNS // 10)).run()
    memory, files = watching.mib(pid), watching.open_files(pid)
    Job(side("pactive", "many_runs", root, RUNS)).run()
    table.at_most(
        "… memory after 20,000 more runs (peer: before them)", watching.mib(pid), memory, "MiB", 1.1
    )
    table.at_most("… open files after them", watching.open_files(pid), files, "", 1)
