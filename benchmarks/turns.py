"""Headless turns: the time that pactive adds to one, and its memory for a long event stream."""

import json
import os
import shlex
import shutil

import roots
import table
from real_hosts import Model, environments, hosts_path
from timing import Job, side_by_side

PROMPT = "Look at the deploy."
ADDED_MS = 150
STREAM_BYTES = 10**9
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
    pi = _stand_in(scratch / "short", rounds=1)
    added = _added(scratch / "short", "pi", Job([pi], stdin=prompt), 3 * rounds)
    table.within("pactive adds to a bare headless turn", added, "ms", ADDED_MS)
    model = Model()
    for host, args in BARE.items():
        (home := scratch / host).mkdir()
        env = {**environments[host](home, model), "HOME": str(home), "PATH": hosts_path()}
        bare = Job([shutil.which(host, path=env["PATH"]), *args], env, stdin=prompt)
        os.chdir(home)
        added = _added(home, host, bare, rounds)
        table.within(f"… of the real {host}, which starts pactive's tools", added, "ms", ADDED_MS)
    model.close()


def _added(folder, host, bare, rounds):
    """A whole tick that sends one prompt, less the host alone with the same prompt."""
    tick = _tick(folder, host, bare)
    ours, alone = side_by_side([tick, bare], rounds)
    assert [run["status"] for run in _runs(folder)] == ["ok"] * (rounds + 1)
    return ours.ms - alone.ms


def _stream(folder):
    size = len(_round())
    tick = _tick(folder, "pi", Job([_stand_in(folder, rounds := STREAM_BYTES // size + 1)]))
    seconds, mib = tick.measure()
    [run] = _runs(folder)
    assert (run["status"], run["usage"]["totalTokens"]) == ("ok", 1100 * (rounds + 1))
    table.within("a tick reads a 1 GB event stream: memory", mib, "MiB", 60)
    table.note("… time", seconds, "s")


def _tick(folder, host, bare):
    root, program = folder / "root", {f"PACTIVE_{host.upper()}_BIN": bare.command[0]}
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


def _runs(folder):
    return json.loads(roots.pactive(folder / "root", "runs", "--limit", 1000, "--json").run())


def _stand_in(folder, rounds):
    """Write a program that prints a turn as Pi does, with that many rounds of a tool's use."""
    folder.mkdir()
    start = _lines({"type": "session", "id": "one"}, _message("user", PROMPT))
    end = _lines(*_reply({"type": "text", "text": "Done"}, "stop"), {"type": "agent_settled"})
    middle, lines = _round().rstrip("\n"), rounds * _round().count("\n")
    (program := folder / "pi").write_text(
        f"#!/bin/sh\ncat >/dev/null; printf %s {shlex.quote(start)}\n"
        f"yes {shlex.quote(middle)} | head -n {lines}\nprintf %s {shlex.quote(end)}\n"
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
