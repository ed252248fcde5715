"""The guides' commands, as they stand, in a real shell and on the real Claude Code."""

import re
import subprocess
from pathlib import Path

import pytest

from support import hosts
from support.cli import PACTIVE
from support.drivers.model import call, say
from support.repositories import bytes_of, git, make_repository

DOCS = Path(__file__).parents[2] / "docs"
MAKEFILE = "test:\n\tgrep -qx fixed code\noutdated:\n\techo left-pad 1.0 2.0\n"


@pytest.fixture
def repo(cli):
    """A checkout, which must not change by a byte."""
    folder = make_repository(cli.folder / "project", Makefile=MAKEFILE)
    before = bytes_of(folder)
    yield folder
    assert bytes_of(folder) == before


@pytest.fixture
def follow(p, cli, claude_env, repo):
    """Run a page's first shell blocks, with the scripted model's env file. Return the output."""
    env_file = hosts.env_file(cli.folder, claude_env)
    (programs := cli.folder / "bin").mkdir(exist_ok=True)
    (programs / "pactive").symlink_to(PACTIVE)
    (programs / "gh").write_text(f"#!/bin/sh\ncat {cli.folder}/pull-requests\n")
    (programs / "gh").chmod(0o755)

    def follow(page, blocks=1):
        text = "".join(re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.S)[:blocks])
        script = text.replace("--host claude", f"--host claude --env-file {env_file}")
        env = {**cli.env, "PATH": f"{programs}:{cli.env['PATH']}"}
        options = {"cwd": repo, "env": env, "text": True, "timeout": 180}
        done = subprocess.run(["bash", "-ec", script], capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return follow


@pytest.mark.parametrize(
    ("page", "blocks", "prompt"),
    [
        ("guides/unattended.md", 2, "Fix the failing tests"),
        ("quick-start.zh.md", 4, "修复失败的测试"),
    ],
)
def test_a_nightly_fix(p, follow, repo, model, page, blocks, prompt):
    model.on(prompt, call("Bash", command="echo fixed > code"), say("It is fixed."))
    model.on("列出这里的 TODO", say("没有。"))
    printed = follow(page, blocks)
    [run] = [each for each in p.runs.list() if each.workspace]
    assert git(repo, "show", f"{run.workspace.branch}:code") == "fixed"
    assert printed.count(run.workspace.branch) >= 2  # On the board, and in the run's story.


def test_a_watcher_of_pull_requests(p, cli, follow, model):
    (pulls := cli.folder / "pull-requests").write_text('{"number":1}\n')
    model.on('+{"number":2}', say("Look at 2."))
    model.on('+{"number":1}', say("Look at 1."))
    assert follow("guides/watching.md") == "Look at 1.\n"
    assert p.tasks.run("prs").reason == "nothing-to-do"
    pulls.write_text('{"number":1}\n{"number":2}\n')
    assert p.tasks.run("prs").answer == "Look at 2."


def test_a_pipeline_of_three_steps(p, cli, follow, repo, model):
    def read_the_lock(request):
        return call("Read", file_path=f"{p.runs.list()[0].workspace.folder}/lock")

    def judge(request):
        return say("Safe." if "left-pad 2.0" in str(request.body["messages"][-1]) else "Unseen.")

    model.on(
        "| left-pad 1.0 2.0", call("Bash", command="echo left-pad 2.0 > lock"), say("Updated.")
    )
    model.on("| Updated.", read_the_lock, judge)
    follow("guides/pipelines.md")
    cli("tick", timeout=180)
    cli("tick", timeout=180)
    review, update, _ = p.runs.list()
    assert (update.status, review.status, review.answer) == ("ok", "ok", "Safe.")
    assert git(repo, "show", f"{update.workspace.branch}:lock") == "left-pad 2.0"
