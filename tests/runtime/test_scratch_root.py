"""Inside an agent's session, a scratch root is the agent's to set up, and its own root is not."""

import json
import os
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest

from pactive_core import Pactive, PersonRequired
from pactive_core.ledger.root import default_path
from pactive_core.runtime.agent_variables import own_root
from pactive_core.runtime.context import variables


@pytest.fixture(params=["PACTIVE_SESSION_ID", "PACTIVE_RUN_ID"])
def _in_a_session(request, root, monkeypatch):
    Pactive(root).assistants.add("ops", confirm=True)
    monkeypatch.delenv("PACTIVE_AGENT_STATE_DIR")
    monkeypatch.setenv(request.param, "r-0000000000")
    monkeypatch.setenv("PACTIVE_STATE_DIR", str(root))
    monkeypatch.setenv("PACTIVE_ASSISTANT", "ops")


def is_an_agent(*path, **keywords):
    try:
        with Pactive(*path, **keywords) as p:
            p.require_person("do this")
    except PersonRequired:
        return True
    return False


@pytest.mark.usefixtures("_in_a_session")
def test_a_scratch_root_knows_nothing_of_the_session(tmp_path):
    p = Pactive(tmp_path / "scratch")
    p.assistants.add("ann", confirm=True)
    task = p.tasks.schedule("x", "every 5m")

    assert (task.assistant, task.by_agent) == ("default", False)
    assert p.as_agent().tasks.schedule("x", "1h").assistant == "default"
    assert not p.tools.call("pactive_schedule", {"prompt": "x", "when": "1h"}).is_error
    with p.sessions.open(host="mine"):
        assert [each.assistant for each in p.sessions.list()] == ["default"]


