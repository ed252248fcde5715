"""A database's password reaches no child and no stored text. Children use libpq's passfile."""

import ast
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pactive_adapters
import pactive_cli
import pactive_core
from pactive_core import Pactive
from pactive_core.runtime import rebuild
from pactive_core.runtime.installation import why_it_cannot_start
from support.agents import lift_limits
from support.cli import PACTIVE
from support.histories import holding
from support.ledger import wait_for
from support.postgres import PASSWORD
from support.repositories import make_repository
from support.schedulers import Schedulers
from support.stand_ins import stand_in
from support.turns import bind_shell

_STARTS = (
    r"subprocess\.(Popen|run|call|check_\w+)|asyncio\.create_subprocess_\w+|os\.(exec|spawn)\w+"
)
_MAY_INHERIT = {
    "pactive_cli/daemon.py",  # It replaces the daemon's own process, which has to connect again.
    "pactive_cli/launcher.py",  # It gives its environment by position.
    "pactive_adapters/codex/client.py",  # These run in a stored command's environment.
    "pactive_adapters/acp/client.py",
}


@pytest.mark.slow
def test_no_program_is_started_with_the_whole_environment():
    inheriting = set()
    for package in (pactive_core, pactive_cli, pactive_adapters):
        top = Path(package.__file__).parent
        for path in top.rglob("*.py"):
            text = path.read_text("utf-8")
            nodes = ast.walk(ast.parse(text)) if re.search(_STARTS, text) else ()
            for call in (each for each in nodes if isinstance(each, ast.Call)):
                env = [ast.unparse(each.value) for each in call.keywords if each.arg == "env"]
                is_whole = not env or "os.environ" in env[0]
                if re.fullmatch(_STARTS, ast.unparse(call.func)) and is_whole:
                    inheriting.add(str(path.relative_to(top.parent)))

    assert {each for each in inheriting if "conformance" not in each} <= _MAY_INHERIT


@pytest.fixture
def url(cli, postgres, database):
    """A URL with a password, which the command has in its environment under two names."""
    url = postgres.with_password(database)
    cli.env |= {"PACTIVE_DATABASE_URL": url, "DATABASE_URL": url}
    return url


@pytest.fixture
def spy(tmp_path):
    """Makes a program that writes down its environment and its arguments, and then does more."""
    (seen := tmp_path / "seen").mkdir()
    (programs := tmp_path / "spies").mkdir()

    def make(name, then=""):
        script = f'#!/bin/sh\n{{ env; echo "$@"; }} >>{shlex.quote(str(seen / name))}\n{then}\n'
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
        return str(programs / name)

    make.seen, make.programs = seen, programs
    return make


def write_passfile(warning):
    """Do what the warning says."""
    line, path = re.search(r"add the line (\S+) to the passfile (\S+),", warning).groups()
    Path(path).write_text(line.replace("PASSWORD", PASSWORD) + "\n")
    Path(path).chmod(0o600)


@pytest.mark.slow
def test_no_child_of_a_command_gets_the_password(cli, root, url, spy, tmp_path):
    project = make_repository(tmp_path / "project")
    (env_file := tmp_path / "env").write_text(f"PACTIVE_DATABASE_URL={url}\n")
    Schedulers(cli)
    spy("git", f'exec {shutil.which("git")} "$@"')
    spy("crontab", f'exec {shutil.which("crontab", path=cli.env["PATH"])} "$@"')
    cli.env["PATH"] = f"{spy.programs}:{cli.env['PATH']}"
    cli.env |= {f"PACTIVE_{name.upper()}_BIN": spy(name) for name in ("pi", "claude", "herdr")}
    where = "--cwd", project, "--env-file", env_file, "--confirm"

    said = [
        cli("assistant", "bind", "default", "--command", spy("target", "echo Done"), *where),
        cli("notify", "set", "--command", spy("notify"), *where),
        cli("schedule", "Go", "--when", "now", "--check", spy("check"), "--worktree", *where),
        cli("tick"),
        cli("service", "install", "--cron", "--confirm"),
        cli("doctor", code=None),
        cli("fleet", "up", "--host", "pi", code=None),
        cli("--print-plan", "claude"),
        cli("pi"),
    ]

    assert {each.name for each in spy.seen.iterdir()} == {e.name for e in spy.programs.iterdir()}
    assert holding(tmp_path, PASSWORD) == ["env"]
    assert PASSWORD not in str([(each.stdout, each.stderr) for each in said])
    assert "PACTIVE_DATABASE_URL" not in said[0].stderr
    assert f"PACTIVE_STATE_DIR={root}/databases/" in (spy.seen / "pi").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("named_by", ["a URL with it", "a URL without it", "the local folder"])
