"""`pactive mcp`, through the SDK's own client."""

import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from pactive_adapters import extras
from pactive_core import Pactive
from support.cli import PACTIVE
from support.ledger import events


class Connection:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def call(self, tool, refused=False, /, **arguments):
        result = self._portal.call(self._client.call_tool, f"pactive_{tool}", arguments)
        [content] = result.content
        assert result.is_error == refused, content.text
        return content.text

    def refusal(self, tool, /, **arguments):
        return self.call(tool, True, **arguments)


@pytest.fixture
def p(root):
    """On the real clock, which the server reads too."""
    return Pactive(root)


@pytest.fixture
def connect(cli):
    with start_blocking_portal() as portal, ExitStack() as servers:

        def start(*args, **env):
            server = StdioServerParameters(command=PACTIVE, args=["mcp", *args], env=cli.env | env)
            client = servers.enter_context(portal.wrap_async_context_manager(Client(server)))
            return Connection(portal, client)

        yield start


def test_it_has_the_same_tools_and_a_mistake_is_a_reply_that_writes_nothing(p, root, connect):
    server = connect()

    offered = [(tool.name, tool.description, tool.input_schema) for tool in server.tools()]
    assert offered == [(tool.name, tool.description, tool.parameters) for tool in p.tools.list()]
    assert server.call("list") == "There are no live tasks."
    assert "needs the argument 'when'" in server.refusal("schedule", prompt="x")
    assert "no argument 'urgent'" in server.refusal("schedule", prompt="x", when="1h", urgent=True)
    assert "no argument 'value'" in server.refusal("config", key="idle.enabled", value="true")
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


def test_without_the_extra_one_line_says_what_to_install(cli, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['mcp'] = None\n")

    done = cli("mcp", env={"PYTHONPATH": str(tmp_path)}, code=1)

    [line] = done.stderr.splitlines()
    assert ("pactive[mcp]" in line, "pip install" in line, done.stdout) == (True, True, "")


@pytest.mark.parametrize("extra", ["mcp", "acp"])
def test_the_line_names_what_the_extra_requires(extra, monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [requirement] = project["optional-dependencies"][extra]
    monkeypatch.setattr(extras, "find_spec", lambda name: None)

    assert extras.lack_of(extra).endswith(f"pip install '{requirement}'")
