"""How the plugin gets into Claude Code and out again, and OPCteam's files under Claude Code."""

import json
import subprocess

import pytest

from support import hosts
from support.drivers.claude import use
from support.drivers.model import say
from support.ledger import events

# What a renamed host would do by itself: read its own manifest and folder, and set its variables.
RENAMED_HOST = """\
#!/bin/sh
export CLAUDE_CONFIG_DIR="$OPCTEAM_CONFIG_DIR"
if [ "$1" = --plugin-dir ]; then
    export OPCTEAM_PLUGIN_ROOT="$2"
    ln -s .opcteam-plugin "$2/.claude-plugin"
fi
exec claude "$@"
"""


@pytest.fixture
def opcteam_env(cli, claude_env):
    (wrapper := cli.folder / "opcteam").write_text(RENAMED_HOST)
    wrapper.chmod(0o700)
    config = (cli.folder / "home/.claude").rename(cli.folder / "opcteam-config")
    del claude_env["CLAUDE_CONFIG_DIR"]
    return {**claude_env, "PACTIVE_OPCTEAM_BIN": str(wrapper), "OPCTEAM_CONFIG_DIR": str(config)}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_installing_and_uninstalling_twice_leaves_the_home_as_it_was(cli, claude_env):
    home = cli.folder / "home"
    (home / ".claude/settings.json").write_text('{ "theme":  "dark" }')
    before = contents(home)

    assert cli.json("install", "claude", env=claude_env)["changed"]
    assert not cli.json("install", "claude", env=claude_env)["changed"]
    assert contents(home).items() > before.items()
    assert cli.json("uninstall", "claude", env=claude_env)["changed"]
    assert not cli.json("uninstall", "claude", env=claude_env)["changed"]

    assert contents(home) == before


def test_the_plugin_passes_the_hosts_strict_validation(cli, claude_env):
    cli("install", "claude", env=claude_env)
    argv = ["claude", "plugin", "validate", "--strict", cli.folder / "home/.claude/skills/pactive"]

    done = subprocess.run(argv, env=cli.env | claude_env, capture_output=True, text=True)

    assert done.returncode == 0, done
    assert "plugin.json" in done.stdout


@pytest.mark.parametrize("argv", [("claude",), ("pactive", "claude")], ids=["plain", "launched"])
def test_an_installed_plugin_loads_once(p, cli, root, model, claude, claude_env, argv):
    (settings := cli.folder / "home/.claude/settings.json").write_text("{ }")
    cli("install", "claude", env=claude_env)
    host = claude(*argv)

    host.chat("persons-turn", *use("pactive_schedule", prompt="tomorrow", when="1d"))
    host.assert_sent_once()

    assert [task.prompt for task in p.tasks.list()] == ["tomorrow"]
    assert [len(events(root, type)) for type in ("prompted", "claimed", "delivered")] == [1, 1, 1]
    assert len(host.monitors()) == 1
    host.terminal.close()
    cli("uninstall", "claude", env=claude_env)
    config = settings.parent
    assert [*config.glob("*pactive*"), *config.glob("skills/*")] == []
    assert settings.read_text() == "{ }"


def test_opcteams_files_carry_a_whole_round_trip(p, cli, model, claude, opcteam_env):
    model.on("deploy-check", say("The deploy is fine"))
    host = claude("pactive", "opcteam", env=opcteam_env)

    host.chat("persons-turn", *use("pactive_schedule", prompt="deploy-check", when="1s"))

    [run] = host.until(lambda: p.runs.list(status="ok"))
    assert run.answer == "The deploy is fine"
    assert len(model.turns("deploy-check")) == 1
    assert [each.host for each in p.sessions.list()] == ["opcteam"]
    plugin = cli.folder / "opcteam-config/pactive-plugin"
    manifest = json.loads((plugin / ".opcteam-plugin/plugin.json").read_text())
    assert manifest["mcpServers"]["pactive"]["args"][0] == "${OPCTEAM_PLUGIN_ROOT}/pactive.sh"


def test_opcteam_is_a_headless_target(p, cli, model, opcteam_env):
    model.on("nightly-check", say("All is well"))
    keys = {name: value for name, value in opcteam_env.items() if "OPCTEAM" not in name}
    options = ("--host", "opcteam", "--env-file", hosts.env_file(cli.folder, keys), "--confirm")
    cli("assistant", "bind", "default", *options, env=opcteam_env)
    p.tasks.schedule("nightly-check", "now")

    cli("tick")

    [run] = p.runs.list()
    assert (run.status, run.answer, run.usage.total_tokens) == ("ok", "All is well", 110)
    assert list((cli.folder / "opcteam-config").glob("projects/*/*.jsonl"))
