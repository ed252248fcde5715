"""`fleet` and `tick --ensure-fleet`, as a person runs them."""

import json
import re
import subprocess

import pytest

from pactive_adapters.herdr.fleet import Fleet
from pactive_core import Pactive, PersonRequired
from support.drivers.terminal import children_with
from support.ledger import PATIENCE, events, wait_for
from support.stand_ins import tree, without_hosts

pytestmark = pytest.mark.slow

UP = ("fleet", "up", "--host", "codex")


@pytest.fixture
def p(root):
    pactive = Pactive(root)
    pactive.assistants.add("ops", confirm=True)
    return pactive


def statuses(members):
    return {member["assistant"]: member["status"] for member in members}


def test_three_assistants_get_a_pane_each_and_a_second_up_adopts_them(herdr, cli, p, root):
    for name in ("Docs", "小助手"):
        p.assistants.add(name, confirm=True)

    members = cli.json(*UP)
    ledger, changes = events(root), herdr.changes()

    assert statuses(members) == dict.fromkeys(("ops", "Docs", "小助手"), "started")
    assert changes[::2] == ["workspace create", "pane split", "pane split"]
    agents = {agent["name"]: agent for agent in herdr("agent", "list")["agents"]}
    assert len(agents) == 3
    for binding in (member["binding"] for member in members):
        agent = agents[binding["agentName"]]
        assert re.fullmatch("pactive-[0-9a-f]{12}", binding["agentName"])
        assert (binding["paneId"], binding["tabId"]) == (agent["pane_id"], agent["tab_id"])
        assert (binding["socket"], binding["terminalId"]) == (herdr.socket, agent["terminal_id"])
        assert (binding["host"], binding["surface"]) == ("codex", "pane")
        assert binding["boundAt"].endswith("Z")
    assert set(statuses(cli.json("fleet", "up")).values()) == {"adopted"}
    assert (events(root), herdr.changes()) == (ledger, changes)


def test_two_ups_that_race_make_one_pane(herdr, cli, p):
    both = [cli.start(*UP, "--json", stdout=subprocess.PIPE) for _ in range(2)]

    seen = [json.loads(each.communicate(timeout=PATIENCE)[0])[0]["status"] for each in both]

    assert sorted(seen) == ["adopted", "started"]
    assert herdr.changes() == ["workspace create", "agent start"]


def test_another_kind_of_target_is_never_replaced(herdr, cli, p):
    target = p.assistants.bind("ops", command="cat", confirm=True).target

    assert statuses(cli.json(*UP)) == {"ops": "skipped"}
    assert "command target" in cli(*UP, "--assistant", "ops", code=1).stderr
    assert cli.json("fleet", "down") == []
    assert (p.assistants.get("ops").target, herdr.changes()) == (target, [])


def test_one_assistant_gets_a_tab_with_its_name_and_its_host_the_arguments(fake, cli, p):
    p.assistants.add("小助手", confirm=True)
    own = fake.new_pane()
    inside = {"HERDR_PANE_ID": own, "HERDR_SOCKET_PATH": fake.socket}

    cli(*UP, "--assistant", "小助手", "--tab", "--", "--model", "a b", env=inside)

    pane = fake.pane("w1:p2")
    assert (pane["tab_id"], pane["tab_label"], pane["focused"]) == ("w1:t2", "小助手", False)
    assert pane["front"]["argv"] == ["codex", "--model", "a b"]
    assert p.assistants.get("小助手").target.options["surface"] == "tab"
    assert p.assistants.get("ops").target is None


@pytest.mark.parametrize(("host", "start"), [("claude", "agent start"), ("dsh", "pane run")])
def test_a_dry_run_prints_the_commands_and_changes_nothing(herdr, cli, p, host, start):
    p.assistants.add("docs", confirm=True)
    before = tree(cli.folder)

    lines = cli("fleet", "up", "--host", host, "--dry-run").stdout.splitlines()

    commands = [" ".join(line.split()[:3]) for line in lines]
    assert commands == [f"herdr {c}" for c in ("workspace create", start, "pane split", start)]
    assert (tree(cli.folder), herdr.changes()) == (before, [])


def test_a_dry_run_needs_no_herdr(cli, p):
    without_hosts(cli)

    done = cli("fleet", "up", "--dry-run")

    assert "--kind pi" in done.stdout
    assert "cannot start herdr" in done.stderr


