"""Unattended work on real hosts: a branch of its own, usage limits and caps."""

import shlex
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from support import hosts
from support.drivers import codex
from support.drivers.headless import Headless
from support.drivers.model import call, error, say
from support.ledger import PATIENCE, wait_for
from support.repositories import bytes_of, git, leave_unfinished_work, make_repository, worktrees_in

GUIDE = Path(__file__).parents[2] / "docs/guides/unattended.md"
FIX = "echo fixed > code"


class Dialect(NamedTuple):
    """What the scripted model says differently to each host."""

    name: str
    shell: Callable
    usage_limit: Callable
    env: dict


def claude_limit(resets_at):
    fields = {"status": "rejected", "reset": resets_at, "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in fields.items()}
    return error(429, fault={"type": "rate_limit_error"}, headers=headers)


SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": hosts.KEY}
DIALECTS = [
    Dialect("codex", codex.shell, codex.usage_limit, {}),
    Dialect("claude", lambda command: call("Bash", command=command), claude_limit, SUBSCRIPTION),
]


@pytest.fixture(params=DIALECTS, ids=lambda each: each.name)
def host(request):
    return request.param


@pytest.fixture
def env(request, host):
    return request.getfixturevalue(f"{host.name}_env") | host.env


@pytest.fixture
def repo(cli):
    """A checkout with staged, unstaged and untracked work, which must not change by a byte."""
    (cli.folder / "home/.gitconfig").write_text("[user]\nname = Pat\nemail = pat@example.com\n")
    folder = make_repository(cli.folder / "project", Makefile="test:\n\tgrep -qx fixed code\n")
    leave_unfinished_work(folder)
    before = bytes_of(folder)
    yield folder
    assert bytes_of(folder) == before
    assert not worktrees_in(cli.folder / "home")


@pytest.fixture
def agent(p, cli, host, env, repo):
    return Headless(p, cli, host.name, env).bind("--access", "write")


def recipe(assistant, host):
    """The arguments of the guide's two commands, for that assistant and host."""
    bind, schedule = GUIDE.read_text().partition("```sh\n")[2].partition("```")[0].splitlines()
    bind = bind.replace("default --host claude", f"{assistant} --host {host}")
    return shlex.split(bind)[1:], shlex.split(schedule)[1:]


def closed(cli, agent, task):
    """The task's run, after as many ticks as it takes."""

    def tick():
        cli("tick")
        return (run := agent.run_of(task)).state == "closed" and run

    return wait_for(tick)


def test_the_guides_recipe_twice_at_once(p, cli, host, env, repo, model):
    """One agent commits its fix, and the other leaves it uncommitted."""
    commit = f"{FIX} && git commit --quiet --all --message='Fix the code'"
    commands, both_are_working = [FIX, commit], threading.Barrier(2, timeout=PATIENCE)

    def answer(request):
        both_are_working.wait()
        return say("It is fixed.")

    model.on("Fix the failing tests", lambda request: host.shell(commands.pop()), answer)
    p.assistants.add("other", confirm=True)
    for assistant, choice in (("default", ()), ("other", ("--assistant", "other"))):
        bind, schedule = recipe(assistant, host.name)
        cli(*bind, "--env-file", hosts.env_file(cli.folder, env), cwd=repo)
        cli(*schedule, *choice, cwd=repo)

    started = [cli.start("run", task.id) for task in p.tasks.list()]

    assert [each.wait(2 * PATIENCE) for each in started] == [0, 0]
    runs = [p.runs.get(run.id) for run in p.runs.list()]
    assert [(run.status, run.answer) for run in runs] == [("ok", "It is fixed.")] * 2
    branches = {run.workspace.branch for run in runs}
    assert [git(repo, "diff", "--name-only", "main", each) for each in branches] == ["code"] * 2
    assert [git(repo, "show", f"{each}:code") for each in branches] == ["fixed"] * 2
    subjects = [git(repo, "log", "--format=%s", f"main..{each}") for each in branches]
    assert subjects.count("Fix the code") == 1
    assert sum(run.usage.total_tokens for run in runs) == sum(model.billed)


@pytest.mark.parametrize("steps_before", [0, 1], ids=["before the turn", "in the middle"])
def test_a_usage_limit_is_waited_out(cli, agent, host, model, steps_before):
    resets, effect = [], host.shell("echo once >> effects")

    def limit(request):
        resets.append(int(time.time()) + 8)
        return host.usage_limit(resets[0])

    model.on("Do the work", *[effect][:steps_before], limit)
    task, tick = agent.start("Do the work")
    assert tick.wait(PATIENCE) == 0
    waiting, asked = agent.run_of(task), len(model.requests)
    assert (waiting.state, waiting.reason, len(resets)) == ("waiting", "usage-limit", 1)
    assert waiting.retry_at.timestamp() == resets[0]

    def work(request):
        """Like a real model, it does the work unless its conversation shows that it has."""
        return say("finished") if "echo once" in str(request.body) else effect

    model.on("Do the work", work, say("finished"))
    run = closed(cli, agent, task)

    assert (run.status, run.answer) == ("ok", "finished")
    assert min(request.at for request in model.requests[asked:]) >= resets[0]
    assert sum("Do the work" in text for text in model.requests[-1].texts) == 1
    assert git(agent.project, "show", f"{run.workspace.branch}:effects") == "once"
    assert run.usage.total_tokens == sum(model.billed)


def test_max_tokens_stops_a_turn_and_keeps_its_work(agent, host, model):
    never = say("too late", gate=threading.Event())
    model.on("Go on", host.shell(FIX), host.shell("true"), never)

    run = agent.run("Go on", max_tokens=200)

    assert (run.status, run.reason) == ("failed", "budget")
    assert run.usage.total_tokens == sum(model.billed) == 220
    assert git(agent.project, "show", f"{run.workspace.branch}:code") == "fixed"
