"""What a host waits for: a hook, the bridge, and the MCP server."""

import json
import os
import subprocess
from functools import partial

from ways.bench import PROMPT, Work

TOOL_CALLS = {
    "pactive_schedule": {"prompt": PROMPT, "when": "30d"},
    "pactive_list": {},
    "pactive_why": {"id": "own"},
    "pactive_status": {},
    "pactive_send": {"to": "bound", "text": PROMPT},
    "pactive_memory": {"action": "note", "text": PROMPT},
}


class Child:
    """A process that speaks JSON lines."""

    def __init__(self, process):
        self._process = process

    def say(self, *messages):
        self._process.stdin.write(b"".join(json.dumps(each).encode() + b"\n" for each in messages))
        self._process.stdin.flush()

    def hear(self, key):
        """Its next message that has this key."""
        return next(said for said in map(json.loads, self._process.stdout) if key in said)


def hook(bench):
    """This process stands for the host. With no monitor, a Stop hook hands over what is due."""
    bench.command("install", "claude")
    script = bench.folder / ".claude/skills/pactive/pactive.sh"
    command, env = (
        ["/bin/sh", script, "hook", str(os.getpid())],
        bench.env | {"CLAUDE_CODE_ENTRYPOINT": "cli"},
    )

    def call(name, **fields):
        event = {
            "hook_event_name": name,
            "session_id": "hooked",
            "cwd": str(bench.folder),
            **fields,
        }
        done = subprocess.run(
            command, env=env, input=json.dumps(event).encode(), capture_output=True
        )
        assert not done.stderr, done
        return done.stdout

    def prompt(_=None):
        call("UserPromptSubmit", prompt="Hello")

    def prompt_while_one_is_due():
        call("Stop", stop_hook_active=True, last_assistant_message="Done.")
        prompt()
        bench.p.tasks.schedule(PROMPT, "now")

    def stop(_):
        assert b"[pactive]" in call("Stop")

    bench.end_turns()
    bench.p.config.set("policy.cooldownSeconds", 0, confirm=True)
    yield Work("a prompt", prompt)
    yield Work("a turn's end that delivers", stop, prompt_while_one_is_due)
    call("SessionEnd")


def bridge(bench):
    def of_session(type, **fields):
        return {"type": type, "session": "bridged", **fields}

    def call(name, _=None):
        child.say(of_session("tool", id=1, name=name, arguments=TOOL_CALLS.get(name)))
        assert not (reply := child.hear("isError"))["isError"], reply

    def prompt_while_one_is_due():
        child.say(of_session("prompted"))
        call("pactive_config")
        bench.p.tasks.schedule(PROMPT, "now")
        call("pactive_config")

    def deliver(_):
        child.say(of_session("settled"))
        run = child.hear("run")["run"]
        child.say(of_session("sent", run=run), of_session("delivered", run=run))

    with bench.start("bridge") as process:
        child = Child(process)
        hello = {"type": "hello", "id": 0, "protocol": "pactive-bridge/1", "host": "bench"}
        child.say(hello, of_session("open", cwd=str(bench.folder)), of_session("prompted"))
        call("pactive_config")
        yield from (Work(name, partial(call, name)) for name in TOOL_CALLS)
        yield Work("a turn's end to the next prompt", deliver, prompt_while_one_is_due)


def mcp(bench):
    def ask(method, **params):
        child.say({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        return child.hear("id")["result"]

    def call(name, _):
        reply = ask("tools/call", name=name, arguments=TOOL_CALLS[name])
        assert not reply.get("isError"), reply

    with bench.start("mcp") as process:
        child, client = Child(process), {"name": "bench", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        child.say({"jsonrpc": "2.0", "method": "notifications/initialized"})
        yield from (Work(name, partial(call, name)) for name in TOOL_CALLS)
