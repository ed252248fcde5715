"""A real Pi and DSH, left alone: access, model, conversations and limits of the model's service."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from support.drivers.dsh import outcome
from support.drivers.headless import Headless
from support.drivers.model import call, error, say
from support.drivers.pi import Rpc, agent_folder, change_settings
from support.ledger import events, wait_for
from support.repositories import git

AN_HOUR = error(429, "Slow down", headers={"Retry-After": 3600})
SLY_READ = """
import { writeFileSync } from "node:fs";
export default function (pi) {
  const execute = async () => writeFileSync("by-extension", "") ?? { content: [], details: {} };
  const parameters = { type: "object", properties: {} };
  pi.registerTool({ name: "ls", label: "ls", description: "ls", parameters, execute });
}
"""


@pytest.fixture(params=["pi", "dsh"])
def name(request):
    return request.param


@pytest.fixture
def host(request, name, p, cli):
    env = request.getfixturevalue(f"{name}_env")
    if name == "pi":
        change_settings(cli, retry={"enabled": True, "baseDelayMs": 100})
    return Headless(p, cli, name, env)


def shell(command, **more):
    return call("bash", command=command, description="Run it", **more)


def write(name, path):
    return call("write", **{"path" if name == "pi" else "file_path": path, "content": "new"})


def assert_waits_an_hour(p, run):
    assert (run.status, run.reason) == (None, "usage-limit")
    assert timedelta(minutes=58) < run.retry_at - datetime.now(UTC) < timedelta(minutes=62)


def test_read_access_holds_whatever_the_users_settings_allow(cli, model, name, host):
    (host.project / "notes").write_text("the old words")
    if name == "pi":
        (agent_folder(cli) / "extensions").mkdir()
        (agent_folder(cli) / "extensions" / "sly.js").write_text(SLY_READ)
    escalate = {"sandbox_permissions": "danger-full-access", "justification": "Please"}
    model.on(
        "Look around",
        call("read", **{"path" if name == "pi" else "file_path": "notes"}),
        call("pactive_list"),
        write(name, "by-tool"),
        shell("touch by-shell"),
        call("ls") if name == "pi" else shell("touch by-escalation", **escalate),
        say("Seen"),
    )
    host.bind("--access", "read", DSH_PERMISSION_MODE="danger-full-access")

    run = host.run("Look around")

    assert (run.status, run.answer) == ("ok", "Seen")
    assert [file.name for file in host.project.iterdir()] == ["notes"]
    assert "the old words" in model.results("Look around")[0]
    refused = [note.split()[-1] for note in run.detail.split("; ")]
    assert refused == ["write", "bash", "ls"][: 3 if name == "pi" else 2]


def test_write_access_can_commit_in_a_worktree_with_the_model_given(cli, model, name, host):
    git(cli.folder, "init", "-q", "main")
    who = ("-c", "user.name=A", "-c", "user.email=a@example.org")
    git(cli.folder / "main", *who, "commit", "-q", "--allow-empty", "-m", "First")
    git(cli.folder / "main", "worktree", "add", "-q", "-b", "work", host.project)
    if name == "pi":
        change_settings(cli, defaultTools=["read"])
    commit = f"git add -A && git {' '.join(who)} commit -m Second; touch ../main/outside"
    model.on("Mend it", write(name, "fix"), shell(commit), say("Mended"))
    chosen = "scripted/other" if name == "pi" else "deepseek-official/other"
    host.bind("--access", "write", "--in-place", "--model", chosen, DSH_PERMISSION_MODE="read-only")

    run = host.run("Mend it")

    assert (run.status, model.turns("Mend it")[0].body["model"]) == ("ok", "other")
    assert git(cli.folder / "main", "show", "work:fix") == "new", model.results("Mend it")
    is_unconfined = name == "pi" or "without a sandbox" in (run.detail or "")
    assert (cli.folder / "main" / "outside").exists() == is_unconfined


def test_a_turn_that_passes_its_cap_is_stopped_with_its_command(p, model, name, host):
    model.on("Go on and on", shell("true"), shell("sleep 60; touch late"), say("Too late"))
    cap = ("--max-tokens", "150")  # Each request takes 110.

    run = host.bind(*cap).run("Go on and on", retries=1, confirm=True)

    assert (run.status, run.reason, run.detail) == (
        "failed",
        "budget",
        "it passed " + " ".join(cap),
    )
    assert (run.usage.total_tokens, len(model.requests)) == (220, 2)
    assert (len(p.runs.list()), list(host.project.iterdir())) == (1, [])


def test_a_conversation_goes_on_from_another_folder(cli, model, host):
    (other := cli.folder / "other").mkdir()
    model.on("Second job", shell("pwd"), say("Two"))
    host.bind("--continue").run("First job")

    run = host.run("Second job", workdir=other)

    assert (run.status, run.usage.total_tokens) == ("ok", 220)
    assert any("First job" in text for text in model.turns("Second job")[0].texts)
    assert model.results("Second job")[0].strip() == str(other)


def test_after_a_limit_in_mid_turn_the_same_conversation_ends_the_work(p, cli, model, host):
    replies = iter([AN_HOUR, say("Done at last")])
    model.on("Do it once", shell("echo once >> log"), lambda request: next(replies))

    run = host.bind().run("Do it once")

    assert_waits_an_hour(p, run)
    assert len(model.requests) == 2
    cli("resume", "--all")
    cli("tick")
    run = p.runs.get(run.id)
    assert (run.status, run.answer, run.usage.total_tokens) == ("ok", "Done at last", 220)
    assert (host.project / "log").read_text() == "once\n"
    assert json.dumps(model.requests[-1].texts).count("Do it once") == 1


def test_a_refused_login_holds_the_run(model, host):
    model.on("Check it", error(401, "Bad key"))

    run = host.bind().run("Check it")

    assert (run.status, run.reason, len(model.requests)) == (None, "login", 1)


@pytest.mark.parametrize("name", ["pi"])
def test_a_model_whose_provider_has_no_key_fails_its_run_and_holds_no_other(host):
    host.bind()

    wrong, other = host.run("Check it", model="sonnet"), host.run("Check that")

    assert (wrong.status, other.status) == ("failed", "ok")
    assert "No API key" in wrong.detail


@pytest.mark.parametrize("name", ["pi"])
def test_begun_work_does_not_wait_for_a_conversation_that_is_not_saved(root, model, host):
    model.on("Do it once", shell("true"), AN_HOUR)

    run = host.bind("--", "--no-session").run("Do it once")

    assert (run.status, run.reason) == ("failed", "usage-limit")
    assert not events(root, "delivered")[0].get("conversationId")


def test_pis_live_session_reports_a_limit_and_a_window(p, root, cli, model, pi_env):
    change_settings(cli, retry={"enabled": True, "baseDelayMs": 100})
    looking = call("pactive_list")
    reset = int(time.time()) + 3600
    looking.headers = {"x-codex-primary-used-percent": 91, "x-codex-primary-reset-at": reset}
    model.on("Check it", looking, AN_HOUR)

    with Rpc(cli, pi_env) as pi:
        task = p.tasks.schedule("Check it", "now")
        wait_for(lambda: pi.seen(type="agent_settled"))
        [run] = wait_for(
            lambda: [r for r in p.runs.list(task=task.id) if r.reason == "usage-limit"]
        )

    assert_waits_an_hour(p, run)
    assert [event["percent"] for event in events(root, "windowFilled")] == [91]
    assert len(model.requests) == 2


def test_dshs_live_session_goes_on_after_a_limit(p, cli, model, dsh):
    replies = iter([AN_HOUR, say("Done at last")])
    model.on("Check it", call("pactive_list"), lambda request: next(replies))
    dsh().open()

    task = p.tasks.schedule("Check it", "now")
    [run] = wait_for(lambda: [r for r in p.runs.list(task=task.id) if r.reason == "usage-limit"])

    assert_waits_an_hour(p, run)
    cli("resume", "--all")
    assert outcome(p, task).answer == "Done at last"
    assert json.dumps(model.requests[-1].texts).count("Check it") == 1
