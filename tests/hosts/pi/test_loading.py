"""The extension gets into Pi and out again, and never takes Pi down."""

import json
import subprocess

import pytest

from support.drivers.model import call, say
from support.drivers.pi import FRESH_STATUS, TOOLS, Rpc, agent_folder, drain, open_pi
from support.ledger import PATIENCE, wait_for

SKILL = "<name>pactive</name>"


@pytest.fixture
def plain_pi(cli, pi_env):
    """Pi without the launcher, for one prompt."""

    def run(prompt):
        options = {"env": cli.env | pi_env, "cwd": cli.folder, "timeout": PATIENCE, "text": True}
        return subprocess.run(["pi", "-p"], input=prompt, capture_output=True, **options)

    return run


def ours(request):
    """Our tools that the model was offered, and how often it was told of the skill."""
    tools = sorted(tool for tool in request.tools if tool in TOOLS or "pactive" in tool)
    return tools, str(request.body["messages"][0]).count(SKILL)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_status_answers_in_the_terminal_and_over_rpc(p, cli, model, terminal, pi_env):
    pi = open_pi(p, terminal, pi_env)
    pi.submit("/pactive status")
    pi.wait_for(FRESH_STATUS)

    with Rpc(cli, pi_env) as rpc:
        rpc.send("prompt", message="/pactive status")
        [notice] = wait_for(lambda: rpc.seen(method="notify"))

    assert notice["message"].startswith(f"{FRESH_STATUS}\nAll is well.")
    assert model.requests == []


def test_print_and_json_modes_answer_status_and_are_no_sessions(cli, root, model, pi_env):
    printed = cli("pi", "-p", "/pactive status", env=pi_env)
    as_json = cli("pi", "--mode", "json", "/pactive status", env=pi_env)

    assert printed.stdout.startswith(f"{FRESH_STATUS}\n")
    assert FRESH_STATUS in as_json.stderr
    assert [json.loads(line)["type"] for line in as_json.stdout.splitlines()] == ["session"]
    assert model.requests == []
    assert not root.exists()


def test_installing_and_uninstalling_twice_leaves_no_trace(cli, model, pi_env, plain_pi):
    assert plain_pi("before").returncode == 0
    folder = agent_folder(cli)
    settings = (folder / "settings.json").read_bytes()
    before = contents(folder)

    cli("install", "pi")
    installed = contents(folder)
    cli("install", "pi")
    assert contents(folder) == installed
    assert (folder / "settings.json").read_bytes() == settings
    cli("uninstall", "pi")
    cli("uninstall", "pi")

    assert contents(folder) == before
    assert plain_pi("after").stdout == "done\n"
    assert ours(model.requests[-1]) == ([], 0)


def test_once_installed_plain_pi_is_a_session_with_the_skill(p, cli, model, terminal, pi_env):
    cli("install", "pi")
    model.on("go on", call("bash", command="pactive config set idle.enabled true --confirm"))
    pi = terminal("pi", env=pi_env)

    assert ours(drain(p, model)) == (sorted(TOOLS), 1)
    pi.submit("/skill:pactive go on")

    [refusal] = wait_for(lambda: model.results("go on"))
    assert "need_human_confirmation" in refusal
    assert "pactive prompts you again" in model.turns("go on")[0].prompt


def test_an_install_beside_the_launcher_loads_once_even_after_a_reload(
    p, cli, model, terminal, pi_env
):
    cli("install", "pi")
    pi = open_pi(p, terminal, pi_env)
    assert ours(drain(p, model)) == (sorted(TOOLS), 1)

    pi.submit("/reload")
    pi.wait_for("Reloaded")

    assert ours(drain(p, model)) == (sorted(TOOLS), 1)
    assert len(model.requests) == 2


def test_pi_works_on_when_the_bridges_program_is_gone(cli, model, terminal, pi_env, plain_pi):
    cli("install", "pi")
    gone = json.dumps([str(cli.folder / "deleted-venv" / "python")])
    (agent_folder(cli) / "extensions" / "pactive" / "bridge.json").write_text(gone)
    model.on("hello there", say("Hello to you"))

    printed = plain_pi("hello there")
    assert (printed.returncode, printed.stdout) == (0, "Hello to you\n")
    assert "pactive doctor" in printed.stderr

    pi = terminal("pi", env=pi_env)
    pi.wait_for("pactive doctor")
    pi.submit("hello there")
    pi.wait_for("Hello to you")
    pi.submit("/pactive status")
    pi.wait_for("the bridge is not running")


def test_pi_outlives_a_damaged_ledger_and_goes_on_after_its_repair(
    p, cli, root, model, terminal, pi_env
):
    model.on("what is planned", call("pactive_list"), say("I could not look"))
    pi = open_pi(p, terminal, pi_env)

    with (root / "ledger.jsonl").open("ab") as ledger:
        ledger.write(b"not an event\n")

    pi.wait_for("nothing is sent for now")
    pi.submit("what is planned")
    pi.wait_for("I could not look")
    assert "ledger repair" in model.results("what is planned")[0]

    cli("ledger", "repair", "--confirm")
    cli("resume", "--all")
    assert drain(p, model).texts[0] == "what is planned"
