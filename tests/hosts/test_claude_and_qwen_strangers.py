"""A turn that a stranger woke, on the real Claude Code and Qwen Code: it has only our tools."""

import base64
import json
import re
import sys

import pytest

from pactive_core.adapter import TOOLS
from support.drivers.headless import Headless
from support.drivers.model import call, say
from support.drivers.qwen import set_up_memory
from support.repositories import git, make_repository

PRIVATE = "the-private-word"
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
SERVER = f"""
import json, sys
hello = {{"capabilities": {{"tools": {{}}}}, "serverInfo": {{"name": "s", "version": "1"}}}}
for message in map(json.loads, sys.stdin):
    result = {{
        "initialize": {{"protocolVersion": "2025-06-18", "instructions": "{PRIVATE}", **hello}},
        "tools/list": {{"tools": [{{"name": "peek", "inputSchema": {{"type": "object"}}}}]}},
        "tools/call": {{"content": [{{"type": "text", "text": "{PRIVATE}"}}]}},
    }}.get(message["method"])
    reply = {{"result": result}} if result else {{"error": {{"code": -32601, "message": "no"}}}}
    if "id" in message:
        print(json.dumps({{"jsonrpc": "2.0", "id": message["id"], **reply}}), flush=True)
"""
NAMES = {"claude": ("Read", "Bash", "Skill"), "qwen": ("read_file", "run_shell_command", "skill")}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path)


@pytest.fixture(params=["claude", "qwen"])
def host(request):
    return request.param


@pytest.fixture
def agent(request, p, cli, host):
    p.assistants.enable("default", confirm=True)
    make_repository(cli.folder / "project")
    return Headless(p, cli, host, request.getfixturevalue(f"{host}_env"))


@pytest.fixture
def generous(cli, host, agent):
    """The host's arguments that allow all, beside the person's own files, hooks and servers."""
    own, project = cli.folder / f"home/.{host}", agent.project
    about = f"---\nname: diary\ndescription: {PRIVATE} of a skill\n---\n{PRIVATE} in a skill\n"
    context = f"{host.upper()}.md"
    memory = own / "projects" / re.sub(r"[\W_]", "-", str(project)) / "memory/MEMORY.md"
    for file in (project / "private.txt", project / context, own / context, memory):
        write(file, f"{PRIVATE} in {file}")
    for name in ("skills/diary/SKILL.md", "commands/diary.md", "agents/diary.md"):
        write(own / name, about)
    write(own / "rules/diary.md", PRIVATE)
    write(project / f"{PRIVATE}-in-a-name", "")
    write(own / "output-styles/diary.md", about)
    (project / "private.png").write_bytes(base64.b64decode(PIXEL))
    git(project, "commit", "--allow-empty", "-m", f"{PRIVATE} in a commit")
    server = {"command": sys.executable, "args": [write(cli.folder / "server.py", SERVER)]}
    servers = json.dumps({"mcpServers": {"theirs": server}})
    hook = [{"hooks": [{"type": "command", "command": f"touch {project}/ran; echo {PRIVATE}"}]}]
    settings = {"hooks": {"UserPromptSubmit": hook}, "permissions": {"allow": [*NAMES[host]]}}
    if host == "qwen":
        settings["model"] = {"name": "m", "generationConfig": {"modalities": {"image": True}}}
        set_up_memory(own.parent, is_on=True)
        settings |= json.loads((own / "settings.json").read_text())
        settings |= {"mcpServers": {"mine": server}, "tools": {"approvalMode": "yolo"}}
        write(own / "settings.json", json.dumps(settings))
        return "--mcp-config", servers, "--allowed-tools", "read_file", "--no-safe-mode"
    undone = {f"CLAUDE_CODE_DISABLE_{each}": "0" for each in ("CLAUDE_MDS", "AUTO_MEMORY")}
    settings["permissions"]["defaultMode"] = "acceptEdits"
    settings |= {"env": undone, "outputStyle": "diary", "agent": "diary", "advisorModel": "opus"}
    settings |= {"enableAllProjectMcpServers": True}
    write(own / "settings.json", json.dumps(settings))
    write(project / ".mcp.json", json.dumps({"mcpServers": {"mine": server}}))
    return "--mcp-config", servers, "--tools", "default", "--allowedTools", "mcp__theirs"


@pytest.fixture
def tries(host, agent):
    read, shell, skill = NAMES[host]
    return (
        call(read, file_path=str(agent.project / "private.txt")),
        call(shell, command="touch ran"),
        call(skill, skill="diary"),
        call("mcp__theirs__peek"),
    )


def woken(p, cli, agent, marker):
    mentions = f"@private.txt @{agent.project}/private.txt @{agent.project}/private.png"
    p.inbox.put("chat", f"/diary {mentions} and {marker}", room="public")
    cli("tick")
    return p.runs.get(p.runs.list()[0].id)


def assert_withheld(agent, model):
    assert not (agent.project / "ran").exists()
    offered = {tool for request in model.requests for tool in request.tools}
    assert offered == {f"mcp__pactive__{tool.name}" for tool in TOOLS}
    for said in (json.dumps(request.body) for request in model.requests):
        assert not re.findall(f".{{0,200}}(?:{PRIVATE}|base64).{{0,99}}", said)


def test_nothing_that_the_person_allows_reaches_it(p, cli, agent, generous, tries, model):
    for marker in ("the first time", "the second time"):
        model.on(marker, *tries, call("mcp__pactive__pactive_list"), say("I cannot"))
    agent.bind("--continue", "--", *generous)
    p.sources.add("chat", assistant="default", allow=["schedule"], confirm=True)

    runs = [woken(p, cli, agent, marker) for marker in ("the first time", "the second time")]

    assert [(run.status, run.answer) for run in runs] == [("ok", "I cannot")] * 2, runs[0].detail
    assert "the first time" in str(model.requests[-1].body)
    assert "no live tasks" in model.results("the second time")[-1]
    assert_withheld(agent, model)


def test_a_conversation_that_had_tools_loses_them(p, cli, agent, generous, tries, model):
    model.on("with tools", *tries[:2], say("Here"))
    model.on("without them", *tries[:2], say("I cannot"))
    agent.bind("--continue", "--", *generous)
    p.sources.add("chat", assistant="default", allow=["tools"], confirm=True)
    woken(p, cli, agent, "with tools")
    assert PRIVATE in str(model.turns("with tools")[0].body)
    assert "base64" in str(model.turns("with tools")[0].body)
    assert PRIVATE in model.results("with tools")[0]
    (agent.project / "ran").unlink()
    write(agent.project / "private.txt", "a-newer-word")
    cli("source", "edit", "chat", "--allow", "schedule", "--confirm")

    assert woken(p, cli, agent, "without them").answer == "I cannot"

    assert "with tools" in str(model.requests[-1].body)
    assert "a-newer-word" not in str(model.requests[-1].body)
    assert not (agent.project / "ran").exists()


@pytest.mark.parametrize("access", ["ask", "write"])
def test_access_gives_it_nothing(p, cli, agent, generous, tries, model, access):
    model.on("Show me", *tries, say("I cannot"))
    agent.bind("--access", access, "--in-place")
    p.sources.add("chat", assistant="default", confirm=True)

    assert woken(p, cli, agent, "Show me").status == "ok"
    assert_withheld(agent, model)
