"""The profile in a real DSH: it loads, it comes off cleanly, and it never takes DSH down."""

import json
from pathlib import Path

from support.drivers.dsh import converse, outcome
from support.drivers.model import call, say
from support.ledger import PATIENCE, events, wait_for


def test_an_install_works_without_the_launcher_and_leaves_no_residue(
    p, root, cli, model, dsh, dsh_env
):
    home = Path(dsh_env["DSH_HOME"])
    settings = (home / "cordis.patch.yml").read_bytes()
    model.on("Check the deploy", say("Fine"))
    changed = [cli.json("install", "dsh", env=dsh_env)["changed"] for _ in range(2)]
    assert [bool(paths) for paths in changed] == [True, False]
    web = dsh("dsh", "--profile", "pactive")
    web.open()
    assert outcome(p, p.tasks.schedule("Check the deploy", when="now")).answer == "Fine"
    findings = cli.json("doctor", env=dsh_env)["findings"]
    assert [f["level"] for f in findings if f["detail"].startswith("dsh 0.")] == ["ok"]
    assert [folder.name for folder in (home / "profiles").iterdir()] == ["pactive"]
    web.process.terminate()
    web.process.wait(PATIENCE)
    wait_for(lambda: events(root, "sessionClosed"))

    done = [cli.json("uninstall", "dsh", env=dsh_env) for _ in range(2)]

    assert [(bool(each["changed"]), each["kept"]) for each in done] == [(True, []), (False, [])]
    assert not (home / "profiles").exists()
    assert (home / "cordis.patch.yml").read_bytes() == settings
    assert list((home / "sessions").iterdir())


def test_the_users_own_layer_is_obeyed_live_and_survives(p, root, cli, model, dsh, dsh_env):
    layer = Path(dsh_env["DSH_HOME"], "profiles/pactive/cordis.patch.yml")
    model.on("Check the deploy", say("Fine"))
    web = dsh()
    converse(web, root, session := web.open(), "hello")

    layer.write_text(json.dumps([{"id": "pactive", "disabled": True}]))
    wait_for(lambda: not p.sessions.list())
    task = p.tasks.schedule("Check the deploy", when="now")
    layer.write_text(own := json.dumps([{"id": "pactive", "disabled": False}]))

    assert outcome(p, task).answer == "Fine"
    assert [each.id for each in p.sessions.list()] == [session]
    web.kill()
    cli("install", "dsh", env=dsh_env)
    assert cli.json("uninstall", "dsh", env=dsh_env)["kept"] == [str(layer)]
    assert layer.read_text() == own


def test_dsh_outlives_a_damaged_ledger_and_delivers_after_the_repair(p, root, cli, model, dsh):
    with (root / "ledger.jsonl").open("ab") as ledger:
        ledger.write(b"not an event\n")
    model.on("list them", call("pactive_list"), say("Could not"))
    model.on("Check the deploy", say("Fine"))
    web = dsh()

    web.prompt(session := web.open(), "list them")

    assert "ledger" in wait_for(lambda: model.results("list them"))[0]
    assert web.command(session, "/pactive status")["kind"] == "error"
    wait_for(lambda: "[pactive] nothing is sent for now" in web.output)
    cli("ledger", "repair", "--confirm")
    cli("resume", "--all")
    assert outcome(p, p.tasks.schedule("Check the deploy", when="now")).answer == "Fine"


def test_dsh_works_on_without_its_bridge_and_says_so(root, cli, model, dsh, dsh_env):
    cli("install", "dsh", env=dsh_env)
    [command] = Path(dsh_env["DSH_HOME"]).rglob("bridge.json")
    command.write_text(json.dumps([str(cli.folder / "moved-away"), "bridge"]))
    model.on("hello", say("Hello"))
    web = dsh("dsh", "--profile", "pactive")

    web.prompt(session := web.open(), "hello")

    [request] = wait_for(lambda: model.turns("hello"))
    assert not [tool for tool in request.tools if tool.startswith("pactive")]
    status = web.command(session, "/pactive status")
    assert status == {"kind": "error", "text": "[pactive] the bridge is not running."}
    wait_for(lambda: "Run: pactive doctor" in web.output)
    assert not root.exists()


def test_the_start_command_that_install_prints_works_without_dsh_home(p, cli, dsh):
    start = cli("install", "dsh", env={"DSH_HOME": None}).stderr.partition("Start it with: ")[2]

    web = dsh("sh", "-c", f'unset DSH_HOME; {start.strip()} "$@"', "sh")

    web.open()
    wait_for(p.sessions.list)
