"""The installed package runs the main job, with no checkout in reach."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from pactive_core import Pactive
from support.daemons import statuses
from support.ledger import PATIENCE, wait_for
from support.turns import end_agents, started
from support.upgrades import change_the_code, send_a_message

# Taken before the session's fixture clears it: pip needs the user's index, proxy and certificates.
PIP_ENV = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
CHECKOUT = Path(__file__).parents[1]

pytestmark = [
    pytest.mark.packaging,
    pytest.mark.skipif(
        PIP_ENV.get("PACTIVE_TEST_PACKAGING") != "1",
        reason="needs the package index: PACTIVE_TEST_PACKAGING=1 scripts/test -m packaging",
    ),
]


def call(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """The checkout as it is now, with what is not yet committed, in a repository of its own."""
    copy = tmp_path / "source"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    shutil.copy(CHECKOUT / ".gitignore", copy)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for command in (("init",), ("add", "."), (*author, "commit", "--message", "Everything")):
        call("git", *command, cwd=copy)
    return copy


@pytest.fixture
def venv(tmp_path):
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv"


def pip(venv, *args):
    call(venv / "bin/python", "-m", "pip", "--quiet", *args, env=PIP_ENV, cwd=venv)


def assert_runs_the_main_job(venv, folder):
    env = {"PATH": os.defpath, "HOME": str(folder), "PACTIVE_STATE_DIR": str(folder / "state")}

    def pactive(*args):
        return call(venv / "bin/pactive", *args, env=env, cwd=folder)

    pactive("assistant", "add", "ops", "--confirm")
    pactive("assistant", "bind", "ops", "--command", "tail -n 1", "--confirm")
    pactive("schedule", "Is it green?", "--when", "now", "--assistant", "ops")
    pactive("schedule", "Report", "--when", "every weekday at 9:00", "--tz", "Asia/Shanghai")
    pactive("tick", "--assistant", "ops")
    pactive("ledger", "verify")

    [run] = json.loads(pactive("runs", "--json"))
    assert (run["status"], run["answer"]) == ("ok", "Is it green?")
    script = "import pactive_core as c; print(c.Pactive().runs.list()[0].id, c.__file__)"
    run_id, module = call(venv / "bin/python", "-c", script, env=env, cwd=folder).split(" ", 1)
    assert run_id == run["id"]
    assert Path(module).is_relative_to(venv)


def assert_has_the_plugins(venv, folder):
    env = {"PATH": os.defpath, "HOME": str(folder)}

    def pactive(*args):
        return json.loads(call(venv / "bin/pactive", *args, env=env, cwd=folder))

    adapters = CHECKOUT / "adapters/pactive_adapters"
    [installed] = venv.glob("lib/*/site-packages/pactive_adapters")
    plugins = [path for kind in ("mjs", "json", "md") for path in adapters.rglob(f"*.{kind}")]
    assert adapters / "dsh/plugin.mjs" in plugins
    for path in plugins:
        assert (installed / path.relative_to(adapters)).read_bytes() == path.read_bytes()
    assert str(installed / "pi/extension.mjs") in pactive("--print-plan", "pi")["argv"]
    for host in ("pi", "dsh"):
        assert pactive("install", host, "--json")["changed"]


def test_a_wheel_is_typed_has_the_plugins_and_runs_the_main_job(source, venv, tmp_path):
    pip(venv, "wheel", "--no-deps", "--wheel-dir", tmp_path / "wheels", source)
    shutil.rmtree(source)
    [wheel] = (tmp_path / "wheels").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        typed = {name for name in archive.namelist() if name.endswith("/py.typed")}
    assert typed == {f"pactive_{name}/py.typed" for name in ("core", "adapters", "cli")}

    pip(venv, "install", wheel)

    assert_runs_the_main_job(venv, tmp_path)
    assert_has_the_plugins(venv, tmp_path)


def test_an_install_from_git_runs_the_main_job(source, venv, tmp_path):
    pip(venv, "install", f"git+{source.as_uri()}")
    shutil.rmtree(source)

    assert_runs_the_main_job(venv, tmp_path)
    assert_has_the_plugins(venv, tmp_path)


def test_it_works_with_each_dependency_at_its_lower_bound(source, venv, tmp_path):
    project = tomllib.loads((source / "pyproject.toml").read_text("utf-8"))["project"]
    pip(venv, "install", source, *(each.replace(">=", "==") for each in project["dependencies"]))

    assert_runs_the_main_job(venv, tmp_path)
    line = {"COMP_WORDS": "pactive config set policy.hourlyL", "COMP_CWORD": "3"}
    env = {"HOME": str(tmp_path), "_PACTIVE_COMPLETE": "bash_complete", **line}
    assert call(venv / "bin/pactive", env=env) == "plain,policy.hourlyLimit\n"
    (etc := tmp_path / "etc").mkdir()
    (etc / "timezone").write_text("Europe/Berlin\n")
    (etc / "localtime").symlink_to(next(venv.glob("lib/*/*/tzdata/zoneinfo/Asia/Shanghai")))
    script = f"import tzlocal.unix as u; print(u._get_localzone_name({str(tmp_path)!r}))"
    assert call(venv / "bin/python", "-c", script, env={}) == "Asia/Shanghai\n"


@pytest.mark.parametrize("whole_venv", [False, True], ids=["as pip does", "as uv and pipx do"])
def test_a_daemon_in_mid_turn_outlives_an_upgrade(source, venv, root, tmp_path, whole_venv):
    pip(venv, "install", source)
    change_the_code(source / "pactive_core")
    pip(venv, "wheel", "--no-deps", "--wheel-dir", tmp_path / "wheels", source)
    [wheel] = (tmp_path / "wheels").iterdir()
    send_a_message(p := Pactive(root), tmp_path)
    env = {"PATH": os.defpath, "HOME": str(tmp_path), "PACTIVE_STATE_DIR": str(root)}
    with open(log := tmp_path / "log", "wb") as stderr:
        daemon = subprocess.Popen([venv / "bin/pactive", "daemon"], env=env, stderr=stderr)
    try:
        started(tmp_path, 1)
        if whole_venv:
            shutil.rmtree(venv)
        else:
            pip(venv, "install", "--no-deps", "--force-reinstall", wheel)
        (tmp_path / "go").touch()
        assert statuses(root, 1) == ["ok"]
        if whole_venv:
            call(sys.executable, "-m", "venv", venv)
            pip(venv, "install", wheel)

        p.tasks.schedule("Wake the daemon", "1h")

        wait_for(lambda: log.read_text().endswith("on the new code.\nnew code\n"))
        wait_for(lambda: p.status().daemon_running)
    finally:
        daemon.terminate()
        end_agents(tmp_path)
        code = daemon.wait(PATIENCE)
    assert (code, p.runs.list()[0].answer) == (0, "finished")
