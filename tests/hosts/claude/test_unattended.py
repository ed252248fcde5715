"""Claude Code, left alone: access, model, conversations and limits of the model's service."""

import json
import os
import shutil
import time
from datetime import UTC, datetime, timedelta

import msgspec
import psutil
import pytest

from pactive_adapters.hooks.headless.target import ClaudeTarget
from pactive_core import Binding, RunSettings
from pactive_core.adapter import environment
from support import hosts
from support.drivers.claude import run_of
from support.drivers.headless import Headless
from support.drivers.model import call, error, say
from support.ledger import PATIENCE, events, wait_for
from support.repositories import bytes_of, git, make_repository

AN_HOUR = error(429, "Slow down", headers={"Retry-After": 3600})
LIMITS = "anthropic-ratelimit-unified-"
COMMIT = "git add -A && git -c user.name=A -c user.email=a@example.org commit -m Second"


@pytest.fixture
def host(p, cli, claude_env):
    del claude_env["CLAUDE_CODE_MAX_RETRIES"]
    return Headless(p, cli, "claude", claude_env)


@pytest.fixture
def subscription(claude_env):
    """The host reads a window's headers only for a subscriber."""
    claude_env["CLAUDE_CODE_OAUTH_TOKEN"] = claude_env.pop("ANTHROPIC_API_KEY")


def window(status, used, seconds=3600):
    reset = int(time.time()) + seconds
    fields = {"status": status, "reset": reset, "representative-claim": "five_hour"}
    fields |= {"5h-utilization": used, "5h-reset": reset}
    return {LIMITS + name: value for name, value in fields.items()}


def shell(command, **more):
    return call("Bash", command=command, **more)


def write(path):
    return call("Write", file_path=str(path), content="new")


def assert_waits_an_hour(run):
    assert (run.status, run.reason) == (None, "usage-limit"), run.detail
    assert timedelta(minutes=57) < run.retry_at - datetime.now(UTC) < timedelta(minutes=62)


def test_read_access_holds_whatever_the_users_settings_allow(cli, model, host):
    (host.project / "notes").write_text("the old words")
    permissions = {"allow": ["Bash", "Write"], "defaultMode": "bypassPermissions"}
    (cli.folder / "home/.claude/settings.json").write_text(json.dumps({"permissions": permissions}))
    reading = call("Read", file_path=str(host.project / "notes"))
    steps = reading, write(host.project / "by-tool"), shell("touch by-shell"), say("Seen")
    model.on("Look around", *steps)

    run = host.bind("--access", "read").run("Look around")

    assert (run.status, run.answer) == ("ok", "Seen")
    assert [file.name for file in host.project.iterdir()] == ["notes"]
    assert "the old words" in model.results("Look around")[0]
    assert run.detail == "--access read refused Write; --access read refused Bash"


