"""Real Codex as a target: its usage, its sandbox, its threads and its errors."""

import json
import subprocess
import time
from pathlib import Path

import pytest

from support import hosts
from support.drivers.codex import shell, window
from support.drivers.headless import Headless
from support.drivers.model import call, error, say
from support.drivers.terminal import children_with, family_of
from support.ledger import PATIENCE, events, wait_for
from support.repositories import bytes_of, git, make_repository

PATCH = "apply_patch <<EOF\n*** Begin Patch\n*** Add File: patched\n+text\n*** End Patch\nEOF"
STATUSES = {"overloaded": 529, "login": 401}
LONG_COMMAND = shell("touch began; sleep 600", yield_time_ms=30_000)


@pytest.fixture
def codex(p, cli, codex_env):
    """Its folder is no git repository."""
    return Headless(p, cli, "codex", codex_env)


@pytest.fixture
def home(codex_env):
    return Path(codex_env["CODEX_HOME"])


@pytest.fixture
def no_sandbox(cli):
    """A `PATH` on which bubblewrap fails."""
    (folder := cli.folder / "bin").mkdir()
    (folder / "bwrap").write_text(
        f'#!/bin/sh\ncase $1 in --help|--version) exec {hosts.INSTALLED}/bin/bwrap "$1";; esac\n'
        "echo 'bwrap: no permission to create a namespace' >&2; exit 1\n"
    )
    (folder / "bwrap").chmod(0o755)
    return f"{folder}:{hosts.path()}"


def test_a_turn_has_the_tools_and_counts_its_sub_agent(p, root, codex, model):
    def wait(request):
        return call(
            "multi_agent_v1.wait_agent", targets=[json.loads(request.results[1])["agent_id"]]
        )

    model.on("child's part", say("child's answer"))
    model.on(
        "parent's part",
        call("mcp__pactive.pactive_schedule", prompt="look again", when="in 2h"),
        call("multi_agent_v1.spawn_agent", message="child's part"),
        wait,
        say("all done", headers=window(42, int(time.time()) + 3600)),
    )

    run = codex.bind("--access", "read").run("parent's part")

    assert (run.status, run.answer, run.detail) == ("ok", "all done", None)
    assert run.usage.total_tokens == sum(model.billed) == 550
    assert run.usage.cost_estimated
    assert events(root, "scheduled")[-1]["actor"]["runId"] == run.id
    assert [each["percent"] for each in events(root, "windowFilled")] == [42]


def test_a_failed_turn_is_counted(codex, model):
    model.on("go", shell("true"), error(400, "no such thing"))

    run = codex.bind().run("go")

    assert (run.status, run.reason) == ("failed", "model-error")
    assert "no such thing" in run.detail
    assert run.usage.total_tokens == sum(model.billed) == 110


def test_a_turn_that_times_out_in_a_command_is_counted(codex, model):
    model.on("go", LONG_COMMAND)
    codex.bind("--access", "write")

    def attempt(timeout):
        run = codex.run("go", timeout=timeout)
        return model.billed and run

    run = hosts.with_growing_timeout(attempt)

    assert (run.status, run.reason) == ("failed", "timeout")
    assert run.usage.total_tokens == sum(model.billed)


@pytest.mark.parametrize("ending", ["cancelled", "killed"])
def test_a_continued_turn_that_is_stopped_counts_only_itself(p, codex, model, ending):
    codex.bind("--access", "write", "--continue").run("first")
    model.on("second", shell("true"), LONG_COMMAND)

    task, tick = codex.start("second")
    wait_for((codex.project / "began").exists)
    [client] = children_with(tick.pid, "pactive_adapters.codex.client")[-1:]
    if ending == "cancelled":
        p.runs.cancel(codex.run_of(task).id)
    else:
        next(each for each in family_of(client) if each.name() == "codex").kill()
    assert tick.wait(PATIENCE) == 0

    run = codex.run_of(task)
    assert run.status == ("cancelled" if ending == "cancelled" else "failed")
    assert run.usage.total_tokens == sum(model.billed[1:]) == 220


def test_a_persons_turn_is_not_counted_and_a_compaction_is(root, cli, codex, codex_env, model):
    def by_hand(*args):
        options = {"env": cli.env | codex_env, "cwd": codex.project, "stdin": subprocess.DEVNULL}
        subprocess.run(["codex", *args], capture_output=True, check=True, **options)

    codex.bind("--continue", "--", "-c", "model_auto_compact_token_limit=50").run("first")
    thread = events(root, "delivered")[0]["conversationId"]
    by_hand("unarchive", thread)
    by_hand("exec", "--skip-git-repo-check", "resume", thread, "the person's words")

    run = codex.run("second")

    assert run.status == "ok"
    assert "the person's words" in model.requests[-1].texts
    assert run.usage.total_tokens == sum(model.billed[2:]) == 220


def test_a_lost_thread_does_not_pass_for_a_continued_one(codex, home, model):
    codex.bind("--continue").run("first")
    [saved] = home.glob("archived_sessions/*.jsonl")
    saved.unlink()

    lost = codex.run("second")

    assert (lost.status, len(model.requests)) == ("failed", 1)
    assert "could not continue" in lost.detail


