"""An ACP agent left alone: its settings, its service's limits, and the presets' bindings."""

import json
import sys

import pytest

from pactive_adapters.acp.presets import GeminiTarget, OpencodeTarget
from pactive_core import Binding, PactiveError, RunSettings, StoredCommand
from support import acp_agent
from support.agents import lift_limits
from support.slow import slow_after
from support.turns import end_agents, lines

AGENT = [sys.executable, "-S", acp_agent.__file__]


@pytest.fixture
def bind(p, tmp_path, monkeypatch):
    """Binds the stand-in, as a plain ACP agent or in a preset's place."""
    program = tmp_path / "agent"
    program.write_text(f'#!/bin/sh\nexec {" ".join(AGENT)} "$@"\n')
    program.chmod(0o755)
    lift_limits(p)

    def to_agent(*args, host=None, **options):
        target = {"host": host, "args": args} if host else {"acp": [str(program), *args]}
        monkeypatch.setenv(f"PACTIVE_{str(host).upper()}_BIN", str(program))
        p.assistants.bind("default", cwd=tmp_path, confirm=True, **target, **options)

    yield to_agent
    end_agents(tmp_path)


def turn(p, prompt="answer", **options):
    task = p.tasks.schedule(prompt, "now", **options)
    p.tick()
    return p.runs.get(p.runs.list(task=task.id)[0].id)


def sent(folder, method):
    messages = map(json.loads, lines(folder / "heard"))
    return [each["params"] for each in messages if each.get("method") == f"session/{method}"]


@pytest.mark.slow
def test_write_access_grants_a_call_and_the_model_is_set_and_both_are_in_the_transcript(
    p, cli, tmp_path, bind
):
    bind("models", access="write", model="small")

    run = turn(p, "ask reject_once allow_once")

    assert (run.status, run.answer) == ("ok", "allow_once")
    assert [each["value"] for each in sent(tmp_path, "set_config_option")] == ["small"]
    shown = cli("runs", "show", run.id, "--transcript").stdout
    places = [shown.rindex(text) for text in ("small", "Let me see.", "rm build", "allow_once")]
    assert places == sorted(places)


@pytest.mark.slow
def test_an_agent_with_no_choice_of_model_is_sent_no_prompt(p, tmp_path, bind):
    bind(model="small")

    run = turn(p)

    assert (run.status, sent(tmp_path, "prompt")) == ("failed", [])
    assert "cannot apply --model" in run.detail


@pytest.mark.parametrize(
    ("message", "reason"),
    slow_after(1, [("429 Slow down", "usage-limit"), ("401 Bad key", "login")]),
)
def test_an_error_of_the_service_makes_the_run_wait(p, tmp_path, bind, message, reason):
    bind()
    (tmp_path / "error").write_text(message)

    run = turn(p)

    assert (run.status, run.reason) == (None, reason)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("offers", "status"), [(["load"], None), ([], "failed")], ids=["load", "none"]
)
def test_gemini_is_not_left_to_retry_and_begun_work_waits_only_if_it_can_go_on(
    p, bind, offers, status
):
    bind(*offers, host="gemini")

    run = turn(p, "retry", timeout="60s")

    assert (run.status, run.reason) == (status, "usage-limit")


@pytest.mark.parametrize(
    ("args", "given", "words"),
    [
        ((), {"access": "read"}, "read"),
        ((), {"host": "qwen", "access": "read"}, "read"),
        ((), {"access": "write", "options": {"permissions": "refuse"}}, "conflicts with --access"),
        (("--approval-mode=plan",), {"host": "qwen", "access": "write"}, "conflicts with --access"),
        (("-m", "a"), {"host": "gemini", "model": "b"}, "conflicts with pactive's --model"),
        (("--port=80",), {"host": "opencode"}, "cannot take --port"),
    ],
)
def test_what_cannot_be_applied_is_refused(bind, args, given, words):
    with pytest.raises(PactiveError, match=words):
        bind(*args, **given)


@pytest.mark.slow
@pytest.mark.parametrize("host", ["codex", "gemini", "opencode", "qwen"])
def test_a_headless_host_can_be_declared_and_exported(cli, host):
    cli.env[f"PACTIVE_{host.upper()}_BIN"] = sys.executable
    target = f'[assistants.ops.target]\nhost = "{host}"\naccess = "write"\nmodel = "m"\n'
    (cli.folder / "pactive.toml").write_text(target)

    cli("apply", "--confirm")

    exported = cli("export").stdout
    assert all(line in exported for line in target.splitlines())


def test_a_login_is_told_by_its_home_and_keys_and_not_by_its_folder():
    def credentials(cwd="/a", **env):
        stored = StoredCommand(("opencode",), cwd, {"HOME": "/home/ann"} | env)
        return tuple(OpencodeTarget().credentials(Binding("opencode", stored)))

    assert credentials() == credentials("/b", LANG="C")
    assert len({credentials(), credentials(HOME="/home/bo"), credentials(X_API_KEY="k")}) == 3


def test_geminis_conversation_moves_to_a_folder_that_it_knows_and_else_opens_as_a_file(tmp_path):
    home, conversation = tmp_path / ".gemini", "180fd33b-a96f"
    (chats := home / "tmp" / "old" / "chats").mkdir(parents=True)
    (file := chats / "session-2027-01-03T01-39-180fd33b.jsonl").touch()
    stored = StoredCommand(("gemini",), str(tmp_path), {"HOME": str(tmp_path)})

    def argument():
        binding = Binding("gemini", stored)
        return GeminiTarget().terminal_command(binding, conversation, RunSettings()).argv[1]

    assert argument() == f"--session-file={file}"
    (home / "projects.json").write_text(json.dumps({"projects": {str(tmp_path.resolve()): "new"}}))
    assert argument() == f"--resume={conversation}"
    assert list(home.rglob("*.jsonl")) == [home / "tmp" / "new" / "chats" / file.name]
