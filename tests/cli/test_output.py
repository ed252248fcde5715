"""What people see: streams, tables, dates and help."""

import re
from unicodedata import east_asian_width

import pytest

from pactive_cli import formatting, sending
from pactive_core import __version__

PLAIN = {"NO_COLOR": "1"}
HOSTILE = "a\x1b[2J\rb\x9b\u202ec\nd"


def cells(text):
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


@pytest.fixture
def mixed(ops):
    ops.assistants.add("运维助手", confirm=True)
    ops.assistants.bind("运维助手", command="tail -n 1", confirm=True)
    for assistant, name in ("ops", "report"), ("运维助手", "日报"):
        prompt = "> " + "检查构建 and more " * 20
        task = ops.tasks.schedule(prompt, "every weekday at 9:00", assistant=assistant, name=name)
        ops.tasks.run(task.id)
    return ops


def test_a_receipt_and_its_warnings_go_to_stderr(cli):
    done = cli("schedule", "x", "--when", "1h")
    assert done.stdout == ""
    assert re.match(r"Scheduled t-\w+ for default", done.stderr)
    assert "nowhere to go" in done.stderr
    assert "nothing has ticked" in done.stderr
    assert "\x1b" not in done.stderr


def test_a_tick_does_not_say_that_nothing_was_sent_while_its_turn_goes_on(p, monkeypatch, capsys):
    monkeypatch.setattr("pactive_cli.library._opened", p)
    monkeypatch.setattr(formatting, "dates", formatting.dates.__wrapped__)  # Not its cache.
    p.tasks.schedule("x", "now")
    p.outbox.take()

    sending._sum_up(p, tuple(p.ledger.events()), dry_run=False)

    assert capsys.readouterr().err.startswith("0 runs closed")


def test_a_tick_reports_failures_on_stderr_and_still_exits_0(cli, ops):
    ops.assistants.bind("ops", command="sh -c 'echo boom >&2; exit 3'", confirm=True)
    ops.tasks.schedule("x", "now", assistant="ops")
    done = cli("tick")
    assert done.stdout == ""
    assert re.fullmatch(r"ops r-\w+ failed \(exit-3\): boom\n", done.stderr)


@pytest.mark.parametrize("line", ["tasks", "runs", "assistant ls"])
def test_a_list_in_a_pipe_has_one_line_per_item_and_no_header_or_colour(cli, mixed, line):
    done = cli(*line.split())
    assert len(done.stdout.splitlines()) == 2
    assert not re.search("ASSISTANT|\x1b", done.stdout)
    assert done.stderr == ""


def test_an_empty_list_is_empty_in_a_pipe_and_a_hint_on_a_terminal(cli, terminal):
    done = cli("tasks")
    assert (done.stdout, done.stderr) == ("", "")
    assert "pactive schedule" in terminal("tasks")


@pytest.mark.slow
@pytest.mark.parametrize("columns", [80, 120])
@pytest.mark.parametrize(
    ("line", "title", "start"),
    [("tasks", "PROMPT", ">"), ("runs", "ANSWER", ">"), ("assistant ls", "TARGET", "tail")],
)
def test_a_table_fits_its_terminal_and_lines_up_with_chinese_names(
    terminal, mixed, columns, line, title, start
):
    header, *rows = terminal(*line.split(), columns=columns, env=PLAIN).splitlines()
    assert [cells(row[: row.index(start)]) for row in rows] == [header.index(title)] * 2
    assert max(map(cells, rows)) <= columns
    assert any("运维助手" in row for row in rows)


def test_a_very_long_name_is_cut_and_the_id_is_not(terminal, live):
    task = live.tasks.schedule("hello", "3d", name="长" * 64)
    header, row = terminal("tasks").splitlines()
    assert header.startswith("\x1b[1mTASK")
    assert cells(row) <= 80
    assert re.fullmatch(rf"{task.id}  长+… .*\(in 3 d\) +- +hello", row)


def test_stored_control_characters_are_made_visible_everywhere(cli, live):
    live.assistants.add("ops", role=HOSTILE, confirm=True)
    live.assistants.bind("ops", command="cat", confirm=True)
    live.tasks.schedule(HOSTILE, "now", assistant="ops")
    task = live.tasks.schedule(HOSTILE, "1h", assistant="ops")
    for line in "tick", "tasks", "why ops", "assistant show ops", "log":
        done = cli(*line.split(), encoding=None, input=b"")
        shown = (done.stdout + done.stderr).decode()
        assert not re.search("[\x1b\r\x9b\u202e]", shown), line
        assert re.search(r"a\\(x|u00)1b\[2J\\rb", shown), line
    assert "\x9b" not in cli("tasks", "--json").stdout
    assert cli.json("tasks")[0]["prompt"] == task.prompt == HOSTILE


def test_dates_are_in_the_persons_zone_with_how_far_off_they_are(cli, live):
    live.config.set("timezone", "Asia/Shanghai", confirm=True)
    live.tasks.schedule("far", "2999-01-01T01:00Z")
    assert " CST (in 12 min)" in cli("schedule", "soon", "--when", "12m").stderr
    assert "2999-01-01 09:00 CST (in " in cli("tasks").stdout
    assert "nextDueAt=2999-01-01T09:00:00 " in cli("log").stdout


def test_help_is_grouped_by_purpose_with_examples_and_fits_80_columns(cli):
    shown = cli("--help").stdout
    sections = dict(re.findall(r"^(\w[\w ]+):\n((?:  .*\n)+)", shown, re.MULTILINE))
    for title, command in {
        "Schedule prompts": "schedule",
        "Deliver them": "tick",
        "See what happened": "why",
        "Set up": "assistant",
        "Examples": "pactive schedule",
    }.items():
        assert f"  {command} " in sections[title]
    assert max(map(len, shown.splitlines())) <= 80
    assert "..." not in shown.partition("\n")[2]


@pytest.mark.slow
def test_the_examples_in_the_help_can_be_typed_in(cli, live, paste):
    examples = cli("--help").stdout.partition("Examples:\n")[2].partition("\n\n")[0]
    paste(
        "set -e\n"
        + examples.replace("--host claude", "--command cat").replace(" pi ", " --print-plan pi ")
    )
    assert [task.kind for task in live.tasks.list()] == ["cron", "once"]


def test_version_names_the_program_and_its_version(cli):
    assert cli("--version").stdout == f"pactive {__version__}\n"


def test_a_narrow_terminal_may_leave_out_the_last_column(cli, terminal):
    cli("source", "add", "chat", "--assistant", "default", "--confirm")
    cli("inbox", "put", "chat", "hello", "--room", f"!{'x' * 43}:example.org")
    header, _ = terminal("thread", "ls", env=PLAIN).splitlines()
    assert (header.split()[0], "TITLE" in header) == ("THREAD", False)
