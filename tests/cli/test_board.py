"""The board on a terminal and in a pipe, and its picture in the README."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from wcwidth import wcswidth

TOP = Path(__file__).parents[2]


@pytest.fixture
def failing(ops):
    ops.assistants.bind(
        "ops", command=["sh", "-c", f"echo {'磁盘已满' * 20} >&2; false"], confirm=True
    )
    for name in "每日备份" * 12, "short":
        ops.tasks.run(ops.tasks.schedule("Back up", "every 1d", assistant="ops", name=name))
        ops.resume()
    return ops


@pytest.mark.parametrize(("columns", "since"), [(80, "7d"), (80, "90d"), (120, "7d")])
def test_the_board_fits_and_its_columns_line_up(terminal, failing, columns, since):
    shown = terminal("board", "--since", since, columns=columns, env={"NO_COLOR": "1"})
    lines = [line for line in shown.splitlines() if "pactive " not in line]
    assert max(map(wcswidth, lines)) <= columns
    rows = [line for line in lines if line.startswith(("TASK", "每日备份"))]
    assert len(rows) == 2
    assert wcswidth(rows[0]) == wcswidth(rows[1])
    assert "\x1b" not in shown


def test_only_a_terminal_gets_colour_and_the_marks_read_without_it(cli, terminal, failing):
    assert "\x1b[31m✗" in terminal("board", env={"NO_COLOR": None})
    assert re.search(r"· [✗·] +failed", cli("board").stdout)
    assert ". x  failed" in cli("board", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_the_command_of_a_failure_can_be_pasted(cli, paste, failing):
    command = re.search("pactive why .*", cli("board").stdout)[0]
    assert "磁盘已满" in paste(command).stdout


def test_an_answer_cannot_act_on_the_terminal(cli, ops):
    ops.assistants.bind("ops", command=["sh", "-c", r"printf '\033[2J' >&2; false"], confirm=True)
    ops.tasks.run(ops.tasks.schedule("\x1b[2J", "now", assistant="ops"))
    assert "\x1b" not in cli("board").stdout


def test_with_no_task_it_says_how_to_make_one(cli):
    assert "pactive schedule" in cli("board").stdout
    assert cli.json("board")["rows"] == []


@pytest.mark.slow
def test_the_picture_in_the_readme_is_up_to_date(tmp_path):
    script = TOP / "scripts" / "board_picture.py"
    subprocess.run([sys.executable, script, tmp_path / "board.svg"], check=True)
    assert (tmp_path / "board.svg").read_bytes() == (TOP / "docs/board.svg").read_bytes(), script
    assert "(docs/board.svg)" in (TOP / "README.md").read_text("utf-8")


def test_a_narrow_list_of_tasks_tells_namesakes_apart(ops, terminal):
    for assistant in ("the-first-assistant", "the-other-assistant"):
        ops.assistants.add(assistant, confirm=True)
        ops.tasks.schedule("检查夜间构建", "every 1d", name="每晚检查构建结果", assistant=assistant)
    shown = terminal("tasks", columns=80, env={"NO_COLOR": "1"})
    assert "the-other" in shown
