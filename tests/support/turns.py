"""Real programs as agents, judged by what they leave in their folder."""

from contextlib import suppress

import psutil

from support.ledger import events, wait_for

RECORDS = 'text=$(tail -n 1); [ -z "$text" ] || echo "$text" >>received; echo finished'
"""Appends the task's own text to `received`, in one write."""

HANGS = f"{RECORDS} >/dev/null; sleep 600 & echo $! >>pids; echo $$ >>pids; wait"
"""Takes ten minutes. It and its child are in `pids`."""


def bind_shell(p, folder, script, assistant="default", **options):
    if assistant not in ["default", *(each.name for each in p.assistants.list())]:
        p.assistants.add(assistant, confirm=True)
    command = ["sh", "-c", script]
    return p.assistants.bind(assistant, command=command, cwd=folder, confirm=True, **options)


def lines(path):
    return path.read_text(encoding="utf-8").splitlines() if path.exists() else []


def steps(root, run_id):
    return [event["type"] for event in events(root) if event.get("runId") == run_id]


def started(folder, count=2):
    """The processes in `pids`, once there are that many."""
    wait_for(lambda: len(lines(folder / "pids")) >= count)
    return [psutil.Process(int(pid)) for pid in lines(folder / "pids")]


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def end_agents(folder):
    """Kill what is left of the processes in `pids`. The folder shows that a pid is not reused."""
    for pid in lines(folder / "pids"):
        with suppress(psutil.Error):
            process = psutil.Process(int(pid))
            if process.cwd() == str(folder.resolve()):
                process.kill()
