"""A daemon with each chat channel: how soon an owner's message starts a turn, and its memory."""

import json

import roots
import table
import watching
from environments import HERE, side
from real_hosts import hosts_folder
from timing import Job

RIGS = {
    "Telegram": "telegram:TelegramRig",
    "DingTalk": "dingtalk:DingTalkRig",
    "Feishu": "feishu:FeishuRig",
    "WeCom": "wecom:WeComRig",
    "Matrix": "matrix:MatrixRig",
    "The webhook": "webhook:WebhookRig",
}
MESSAGES_IN_A_ROUND = 10


def measure(scratch, rounds):
    table.header()
    aged = roots.with_tasks(scratch / "aged" / "state", 10, aged=True, target=None).parent
    for work, folder in (
        ("an owner's message to the agent's start, p95, beyond a wait of 1 s", scratch / "fresh"),
        ("… after 1,000,000 events", aged),
    ):
        delay, memory = _chat(folder, RIGS["Telegram"], rounds, debounce=1)
        table.within(work, delay, "ms", 100)
        table.within("… the daemon's memory", memory, "MiB", 70)
    for number, (name, rig) in enumerate(RIGS.items()):
        delay, memory = _chat(scratch / str(number), rig, rounds, debounce=0)
        if name == "Matrix":
            table.note("Matrix: the same with no wait, and with Synapse's own time", delay, "ms")
        else:
            table.within(f"{name}: the same with no wait", delay, "ms", 100)
        table.within("… the daemon's memory", memory, "MiB", 70)


def _chat(folder, rig, rounds, debounce):
    folder.mkdir(exist_ok=True)
    env = {
        "HOME": str(folder),
        "PYTHONPATH": f"{HERE}:{HERE.parent / 'tests'}",
        "PACTIVE_TEST_HOSTS": hosts_folder(),
    }
    job = Job(side("chat", folder, rig, rounds * MESSAGES_IN_A_ROUND, debounce), env)
    delays, memory = json.loads(job.run())
    return watching.percentile(delays, 0.95), memory
