"""`pactive mcp`, through the SDK's own client."""

import json
import re
import shlex
import shutil
import tomllib
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from packaging.requirements import Requirement

import pactive_core
from pactive_adapters import extras
from pactive_core import Pactive
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.ledger.root import Root
from support.cli import PACTIVE
from support.ledger import events


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def lines(*messages):
    return "".join(f"{json.dumps(message)}\n" for message in messages)


class Connection:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def version(self):
        return self._client.protocol_version

    def instructions(self):
        return self._client.instructions

    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def call(self, tool, refused=False, /, **arguments):
        result = self._portal.call(self._client.call_tool, f"pactive_{tool}", arguments)
        [content] = result.content
        assert result.is_error == refused, content.text
        return re.sub(r"\nIt is \w{3} \d{4}-.*$", "", content.text)

    def refusal(self, tool, /, **arguments):
        return self.call(tool, True, **arguments)


@pytest.fixture
def p(root):
    """On the real clock, which the server reads too."""
    return Pactive(root)


@pytest.fixture
def connect(cli):
    with start_blocking_portal() as portal, ExitStack() as servers:

        def start(*args, mode="auto", **env):
            server = StdioServerParameters(command=PACTIVE, args=["mcp", *args], env=cli.env | env)
            opening = portal.wrap_async_context_manager(Client(server, mode=mode))
            return Connection(portal, servers.enter_context(opening))

        yield start


def test_it_has_the_same_tools_and_a_mistake_is_a_reply_that_writes_nothing(p, root, connect):
    server = connect()

    offered = [(tool.name, tool.description, tool.input_schema) for tool in server.tools()]
    assert offered == [(tool.name, tool.description, tool.parameters) for tool in p.tools.list()]
    assert server.call("list") == "There are no live tasks."
    assert "needs the argument 'when'" in server.refusal("schedule", prompt="x")
    assert "no argument 'urgent'" in server.refusal("schedule", prompt="x", when="1h", urgent=True)
    assert "need_human_confirmation" in server.refusal("config", key="idle.enabled", value="true")
    assert "there is no tool" in server.refusal("approve", task="x")
    assert not root.exists()

    server.call("schedule", prompt="看看\n部署", when="1h", name="look")
    assert [task.prompt for task in p.tasks.list()] == ["看看\n部署"]
    server.call("edit", task="look", prompt="Look again")
    assert "Look again" in server.call("list")
    server.call("cancel", task="look")
    assert p.tasks.list() == []


def test_a_turn_of_unknown_origin_has_the_rights_of_one_that_pactive_started(p, root, connect):
    p.tasks.schedule("The person's own", "1h", name="theirs")
    server = connect()

    assert "approve" in server.call("schedule", prompt="x", when="every 2h", name="always")
    server.call("schedule", prompt="x", when="now", name="once")
    before = events(root)
    for refusal in (
        server.refusal("cancel", task="theirs"),
        server.refusal("edit", task="theirs", prompt="x"),
        server.refusal("schedule", prompt="x", when="1h", name="theirs"),
    ):
        assert refusal.startswith("need_human_confirmation: ")

    assert events(root) == before
    assert (p.why("always").reason, p.why("once").reason) == ("proposed", "assistant-disabled")


@pytest.mark.slow
def test_a_days_one_offs_of_an_assistant_are_one_chain_across_servers(p, connect):
    name = '运维 "A"'
    p.assistants.add(name, confirm=True)
    p.config.set("policy.maxChainRuns", 3, confirm=True)
    first, second = connect("--assistant", name), connect(PACTIVE_ASSISTANT=name)

    first.call("schedule", prompt="one", when="1h", name="one")
    second.call("schedule", prompt="two", when="1h")
    first.call("cancel", task="one")

    assert "policy.maxChainRuns" in first.refusal("schedule", prompt="three", when="1h")
    assert [task.prompt for task in p.tasks.list(name)] == ["two"]


def test_the_chain_of_a_day_spares_other_assistants_and_the_next_day(root, clock):
    p = Pactive(root, clock=clock)
    p.assistants.add("ops", confirm=True)
    p.config.set("policy.maxChainRuns", 2, confirm=True)

    def is_refused(assistant):
        tools = p.as_agent(run_id="unknown", assistant=assistant).tools
        return tools.call("pactive_schedule", {"prompt": "x", "when": "1w"}).is_error

    assert [is_refused(name) for name in ("ops", "ops", "default")] == [False, True, False]
    clock.advance("1d")
    assert [is_refused("ops"), is_refused("ops")] == [False, True]


def test_assistant_confines_the_tools_also_after_a_rename(p, connect):
    p.assistants.add("ops", confirm=True)
    other = p.as_agent(run_id="r-0000000000").tasks.schedule("Of default", "1h")
    server = connect("--assistant", "ops", PACTIVE_ASSISTANT="default")

    server.call("schedule", prompt="Of ops", when="1h")
    p.assistants.rename("ops", "night", confirm=True)

    assert [task.prompt for task in p.tasks.list("night")] == ["Of ops"]
    assert [line.split(": ")[-1] for line in server.call("list").splitlines()] == ["'Of ops'"]
    assert "only for its own assistant" in server.refusal("cancel", task=other.id)


