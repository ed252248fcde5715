"""Unattended work on real hosts: a branch of its own, usage limits, replies and caps."""

import subprocess
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import pytest

from support import hosts
from support.drivers import codex
from support.drivers.headless import Headless
from support.drivers.model import call, error, say
from support.ledger import PATIENCE, wait_for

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
def agent(request, p, cli, host):
    """Bound as in the README, to a checkout with staged, unstaged and untracked work."""
    agent = Headless(p, cli, host.name, request.getfixturevalue(f"{host.name}_env") | host.env)
    for name in ("code", "staged", "unstaged"):
        (agent.project / name).write_text("broken\n")
    git(agent, "init", "--initial-branch=main")
    git(agent, "config", "user.name", "Someone")
    git(agent, "config", "user.email", "someone@example.com")
    git(agent, "add", ".")
    git(agent, "commit", "--message=Start")
    for name in ("staged", "unstaged", "untracked"):
        (agent.project / name).write_text("unfinished\n")
    git(agent, "add", "staged")
    return agent.bind("--access", "write")


def git(agent, *args):
    env = {"PATH": hosts.path(), "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *args], cwd=agent.project, env=env, text=True).strip()


def checkout(agent):
    files = [*agent.project.iterdir(), agent.project / ".git/index", agent.project / ".git/HEAD"]
    contents = {file: file.is_file() and file.read_bytes() for file in files}
    return contents, git(agent, "rev-parse", "main")


def closed(cli, agent, task):
    """The task's run, after as many ticks as it takes."""

    def tick():
        cli("tick")
        return (run := agent.run_of(task)).state == "closed" and run

    return wait_for(tick)


def test_the_recipe_twice_at_once(p, cli, agent, host, model):
    p.assistants.add("other", confirm=True)
    where = ("--cwd", "project", "--env-file", "agent.env", "--access", "write")
    cli("assistant", "bind", "other", "--host", host.name, *where, "--confirm")
    both_began = threading.Event()
    commit = f"{FIX} && git commit --quiet --all --message='Fix the code'"
    model.on("Fix and commit", host.shell(commit), say("committed", gate=both_began))
    model.on("Fix and leave", host.shell(FIX), say("left", gate=both_began))
    before = checkout(agent)
    tasks = []
    for prompt, assistant in (("Fix and commit", "default"), ("Fix and leave", "other")):
        more = ("--assistant", assistant, "--name", assistant, "--done", "grep -q fixed code")
        cli("schedule", prompt, "--when", "now", *more, "--confirm", cwd=agent.project)
        tasks += p.tasks.list(assistant=assistant)

    tick = cli.start("tick")
    wait_for(lambda: model.results("Fix and commit") and model.results("Fix and leave"))
    both_began.set()
    assert tick.wait(PATIENCE) == 0

    runs = [closed(cli, agent, task) for task in tasks]
    assert [(run.status, run.answer) for run in runs] == [("ok", "committed"), ("ok", "left")]
    branches = [run.workspace.branch for run in runs]
    for branch in branches:
        assert git(agent, "diff", "--name-only", "main", branch) == "code"
        assert git(agent, "show", f"{branch}:code") == "fixed"
    assert git(agent, "log", "--format=%s", f"main..{branches[0]}") == "Fix the code"
    assert len(set(branches)) == 2
    assert len(git(agent, "worktree", "list").splitlines()) == 1
    assert checkout(agent) == before


@pytest.mark.parametrize("steps_before", [0, 1], ids=["before the turn", "in the middle"])
def test_a_usage_limit_is_waited_out(cli, agent, host, model, steps_before):
    resets, effect = [], host.shell("echo once >> effects")

    def limit(request):
        resets.append(int(time.time()) + 5)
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
    assert git(agent, "show", f"{run.workspace.branch}:effects") == "once"
    assert run.usage.total_tokens == sum(model.billed)


def test_a_reply_continues_the_conversation_on_its_branch(p, cli, agent, host, model):
    model.on("Fix it", host.shell(FIX), say("fixed"))
    model.on("Now copy it", host.shell("cp code copy"), say("copied"))
    first = agent.run("Fix it")
    billed = len(model.billed)

    cli("reply", first.id, "Now copy it")
    cli("tick")

    [reply] = [p.runs.get(run.id) for run in p.runs.list() if run.id != first.id]
    assert (reply.status, reply.answer) == ("ok", "copied")
    assert any("Fix it" in text for text in model.turns("Now copy it")[0].texts)
    assert reply.workspace.branch == first.workspace.branch
    assert git(agent, "show", f"{first.workspace.branch}:copy") == "fixed"
    assert reply.usage.total_tokens == sum(model.billed[billed:])


def test_max_tokens_stops_a_turn_and_keeps_its_work(agent, host, model):
    never = say("too late", gate=threading.Event())
    model.on("Go on", host.shell(FIX), host.shell("true"), never)

    run = agent.run("Go on", max_tokens=200)

    assert (run.status, run.reason) == ("failed", "budget")
    assert run.usage.total_tokens == sum(model.billed) == 220
    assert git(agent, "show", f"{run.workspace.branch}:code") == "fixed"