def test_ls_shows_pane_agent_status_and_last_delivery(fake, cli, p):
    [member] = cli.json(*UP)
    name = member["binding"]["agentName"]
    assert cli("fleet", "ls").stdout.split()[:4] == ["ops", "w1:p1", name, "idle"]
    p.tasks.schedule("Look", "now", assistant="ops")
    p.tick()

    [listed] = cli.json("fleet", "ls", "--assistant", "ops")

    assert listed["status"] == "working"
    assert listed["lastDeliveryAt"][:19] == events(cli.root, "delivered")[0]["at"][:19]


def test_open_moves_the_view_and_down_keeps_all_but_the_pane(herdr, cli, p):
    p.assistants.add("docs", confirm=True)
    task = p.tasks.schedule("Look", "1h", assistant="ops")
    own = herdr.new_pane()
    panes = {member["assistant"]: member["binding"]["paneId"] for member in cli.json(*UP)}

    cli("fleet", "open", "ops")
    assert herdr.panes()[panes["ops"]]["focused"]
    assert statuses(cli.json("fleet", "down", "--assistant", "ops")) == {"ops": "closed"}

    assert {own, *panes.values()} - set(herdr.panes()) == {panes["ops"]}
    assert p.assistants.get("ops").target is None
    assert [each.id for each in p.tasks.list()] == [task.id]
    assert "ops has no pane" in cli("fleet", "open", "--assistant", "ops", code=1).stderr


@pytest.mark.parametrize("command", ["fleet up", "fleet down", "fleet open", "tick --ensure-fleet"])
def test_an_agent_is_refused(herdr, cli, p, command):
    before = herdr.calls()

    done = cli(*command.split(), "--json", env={"PACTIVE_SESSION_ID": "codex"}, code=2)

    assert "need_human_confirmation" in done.stdout + done.stderr
    assert herdr.calls() == before


@pytest.mark.parametrize(
    ("server", "env", "cause"),
    [
        ({}, {"PACTIVE_HERDR_BIN": "/no/herdr"}, "cannot start /no/herdr"),
        ({}, {"PACTIVE_HERDR_BIN": "true"}, "does not answer as herdr"),
        ({}, {"HERDR_SESSION": "other"}, "sessions/other/herdr.sock"),
        ({"running": False}, {}, "no herdr server is running"),
        ({"version": "0.8.2"}, {}, "0.8.2 is too old"),
        ({"protocol": 23}, {}, "does not fit"),
        (
            {"faults": {"status server": {"hang": True}}},
            {"PACTIVE_HERDR_TIMEOUT_MS": "300"},
            "did not answer within 300 ms",
        ),
    ],
)
def test_without_a_herdr_to_reach_up_says_why(fake, cli, p, root, server, env, cause):
    fake.set(**server)
    before = tree(root)

    done = cli(*UP, env=env, code=1)

    assert cause in done.stderr
    assert "Targets and the outbox still deliver" in done.stderr
    assert (tree(root), fake.changes()) == (before, [])


@pytest.mark.parametrize(
    ("args", "env", "cause"),
    [
        (("--host", "codx"), {}, "codex"),
        (("--assistant", "nobody"), {}, "nobody"),
        (("--", "--api-key", "made-up"), {}, "would be stored in the ledger"),
        (("--host", "dsh", "--", "a\rb"), {}, "control characters"),
        ((), {"PACTIVE_FLEET_CWD": "/no/folder"}, "/no/folder is not a folder"),
        ((), {"PACTIVE_HERDR_TIMEOUT_MS": "soon"}, "PACTIVE_HERDR_TIMEOUT_MS"),
    ],
)
def test_a_bad_value_is_refused_before_anything_is_made(herdr, cli, p, args, env, cause):
    assert cause in cli("fleet", "up", *args, env=env, code=2).stderr
    assert (p.assistants.get("ops").target, herdr.changes()) == (None, [])


