"""Commands, against Hermes Agent's `cron` commands."""

import roots
import table
from environments import bin_of, side
from spine import PROMPT
from timing import Job, side_by_side

# With no provider named, Hermes would look for the credentials of one.
CONFIG = "model:\n  provider: made-up\n  default: made-up\n"
PAIRS = (
    (("tick",), ("tick",)),
    (("tasks",), ("list",)),
    (("status",), ("status",)),
    (("edit", "own", "--prompt", PROMPT), ("edit", "own", "--prompt", PROMPT)),
    (("schedule", PROMPT, "--when", "every 30d"), ("create", "every 30d", PROMPT)),
)


def measure(scratch, rounds):
    table.header()
    for tasks in (10, 10_000):
        root = roots.with_tasks(scratch / f"root{tasks}", tasks - 1)
        roots.pactive(root, "schedule", PROMPT, "--when", "every 30d", "--name", "own").run()
        env = _home(scratch / f"home{tasks}")
        Job(side("hermes", "fill", tasks), env).run()
        for ours, theirs in PAIRS:
            job = roots.pactive(root, *ours)
            job.exit_codes = (0, 1) if ours[0] == "status" else (0,)
            peer = Job([str(bin_of("hermes") / "hermes"), "cron", *theirs], env)
            cost, other = side_by_side([job, peer], max(3, rounds // 2))
            work = f"{ours[0]} (peer: cron {theirs[0]}), {tasks:,} tasks"
            table.at_least(work, cost.ms, other.ms, "ms", 2)


def _home(folder):
    """Its PATH holds no program, so it does not ask the machine's systemd for a gateway."""
    (folder / ".hermes").mkdir(parents=True)
    (folder / ".hermes" / "config.yaml").write_text(CONFIG)
    return {"HOME": str(folder), "PATH": str(folder), "AWS_EC2_METADATA_DISABLED": "true"}
