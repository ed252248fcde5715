"""Headless turns: the time that pactive adds to one, and its memory for a long event stream."""

import json
import os
import shlex
import shutil
import subprocess
from datetime import datetime

import roots
import table
from real_hosts import Model, environments, hosts_path, wait_for
from timing import Job, side_by_side

PROMPT = "Look at the deploy."
ADDED_MS = 150
STREAM_BYTES = 10**9
LINE_BYTES = 60 * 10**6
BARE = {
    "pi": ("--mode", "json"),
    "claude": ("-p", "--output-format=stream-json", "--verbose"),
    "codex": ("exec", "--json", "--skip-git-repo-check", "-"),
}

_USAGE = {"input": 1000, "output": 100, "cost": {"total": 0.001}}
_CALL = {"type": "toolCall", "name": "bash", "arguments": {"command": "make test"}}
_OUTPUT = "tests/test_deploy.py::test_a_rollback_keeps_the_data PASSED\n" * 500


def measure(scratch, rounds):
    table.header()
    (prompt := scratch / "prompt").write_text(PROMPT)
    _stream(scratch / "stream")
    _long_line(scratch / "line")
    pi = _stand_in(scratch / "short", rounds=1)
    _added("a stand-in", scratch / "short", "pi", Job([pi], stdin=prompt), 3 * rounds)
    model = Model()
    for host, args in BARE.items():
        (home := scratch / host).mkdir()
        env = {**environments[host](home, model), "HOME": str(home), "PATH": hosts_path()}
        bare = Job([shutil.which(host, path=env["PATH"]), *args], env, stdin=prompt)
        os.chdir(home)
        _added(f"the real {host}", home, host, bare, rounds)
    model.close()


def _added(name, folder, host, bare, rounds):
    """A turn that a tick starts and one that the daemon starts, less the host alone."""
    ticked, served = folder / "ticked", folder / "served"
    tick, other = (_tick(folder, host, bare, root) for root in (ticked, served))
    job = roots.pactive(served, "daemon")
    silent = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(job.command, env={"PATH": os.defpath, **job.env}, **silent) as daemon:
        try:
            sides = [tick, bare, _DaemonTurn(served, schedule=other.before)]
            by_tick, alone, by_daemon = side_by_side(sides, rounds)
        finally:
            daemon.terminate()
    for root in (ticked, served):
        assert [run["status"] for run in _runs(root)] == ["ok"] * (rounds + 1)
    table.within(f"a tick adds to a bare turn of {name}", by_tick.ms - alone.ms, "ms", ADDED_MS)
    table.within("… the daemon adds", by_daemon.ms - alone.ms, "ms", ADDED_MS)


class _DaemonTurn:
    """Times a turn by the ledger, from its task to its outcome."""

    def __init__(self, root, schedule):
        self._ledger, self._schedule = root / "ledger.jsonl", schedule

    def measure(self):
        count = len(self._times("outcome"))
        self._schedule()
        wait_for(lambda: len(self._times("outcome")) > count)
        return (self._times("outcome")[-1] - self._times("scheduled")[-1]).total_seconds(), 0

    def _times(self, kind):
        lines = self._ledger.read_text().split("\n")[:-1]
        events = (json.loads(line) for line in lines if f'"type":"{kind}"' in line)
        return [datetime.fromisoformat(event["at"]) for event in events]


def _stream(folder):
    size = len(_round())
    program = _stand_in(folder, rounds := STREAM_BYTES // size + 1)
    seconds, mib = _tick(folder, "pi", Job([program]), root := folder / "root").measure()
    [run] = _runs(root)
    assert (run["status"], run["usage"]["totalTokens"]) == ("ok", 1100 * (rounds + 1))
    table.within("a tick reads a 1 GB event stream: memory", mib, "MiB", 60)
    table.note("… time", seconds, "s")


def _long_line(folder):
    result = _lines(_message("toolResult", [{"type": "text", "text": "HERE"}], toolName="bash"))
    before, after = map(shlex.quote, result.split("HERE"))
    words = f"yes a line of output | tr '\\n' . | head -c {LINE_BYTES}"
    program = _program(folder, f"printf %s {before}; {words}; printf %s {after}")
    _, mib = _tick(folder, "pi", Job([program]), root := folder / "root").measure()
    assert [run["status"] for run in _runs(root)] == ["ok"]
    table.within("… one event of 60 MB: memory", mib, "MiB", 60)


def _tick(folder, host, bare, root):
    program = {f"PACTIVE_{host.upper()}_BIN": bare.command[0]}
    (file := folder / "env").write_text("".join(f"{k}={v}\n" for k, v in bare.env.items()))
    where = "--cwd", folder, "--env-file", file
    bind = "assistant", "bind", "default", "--host", host, *where, "--confirm"
    roots.pactive(root, *bind, **program).run()
    for key in ("policy.hourlyLimit", "globalGuard.hourlyLimit"):
        roots.pactive(root, "config", "set", key, "1000", "--confirm").run()
    roots.pactive(root, "config", "set", "policy.minIntervalSeconds", "0", "--confirm").run()
    tick = roots.pactive(root, "tick")
    tick.before = roots.pactive(root, "schedule", PROMPT, "--when", "now").run
    return tick


def _runs(root):
    return json.loads(roots.pactive(root, "runs", "--limit", 1000, "--json").run())


def _stand_in(folder, rounds):
    """Write a stand-in whose turn has that many rounds of a tool's use."""
    middle, lines = _round().rstrip("\n"), rounds * _round().count("\n")
    return _program(folder, f"yes {shlex.quote(middle)} | head -n {lines}")


def _program(folder, middle):
    """Write a program that prints a turn as Pi does, and in the middle runs that shell line."""
    folder.mkdir()
    start = _lines({"type": "session", "id": "one"}, _message("user", PROMPT))
    end = _lines(*_reply({"type": "text", "text": "Done"}, "stop"), {"type": "agent_settled"})
    (program := folder / "pi").write_text(
        f"#!/bin/sh\ncat >/dev/null; printf %s {shlex.quote(start)}\n"
        f"{middle}\nprintf %s {shlex.quote(end)}\n"
    )
    program.chmod(0o755)
    return str(program)


def _round():
    result = _message("toolResult", [{"type": "text", "text": _OUTPUT}], toolName="bash")
    return _lines(*_reply(_CALL, "toolUse"), result)


def _reply(part, stop):
    delta = {"type": "text_delta", "contentIndex": 0, "delta": "some words "}
    yield {"type": "message_start", "message": {"role": "assistant", "model": "m"}}
    yield from [{"type": "message_update", "assistantMessageEvent": delta}] * 50
    yield _message("assistant", [part], usage=_USAGE, stopReason=stop)


def _message(role, content, **more):
    return {"type": "message_end", "message": {"role": role, "content": content, **more}}


def _lines(*events):
    return "".join(f"{json.dumps(event)}\n" for event in events)