def test_the_settings_of_up_hold_under_cron_and_no_secret_reaches_herdr(fake, cli, p, root):
    (work := cli.folder / "my work").mkdir()
    program = fake.program.rename(fake.program.with_name("herdr-0.9"))
    secrets = dict.fromkeys(("OPENAI_API_KEY", "GH_TOKEN", "XDG_APP_SECRET"), "made-up-value")
    settings = {
        "PACTIVE_HERDR_BIN": str(program),
        "PACTIVE_FLEET_CWD": str(work),
        "PACTIVE_HERDR_TIMEOUT_MS": "9000",
    }
    cli(*UP, env=settings | secrets)
    fake.restart()
    p.tasks.schedule("Look", "now", assistant="ops")

    cli("tick", "--ensure-fleet", env=dict.fromkeys(fake.variables) | secrets)

    [(pane, _)] = fake.typed()
    assert (pane, fake.pane(pane)["cwd"]) == ("w2:p1", str(work))
    starts = [call["argv"] for call in fake.calls() if call["argv"][1] == "start"]
    assert [argv[-2:] for argv in starts] == [["--timeout", "7000"]] * 2
    assert "made-up-value" not in str((fake.calls(), events(root)))


def test_ensure_fleet_makes_a_first_fleet_but_does_not_undo_a_down(fake, cli, p):
    assert "ops: started pi in w1:p1" in cli("tick", "--ensure-fleet").stderr
    assert cli("tick", "--ensure-fleet").stderr == ""
    cli("fleet", "down")

    cli("tick", "--ensure-fleet")

    assert fake.panes() == {}


def test_the_daemon_brings_the_fleet_up(fake, cli, p):
    cli.start("daemon", "--ensure-fleet")

    wait_for(lambda: [each.status for each in Fleet(p).list()] not in ([], ["exited"]))

    assert list(fake.panes()) == ["w1:p1"]


def test_a_fleet_that_cannot_come_up_does_not_stop_the_round(fake, cli, p):
    fake.set(running=False)
    p.assistants.add("docs", confirm=True)
    p.assistants.bind("docs", command="echo fine", confirm=True)
    p.tasks.schedule("Look", "now", assistant="docs")

    said = cli("tick", "--ensure-fleet").stderr

    assert "no herdr server is running" in said
    assert "answered: fine" in said


def test_a_tick_does_not_wait_for_an_up_that_is_at_work(fake, cli, p):
    fake.fail("agent start", hang=True)
    up = cli.start(*UP)
    wait_for(lambda: "agent start" in fake.changes())

    said = cli("tick", "--ensure-fleet").stderr

    assert "another fleet command is still at work" in said
    [hung] = children_with(up.pid, "start")
    hung.kill()
    assert up.wait(PATIENCE) == 1


def test_the_agent_in_a_pane_with_no_plugin_has_no_persons_turn(herdr, cli, p, monkeypatch):
    cli(*UP)
    p.tasks.schedule("A person's", "@daily", assistant="ops", name="mine")
    monkeypatch.setenv("PACTIVE_SESSION_ID", "codex")
    monkeypatch.setenv("PACTIVE_ASSISTANT", p.assistants.list()[0].id)
    monkeypatch.setenv("PACTIVE_PANE", "ops")

    p.tasks.schedule("Again", "every 2h", name="again")
    p.tasks.schedule("Follow up", "1m", name="follow")

    again, follow = (event["task"] for event in events(cli.root, "scheduled")[1:])
    assert again["proposed"]
    assert follow["chainId"]
    with pytest.raises(PersonRequired):
        p.tasks.cancel("mine")


def test_a_tick_for_one_assistant_starts_no_others_pane(herdr, cli, p):
    p.assistants.add("other", confirm=True)

    cli("tick", "--ensure-fleet", "--assistant", "ops")

    assert [each.name for each in p.assistants.list() if each.target] == ["ops"]


def test_a_panes_own_task_stays_in_the_pane_when_its_session_is_replaced(herdr, p, monkeypatch):
    [member] = Fleet(p).up(host="pi")
    private = p.sessions.open("private", assistant="ops")
    monkeypatch.setenv("PACTIVE_PANE", member.binding.agent_name)
    with p.sessions.open("first", assistant="ops") as first:
        first.prompted()
        first.tools.call("pactive_schedule", {"prompt": "The pane's", "when": "now"})
        first.settled()

    with private, p.sessions.open("second", assistant="ops") as second:
        private.prompted()
        private.settled()
        assert private.take() is None
        assert second.take().prompt.endswith("The pane's")


@pytest.mark.parametrize("verb", ["rm", "unbind"])
def test_an_assistant_that_loses_its_pane_names_it(herdr, cli, p, verb):
    [member] = Fleet(p).up(host="codex")
    said = cli("assistant", verb, "ops", "--confirm").stderr
    assert f"warning: the pane {member.binding.pane_id} of ops is left open" in said
