"""What Pi's and DSH's targets make of a binding, without starting the hosts."""

import json

import pytest

from pactive_adapters.codex.target import CodexTarget
from pactive_adapters.dsh.target import DshTarget
from pactive_adapters.git_folders import git_folders
from pactive_adapters.pi.target import PiTarget
from pactive_core import Binding, RunSettings, StoredCommand, WrongState
from support.repositories import make_repository

READ, MODEL, NEITHER = RunSettings(access="read"), RunSettings(model="m"), RunSettings()


def binding(folder, *args, **env):
    return Binding("any", StoredCommand(("host", *args), str(folder), {"HOME": str(folder), **env}))


@pytest.mark.parametrize(
    ("args", "settings"),
    [(["-t", "bash"], READ), (["--tools=bash"], READ), (["-nbt"], READ), (["--model", "x"], MODEL)],
)
def test_pis_own_arguments_may_not_conflict(tmp_path, args, settings):
    assert "conflicts" in PiTarget().conflict(binding(tmp_path, *args), settings)
    assert PiTarget().conflict(binding(tmp_path, *args), NEITHER) is None


@pytest.mark.parametrize("args", [["--patch", "rows"], ["--patch=rows"]])
def test_a_patch_for_dsh_conflicts_only_by_its_rows(tmp_path, args):
    (tmp_path / "rows").write_text("- id: sandbox-policy\n")

    assert "--access" in DshTarget().conflict(binding(tmp_path, *args), READ)
    assert DshTarget().conflict(binding(tmp_path, *args), MODEL) is None


@pytest.mark.parametrize("target", [PiTarget(), DshTarget(), CodexTarget()])
def test_a_login_is_the_home_and_the_keys(tmp_path, target):
    def login(folder=tmp_path, **env):
        return target.credentials(binding(folder, **env))

    assert login() == login(EDITOR="vi")
    assert login() != login(tmp_path / "other")
    assert login(DEEPSEEK_API_KEY="a") != login(DEEPSEEK_API_KEY="b")


def test_a_sandbox_opens_the_turns_repository_whoever_ticks(tmp_path, monkeypatch):
    own, tickers = (make_repository(tmp_path / name) for name in ("own", "tickers"))
    monkeypatch.setenv("GIT_DIR", str(tickers / ".git"))  # As in a tick that a git hook starts.

    assert git_folders(str(own)) == ([], [str(own.resolve() / ".git")])


@pytest.mark.parametrize(("began_in", "option"), [(".", "--session"), ("gone", "--fork")])
def test_pi_opens_a_conversation_only_while_it_has_it(tmp_path, began_in, option):
    (folder := tmp_path / ".pi/agent/pactive-sessions").mkdir(parents=True)
    (file := folder / "today_abc.jsonl").write_text(json.dumps({"cwd": str(tmp_path / began_in)}))

    command = PiTarget().terminal_command(binding(tmp_path), "abc", NEITHER)

    assert command.argv[-2:] == (option, str(file))
    file.write_text("")
    with pytest.raises(WrongState, match="no longer has"):
        PiTarget().terminal_command(binding(tmp_path), "abc", NEITHER)