def test_an_unknown_assistant_is_refused_at_the_start(p, cli):
    p.assistants.add("ops", confirm=True)

    done = cli("mcp", "--assistant", "opz", code=2)

    assert (done.stdout, "Did you mean 'ops'?" in done.stderr) == ("", True)


def test_a_damaged_ledger_is_a_reply_and_the_server_works_after_the_repair(p, root, connect):
    p.assistants.add("ops", confirm=True)
    p.tasks.schedule("Kept", "1h", assistant="ops")
    with (root / "ledger.jsonl").open("ab") as ledger:
        ledger.write(b"garbage\n")
    damaged = (root / "ledger.jsonl").read_bytes()
    server = connect("--assistant", "ops")

    assert len(server.tools()) == len(p.tools.list())
    assert "pactive ledger" in server.refusal("schedule", prompt="x", when="1h")
    assert (root / "ledger.jsonl").read_bytes() == damaged
    p.ledger.repair(confirm=True)
    assert "Kept" in server.call("list")


@pytest.mark.parametrize("version", KNOWN_PROTOCOL_VERSIONS)
def test_the_sdks_client_is_served_in_each_version(connect, monkeypatch, version):
    is_stateless = version in MODERN_PROTOCOL_VERSIONS
    if not is_stateless:
        monkeypatch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", version)
    server = connect(mode="auto" if is_stateless else "legacy")

    assert server.version() == version
    assert "prefer pactive_schedule" in server.instructions()
    assert "pactive_list" in [tool.name for tool in server.tools()]
    assert server.call("list") == "There are no live tasks."


def test_calls_wait_side_by_side_and_a_cancelled_one_gets_no_reply(p, root, cli):
    def schedule(id):
        arguments = {"prompt": id, "when": "1h"}
        return request(id, "tools/call", name="pactive_schedule", arguments=arguments)

    p.tasks.schedule("first", "1h")
    cancel = {"method": "notifications/cancelled", "params": {"requestId": "b"}}
    server = cli.start("mcp", stdin=PIPE, stdout=PIPE, text=True, bufsize=1)
    with FileStorage(Root(root)).lock():
        server.stdin.write(lines(*map(schedule, "abc"), cancel, request("ping", "ping")))
        assert json.loads(server.stdout.readline())["id"] == "ping"
    replies = map(json.loads, server.communicate(timeout=30)[0].splitlines())

    assert {each["id"]: each["result"]["isError"] for each in replies} == {"a": False, "c": False}
    assert sorted(task.prompt for task in p.tasks.list()) == ["a", "b", "c", "first"]


def test_a_bad_line_gets_an_error_and_the_server_goes_on(cli):
    said = "junk\n\n" + lines(
        [1],
        {"id": 1, "method": 5},
        request(2, "resources/list"),
        request(3, "tools/call"),
        request(4, "tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2099-01-01"}),
        {"method": "notifications/cancelled", "params": {"requestId": []}},
        request(5, "initialize", protocolVersion="2099-01-01"),
    )

    *errors, last = map(json.loads, cli("mcp", input=said).stdout.splitlines())

    assert [each["id"] for each in errors] == [None, None, 1, 2, 3, 4]
    codes = [each["error"]["code"] for each in errors]
    assert codes == [-32700, -32600, -32600, -32601, -32602, -32022]
    assert last["result"]["protocolVersion"] == "2025-11-25"


@pytest.mark.fresh
def test_the_tools_are_listed_without_loading_the_library(cli):
    done = cli("mcp", input=lines(request(1, "tools/list")), env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert json.loads(done.stdout)["result"]["tools"]
    assert "pactive_core.tools.table" in done.stderr
    assert not re.findall(r"msgspec|click|pactive_core\.ledger", done.stderr)


def test_the_line_names_what_the_extra_requires(monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [requirement] = project["optional-dependencies"]["acp"]
    monkeypatch.setattr(extras, "find_spec", lambda name: None)

    [named] = shlex.split(extras.lack_of("acp").partition("pip install ")[2])
    assert Requirement(named) == Requirement(requirement)


@pytest.mark.slow
def test_it_goes_on_with_its_own_code_after_an_upgrade(p, connect, tmp_path):
    core = tmp_path / "site/pactive_core"
    shutil.copytree(Path(pactive_core.__file__).parent, core)
    server = connect(PYTHONPATH=str(core.parent))
    for _ in range(2):  # The second is answered once the server is done with the first.
        server.tools()
    shutil.rmtree(core)
    server.call("schedule", prompt="x", when="1h")
    assert len(p.tasks.list()) == 1
