"""Live sessions: the launcher, a real Pi and its bridge, and a hook."""

import json
import os
import shutil
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import roots
import table
import watching
from real_hosts import Model, environments, hosts_path, wait_for
from timing import Job, side_by_side

DELIVERIES = 60
SECONDS_APART = 0.3


def measure(scratch, rounds):
    table.header()
    root = roots.with_tasks(scratch / "root", 10_000, aged=True)
    nothing = shutil.which("true")
    launched = roots.pactive(root, "pi", PACTIVE_PI_BIN=nothing)
    through, direct = side_by_side([launched, Job([nothing])], rounds)
    table.within("the launcher adds", through.ms - direct.ms, "ms", 100)
    _hook(scratch, roots.with_tasks(scratch / "small", 10), "10 tasks", rounds)
    _hook(scratch, root, "10,000 tasks, 1,000,000 events", rounds)
    _pi(scratch, root)


def _hook(scratch, root, size, rounds):
    """This process stands for the host, whose session is open while it lives."""
    roots.pactive(root, "install", "claude").run()
    script = roots.SCRATCH / "home/.claude/skills/pactive/pactive.sh"
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": "/", "prompt": "Hi"}
    (stdin := scratch / "event.json").write_text(json.dumps(event))
    env = {"PACTIVE_STATE_DIR": str(root), "CLAUDE_CODE_ENTRYPOINT": "cli"}
    hook = Job(["/bin/sh", str(script), "hook", str(os.getpid())], env, stdin=stdin)
    schedule = roots.pactive(root, "schedule", "Look at the deploy.", "--when", "every 30d")
    cost, other = side_by_side([hook, schedule], rounds)
    [session] = json.loads(roots.pactive(root, "sessions", "--json").run())
    assert session["epoch"] == rounds + 1
    table.at_most(f"a hook at a prompt, {size} (peer: schedule)", cost.ms, other.ms, "ms", 1)


def _pi(scratch, root):
    model, home = Model(), scratch / "home"
    roots.pactive(root, "assistant", "add", "live", "--confirm").run()
    job = roots.pactive(root, "--assistant", "live", "pi", "--mode", "rpc", HOME=str(home))
    env = {**job.env, **environments["pi"](home, model), "PATH": hosts_path()}
    quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(job.command, env=env, cwd=scratch, **quiet) as pi:
        wait_for(lambda: '"pi"' in roots.pactive(root, "sessions", "--json").run())
        delays = _delays(root, model)[1:]
        table.within(
            "Pi: due to the model's request, p95", watching.percentile(delays, 0.95), "ms", 100
        )
        [bridge] = Path(f"/proc/{pi.pid}/task/{pi.pid}/children").read_text().split()
        table.within(
            "a waiting bridge, 10,000 tasks: CPU a minute",
            watching.cpu_ms_in_a_minute(bridge),
            "ms",
            50,
        )
        table.within("… memory", watching.mib(bridge), "MiB", 30)
    model.close()


def _delays(root, model):
    """All are scheduled first, and looked for last, so that neither slows a delivery down."""
    first = time.time() + DELIVERIES * 0.25
    dues = {f"delivery {n}.": first + n * SECONDS_APART for n in range(DELIVERIES + 1)}
    for prompt, due in dues.items():
        model.on(prompt)
        when = datetime.fromtimestamp(due, UTC).isoformat()
        roots.pactive(root, "schedule", prompt, "--when", when, "--assistant", "live").run()
    time.sleep(max(dues.values()) + 1 - time.time())
    return [1000 * (model.turns(prompt)[0].at - due) for prompt, due in dues.items()]