@pytest.mark.usefixtures("_in_a_session")
def test_its_own_root_stays_its_own_by_any_name(root, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(root)
    for name, link in ("soft", "symlink_to"), ("hard", "hardlink_to"):
        (tmp_path / name).mkdir()
        getattr(tmp_path / name / "ledger.jsonl", link)(root / "ledger.jsonl")
    monkeypatch.chdir(tmp_path)

    for path in None, root, "state/", "soft/../state", "link", "soft", "hard", default_path():
        assert is_an_agent(path)


@pytest.mark.usefixtures("_in_a_session")
@pytest.mark.parametrize("variable", ["PACTIVE_AGENT_STATE_DIR", "PACTIVE_PARENT_STATE_DIR"])
def test_the_variable_names_a_scratch_root_once_its_own_is_known(
    root, tmp_path, monkeypatch, variable
):
    monkeypatch.setenv("PACTIVE_STATE_DIR", str(tmp_path / "scratch"))
    assert is_an_agent()

    monkeypatch.setenv(variable, str(root))

    assert not is_an_agent()
    assert is_an_agent(root)


@pytest.mark.slow
def test_an_agent_is_one_on_a_database_under_any_url(database, tmp_path, monkeypatch):
    respelled = database.replace("postgresql://", "postgres://").replace("127.0.0.1", "localhost")
    assert respelled != database
    with Pactive(tmp_path / "own", database=database) as own:
        own.assistants.add("ops", confirm=True)
    monkeypatch.setenv("PACTIVE_SESSION_ID", "s")
    monkeypatch.setenv("PACTIVE_AGENT_STATE_DIR", "default")  # As an installed plugin sets it.
    assert is_an_agent(tmp_path / "other", database=respelled)

    for variable, value in ("PACTIVE_STATE_DIR", own.state_dir), ("PACTIVE_DATABASE_URL", database):
        with monkeypatch.context() as patch:
            patch.setenv(variable, value)
            assert is_an_agent()
            assert is_an_agent(tmp_path / "other", database=respelled)


def test_a_persons_choice_of_assistant_holds_for_any_root(p, monkeypatch):
    p.assistants.add("ops", confirm=True)
    monkeypatch.setenv("PACTIVE_ASSISTANT", "ops")
    assert p.tasks.schedule("x", "1h").assistant == "ops"


@pytest.mark.slow
def test_a_launched_host_can_run_the_command_on_a_scratch_root(cli, tmp_path):
    env = json.loads(cli("--print-plan", "pi").stdout)["env"]
    add = "assistant", "add", "ann", "--confirm"

    assert "an agent may not" in cli(*add, env=env, code=2).stderr
    cli(*add, env=env | {"PACTIVE_STATE_DIR": str(tmp_path / "scratch")})


@pytest.mark.slow
@pytest.mark.usefixtures("_in_a_session")
def test_a_script_on_a_scratch_root_is_still_the_agent_on_its_own(root, tmp_path):
    code = f"import pactive_core as c; t = c.Pactive({str(root)!r}).tasks.schedule('x', '1h')"
    scratch = Pactive(tmp_path / "scratch")
    scratch.tasks.schedule(None, "now", script=[sys.executable, "-c", code], confirm=True)
    scratch.tick()

    [task] = Pactive(root).tasks.list()
    assert (task.by_agent, task.assistant) == (True, "ops")


def by_a_run(path):
    return variables(Pactive(path)._context.store, assistant="default", run_id="r-1111111111")


def by_a_notify_command(path):
    return variables(Pactive(path)._context.store) | {
        "PACTIVE_RUN_ID": "",
        "PACTIVE_SESSION_ID": "",
    }


def by_the_launcher(path):
    return {"PACTIVE_SESSION_ID": "pi", **own_root(str(path))}


def by_a_plugin(path):
    return marked_by_a_plugin(os.environ | {"PACTIVE_STATE_DIR": str(path)})


def marked_by_a_plugin(env, shown="process.env"):
    if not (node := shutil.which("node")):
        pytest.skip("needs node")
    client = (files("pactive_adapters") / "client.mjs").as_uri()
    code = f"const c = await import('{client}'); c.markAsAgent('s');"
    code += f"console.log(JSON.stringify({shown}))"
    return json.loads(subprocess.check_output([node, "--input-type=module", "-e", code], env=env))


@pytest.mark.usefixtures("_in_a_session")
@pytest.mark.parametrize(
    "start",
    [
        by_a_run,
        by_a_notify_command,
        by_the_launcher,
        pytest.param(by_a_plugin, marks=pytest.mark.slow),
    ],
)
def test_a_descendant_is_an_agent_wherever_an_ancestor_was(root, tmp_path, monkeypatch, start):
    monkeypatch.setenv("PACTIVE_AGENT_STATE_DIR", str(root))
    for step, name in (by_a_run, "first"), (start, "second"), (start, "third"):
        marks = step(tmp_path / name)
        monkeypatch.delenv("PACTIVE_AGENT_STATE_DIR", raising=False)
        monkeypatch.delenv("PACTIVE_PARENT_STATE_DIR", raising=False)
        for variable, value in marks.items():
            monkeypatch.setenv(variable, value)

    for path in root, tmp_path / "first", default_path():
        assert is_an_agent(path)
    assert not is_an_agent(tmp_path / "another")
    assert Pactive(root).tasks.schedule("x", "1h").assistant == "ops"


@pytest.mark.slow
@pytest.mark.parametrize("host", ["claude", "pi", "dsh", "installed"])
def test_a_host_started_with_only_a_databases_url_has_an_agent(cli, database, host):
    del cli.env["PACTIVE_STATE_DIR"]
    url = {"PACTIVE_DATABASE_URL": database}
    cli("assistant", "add", "a2", "--confirm", env=url)
    if host == "installed":
        env = marked_by_a_plugin(cli.env | url | {"PACTIVE_ASSISTANT": "a2"})
    else:
        env = json.loads(cli("--assistant", "a2", "--print-plan", host, env=url).stdout)["env"]
    if host in ("pi", "dsh"):
        env = marked_by_a_plugin(cli.env | env)

    lift = "config", "set", "policy.hourlyLimit", "888", "--confirm"
    assert "an agent may not" in cli(*lift, env=env, code=2).stderr
    assert cli.json("schedule", "x", "--when", "1h", env=env)["assistant"] == "a2"
    assert "PACTIVE_ANCESTORS" not in env


@pytest.mark.slow
def test_a_persons_launch_has_no_ancestor_however_the_root_is_spelled(cli, root):
    spelled = {"PACTIVE_STATE_DIR": f"{root}/"}
    env = json.loads(cli("--print-plan", "pi", env=spelled).stdout)["env"]
    assert "PACTIVE_ANCESTORS" not in marked_by_a_plugin(cli.env | spelled | env)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://me:pw@db:5/x?sslmode=require", "postgresql://me@db:5/x?sslmode=require"),
        ("postgresql://db:5/x?password=pw&user=me&sslpassword=pw", "postgresql://db:5/x?user=me"),
        (r"host=db password = 'p \' w' user=me", "host=db user=me"),
    ],
)
def test_an_installed_plugins_bridge_gets_the_database_without_its_password(url, expected):
    env = marked_by_a_plugin({"PACTIVE_DATABASE_URL": url}, "c.bridgeVariables()")
    assert env == {"PACTIVE_DATABASE_URL": expected}
