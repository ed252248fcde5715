"""The Tab key, by the lines that the manual gives for each shell."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.cli import PACTIVE
from support.drivers.terminal import Terminal

MANUAL = (Path(__file__).parents[2] / "docs/reference/commands.md").read_text("utf-8")
SHELLS = {
    "bash": (("--noprofile",), ".bashrc", "PS1='ready> '"),
    "zsh": (("-d",), ".zshrc", "PS1='ready> '; autoload -U compinit; compinit -u -D"),
    "fish": ((), ".config/fish/config.fish", "function fish_prompt; echo 'ready> '; end"),
}


@pytest.fixture
def offers(cli):
    def after(line):
        words = {"COMP_WORDS": f"pactive {line}", "COMP_CWORD": str(line.count(" ") + 1)}
        done = cli(env={"_PACTIVE_COMPLETE": "bash_complete", **words})
        assert done.stderr == ""
        return [item.removeprefix("plain,") for item in done.stdout.split()]

    return after


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("d", ["doctor", "daemon", "dsh"]),
        ("tick --d", ["--dry-run"]),
        ("config set policy.hourlyL", ["policy.hourlyLimit"]),
        ("assistant bind ", ["ops"]),
        ("assistant bind ops --cwd ", ["dir,"]),
        ("source show ", ["mail"]),
        ("schedule x --name ", []),
        ("when 9:00 --tz Asia/Shang", ["Asia/Shanghai"]),
        ("pi --model x ", ["file,"]),
    ],
)
def test_each_place_on_the_line_has_its_own_words(offers, ops, line, words):
    ops.sources.add("mail", assistant="ops", confirm=True)
    assert offers(line) == words


def test_a_name_that_the_shell_would_act_on_is_offered_by_its_id(offers, ops):
    ops.tasks.schedule("x", "1h", name="日报")
    hostile = ops.tasks.schedule("x", "1h", name="a;$(true)")
    assert offers("edit ") == [hostile.id, "日报"]


def test_completing_creates_nothing_and_is_silent_on_a_damaged_ledger(offers, root):
    assert (offers("why "), root.exists()) == ([], False)
    root.mkdir()
    (root / "ledger.jsonl").write_text("rubbish\n")
    assert offers("why ") == []


@pytest.mark.slow
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(cli, ops, shell):
    if not (shutil.which(shell) and shutil.which("tmux")):
        pytest.skip(f"needs {shell} and tmux")
    options, startup, preamble = SHELLS[shell]
    [line] = re.findall(f"`([^`]*={shell}_source[^`]*)`", MANUAL)
    (file := Path(cli.env["HOME"], startup)).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{preamble}\n{line}\n")
    # Without this folder, fish starts to read every manual page in the background.
    Path(cli.env["HOME"], ".cache/fish/generated_completions").mkdir(parents=True)
    Path(cli.env["HOME"], ".local/share/fish/generated_completions").mkdir(parents=True)
    env = cli.env | {"PATH": f"{os.path.dirname(PACTIVE)}{os.pathsep}{cli.env['PATH']}"}
    terminal = Terminal([shell, *options], cli.folder, env)
    try:
        terminal.wait_for("ready>")
        terminal.type("pactive sche\tx --assistant o\t--when")
        terminal.wait_for("pactive schedule x --assistant ops --when")
    finally:
        terminal.close()
