"""cron's world, and state roots in odd places."""

import json
import subprocess
import sys

import pytest

from support.agents import program
from support.cli import PACTIVE
from support.ledger import events

pytestmark = pytest.mark.fresh


@pytest.fixture
def cron(cli):
    def run(*args, **env):
        env = {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "HOME": cli.env["HOME"], **env}
        done = subprocess.run(
            [PACTIVE, *args], env=env, cwd="/", input="", capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, done
        return done

    return run


def test_chinese_names_and_prompts_survive_crons_world(cron, ops, root):
    ops.assistants.rename("ops", "运维", confirm=True)
    here = {"PACTIVE_STATE_DIR": str(root)}
    cron("schedule", "检查构建 ✅", "--when", "now", "--assistant", "运维", **here)

    said = cron("tick", **here).stderr

    [run] = ops.runs.list()
    assert said == f"运维 {run.id} answered: 检查构建 ✅\n"
    assert (run.status, run.answer) == ("ok", "检查构建 ✅")
    assert "检查构建 ✅" in cron("runs", **here).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="XDG variables are a Linux convention")
def test_status_shows_that_cron_ticks_another_state_root_than_the_shells(cli, cron, tmp_path):
    shell = {"PACTIVE_STATE_DIR": None, "XDG_STATE_HOME": str(tmp_path / "xdg")}
    cli("schedule", "x", "--when", "now", env=shell)
    cron("tick")

    health = cli.json("status", env=shell, code=1)

    assert {"never-ticked", "ticks-elsewhere"} <= set(health["reasons"])
    assert f"PACTIVE_STATE_DIR={tmp_path / 'xdg' / 'pactive'} " in health["nextAction"]


def test_a_target_sees_the_same_world_from_a_terminal_and_from_cron(cli, cron, live, tmp_path):
    source = """
        import json, os
        del os.environ["PACTIVE_RUN_ID"]
        print(json.dumps([os.getcwd(), dict(os.environ)]))
    """
    agent = tmp_path / "bin" / "agent"
    agent.parent.mkdir()
    agent.write_text(f"#!/bin/sh\nexec {' '.join(program(tmp_path, source))}\n")
    agent.chmod(0o755)
    shell = {"PATH": f"{agent.parent}:{cli.env['PATH']}", "MY_API_KEY": "hush"}
    bound = cli("assistant", "bind", "default", "--command", "agent", "--confirm", env=shell)
    live.config.set("policy.minIntervalSeconds", 0, confirm=True)
    by_hand = json.loads(cli("run", live.tasks.schedule("x", "1h").id, env=shell).stdout)
    live.tasks.schedule("x", "now")

    cron("tick", PACTIVE_STATE_DIR=live.state_dir)

    assert [json.loads(run.answer) for run in live.runs.list()] == [by_hand, by_hand]
    assert by_hand[0] == str(tmp_path.resolve())
    assert "MY_API_KEY" not in by_hand[1]
    assert "MY_API_KEY" in bound.stderr


def test_a_state_root_is_the_same_by_a_relative_path_and_through_a_link(cli, cron, tmp_path):
    real, relative = tmp_path / "我的 state", {"PACTIVE_STATE_DIR": "./我的 state"}
    command = "printenv PACTIVE_STATE_DIR"
    cli("assistant", "bind", "default", "--command", command, "--confirm", env=relative)
    cli("schedule", "x", "--when", "now", env=relative)
    (tmp_path / "link").symlink_to(real)

    cron("tick", PACTIVE_STATE_DIR=str(tmp_path / "link"))

    assert [event["text"] for event in events(real, "answered")] == [str(real.resolve())]
    assert cli.json("status", env=relative)["lastTickAt"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_log_ends_quietly_when_its_reader_has_had_enough(cli, live, flags):
    for _ in range(300):
        live.tasks.schedule("长" * 200, "1h")
    log = cli.start("log", *flags, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert b"created" in log.stdout.readline()
    log.stdout.close()
    assert (log.stderr.read(), log.wait()) == (b"", 0)


def test_an_idle_tick_prints_nothing_and_imports_neither_click_nor_msgspec(cli, ops, root):
    ops.tasks.schedule("x", "1h", assistant="ops")
    before = events(root)
    first = cli("tick")
    stamp = ops.status().last_tick_at

    second = cli("tick", env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert (first.stdout, first.stderr, second.stdout) == ("", "", "")
    lines = second.stderr.splitlines()
    assert all(line.startswith("import time:") for line in lines)
    modules = {line.rpartition("|")[2].strip() for line in lines}
    assert "pactive_cli" in modules
    assert not modules & {"click", "msgspec"}
    assert events(root) == before
    assert ops.status().last_tick_at > stamp


def test_crons_tick_sends_a_prompt_without_importing_click(cli, ops):
    ops.tasks.schedule("x", "now", assistant="ops")
    lines = cli("tick", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines}
    assert "msgspec" in modules
    assert "click" not in modules
    assert [run.status for run in ops.runs.list()] == ["ok"]


def test_an_idle_tick_on_a_terminal_says_when_the_next_task_is_due(terminal, ops):
    ops.tasks.schedule("x", "12m", assistant="ops")
    ops.tick()
    assert "(in 12 min)" in terminal("tick")