def test_a_host_gets_the_password_in_no_variable(cli, root, url, spy, named_by):
    cli.env |= {"PGPASSWORD": PASSWORD, "DB_PASS": PASSWORD, "OTHER_PASS": "made-up-other-41"}
    cli.env |= {"DATABASE_URL": f"{url}?sslmode=prefer", "PACTIVE_PI_BIN": spy("pi")}
    if named_by == "a URL without it":
        cli.env["PACTIVE_DATABASE_URL"] = url.replace(f":{PASSWORD}", "")
    elif named_by == "the local folder":
        del cli.env["PACTIVE_DATABASE_URL"]
        cli.env["PACTIVE_STATE_DIR"] = Pactive(root, database=url).state_dir

    assert "passfile" in cli("pi").stderr
    assert (holding(spy.seen, PASSWORD), holding(spy.seen, "made-up-other-41")) == ([], ["pi"])


@pytest.mark.slow
@pytest.mark.parametrize("word", ["postgres", "guarded_"])
def test_a_password_that_the_url_shows_anyway_changes_no_text(
    word, root, postgres, database, monkeypatch
):
    monkeypatch.setenv("PGPASSWORD", "postgres")
    p = Pactive(root, database=postgres.with_password(database, word))
    prompt = f"Restart {word} and vacuum /var/lib/postgresql"

    task = p.tasks.schedule(prompt, "1h", check=f"pg_isready -U {word}", confirm=True)
    assert task.prompt == prompt


@pytest.mark.slow
def test_status_says_what_to_do_about_a_wrong_password(cli, url):
    cli.env["PACTIVE_DATABASE_URL"] = url.replace(PASSWORD, "made-up-other-41")

    said = cli("status", code=None)
    assert ("passfile" in said.stdout, "verify" in said.stdout + said.stderr) == (True, False)


@pytest.mark.slow
def test_no_child_of_a_program_gets_the_password(root, url, spy, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MY_DATABASE", url)
    p = Pactive(root, database=url)
    [warning] = (each for each in bind_shell(p, tmp_path, "true").warnings if "passfile" in each)
    monkeypatch.setattr(sys, "executable", spy("python", "touch " + str(tmp_path / "ended")))
    for number in range(40):  # Enough for a snapshot.
        p.tasks.schedule(f"{number} " + "Long. " * 3000, "1h")
    store = p._context.store
    shutil.rmtree(Path(p.state_dir, "cache"), ignore_errors=True)

    rebuild.start(store)  # With no passfile a child could not connect, so a thread does the work.
    wait_for(Path(p.state_dir, "cache", "snapshot").exists)
    assert not holding(spy.seen, "")
    write_passfile(warning)
    rebuild.start(store)
    wait_for((tmp_path / "ended").exists)
    assert why_it_cannot_start([spy("daemon")]) is None

    assert sorted(holding(spy.seen, "HOME=")) == ["daemon", "python"]
    assert not holding(spy.seen, PASSWORD)


@pytest.mark.slow
def test_the_password_is_masked_whether_the_url_or_the_passfile_has_it(
    root, url, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    p = Pactive(root, database=url)
    [finding] = (each for each in p.doctor().findings if each.reason == "passfile")
    write_passfile(finding.detail)
    lift_limits(p)

    for each in (p, Pactive(p.state_dir)):
        each.tasks.schedule("Look", "now", assistant="default")
        run = each.outbox.answer(each.outbox.take().id, f"I found {PASSWORD} in a file")
        assert run.answer == "I found [DATABASE_PASSWORD] in a file"


@pytest.mark.slow
@pytest.mark.parametrize("given_by", ["the URL", "PGPASSWORD and PGPASSFILE"])
def test_a_service_and_an_agents_tools_connect_once_the_warning_is_followed(
    cli, url, tmp_path, given_by
):
    if given_by != "the URL":
        cli.env["PACTIVE_DATABASE_URL"] = url.replace(f":{PASSWORD}", "")
        cli.env |= {"PGPASSWORD": PASSWORD, "PGPASSFILE": str(tmp_path / "passwords")}
    schedulers = Schedulers(cli)
    stand_in(cli, "pi", "true")
    (env_file := tmp_path / "env").write_text(f"HOME={tmp_path / 'another-home'}\n")
    agent = f"{PACTIVE} schedule 'Follow up' --when 1h --json"
    set_ups = [
        ("assistant", "bind", "default", "--command", agent, "--env-file", env_file, "--confirm"),
        ("service", "install", "--cron", "--confirm"),
        ("service", "install", "--cron", "--print"),
        ("install", "pi"),
    ]

    warnings = [cli(*each).stderr for each in set_ups]
    assert all("add the line 127.0.0.1:" in each and PASSWORD not in each for each in warnings)
    assert "passfile" in cli.json("doctor")["reasons"]
    write_passfile(warnings[0])
    assert not any("passfile" in cli(*each).stderr for each in set_ups)

    cli("schedule", "Go", "--when", "now")
    [entry] = (line for line in schedulers.crontab.read_text().splitlines() if "* *" in line)
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "home-of-the-service")}
    subprocess.run(["sh", "-c", entry.split(None, 5)[5]], env=env, check=True, cwd=tmp_path)

    [run] = cli.json("runs")
    assert run["status"] == "ok", run
    assert json.loads(run["answer"])["prompt"] == "Follow up"
