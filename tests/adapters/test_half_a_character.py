"""JSON whose text ends in half an emoji, as JavaScript cuts it, is read wherever it comes in."""

import json
import subprocess
import sys

import pytest

from pactive_adapters.acp.protocol import Totals
from pactive_adapters.acp.usage import UsageReader
from pactive_adapters.hooks.headless.reader import ClaudeReader
from pactive_adapters.hooks.headless.steering import ClaudeStdin
from pactive_core import Pactive
from support import acp_agent

CUT, MENDED = "Deployed 🚀 \ud83d", "Deployed 🚀 \ufffd"


def lines(*messages):
    return "".join(f"{json.dumps(message)}\n" for message in messages)


@pytest.mark.parametrize(
    ("escaped", "text"),
    [
        (r"cut \ud83d", "cut \ufffd"),
        (r"\uDE80 cut", "\ufffd cut"),
        (r"\ud83d\uD83D\uDE80\ude80", "\ufffd🚀\ufffd"),
        (r"\\ud83d \\\ud83d", "\\ud83d \\\ufffd"),
    ],
)
def test_an_inbox_line_is_taken(cli, root, escaped, text):
    cli("source", "add", "chat", "--assistant", "default", "--confirm")
    cli("inbox", "put", "chat", input=f'{{"text": "{escaped}", "sender": "ann \\ud83d"}}\n')
    assert json.dumps(text, ensure_ascii=False) in (root / "ledger.jsonl").read_text()


def test_the_library_takes_an_event_that_python_parsed(p):
    p.sources.add("chat", assistant="default", confirm=True)
    p.assistants.enable("default", confirm=True)
    p.inbox.put_many("chat", [{"text": CUT, "sender": CUT, "mention": True}])
    assert MENDED in p.outbox.take().prompt


def test_the_bridge_reads_a_tool_call(cli, root):
    call = {"name": "pactive_schedule", "arguments": {"prompt": CUT, "when": "1h"}}
    said = lines(
        {"type": "hello", "protocol": "pactive-bridge/1", "host": "test", "id": 1},
        {"type": "open", "session": "chat", "cwd": str(cli.folder)},
        {"type": "tool", "session": "chat", "id": 2, **call},
    )
    assert "bad line" not in cli("bridge", input=said).stdout
    assert [task.prompt for task in Pactive(root).tasks.list()] == [MENDED]


def test_the_mcp_server_reads_a_tool_call(cli, root):
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    call = {"name": "pactive_schedule", "arguments": {"prompt": CUT, "when": "1h"}}
    server = cli.start("mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    for message in (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": call},
    ):
        server.stdin.write(lines({"jsonrpc": "2.0", **message}))
        assert "id" not in message or "result" in json.loads(server.stdout.readline())
    assert [task.prompt for task in Pactive(root).tasks.list()] == [MENDED]


def test_a_headless_hosts_answer_is_kept(p, tmp_path, monkeypatch):
    result = {"type": "result", "is_error": False, "result": CUT, "session_id": "s"}
    (tmp_path / "events").write_text(lines(result))
    (tmp_path / "claude").write_text("#!/bin/sh\ncat >/dev/null\ncat events\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    p.assistants.bind("default", host="claude", cwd=tmp_path, confirm=True)
    run = p.tasks.run(p.tasks.schedule("x", "1h").id)
    assert (run.status, run.answer) == ("ok", MENDED), run


def test_an_acp_agents_answer_is_kept_also_if_a_character_spans_two_chunks(p, tmp_path):
    agent = [sys.executable, "-S", acp_agent.__file__]
    p.assistants.bind("default", acp=agent, cwd=tmp_path, confirm=True)
    run = p.tasks.run(p.tasks.schedule("cut", "1h").id)
    assert (run.status, run.answer) == ("ok", MENDED)


def test_an_acp_agents_tokens_are_counted():
    (usage := UsageReader(Totals())).start_turn("s", None, is_new=True)
    update = {"content": {"text": CUT}, "_meta": {"usage": {"inputTokens": 7}}}
    usage.read(lines({"params": {"sessionId": "s", "update": update}}).encode())
    assert usage.meter().input_tokens == 7


def test_claudes_answer_is_kept_when_a_later_message_follows_it():
    route = ClaudeStdin(seen := ClaudeReader(resumed=False))
    route.send("r-later", "And then?")
    echo = route.flush()
    for line in lines({"type": "result", "is_error": False, "result": CUT}).encode(), echo:
        seen.read_line(line)
        route.read_line(line)
    assert seen.steers.answers == [MENDED]


def test_a_deciders_reason_is_kept(p):
    opinion = json.dumps({"decision": "wake", "confidence": 1, "reason": CUT})
    decider = ["printf", "%s", opinion]
    p.sources.add("chat", assistant="default", route="decision", decider=decider, confirm=True)
    p.assistants.enable("default", confirm=True)
    p.inbox.put("chat", "hello")
    p.tick()
    assert p.outbox.take()