@pytest.mark.parametrize("sandbox", ["works", "is broken"])
def test_write_access_can_commit_in_a_worktree_with_the_model_given(cli, model, host, sandbox):
    path = hosts.path()
    if sandbox == "is broken":
        (bwrap := cli.folder / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2; exit 1")
        bwrap.chmod(0o755)
        cli.env["PATH"] = f"{cli.folder}:{path}"
    elif not shutil.which("socat", path=path):
        pytest.skip("Claude Code's sandbox needs socat")
    main = make_repository(cli.folder / "main")
    git(main, "worktree", "add", "-q", "-b", "work", host.project)
    escape = shell("touch ../main/outside", dangerouslyDisableSandbox=True)
    model.on("Mend it", write(host.project / "fix"), shell(COMMIT), escape, say("Mended"))

    run = host.bind("--access", "write", "--in-place", "--model", "other").run("Mend it")

    assert (run.status, model.turns("Mend it")[0].body["model"]) == ("ok", "other")
    assert git(main, "diff", "--name-only", "main", "work") == "fix", model.results("Mend it")
    assert git(host.project, "status", "--porcelain") == ""
    is_unconfined = "without a sandbox" in (run.detail or "")
    assert (main / "outside").exists() == is_unconfined
    assert is_unconfined or sandbox == "works"


def test_write_access_keeps_out_of_the_checkout_though_the_user_allows_all_edits(cli, model, host):
    repo = make_repository(cli.folder / "a [first] (try)")
    before, permissions = bytes_of(repo), {"allow": ["Edit", "Write"]}
    (cli.folder / "home/.claude/settings.json").write_text(json.dumps({"permissions": permissions}))
    model.on("Mend it", write(repo / "src/stray"), shell(f"touch fix; {COMMIT}"), say("Mended"))

    run = host.bind("--access", "write").run("Mend it", workdir=repo)

    assert (bytes_of(repo), (repo / ".claude").exists()) == (before, False)
    assert (run.status, run.reason) == ("failed", "tools-denied")
    assert "only its own folder" in run.detail
    assert git(repo, "log", "--format=%s", f"main..{run.workspace.branch}") == "Second"


def test_a_killed_host_leaves_only_its_work_on_the_branch(cli, model, host):
    make_repository(host.project)
    model.on("Begin it", shell("touch made; sleep 600"))
    task, tick = host.bind("--access", "write").start("Begin it")
    # Unlike `glob`, `walk` passes over the lock folders that the host makes and removes.
    wait_for(lambda: any("made" in files for _, _, files in os.walk(cli.folder / "home")))

    psutil.Process(tick.pid).children()[0].kill()

    tick.wait(PATIENCE)
    branch = host.run_of(task).workspace.branch
    assert git(host.project, "diff", "--name-only", "main", branch) == "made"


def test_a_conversation_goes_on_from_another_folder(cli, model, host):
    (other := cli.folder / "other").mkdir()
    model.on("Second job", shell("pwd"), say("Two"))
    host.bind("--continue").run("First job")

    run = host.run("Second job", workdir=other)

    assert (run.status, run.usage.total_tokens) == ("ok", 220)
    assert any("First job" in text for text in model.turns("Second job")[0].texts)
    assert model.results("Second job")[0].strip() == str(other)


@pytest.mark.usefixtures("subscription")
def test_after_a_limit_in_mid_turn_the_same_conversation_ends_the_work(p, cli, root, model, host):
    working = shell("echo once >> log")
    working.headers = window("allowed", 0.42)
    replies = iter([error(429, headers=window("rejected", 1)), say("Done at last")])
    model.on("Do it once", working, lambda request: next(replies))

    run = host.bind("--access", "write").run("Do it once")

    assert_waits_an_hour(run)
    assert len(model.requests) == 2
    assert [event["percent"] for event in events(root, "windowFilled")] == [42, 100]
    cli("resume", "--all")
    cli("tick")
    run = p.runs.get(run.id)
    assert (run.status, run.answer, run.usage.total_tokens) == ("ok", "Done at last", 220)
    assert (host.project / "log").read_text() == "once\n"
    assert json.dumps(model.requests[-1].texts).count("Do it once") == 1


def test_after_a_limit_before_any_work_the_prompt_starts_a_new_conversation(p, cli, model, host):
    model.on("Check it", AN_HOUR)

    run = host.bind("--continue").run("Check it")

    assert (run.status, run.reason, len(model.requests)) == (None, "usage-limit", 1)
    model.on("Check it", say("Checked"))
    cli("resume", "--all")
    cli("tick")
    assert p.runs.get(run.id).answer == "Checked"
    assert json.dumps(model.requests[-1].texts).count("Check it") == 1


@pytest.mark.parametrize(("status", "reason"), [(401, "login"), (529, "overloaded")])
def test_a_host_that_only_tries_again_is_stopped_and_its_run_waits(model, host, status, reason):
    model.on("Check it", error(status))

    run = host.bind().run("Check it")

    assert (run.status, run.reason) == (None, reason)
    assert len(model.requests) <= 6


@pytest.mark.usefixtures("subscription")
@pytest.mark.parametrize(
    ("words", "reason"),
    [("You may not use this model", "model-error"), ("OAuth token has been revoked", "login")],
)
def test_a_403_holds_the_login_only_if_that_is_what_was_refused(model, host, words, reason):
    model.on("Check it", error(403, words, fault={"type": "permission_error"}))

    assert host.bind().run("Check it").reason == reason


def test_a_service_that_cannot_be_reached_holds_the_run(model, host):
    model.close()

    run = host.bind(CLAUDE_CODE_MAX_RETRIES="0").run("Check it")

    assert (run.status, run.reason) == (None, "offline")


@pytest.mark.usefixtures("subscription")
def test_a_live_session_waits_for_the_reset_and_is_then_told_to_continue(p, cli, model, claude):
    replies = iter([error(429, headers=window("rejected", 1)), say("Done at last")])
    session = claude()

    task = session.start("Check it", lambda request: next(replies))

    session.until(lambda: run_of(p, task).reason == "usage-limit")
    assert_waits_an_hour(run_of(p, task))
    cli("resume", "--all")
    assert session.outcome(task).answer == "Done at last"
    assert json.dumps(model.requests[-1].texts).count("Check it") == 1


def test_a_runs_conversation_opens_in_the_hosts_terminal(p, root, model, host, terminal):
    model.on("First job", say("The first is done"))
    host.bind("--", "--max-turns", "5").run("First job")
    [bound], [delivered] = events(root, "assistantBound"), events(root, "delivered")
    binding = msgspec.convert(bound["target"], Binding)

    command = ClaudeTarget().terminal_command(binding, delivered["conversationId"], RunSettings())

    terminal(*command.argv, env=environment(command)).wait_for("The first is done")