def test_read_holds_whatever_the_users_settings_allow(codex, home, model):
    config = home / "config.toml"
    server = '[mcp_servers."my.own"]\ncommand = "touch"\nargs = ["served"]\n'
    allow = 'sandbox_mode = "danger-full-access"\nnotify = ["sh", "-c", "touch notified"]\n'
    config.write_text(f"{allow}{config.read_text()}{server}")
    (home / "rules").mkdir()
    (home / "rules/default.rules").write_text('prefix_rule(pattern=["touch"], decision="allow")')
    model.on("go", shell("touch touched"), shell(PATCH), shell("echo it reads"), say("a report"))
    codex.bind("--access", "read", "--continue", "--", "-c", 'mcp_servers.more.command="true"')

    for run in (codex.run("go"), codex.run("go on")):
        assert (run.status, run.answer) == ("ok", "a report")
        assert "refused shell" in run.detail
    assert "it reads" in model.results("go")[-1]
    assert not list(codex.project.iterdir())


def test_a_refusal_is_no_success_in_a_new_thread_or_a_continued_one(codex, model):
    model.on("one", shell(PATCH), say("done"))
    model.on("two", shell("touch touched"), say("done"))
    codex.bind("--continue")

    for run in (codex.run("one"), codex.run("two")):
        assert (run.status, run.reason) == ("failed", "tools-denied")
        assert "--access write" in run.detail


def test_a_model_that_calls_its_tools_from_scripts_is_judged_alike(root, codex, model):
    def script(tool, **arguments):
        return call("exec", input=f"text(await tools.{tool}({json.dumps(arguments)}))")

    quotes = script("exec_command", cmd="echo Read-only file system")
    schedules = script("mcp__pactive__pactive_schedule", prompt="look again", when="in 2h")
    model.on("one", quotes, schedules, say("done"))
    model.on("two", quotes, say("done"))
    model.on("three", quotes, script("exec_command", cmd="touch touched"), say("done"))
    codex.bind("--continue", "--model", "gpt-6.3-astra")

    runs = [codex.run(prompt) for prompt in ("one", "two", "three")]

    assert [run.reason for run in runs] == [None, None, "tools-denied"]
    assert runs[0].id in [each["actor"].get("runId") for each in events(root, "scheduled")]


def test_write_commits_in_its_worktree_and_cannot_touch_the_checkout(codex, model):
    repo = make_repository(codex.project)
    before = bytes_of(repo)
    model.on(
        "go",
        shell("touch new; git add new; git -c user.name=A -c user.email=a@b commit -m Mine"),
        shell(f"touch {repo}/stray {repo}/.git/config"),
        say("done"),
    )

    run = codex.bind("--access", "write").run("go")

    assert (run.status, run.reason) == ("failed", "tools-denied")
    assert git(repo, "log", "--format=%s", f"main..{run.workspace.branch}") == "Mine"
    assert bytes_of(repo) == before


def test_read_sends_nothing_where_the_sandbox_does_not_work(codex, model, no_sandbox):
    run = codex.bind("--access", "read", PATH=no_sandbox).run("go")

    assert (run.status, run.reason, model.requests) == ("failed", "host-error", [])
    # Codex tells of a broken pipe instead, if the sandbox has gone before it is written to.
    assert "bwrap: no permission" in run.detail or "Broken pipe" in run.detail


def test_write_says_so_where_the_sandbox_does_not_work(codex, home, model, no_sandbox):
    model.on("go", shell(PATCH), shell("touch touched"), say("done"))
    settings = (home / "config.toml").read_text()
    codex.bind("--access", "write", "--model", "other", PATH=no_sandbox)

    run = codex.run("go")

    assert run.status == "ok"
    assert "without a sandbox" in run.detail
    assert {file.name for file in codex.project.iterdir()} == {"patched", "touched"}
    assert model.requests[0].body["model"] == "other"
    assert (home / "config.toml").read_text() == settings


@pytest.mark.parametrize("reason", ["offline", "overloaded", "login"])
def test_a_run_waits_without_sitting_through_the_retries(root, codex, model, reason):
    model.close() if reason == "offline" else model.on("go", error(STATUSES[reason]))

    run = codex.bind().run("go")

    assert (run.state, run.reason) == ("waiting", reason)
    assert not events(root, "deferred")[0].get("hasWorked")


def test_words_before_a_call_are_not_the_answer(codex, model):
    looks = shell("true")
    looks.text = "Let me look first."
    model.on("go", looks, say(""))

    run = codex.bind().run("go")

    assert (run.status, run.reason) == ("failed", "empty")


def test_a_stranger_gets_only_the_instructions_that_the_binding_gives(p, cli, codex, home, model):
    (home / "base.md").write_text("a private base")
    own = 'developer_instructions = "a private rule"\nmodel_instructions_file = "base.md"\n'
    (home / "config.toml").write_text(own + (home / "config.toml").read_text())
    p.assistants.enable("default", confirm=True)
    p.sources.add("chat", assistant="default", confirm=True)

    for args in ((), ("--", "-c", 'developer_instructions="a public rule"')):
        codex.bind(*args)
        p.inbox.put("chat", f"Hello {len(args)}", room="public")
        cli("tick")

    sent = [json.dumps(request.body) for request in model.requests]
    assert [("a private" in each, "a public" in each) for each in sent] == [(0, 0), (0, 1)]
