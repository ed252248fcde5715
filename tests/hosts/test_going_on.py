"""`watch`, `runs show`, `reply` and `open` on real hosts, on a run's branch."""

import subprocess
import threading

import pytest

from support import hosts
from support.drivers import codex
from support.drivers.headless import Headless
from support.drivers.model import call, say
from support.ledger import PATIENCE, wait_for
from support.repositories import bytes_of, git, make_repository, worktrees_in

SHELLS = {
    "pi": lambda command: call("bash", command=command),
    "codex": codex.shell,
    "claude": lambda command: call("Bash", command=command),
}


@pytest.mark.parametrize("name", SHELLS)
def test_a_run_is_watched_replied_to_and_opened(request, name, p, cli, model, terminal):
    shell, gate = SHELLS[name], threading.Event()
    repo = make_repository(cli.folder / "project")
    env, before = request.getfixturevalue(f"{name}_env"), bytes_of(repo)
    if name == "codex":
        with open(f"{env['CODEX_HOME']}/config.toml", "a") as config:
            config.write("[tui]\ndisable_paste_burst = true\n")  # Or a quick Enter is a new line.
            config.write(f'[projects."{repo}"]\ntrust_level = "trusted"\n')
    agent = Headless(p, cli, name, env).bind("--access", "write")
    leaks = shell(f"echo one >first; echo key is {hosts.KEY}")
    model.on("Begin it", leaks, say("It is begun", gate=gate))
    model.on("Add to it", shell("cp first second"), say("It is added"))
    model.on("By my hand", say("As you wish"))

    task, tick = agent.start("Begin it")
    wait_for(lambda: p.runs.list(status="in-flight"))
    watch = cli.start("watch", stdout=subprocess.PIPE, text=True)
    assert "key is [" in next(line for line in watch.stdout if "key is" in line)
    gate.set()
    assert "says    It is begun" in watch.stdout.read()
    assert (watch.wait(PATIENCE), tick.wait(PATIENCE)) == (0, 0)
    run = p.runs.report(agent.run_of(task))
    assert (len(run.models), [*run.tools.values()]) == (1, [1])

    assert cli("reply", run.id, "Add to it", timeout=180).stdout == "It is added\n"
    assert "It is begun" in str(model.turns("Add to it")[0].body)

    opened = terminal("pactive", "open", run.id, env={})
    if name == "codex":
        opened.wait_for("Unarchive and resume")
        # Codex drops a key that comes just as it has drawn the menu.
        wait_for(lambda: "Unarchive" not in opened.screen() or opened.press("Enter"))
    opened.wait_for("It is added")
    opened.submit("By my hand")
    opened.wait_for("As you wish")
    assert "It is added" in str(model.turns("By my hand")[0].body)
    [worktree] = worktrees_in(cli.folder / "home")
    (worktree / "third").touch()
    opened.submit("/exit" if name == "claude" else "/quit")
    wait_for(lambda: p.runs.get(run).workspace.commits == 3)

    changed = git(repo, "diff", "--name-only", "main", run.workspace.branch)
    assert changed.split() == ["first", "second", "third"]
    assert (bytes_of(repo), worktrees_in(cli.folder / "home")) == (before, [])
    assert "echo one >first" in cli("runs", "show", run.id, "--transcript").stdout
    assert f"not erased: {name}'s own copy" in cli("ledger", "erase", "--run", run.id).stderr
