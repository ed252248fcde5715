"""Ways to start the real Pi, and to follow a run through it."""

import json
import subprocess
import threading
from pathlib import Path

import psutil

from pactive_core.tools import table
from support.drivers.model import say
from support.drivers.terminal import children_with, family_of, wait_until_ended
from support.hosts import wait_for_session
from support.ledger import wait_for

TOOLS = {tool.name for tool in table.COMPACT_TOOLS}
HIDDEN_TOOLS = {tool.name for tool in table.TOOLS} - TOOLS
FRESH_STATUS = "[pactive] idle=false reason=disabled"


def open_pi(p, terminal, env, *args, folder="project"):
    """Pi in a terminal, once its session is open."""
    pi = terminal("pactive", "pi", *args, env=env, folder=folder)
    wait_for_session(Path(p.state_dir), pi.pid)
    return pi


def session_ids(p):
    return {session.id for session in p.sessions.list()}


def bridge_of(pi):
    [bridge] = children_with(pi.pid, "bridge")
    return bridge


def agent_folder(cli):
    return cli.folder / "home" / ".pi" / "agent"


def change_settings(cli, **changes):
    file = agent_folder(cli) / "settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def store_key(cli, key):
    """As `/login` does, so that the key is in no variable."""
    login = {"scripted": {"type": "api_key", "key": key}}
    (agent_folder(cli) / "auth.json").write_text(json.dumps(login))


def run_of(p, task):
    """The task's last run, with its steps."""
    return p.runs.get(wait_for(lambda: p.runs.list(task=task.id))[0].id)


def closed(p, task):
    wait_for(lambda: run_of(p, task).state == "closed")
    return run_of(p, task)


def steps(run):
    return [step.__struct_config__.tag for step in run.steps]


def start_our_turn(p, model, marker, **options):
    """A task whose turn the model has received and holds open, and the gate that ends it."""
    gate = threading.Event()
    model.on(marker, say(f"finished {marker}", gate=gate))
    task = p.tasks.schedule(marker, "now", **options)
    wait_for(lambda: model.turns(marker) and "delivered" in steps(run_of(p, task)))
    return task, gate


def drain(p, model, **options):
    """Runs go oldest first, so whatever was still to be sent has gone before this one."""
    model.on("the last in line", say("all sent"))
    run = closed(p, p.tasks.schedule("the last in line", "now", **options))
    assert (run.status, run.answer) == ("ok", "all sent")
    return model.turns("the last in line")[-1]


class Rpc:
    """Pi in its `rpc` mode, under the launcher, once its session is open."""

    def __init__(self, cli, env, *args):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = cli.start("pi", "--mode", "rpc", *args, env=env, **pipes)
        self.events = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        wait_for_session(Path(env.get("PACTIVE_STATE_DIR", cli.root)), self.process.pid)

    def send(self, type, **fields):
        self.process.stdin.write(f"{json.dumps({'type': type, **fields})}\n".encode())
        self.process.stdin.flush()

    def seen(self, **fields):
        return [event for event in list(self.events) if fields.items() <= event.items()]

    def prompt(self, text):
        """Returns when its turn is over."""
        before = len(self.seen(type="agent_settled"))
        self.send("prompt", message=text)
        wait_for(lambda: len(self.seen(type="agent_settled")) > before)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        family = family_of(psutil.Process(self.process.pid))
        self.process.stdin.close()
        wait_until_ended(family)
        self._reader.join()

    def _read(self):
        for line in self.process.stdout:
            self.events.append(json.loads(line))


def use_anthropic_format(cli, model, name):
    """Pi's model gets this name and no prices, and its replies give their input tokens first."""
    provider = {"baseUrl": model.url, "api": "anthropic-messages", "apiKey": "$SCRIPTED_API_KEY"}
    providers = {"scripted": {**provider, "models": [{"id": name}]}}
    (agent_folder(cli) / "models.json").write_text(json.dumps({"providers": providers}))
    change_settings(cli, defaultModel=name)


def compact_early(cli):
    """Pi compacts as soon as there is anything to summarize."""
    change_settings(cli, compaction={"reserveTokens": 127_950, "keepRecentTokens": 1})


def with_delegating_tool(folder):
    """Pi's arguments for a tool `delegate`, which reports usage in both ways that Pi offers."""
    (file := folder / "delegate.mjs").write_text(_DELEGATE)
    return "-e", str(file)


_DELEGATE = """
export default function (pi) {
  const execute = async (_id, _args, _signal, _update, ctx) => {
    const messages = [{ role: "user", content: "Dig deep", timestamp: 0 }];
    const ask = async () => (await ctx.modelRegistry.complete(ctx.model, { messages })).usage;
    pi.appendUsage({ kind: "subagent", provider: "scripted", model: "m", usage: await ask() });
    return { content: [{ type: "text", text: "Dug" }], details: {}, usage: await ask() };
  };
  const parameters = { type: "object", properties: {} };
  pi.registerTool({ name: "delegate", label: "d", description: "d", parameters, execute });
}
"""
