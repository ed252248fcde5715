"""`--access ask` on the real Claude Code and Qwen Code, and the files that come with a prompt."""

import json
import re
import time

import pytest

from pactive_core.adapter import Attachment, Message
from pactive_core.features.inbox.jobs import messages
from support.drivers.headless import Headless
from support.drivers.model import call, say
from support.ledger import PATIENCE, events, wait_for

SHELL = {"claude": "Bash", "qwen": "run_shell_command"}
READ = {"claude": "Read", "qwen": "read_file"}
WRITE = {"claude": "Write", "qwen": "write_file"}


@pytest.fixture(params=["claude", "qwen"])
def host(request):
    return request.param


@pytest.fixture
def agent(request, p, cli, host):
    """Its person's settings would have it ask nothing, and end an MCP call after a second."""
    env, file = request.getfixturevalue(f"{host}_env"), cli.folder / f"home/.{host}/settings.json"
    if host == "claude":
        file.write_text(json.dumps({"permissions": {"defaultMode": "acceptEdits"}}))
    else:
        settings = json.loads(file.read_text()) | {"tools": {"approvalMode": "yolo"}}
        file.write_text(json.dumps(settings))
    limits = dict.fromkeys(("MCP_TOOL_TIMEOUT", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT"), "1000")
    return Headless(p, cli, host, env | limits).bind("--access", "ask", "--continue")


def next_request(p):
    [request] = wait_for(p.approvals.list)
    return request


def test_each_call_waits_for_its_own_answer_and_a_no_fails_nothing(p, cli, host, agent, model):
    log, again = agent.project / "log", call(SHELL[host], command="echo once >> log")
    write = call(WRITE[host], file_path=str(agent.project / "made"), content="new")
    model.on("Do it", write, again, again, say("Done once"))

    def answer(task):
        first = next_request(p)
        time.sleep(2)
        assert (first.tool, "| new" in first.input) == (WRITE[host], True)
        assert not (agent.project / "made").exists()
        cli("approve", first.id, "--confirm")
        second = next_request(p)
        assert (second.tool, "| echo once >> log" in second.input) == (SHELL[host], True)
        cli("approve", second.id, "--confirm")
        cli("approve", next_request(p).id, "--deny")

    run = agent.run("Do it", answer)

    # Qwen Code ends its turn at a refusal.
    ending = ("ok", "Done once") if host == "claude" else ("interrupted", None)
    assert (run.status, run.answer, run.detail) == (*ending, f"you denied {SHELL[host]}")
    assert (log.read_text(), (agent.project / "made").read_text()) == ("once\n", "new")


def test_silence_refuses_also_in_a_conversation_that_could_write(p, root, host, agent, model):
    p.config.set("policy.approvalSeconds", 1, confirm=True)
    model.on("Write it", say("Later"))
    model.on("Do it", call(SHELL[host], command="touch ran"), say("I could not"))
    agent.run("Write it", access="write", confirm=True)

    run = agent.run("Do it")

    assert (run.status, run.reason) == ("failed", "tools-denied")
    assert [each["verdict"] for each in events(root, "approvalEnded")] == ["lapsed"]
    assert not (agent.project / "ran").exists()


def test_a_request_ends_when_its_tick_is_killed(p, cli, root, host, agent, model):
    model.on("Do it", call(SHELL[host], command="touch ran"), say("I could not"))
    task, tick = agent.start("Do it")
    request = next_request(p)

    tick.kill()
    tick.wait(PATIENCE)

    assert "no longer waits" in cli("approve", request.id, "--confirm", code=1).stderr
    cli("tick")
    assert agent.run_of(task).state == "closed"
    assert [each["verdict"] for each in events(root, "approvalEnded")] == ["withdrawn"]
    assert not (agent.project / "ran").exists()


@pytest.mark.parametrize("host", ["claude"])
def test_the_model_cannot_call_the_permission_tool(p, root, agent, model):
    tool = "mcp__pactive__permission"
    made_up = call(tool, tool_name="Bash", input={"command": "touch ran"})
    model.on("Do it", call("ToolSearch", query=f"select:{tool}"), made_up, say("I could not"))

    agent.run("Do it")

    assert "No such tool" in model.results("Do it")[-1]
    assert events(root, "approvalAsked") == []


@pytest.mark.parametrize(
    ("host", "access"),
    [("claude", "read"), *((h, a) for h in SHELL for a in ("none", "ask", "write"))],
)
def test_a_turn_reads_its_attachments_and_no_more_unasked(p, cli, root, host, agent, model, access):
    def attached(request):
        return call(READ[host], file_path=re.search(r"bytes: (.+)\]", request.prompt)[1])

    others = [call(READ[host], file_path=str(root / "ledger.jsonl"))] * (access != "write")
    model.on("Open my note", attached, *others, say("Read"))
    reads_anywhere = (host, access) == ("qwen", "none")  # In the mode that it has by itself.
    agent.bind("--access", access, *["--", "--approval-mode=default"] * reads_anywhere)
    p.assistants.enable("default", confirm=True)
    p.config.set("policy.approvalSeconds", 1, confirm=True)
    source = p.sources.add("chat", assistant="default", allow=["tools"], confirm=True)
    files = (Attachment("note.txt", lambda most: b"what was attached"),)
    said = Message(id="1", room="room", sender="someone", text="Open my note", attachments=files)
    messages.take(p._context, source.id, said)

    cli("tick")

    assert "what was attached" in model.results("Open my note")[0]
    assert "sourceSet" not in str(model.results("Open my note"))
    assert len(events(root, "approvalAsked")) == (access == "ask")
