"""What Claude Code's target says of a binding, without starting the host."""

from contextlib import ExitStack

import pytest

from pactive_adapters.hooks.headless.placeholders import removed_afterwards
from pactive_adapters.hooks.headless.target import ClaudeTarget, OpcteamTarget
from pactive_core import Binding, RunSettings, StoredCommand
from support.repositories import git, make_repository

READ, WRITE, MODEL = RunSettings(access="read"), RunSettings(access="write"), RunSettings(model="m")


def binding(*args, **env):
    return Binding("claude", StoredCommand(("claude", *args), "/", {"HOME": "/home/a", **env}))


@pytest.mark.parametrize(
    ("args", "settings", "named"),
    [
        (["--model=opus"], MODEL, "--model"),
        (["--model", "opus"], WRITE, None),
        (["--permission-mode", "plan"], WRITE, "--permission-mode"),
        (["--dangerously-skip-permissions"], READ, "--dangerously-skip-permissions"),
        (["--dangerously-skip-permissions"], MODEL, None),
        (["--allowedTools=Bash"], READ, "--allowedTools"),
        (["--allowedTools=WebFetch"], WRITE, None),
        (["-wname"], WRITE, "-w"),
    ],
)
def test_arguments_that_would_undo_a_setting_conflict_with_it(args, settings, named):
    conflict = ClaudeTarget().conflict(binding(*args), settings)

    assert f" {named} " in conflict if named else conflict is None


@pytest.mark.parametrize(
    ("env", "is_another"),
    [
        ({"CLAUDE_CONFIG_DIR": "/home/a/.claude/"}, False),
        ({"ANTHROPIC_MODEL": "opus", "AWS_PROFILE": "work"}, False),
        ({"CLAUDE_CONFIG_DIR": "/home/a/work"}, True),
        ({"ANTHROPIC_API_KEY": "made-up"}, True),
        ({"CLAUDE_CODE_OAUTH_TOKEN": "made-up"}, True),
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, True),
    ],
)
def test_a_login_is_a_home_and_its_keys(env, is_another):
    credentials = ClaudeTarget().credentials

    assert (credentials(binding(**env)) != credentials(binding())) == is_another


def test_opcteam_has_a_home_of_its_own():
    assert OpcteamTarget().credentials(binding())[0].endswith("/home/a/.opcteam")


def test_the_terminal_gets_the_bindings_arguments_but_not_the_headless_ones():
    bound = binding("--max-turns", "5", "-c", "--add-dir", "a", "b")

    command = ClaudeTarget().terminal_command(bound, "abc", MODEL)

    assert command.argv == ("claude", "--resume=abc", "--model=m", "--add-dir", "a", "b")


def test_a_turn_under_way_does_not_keep_another_run_from_its_worktree(p, tmp_path, monkeypatch):
    monkeypatch.setattr("pactive_core.runtime.worktrees.folder.SECONDS", 1)
    repo = make_repository(tmp_path / "project")
    git(repo, "worktree", "add", "--quiet", str(tmp_path / "first"))
    p.assistants.bind("default", command="cat", cwd=repo, worktree=True, confirm=True)
    with removed_afterwards(str(tmp_path / "first")):
        assert p.tasks.run(p.tasks.schedule("Go", "1h")).status == "ok"


def test_the_last_turn_to_leave_removes_the_placeholders_and_nothing_of_the_persons(tmp_path):
    repo, worktree = make_repository(tmp_path / "repo"), str(tmp_path / "work")
    git(repo, "worktree", "add", "-q", worktree)
    (own := repo / ".git/branches").mkdir(exist_ok=True)
    made, filled = repo / ".git/config.worktree", repo / ".claude/settings.json"

    with ExitStack() as later_turn:
        with removed_afterwards(worktree):
            made.touch()
            filled.parent.mkdir()
            filled.touch()
            later_turn.enter_context(removed_afterwards(worktree))
        assert made.exists()

    assert (made.exists(), own.exists(), filled.exists()) == (False, True, True)
